"""Channel attention: Woo et al., "CBAM", 2018, and Hu et al., "Squeeze-and-Excitation Networks", 2018."""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import Attention, Gates, Shape, channel_count, one_of, positive
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor

POOLS = {"none": (), "max": ("max",), "avg": ("mean",), "combination": ("max", "mean")}
MERGES = ("gates", "logits")


@keras.saving.register_keras_serializable("cbam")
class ChannelAttention(Attention):
    """One gate for each channel, from a small MLP that all poolings share."""

    def __init__(
        self, pooling: str = "max", reduction: int = 16, merge: str = "gates", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.pooling = one_of("pooling", pooling, POOLS)
        self.reduction = positive("reduction", reduction)
        self.merge = one_of("merge", merge, MERGES)

    def build(self, input_shape: Shape) -> None:
        if self.pooling != "none":
            channels = channel_count(input_shape)
            hidden = max(1, channels // self.reduction)
            self.reduce = self.part(keras.layers.Dense, "reduce", (None, channels), hidden, "relu")
            self.expand = self.part(keras.layers.Dense, "expand", (None, hidden), channels)

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        if self.pooling == "none":
            return {}
        pooled = [getattr(layout, pool)(features, layout.positions) for pool in POOLS[self.pooling]]
        logits = [layout.dense(self.expand, layout.dense(self.reduce, each)) for each in pooled]
        if self.merge == "logits":
            return {"channel": ops.sigmoid(sum(logits))}
        return {"channel": sum(map(ops.sigmoid, logits))}

    def get_config(self) -> dict[str, Any]:
        own = {"pooling": self.pooling, "reduction": self.reduction, "merge": self.merge}
        return {**super().get_config(), **own}
