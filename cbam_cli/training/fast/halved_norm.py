"""Batch norm in training, on a batch in halves. They share only the moments and two sums of the gradient."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.training.fast.halves import joined
from cbam_cli.training.fast.loops import compiled, inlined
from cbam_cli.training.fast.sums import total

# Small vectors travel as rows of one tensor, since a launch pays for each argument.
MEAN, INVERSE, GAMMA, BETA = range(4)  # the inverse is of the standard deviation


class Norm(NamedTuple):
    rows: Tensor
    floor: float | None  # with the ceiling, those of a ReLU that follows
    ceiling: float | None

    def standardised(self, maps: Tensor) -> Tensor:
        return (maps - self.rows[MEAN]) * self.rows[INVERSE]

    def output(self, maps: Tensor) -> Tensor:
        values = self.standardised(maps) * self.rows[GAMMA] + self.rows[BETA]
        values = values if self.floor is None else tf.maximum(values, self.floor)
        return values if self.ceiling is None else tf.minimum(values, self.ceiling)

    def passed(self, maps: Tensor, upstream: Tensor) -> Tensor:
        """What the ReLU lets through of a gradient."""
        for bound in (self.floor, self.ceiling):
            upstream = upstream if bound is None else tf.where(self.output(maps) == bound, 0.0, upstream)
        return upstream


def normalised(
    halves: Sequence[Tensor], gamma: Tensor, beta: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, and the whole batch's mean and variance."""
    counts = [math.prod(half.shape[:3]) for half in halves]
    pooled = _pooled(*map(_moments, halves), gamma, beta, counts[1] / sum(counts), epsilon)
    rows, mean, variance = map(tf.stop_gradient, pooled)

    def output(floor: float | None, ceiling: float | None) -> Tensor:
        norm = Norm(rows, floor, ceiling)

        @tf.custom_gradient
        def applied(gamma: Tensor, beta: Tensor, *halves: Tensor) -> Tensor:
            def gradients(*upstream: Tensor) -> list[Tensor]:
                pairs = [*zip(halves, upstream, strict=True)]
                sums = tf.add_n([_sums(*pair, norm) for pair in pairs])
                return [*tf.unstack(sums), *(_by_input(*pair, norm, sums, sum(counts)) for pair in pairs)]

            return [_output(half, norm) for half in halves], gradients

        return joined(applied(gamma, beta, *halves))

    outputs = output(None, None)
    outputs.rectified = partial(output, 0.0)  # for a ReLU that follows, which then takes no further pass
    return outputs, mean, variance


@compiled
def _moments(half: Tensor) -> Tensor:
    count = math.prod(half.shape[:3])
    mean = optimization_barrier(_by_channel(half) / count)
    return tf.stack([mean, _by_channel(tf.square(half - mean)) / count])


@compiled
def _pooled(
    first: Tensor, second: Tensor, gamma: Tensor, beta: Tensor, share: float, epsilon: float
) -> list[Tensor]:
    """The norm's rows, the mean and the variance. `share` is the second half's, of the values."""
    gap = second[0] - first[0]
    mean = first[0] + share * gap
    variance = (1 - share) * first[1] + share * second[1] + share * (1 - share) * tf.square(gap)
    return [tf.stack([mean, tf.math.rsqrt(variance + epsilon), gamma, beta]), mean, variance]


@inlined
def _output(half: Tensor, norm: Norm) -> Tensor:
    return norm.output(half)


@compiled
def _sums(half: Tensor, upstream: Tensor, norm: Norm) -> Tensor:
    """The half's parts of the gradients of gamma and beta. They get an axis, so that one pass finds both."""
    half, upstream = half[..., None, :], upstream[..., None, :]
    factors = tf.where([[True], [False]], norm.standardised(half), 1.0)
    return _by_channel(norm.passed(half, upstream) * factors)


@inlined
def _by_input(half: Tensor, upstream: Tensor, norm: Norm, sums: Tensor, count: int) -> Tensor:
    through_moments = (sums[0] * norm.standardised(half) + sums[1]) / count
    return norm.rows[GAMMA] * norm.rows[INVERSE] * (norm.passed(half, upstream) - through_moments)


def _by_channel(values: Tensor) -> Tensor:
    return total(values, (0, 1, 2))[0, 0, 0]
