"""Poolings and gates in the form that XLA compiles best for a CPU, whatever the order of the axes."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import tensorflow as tf

from cbam_cli.layers.layout import Axes, Layout, Tensor
from cbam_cli.models.private import optimization_barrier

Operation = Callable[..., Tensor]
# How each reduces a list of tensors, and the axes of one.
SUM = (tf.add_n, tf.reduce_sum)
MAX = (partial(reduce, tf.maximum), tf.reduce_max)
MOST_TERMS_TO_UNROLL = 28  # a 3×3 kernel on three colours, and its bias


def unrolls(terms: int) -> bool:
    """Whether to write a sum of products out in one loop, rather than leave it to a matrix product."""
    return terms <= MOST_TERMS_TO_UNROLL


@tf.custom_gradient
def computed_once(value: Tensor) -> Tensor:
    """Stops XLA from recomputing a tensor, or its gradient, inside each loop that reads it."""
    return optimization_barrier(value), optimization_barrier


def row_major(matrix: Tensor) -> Tensor:
    """XLA may otherwise keep a matrix by columns, and then falls back on slower products and loops."""
    return tf.reshape(optimization_barrier(tf.reshape(matrix, [-1])), matrix.shape)


def transposed(matrix: Tensor) -> Tensor:
    """The spare axis makes XLA copy in two nested loops, rather than divide to find each element."""
    spaced = optimization_barrier(tf.expand_dims(optimization_barrier(tf.transpose(matrix)), 1))
    return tf.squeeze(row_major(spaced), 1)


def broadcast_axes(gate: Tensor, features: Tensor) -> tuple[int, ...]:
    return tuple(axis for axis, length in enumerate(features.shape) if gate.shape[axis] != length)


def is_top(features: Tensor, top: Tensor) -> Tensor:
    return tf.cast(features == top, "float32")


def max_gradient(features: Tensor, top: Tensor, ties: Tensor, upstream: Tensor) -> Tensor:
    """Ties share the gradient, as they do in TensorFlow, but with one division for each maximum."""
    return tf.where(features == top, optimization_barrier(upstream / ties), 0.0)


class XlaLayout(Layout):
    most_slices = 0  # the longest axis that is reduced slice by slice

    def max(self, features: Tensor, axis: Axes) -> Tensor:
        @tf.custom_gradient
        def maximum(features: Tensor) -> Tensor:
            top = optimization_barrier(self._reduced(MAX, axis, lambda x: x, features))

            def gradient(upstream: Tensor) -> Tensor:
                ties = self._reduced(SUM, axis, is_top, features, top)
                return max_gradient(features, top, ties, upstream)

            return top, gradient

        return maximum(features)

    def mean(self, features: Tensor, axis: Axes) -> Tensor:
        @tf.custom_gradient
        def summed(features: Tensor) -> Tensor:
            total = self._reduced(SUM, axis, lambda x: x, features)
            return total, lambda upstream: tf.broadcast_to(upstream, features.shape)

        total = computed_once(summed(features))
        return total / (features.shape.num_elements() / total.shape.num_elements())

    def scale(self, features: Tensor, gate: Tensor) -> Tensor:
        @tf.custom_gradient
        def scaled(features: Tensor, gate: Tensor) -> Tensor:
            return features * gate, partial(self.scale_gradients, features, gate)

        return computed_once(scaled(features, computed_once(gate)))

    def scale_gradients(self, features: Tensor, gate: Tensor, upstream: Tensor) -> tuple[Tensor, Tensor]:
        axes = broadcast_axes(gate, features)
        return upstream * gate, self._reduced(SUM, axes, tf.multiply, features, upstream)

    def _reduced(
        self, kind: tuple[Operation, Operation], axis: Axes, term: Operation, *operands: Tensor
    ) -> Tensor:
        """Reduces `term(*operands)`, and keeps its axes. The first operand has the whole shape.

        XLA writes out a reduction's whole input. An axis's slices are joined in one loop instead.
        """
        (join, finish), axes = kind, np.atleast_1d(axis).tolist()
        if not axes or (count := operands[0].shape[axes[0]]) > self.most_slices:
            return finish(term(*operands), axes, keepdims=True)
        slices = [
            tf.split(each, count, axes[0]) if each.shape[axes[0]] > 1 else [each] * count for each in operands
        ]
        joined = optimization_barrier(join([*map(term, *slices, strict=True)]))
        return self._reduced(kind, tuple(axes[1:]), lambda x: x, joined)
