"""The spatial half of CBAM: Woo et al., 2018, https://arxiv.org/abs/1807.06521."""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import (
    Gates,
    LearnedAttention,
    Shape,
    channel_count,
    one_of,
    positive,
)
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor

# The defaults, which CBAM shares.
CONV = "pooled"
KERNEL = 3
NORM = False


@keras.saving.register_keras_serializable("cbam")
class SpatialAttention(LearnedAttention):
    """One gate for each position, from a convolution over the channels or over their maximum and mean.

    Args:
        spatial_conv: `"pooled"` convolves the maximum and mean, and `"direct"` all the channels.
        spatial_kernel: The side of the convolution's window; odd.
        spatial_norm: Whether batch norm takes the place of the convolution's bias.
    """

    any_layout = True

    def __init__(
        self, spatial_conv: str = CONV, spatial_kernel: int = KERNEL, spatial_norm: bool = NORM, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.spatial_conv = one_of("spatial_conv", spatial_conv, ("pooled", "direct"))
        self.spatial_kernel = positive("spatial_kernel", spatial_kernel, odd=True)
        self.spatial_norm = spatial_norm

    def build(self, input_shape: Shape) -> None:
        maps = 2 if self.spatial_conv == "pooled" else channel_count(input_shape)
        self.conv = self.part(
            keras.layers.Conv2D,
            "conv",
            (None, None, None, maps),
            filters=1,
            kernel_size=self.spatial_kernel,
            padding="same",
            use_bias=not self.spatial_norm,
            data_format="channels_last",
            **({} if self.spatial_norm else self.last_kernel),
        )
        if self.spatial_norm:
            # As in the authors' code, the scale starts at 0, so the gate starts as a flat ½.
            self.norm = self.norm_part("norm", 1, momentum=0.99, gamma_initializer="zeros")

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        if self.spatial_conv == "pooled":
            maps = [layout.max(features, layout.channels), layout.mean(features, layout.channels)]
            features = layout.concatenate(maps)
        logits = layout.conv(self.conv, features)
        if self.spatial_norm:
            logits = layout.norm(self.norm, logits, training)
        return {"spatial": self.started(ops.sigmoid(logits))}

    def get_config(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("spatial_conv", "spatial_kernel", "spatial_norm")}
        return {**super().get_config(), **own}
