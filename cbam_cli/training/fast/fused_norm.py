"""Batch norm as one kernel. Without XLA, Keras's version makes a dozen passes over the feature map."""

import math
from functools import partial

import keras
import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.training.fast import halved_norm
from cbam_cli.training.fast.halves import by_halves, halves_of, is_halved


def fuse_batch_norms(model: keras.Model) -> None:
    """Changes how the layers compute, and not what they compute or how they are saved."""
    for layer in model.layers:
        if type(layer) is keras.layers.BatchNormalization and _is_ordinary(layer):
            layer.call = partial(_fused, layer)


def _is_ordinary(layer: keras.layers.BatchNormalization) -> bool:
    on_channels = len(layer.input.shape) == 4 and layer.axis in (-1, 3) and layer.compute_dtype == "float32"
    is_plain = layer.scale and layer.center and not layer.renorm
    return bool(on_channels and is_plain)


def _fused(
    layer: keras.layers.BatchNormalization, inputs: Tensor, training: bool = False, mask: None = None
) -> Tensor:
    gamma, beta = map(tf.convert_to_tensor, (layer.gamma, layer.beta))
    moving = [layer.moving_mean, layer.moving_variance]

    def kernel(maps: Tensor, mean: Tensor, variance: Tensor, is_training: bool) -> Tensor:
        return tf.raw_ops.FusedBatchNormV3(
            x=maps,
            scale=gamma,
            offset=beta,
            mean=mean,
            variance=variance,
            epsilon=layer.epsilon,
            is_training=is_training,
        )

    if not (training and layer.trainable):
        return by_halves(lambda maps: kernel(maps, moving[0], moving[1], is_training=False).y, inputs)
    if is_halved(inputs):
        outputs, mean, variance = halved_norm.normalised(halves_of(inputs), gamma, beta, layer.epsilon)
    else:
        outputs, mean, unbiased, *_ = kernel(inputs, [], [], is_training=True)
        count = math.prod(inputs.shape[:3])
        variance = unbiased * (count - 1) / count  # the kernel applies Bessel's correction; Keras does not
    for average, value in zip(moving, (mean, variance), strict=True):
        average.assign(average * layer.momentum + value * (1 - layer.momentum))
    return outputs
