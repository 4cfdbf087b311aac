"""Wang et al., "ECA-Net: Efficient Channel Attention for Deep Convolutional Neural Networks", 2020.

https://arxiv.org/abs/1910.03151
"""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import Gates, LearnedAttention, Shape, channel_count, positive
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor


@keras.saving.register_keras_serializable("cbam")
class ECA(LearnedAttention):
    """One gate for each channel, from a convolution along the channels' means.

    Args:
        kernel_size: How many neighbouring channels each gate reads; odd.
    """

    any_layout = True

    def __init__(self, kernel_size: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_size = positive("kernel_size", kernel_size, odd=True)
        self.kernel_initializer = keras.initializers.get(
            "zeros" if self.start == "neutral" else "glorot_uniform"
        )

    def build(self, input_shape: Shape) -> None:
        self.channels = channel_count(input_shape)
        self.kernel = self.add_weight((self.kernel_size, 1, 1), self.kernel_initializer, name="kernel")

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        reach = self.kernel_size // 2
        padding = [(reach, reach) if axis == layout.channels else (0, 0) for axis in range(4)]
        means = ops.pad(layout.mean(features, layout.positions), padding)
        logits = sum(
            self.kernel[tap] * layout.slice(means, layout.channels, tap, tap + self.channels)
            for tap in range(self.kernel_size)
        )
        return {"channel": self.started(ops.sigmoid(logits))}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kernel_size": self.kernel_size}
