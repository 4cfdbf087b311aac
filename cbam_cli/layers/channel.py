"""Hu et al., "Squeeze-and-Excitation Networks", 2018, https://arxiv.org/abs/1709.01507.

The poolings other than the mean are those of CBAM.
"""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import Gates, LearnedAttention, Shape, channel_count, one_of, positive
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor

POOLS = {"none": (), "max": ("max",), "avg": ("mean",), "combination": ("max", "mean")}
MERGES = ("gates", "logits")
# The defaults, which CBAM shares.
POOLING = "max"
REDUCTION = 16
MERGE = "gates"


@keras.saving.register_keras_serializable("cbam")
class ChannelAttention(LearnedAttention):
    """One gate for each channel, from a small MLP that all poolings share.

    Args:
        pooling: `"max"`, `"avg"`, `"combination"` for both, or `"none"` for no gate.
        reduction: The MLP has `max(1, channels // reduction)` hidden units.
        merge: How `"combination"` joins its poolings: after the sigmoid (`"gates"`) or before (`"logits"`).
    """

    any_layout = True

    def __init__(
        self, pooling: str = POOLING, reduction: int = REDUCTION, merge: str = MERGE, **kwargs: Any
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
            self.expand = self.part(
                keras.layers.Dense, "expand", (None, hidden), channels, **self.last_kernel
            )

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        if self.pooling == "none":
            return {}
        pooled = [getattr(layout, pool)(features, layout.positions) for pool in POOLS[self.pooling]]
        logits = [layout.dense(self.expand, layout.dense(self.reduce, each)) for each in pooled]
        if self.merge == "logits" or len(logits) == 1:
            return {"channel": self.started(ops.sigmoid(sum(logits)))}
        return {"channel": sum(map(ops.sigmoid, logits))}  # two halves are neutral as they are

    def get_config(self) -> dict[str, Any]:
        own = {"pooling": self.pooling, "reduction": self.reduction, "merge": self.merge}
        return {**super().get_config(), **own}
