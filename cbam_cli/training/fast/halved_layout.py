"""Poolings and gates between oneDNN's convolutions, on a batch that is whole or in halves."""

from collections.abc import Sequence
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.layers.layout import Axes, Layout, Tensor
from cbam_cli.training.fast.convolutions import direct
from cbam_cli.training.fast.halves import by_halves, compiled, halves_of, is_halved, joined
from cbam_cli.training.fast.xla_layout import XlaLayout

# Without XLA, a broadcast takes four times as long as a plain pass over the map.
_scaled = compiled(tf.multiply)
_scale_gradients = compiled(XlaLayout().scale_gradients)


def _pools(features: Tensor, axis: Axes, with_max: bool) -> list[Tensor]:
    """The mean, then the maximum. Later readers get the halves from here, so one pass adds all gradients."""

    @tf.custom_gradient
    def pools(half: Tensor) -> Tensor:
        tops = [tf.reduce_max(half, axis, keepdims=True)] if with_max else []
        mean = tf.reduce_mean(half, axis, keepdims=True)
        return [half, mean, *tops], partial(_pools_gradient, half, tops, axis)

    features.halves, *pooled = zip(*map(pools, halves_of(features)), strict=True)
    return [*map(joined, pooled)]


@compiled
def _pools_gradient(
    half: Tensor, tops: Sequence[Tensor], axis: Axes, by_half: Tensor, by_mean: Tensor, *by_tops: Tensor
) -> Tensor:
    count = half.shape.num_elements() / by_mean.shape.num_elements()
    through_tops = [
        XlaLayout().max_gradient(half, top, axis, by) for top, by in zip(tops, by_tops, strict=True)
    ]
    return sum(through_tops, by_half + by_mean / count)


class Halved(Layout):
    def max(self, features: Tensor, axis: Axes) -> Tensor:
        if not is_halved(features):
            return super().max(features, axis)
        mean, top = _pools(features, axis, with_max=True)
        features.means = {axis: mean}  # since the gates ask for that next
        return top

    def mean(self, features: Tensor, axis: Axes) -> Tensor:
        if axis in getattr(features, "means", {}):
            return features.means[axis]
        return (
            _pools(features, axis, with_max=False)[0] if is_halved(features) else super().mean(features, axis)
        )

    def scale(self, features: Tensor, gate: Tensor) -> Tensor:
        @tf.custom_gradient
        def scaled(half: Tensor, gate: Tensor) -> Tensor:
            return _scaled(half, gate), partial(_scale_gradients, half, gate)

        return by_halves(scaled, features, gate) if is_halved(features) else super().scale(features, gate)

    def concatenate(self, maps: Sequence[Tensor]) -> Tensor:
        whole = super().concatenate(maps)
        whole.maps = maps  # for `conv`, since interleaving single values is slow
        return whole

    def conv(self, layer: keras.layers.Conv2D, features: Tensor) -> Tensor:
        """oneDNN pads a lone filter to the width of its vectors. So each column becomes a filter."""
        if features.shape[3] > 2:
            return layer(features)
        size, (_, height, width, channels) = layer.kernel.shape[0], features.shape
        # [tap, input, output] is 1 where that tap of that output reads that input.
        bands = np.stack([np.eye(width, k=size // 2 - tap, dtype=np.float32) for tap in range(size)])
        taps = tf.reshape(tf.transpose(layer.kernel, [0, 2, 1, 3]), [-1, size])
        kernel = tf.reshape(taps @ bands.reshape(size, -1), [1, size, channels * width, width])

        def convolved(*maps: Tensor) -> Tensor:
            rows = tf.concat([tf.reshape(each, [-1, 1, height, width]) for each in maps], axis=3)
            output = tf.reshape(direct(rows, kernel, (1, 1), "same"), [-1, height, width, 1])
            return layer.activation(output + layer.bias if layer.use_bias else output)

        maps = getattr(features, "maps", [])
        return by_halves(
            convolved, *(maps if len(maps) == channels else tf.split(features, channels, axis=3))
        )
