"""Where a feature map keeps its axes, and the operations that depend on that."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

Tensor = Any
Axes = int | tuple[int, ...]


class Layout:
    """Keras's (batch, height, width, channels). The gates' formulas serve any subclass too."""

    rows, columns, channels = 1, 2, 3

    @property
    def positions(self) -> tuple[int, int]:
        return self.rows, self.columns

    def max(self, features: Tensor, axis: Axes) -> Tensor:
        return ops.max(features, axis=axis, keepdims=True)

    def mean(self, features: Tensor, axis: Axes) -> Tensor:
        return ops.mean(features, axis=axis, keepdims=True)

    def slice(self, features: Tensor, axis: int, start: Tensor, stop: Tensor) -> Tensor:
        return features[(*[slice(None)] * axis, slice(start, stop))]

    def concatenate(self, maps: Sequence[Tensor]) -> Tensor:
        return ops.concatenate(maps, axis=self.channels)

    def scale(self, features: Tensor, gate: Tensor) -> Tensor:
        return features * gate

    def dense(self, layer: keras.layers.Dense, features: Tensor) -> Tensor:
        return layer(features)

    def conv(self, layer: keras.layers.Conv2D, features: Tensor) -> Tensor:
        return layer(features)

    def norm(self, layer: keras.layers.BatchNormalization, features: Tensor, training: bool) -> Tensor:
        return layer(features, training=training)


CHANNELS_LAST = Layout()
