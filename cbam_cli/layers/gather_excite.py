"""Hu et al., "Gather-Excite: Exploiting Feature Context in Convolutional Neural Networks", 2018.

https://arxiv.org/abs/1810.12348
"""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import Gates, LearnedAttention, Shape, channel_count, one_of
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor

MLP_REDUCTION = 16


@keras.saving.register_keras_serializable("cbam")
class GatherExcite(LearnedAttention):
    """For each channel, one gate for each region, from strided convolutions of that channel: GE-θ.

    Args:
        extent: A region's side: 2, 4, 8 or 16 positions; or `"global"`, which needs a known height and width.
        mlp: Whether an MLP then mixes the channels, as in GE-θ+.
    """

    def __init__(self, extent: int | str = 8, mlp: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.extent, self.mlp = one_of("extent", extent, (2, 4, 8, 16, "global")), mlp

    def build(self, input_shape: Shape) -> None:
        channels, sides = channel_count(input_shape), input_shape[1:3]
        if self.extent == "global" and None in sides:
            raise ValueError(f"a global extent needs a known height and width, not the shape {input_shape}")
        windows = [(sides, 1)] if self.extent == "global" else [(3, 2)] * (int(self.extent).bit_length() - 1)
        shape, form = (None, None, None, channels), {"use_bias": False, "data_format": "channels_last"}
        self.convs = [
            self.part(keras.layers.DepthwiseConv2D, f"conv{n}", shape, *window, **form)
            for n, window in enumerate(windows)
        ]
        last = None if self.mlp else len(windows) - 1
        self.norms = [
            self.norm_part(f"norm{n}", channels, **(self.last_scale if n == last else {}))
            for n in range(len(windows))
        ]
        if self.mlp:
            hidden = max(1, channels // MLP_REDUCTION)
            self.reduce = self.part(keras.layers.Dense, "reduce", (None, channels), hidden, "relu")
            self.expand = self.part(
                keras.layers.Dense, "expand", (None, hidden), channels, **self.last_kernel
            )

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        context = features
        for index, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            context = ops.relu(context) if index else context
            if self.extent != "global":  # on both sides, which a strided `same` does not
                context = ops.pad(context, [(0, 0), (1, 1), (1, 1), (0, 0)])
            context = norm(conv(context), training=training)
        gate = self.started(ops.sigmoid(self.expand(self.reduce(context)) if self.mlp else context))
        if self.extent != "global":
            for axis in layout.positions:
                wanted, given = ops.shape(features)[axis], ops.shape(gate)[axis]
                gate = ops.take(gate, ops.arange(wanted, dtype="int32") * given // wanted, axis=axis)
        return {"excitation": gate}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "extent": self.extent, "mlp": self.mlp}
