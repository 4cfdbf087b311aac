"""A 3×3 convolution of grey or colour images as a loop. oneDNN spends longer between rows than on them."""

from itertools import product

import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.training.fast.gradients import by_input, by_kernel
from cbam_cli.training.fast.loops import deferred

MOST_CHANNELS = 3


def convolve(images: Tensor, kernel: Tensor) -> Tensor:
    """With stride 1 and `same` padding."""

    @tf.custom_gradient
    def convolved(images: Tensor, kernel: Tensor) -> Tensor:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            return by_input(images, kernel, upstream), by_kernel(images, kernel, upstream)

        return _shifted_sum(images, kernel), gradients

    return convolved(images, tf.convert_to_tensor(kernel))


@deferred
def _shifted_sum(images: Tensor, kernel: Tensor) -> Tensor:
    _, height, width, channels = images.shape
    padded = optimization_barrier(tf.pad(images, [[0, 0], [1, 1], [1, 1], [0, 0]]))
    return tf.add_n(
        [
            padded[:, top : top + height, left : left + width, channel, None] * kernel[top, left, channel]
            for top, left, channel in product(range(3), range(3), range(channels))
        ]
    )
