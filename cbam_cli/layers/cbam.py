"""Woo et al., "CBAM: Convolutional Block Attention Module", 2018, https://arxiv.org/abs/1807.06521."""

from typing import Any

import keras

from cbam_cli.layers import channel, spatial
from cbam_cli.layers.attention import Attention, Gates, LearnedAttention, Shape, gated, one_of
from cbam_cli.layers.channel import ChannelAttention
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor
from cbam_cli.layers.spatial import SpatialAttention

ORDERS = ("channel-first", "spatial-first", "parallel")


@keras.saving.register_keras_serializable("cbam")
class CBAM(LearnedAttention):
    """Channel attention and spatial attention, composed.

    Args:
        pooling, reduction, merge: As for `ChannelAttention`.
        spatial: Whether to add spatial attention.
        spatial_conv, spatial_kernel, spatial_norm: As for `SpatialAttention`.
        order: `"channel-first"`, `"spatial-first"`, or `"parallel"`, where both gates read the input.

    Example:
        features = CBAM(pooling="combination", spatial=True)(features)
    """

    any_layout = True

    def __init__(
        self,
        pooling: str = channel.POOLING,
        spatial: bool = False,
        reduction: int = channel.REDUCTION,
        merge: str = channel.MERGE,
        spatial_conv: str = spatial.CONV,
        spatial_kernel: int = spatial.KERNEL,
        spatial_norm: bool = spatial.NORM,
        order: str = "channel-first",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.spatial = spatial
        self.order = one_of("order", order, ORDERS)
        inherited = {"dtype": self.dtype_policy, "trainable": self.trainable, "start": self.start}
        self.by_channel = ChannelAttention(pooling, reduction, merge, name="channel", **inherited)
        self.by_position = SpatialAttention(
            spatial_conv, spatial_kernel, spatial_norm, name="spatial", **inherited
        )

    def build(self, input_shape: Shape) -> None:
        for part in self._parts():
            part.build(input_shape)

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        return self._compose(features, layout, training)[1]

    def attend(self, features: Tensor, layout: Layout, training: bool) -> Tensor:
        return self._compose(features, layout, training)[0]

    def _parts(self) -> list[Attention]:
        parts = [self.by_channel, self.by_position] if self.spatial else [self.by_channel]
        return parts[::-1] if self.order == "spatial-first" else parts

    def _compose(self, features: Tensor, layout: Layout, training: bool) -> tuple[Tensor, Gates]:
        output, gates = features, {}
        for part in self._parts():
            found = part.gates(features if self.order == "parallel" else output, layout, training)
            output = gated(output, found, layout)
            gates.update(found)
        return output, gates

    def get_config(self) -> dict[str, Any]:
        own = {**super().get_config(), "spatial": self.spatial, "order": self.order}
        return {**self.by_channel.get_config(), **self.by_position.get_config(), **own}
