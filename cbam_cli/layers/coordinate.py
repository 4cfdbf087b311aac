"""Hou et al., "Coordinate Attention for Efficient Mobile Network Design", 2021.

https://arxiv.org/abs/2103.02907
"""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import Gates, LearnedAttention, Shape, channel_count, positive
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor


@keras.saving.register_keras_serializable("cbam")
class CoordinateAttention(LearnedAttention):
    """For each channel, one gate for each row and one for each column.

    Args:
        reduction: The layer that rows and columns share has `max(8, channels // reduction)` units.
    """

    any_layout = True

    def __init__(self, reduction: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reduction = positive("reduction", reduction)

    def build(self, input_shape: Shape) -> None:
        channels = channel_count(input_shape)
        hidden = max(8, channels // self.reduction)
        self.reduce = self.part(keras.layers.Dense, "reduce", (None, channels), hidden)
        self.norm = self.norm_part("norm", hidden)
        self.height = self.part(
            keras.layers.Dense, "height", (None, hidden), channels, "sigmoid", **self.last_kernel
        )
        self.width = self.part(
            keras.layers.Dense, "width", (None, hidden), channels, "sigmoid", **self.last_kernel
        )

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        row_means = layout.mean(features, layout.columns)
        column_means = ops.swapaxes(layout.mean(features, layout.rows), *layout.positions)
        # Joined end to end, so that batch norm takes its statistics over both.
        joined = ops.concatenate([row_means, column_means], axis=layout.rows)
        hidden = ops.hard_silu(layout.norm(self.norm, layout.dense(self.reduce, joined), training))
        height = ops.shape(features)[layout.rows]
        by_row = layout.slice(hidden, layout.rows, None, height)
        by_column = ops.swapaxes(layout.slice(hidden, layout.rows, height, None), *layout.positions)
        gates = {"height": layout.dense(self.height, by_row), "width": layout.dense(self.width, by_column)}
        return {name: self.started(gate) for name, gate in gates.items()}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reduction": self.reduction}
