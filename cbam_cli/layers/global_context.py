"""Cao et al., "GCNet: Non-local Networks Meet Squeeze-Excitation Networks and Beyond", 2019.

https://arxiv.org/abs/1904.11492
"""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import Attention, Gates, LearnedAttention, Shape, channel_count, positive
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor


@keras.saving.register_keras_serializable("cbam")
class GlobalContext(LearnedAttention):
    """Pools the features with learnt weights, and adds a transform of that context at every position.

    Its gates are those weights, scaled to a mean of 1, and the added vector. As in the authors' code, that
    vector starts at 0, so the block is neutral under either `start`.

    Args:
        reduction: The transform has `max(2, channels // reduction)` hidden units.
    """

    def __init__(self, reduction: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reduction = positive("reduction", reduction)

    def build(self, input_shape: Shape) -> None:
        self.pooling = self.part(_Pooling, "pooling", input_shape)
        self.transform = self.part(_Transform, "transform", input_shape, self.reduction)

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        weights: Gates = self.pooling.gates(features, layout)
        weighted = ops.cast(features, self.variable_dtype) * weights["pooling"]
        return {**weights, **self.transform.gates(layout.mean(weighted, layout.positions))}

    def attend(self, features: Tensor, layout: Layout, training: bool) -> Tensor:
        return features + self.gates(features, layout, training)["context"]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reduction": self.reduction}


# Layers of their own, so that knocking out the first gate reaches the second.
class _Pooling(Attention):
    def build(self, input_shape: Shape) -> None:
        self.score = self.part(keras.layers.Dense, "score", (None, channel_count(input_shape)), 1)

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        # A weight can be as large as the number of positions, which overflows float16.
        logits = ops.cast(self.score(features), self.variable_dtype)
        weights = ops.exp(logits - ops.stop_gradient(layout.max(logits, layout.positions)))
        return {"pooling": weights / layout.mean(weights, layout.positions)}


class _Transform(Attention):
    def __init__(self, reduction: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reduction = reduction

    def build(self, input_shape: Shape) -> None:
        channels = channel_count(input_shape)
        # A norm over one unit would give a constant.
        hidden = max(2, channels // self.reduction)
        self.reduce = self.part(keras.layers.Dense, "reduce", (None, channels), hidden)
        self.norm = self.part(keras.layers.LayerNormalization, "norm", (None, 1, 1, hidden), epsilon=1e-5)
        self.expand = self.part(
            keras.layers.Dense, "expand", (None, hidden), channels, kernel_initializer="zeros"
        )

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        return {"context": self.expand(ops.relu(self.norm(self.reduce(features))))}
