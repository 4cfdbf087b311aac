"""Park et al., "BAM: Bottleneck Attention Module", 2018, https://arxiv.org/abs/1807.06514."""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import Gates, LearnedAttention, Shape, channel_count, one_of, positive
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor


@keras.saving.register_keras_serializable("cbam")
class BAM(LearnedAttention):
    """One gate for each activation, from 1 to 2, made of a channel branch and a dilated spatial branch.

    Args:
        reduction: Both branches narrow to `max(1, channels // reduction)` channels.
        dilation: Of the spatial branch's two 3×3 convolutions.
        combine: How the branches join: by their `"product"`, as in the authors' code, or by their `"sum"`,
            as in the paper's text.
    """

    def __init__(
        self, reduction: int = 16, dilation: int = 4, combine: str = "product", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.reduction, self.dilation = positive("reduction", reduction), positive("dilation", dilation)
        self.combine = one_of("combine", combine, ("product", "sum"))

    def build(self, input_shape: Shape) -> None:
        channels, dense = channel_count(input_shape), keras.layers.Dense
        hidden = max(1, channels // self.reduction)
        self.reduce = self.part(dense, "reduce", (None, channels), hidden)
        self.norm = self.norm_part("norm", hidden)
        self.expand = self.part(dense, "expand", (None, hidden), channels, **self.last_kernel)
        dilated = {"padding": "same", "dilation_rate": self.dilation, "data_format": "channels_last"}
        self.convs = [
            self.part(dense, "conv0", (None, channels), hidden),
            *(
                self.part(keras.layers.Conv2D, f"conv{n}", (None, None, None, hidden), hidden, 3, **dilated)
                for n in (1, 2)
            ),
        ]
        self.norms = [self.norm_part(f"norm{n}", hidden) for n in range(3)]
        # In a product one zero suffices, and two would leave neither branch a gradient.
        self.collapse = self.part(
            dense, "collapse", (None, hidden), 1, **(self.last_kernel if self.combine == "sum" else {})
        )

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        hidden = self.norm(self.reduce(layout.mean(features, layout.positions)), training=training)
        by_channel = self.expand(ops.relu(hidden))
        for conv, norm in zip(self.convs, self.norms, strict=True):
            features = ops.relu(norm(conv(features), training=training))
        by_position = self.collapse(features)
        gate = 1 + ops.sigmoid(
            by_channel * by_position if self.combine == "product" else by_channel + by_position
        )
        return {"bottleneck": gate / 1.5 if self.start == "neutral" else gate}

    def get_config(self) -> dict[str, Any]:
        own = {"reduction": self.reduction, "dilation": self.dilation, "combine": self.combine}
        return {**super().get_config(), **own}
