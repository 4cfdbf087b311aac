"""Misra et al., "Rotate to Attend: Convolutional Triplet Attention Module", 2021.

https://arxiv.org/abs/2010.03045
"""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import Gates, LearnedAttention, Shape, positive
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor

# Each gate's order of the axes, with the one that it pools last. Each order is its own inverse.
TURNS = {"channel-width": (0, 3, 2, 1), "height-channel": (0, 1, 3, 2), "spatial": (0, 1, 2, 3)}


@keras.saving.register_keras_serializable("cbam")
class TripletAttention(LearnedAttention):
    """The mean of three gates, one over each pair of height, width and channels.

    Args:
        kernel_size: The side of each gate's convolution; odd.
    """

    def __init__(self, kernel_size: int = 7, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_size = positive("kernel_size", kernel_size, odd=True)

    def build(self, input_shape: Shape) -> None:
        form = {"padding": "same", "use_bias": False, "data_format": "channels_last"}
        shape, size = (None, None, None, 2), self.kernel_size
        self.convs = [self.part(keras.layers.Conv2D, f"conv{n}", shape, 1, size, **form) for n in range(3)]
        self.norms = [self.norm_part(f"norm{n}", 1, momentum=0.99, **self.last_scale) for n in range(3)]

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        gates = {}
        for (name, turn), conv, norm in zip(TURNS.items(), self.convs, self.norms, strict=True):
            pooled = ops.concatenate([layout.max(features, turn[3]), layout.mean(features, turn[3])], turn[3])
            logits = norm(conv(ops.transpose(pooled, turn)), training=training)
            gates[name] = ops.transpose(self.started(ops.sigmoid(logits)), turn)
        return gates

    def attend(self, features: Tensor, layout: Layout, training: bool) -> Tensor:
        return features * (sum(self.gates(features, layout, training).values()) / 3)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kernel_size": self.kernel_size}
