"""Poolings and gates in the form that XLA compiles best for a CPU, whatever the order of the axes."""

import tensorflow as tf

from cbam_cli.layers.layout import Axes, Layout, Tensor
from cbam_cli.models.private import optimization_barrier


@tf.custom_gradient
def computed_once(value: Tensor) -> Tensor:
    """Stops XLA from recomputing a tensor, or its gradient, inside each loop that reads it."""
    return optimization_barrier(value), optimization_barrier


class XlaLayout(Layout):
    def max(self, features: Tensor, axis: Axes) -> Tensor:
        """Ties share the gradient, as they do in TensorFlow, but with one division for each maximum."""

        @tf.custom_gradient
        def maximum(features: Tensor) -> Tensor:
            top = optimization_barrier(tf.reduce_max(features, axis, keepdims=True))

            def gradient(upstream: Tensor) -> Tensor:
                is_top = features == top
                ties = tf.reduce_sum(tf.cast(is_top, "float32"), axis, keepdims=True)
                return tf.where(is_top, optimization_barrier(upstream / ties), 0.0)

            return top, gradient

        return maximum(features)

    def mean(self, features: Tensor, axis: Axes) -> Tensor:
        total = computed_once(tf.reduce_sum(features, axis, keepdims=True))
        return total / (features.shape.num_elements() / total.shape.num_elements())

    def scale(self, features: Tensor, gate: Tensor) -> Tensor:
        return computed_once(features * computed_once(gate))
