"""Batch norm in training, on a batch in halves. They share only the moments and two sums of the gradient."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.training.fast.halves import compiled, joined
from cbam_cli.training.fast.low_precision import rounded

MOST_SLICES = 8


class Norm(NamedTuple):
    mean: Tensor
    inverse: Tensor  # of the standard deviation
    gamma: Tensor
    beta: Tensor
    floor: float | None  # with the ceiling, those of a ReLU that follows
    ceiling: float | None

    def standardised(self, maps: Tensor) -> Tensor:
        return (tf.cast(maps, "float32") - self.mean) * self.inverse

    def output(self, maps: Tensor) -> Tensor:
        values = self.standardised(maps) * self.gamma + self.beta
        values = values if self.floor is None else tf.maximum(values, self.floor)
        return values if self.ceiling is None else tf.minimum(values, self.ceiling)

    def passed(self, maps: Tensor, upstream: Tensor) -> Tensor:
        """What the ReLU lets through of a gradient."""
        upstream = tf.cast(upstream, "float32")
        for bound in (self.floor, self.ceiling):
            upstream = upstream if bound is None else tf.where(self.output(maps) == bound, 0.0, upstream)
        return upstream


def normalised(
    halves: Sequence[Tensor], gamma: Tensor, beta: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, and the whole batch's mean and variance."""
    counts = [math.prod(half.shape[:3]) for half in halves]
    moments = [_moments(tf.stop_gradient(half)) for half in halves]
    mean, variance, inverse = _pooled(*moments, counts[1] / sum(counts), epsilon)

    def output(floor: float | None, ceiling: float | None) -> Tensor:
        @tf.custom_gradient
        def applied(gamma: Tensor, beta: Tensor, *halves: Tensor) -> Tensor:
            norm = Norm(mean, inverse, gamma, beta, floor, ceiling)

            def gradients(*upstream: Tensor) -> list[Tensor]:
                sums = [*map(tf.add_n, zip(*map(partial(_sums, norm), halves, upstream), strict=True))]
                return [*sums, *map(partial(_by_input, norm, *sums, sum(counts)), halves, upstream)]

            return [_output(norm, half) for half in halves], gradients

        return joined(applied(gamma, beta, *halves))

    outputs = output(None, None)
    outputs.rectified = partial(output, 0.0)  # for a ReLU that follows, which then takes no further pass
    return outputs, mean, variance


@compiled
def _pooled(first: Sequence[Tensor], second: Sequence[Tensor], share: float, epsilon: float) -> list[Tensor]:
    """`share` is the second half's, of the values."""
    gap = second[0] - first[0]
    variance = (1 - share) * first[1] + share * second[1] + share * (1 - share) * tf.square(gap)
    return [first[0] + share * gap, variance, tf.math.rsqrt(variance + epsilon)]


@compiled
def _moments(half: Tensor) -> tuple[Tensor, Tensor]:
    count = math.prod(half.shape[:3])
    mean = optimization_barrier(_summed(lambda maps: tf.cast(maps, "float32"), half) / count)
    return mean, _summed(lambda maps: tf.square(tf.cast(maps, "float32") - mean), half) / count


@compiled
def _output(norm: Norm, half: Tensor) -> Tensor:
    return rounded(norm.output(half), half.dtype)


@compiled
def _sums(norm: Norm, half: Tensor, upstream: Tensor) -> tuple[Tensor, Tensor]:
    """The half's parts of the gradients of gamma and beta."""

    def product(maps: Tensor, upstream: Tensor) -> Tensor:
        return norm.passed(maps, upstream) * norm.standardised(maps)

    return _summed(product, half, upstream), _summed(norm.passed, half, upstream)


@compiled
def _by_input(
    norm: Norm, by_gamma: Tensor, by_beta: Tensor, count: int, half: Tensor, upstream: Tensor
) -> Tensor:
    through_moments = (by_gamma * norm.standardised(half) + by_beta) / count
    return rounded(norm.gamma * norm.inverse * (norm.passed(half, upstream) - through_moments), half.dtype)


def _summed(term: Callable[..., Tensor], *maps: Tensor) -> Tensor:
    """For each channel. XLA writes out a reduction's whole input, so slices of it are added up first."""
    count = max(each for each in range(1, MOST_SLICES + 1) if maps[0].shape[0] % each == 0)
    terms = map(term, *(tf.split(each, count) for each in maps))
    return tf.reduce_sum(optimization_barrier(tf.add_n([*terms])), [0, 1, 2])
