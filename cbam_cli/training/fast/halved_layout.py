"""Poolings and gates between oneDNN's convolutions, on a batch that is whole or in halves."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.layers.layout import Axes, Layout, Tensor
from cbam_cli.training.fast.convolutions import direct
from cbam_cli.training.fast.halves import by_halves, halves_of, is_halved, joined
from cbam_cli.training.fast.loops import compiled, deferred, inlined, kept
from cbam_cli.training.fast.low_precision import as_stored, widened
from cbam_cli.training.fast.sums import total
from cbam_cli.training.fast.xla_layout import broadcast_axes, is_top, max_gradient


def _pools(features: Tensor, axis: Axes, with_max: bool) -> list[Tensor]:
    """The mean, then the maximum. Later readers get the halves from here, so one pass adds all gradients."""

    @tf.custom_gradient
    def mean(half: Tensor) -> Tensor:
        return [half, _mean(half, axis)], _through_mean

    @tf.custom_gradient
    def mean_and_max(half: Tensor) -> Tensor:
        maps = tf.cast(kept(half), "float32")  # computed afresh, a value might not equal its own maximum
        top = tf.reduce_max(maps, axis, keepdims=True)

        def gradient(by_half: Tensor, by_mean: Tensor, by_top: Tensor) -> Tensor:
            return _through_max(_through_mean(by_half, by_mean), by_top, half, top, axis)

        return [half, tf.reduce_mean(maps, axis, keepdims=True), top], gradient

    features.halves, *pooled = zip(*map(mean_and_max if with_max else mean, halves_of(features)), strict=True)
    return [*map(joined, pooled)]


@compiled
def _mean(half: Tensor, axis: Axes) -> Tensor:
    sums = total(half, axis)
    return sums / (half.shape.num_elements() / sums.shape.num_elements())


@inlined
def _through_mean(by_half: Tensor, by_mean: Tensor) -> Tensor:
    return by_half + by_mean / (by_half.shape.num_elements() / by_mean.shape.num_elements())


@deferred
def _through_max(by_half: Tensor, by_top: Tensor, half: Tensor, top: Tensor, axis: Axes) -> Tensor:
    ties = total(is_top(half, top), axis)
    return by_half + max_gradient(half, top, ties, by_top)


@inlined
def _scaled(half: Tensor, gate: Tensor) -> Tensor:
    """Without XLA, a broadcast takes four times as long as a plain pass over the map."""
    return half * gate


@compiled
def _by_gate(half: Tensor, gate: Tensor, upstream: Tensor) -> Tensor:
    return total(half * upstream, broadcast_axes(gate, half))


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
            def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
                by_gate = _by_gate(half, gate, upstream)  # first, so that it takes on a deferred map
                return _scaled(upstream, gate), by_gate

            return _scaled(half, gate), gradients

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
