"""Poolings and gates between oneDNN's convolutions, on a batch that is whole or in halves."""

from collections.abc import Sequence
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.layers.layout import Axes, Layout, Tensor
from cbam_cli.training.fast.convolutions import direct
from cbam_cli.training.fast.halves import by_halves, compiled, halves_of, is_halved, joined
from cbam_cli.training.fast.low_precision import as_stored, rounded, widened
from cbam_cli.training.fast.xla_layout import XlaLayout


def _pools(features: Tensor, axis: Axes, with_max: bool) -> list[Tensor]:
    """The mean, then the maximum. Later readers get the halves from here, so one pass adds all gradients."""

    @tf.custom_gradient
    def pools(half: Tensor) -> Tensor:
        maps = tf.cast(half, "float32")
        tops = [tf.reduce_max(maps, axis, keepdims=True)] if with_max else []
        mean = tf.reduce_mean(maps, axis, keepdims=True)
        return [half, mean, *tops], partial(_pools_gradient, half, tops, axis)

    features.halves, *pooled = zip(*map(pools, halves_of(features)), strict=True)
    return [*map(joined, pooled)]


@compiled
def _pools_gradient(
    half: Tensor, tops: Sequence[Tensor], axis: Axes, by_half: Tensor, by_mean: Tensor, *by_tops: Tensor
) -> Tensor:
    count = half.shape.num_elements() / by_mean.shape.num_elements()
    maps, by_maps = tf.cast(half, "float32"), tf.cast(by_half, "float32")
    through_tops = [
        XlaLayout().max_gradient(maps, top, axis, by) for top, by in zip(tops, by_tops, strict=True)
    ]
    return rounded(sum(through_tops, by_maps + by_mean / count), half.dtype)


@compiled
def _scaled(half: Tensor, gate: Tensor) -> Tensor:
    """Without XLA, a broadcast takes four times as long as a plain pass over the map."""
    return rounded(tf.cast(half, "float32") * gate, half.dtype)


@compiled
def _scale_gradients(half: Tensor, gate: Tensor, upstream: Tensor) -> tuple[Tensor, Tensor]:
    maps, upstream = tf.cast(half, "float32"), tf.cast(upstream, "float32")
    by_maps, by_gate = XlaLayout().scale_gradients(maps, gate, upstream)
    return rounded(by_maps, half.dtype), by_gate


class Halved(Layout):
    def max(self, features: Tensor, axis: Axes) -> Tensor:
        if not is_halved(features):
            return super().max(features, axis)
        mean, top = _pools(as_stored(features), axis, with_max=True)
        features.means = {axis: mean}  # since the gates ask for that next
        return top

    def mean(self, features: Tensor, axis: Axes) -> Tensor:
        if axis in getattr(features, "means", {}):
            return features.means[axis]
        if not is_halved(features):
            return super().mean(features, axis)
        return _pools(as_stored(features), axis, with_max=False)[0]

    def scale(self, features: Tensor, gate: Tensor) -> Tensor:
        @tf.custom_gradient
        def scaled(half: Tensor, gate: Tensor) -> Tensor:
            return _scaled(half, gate), partial(_scale_gradients, half, gate)

        if not is_halved(features):
            return super().scale(features, gate)
        return widened(by_halves(scaled, as_stored(features), gate))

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
