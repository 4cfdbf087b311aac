"""Batch norm as one kernel. Without XLA, Keras's version makes a dozen passes over the feature map."""

import math
from functools import partial

import keras
import tensorflow as tf

from cbam_cli.layers.layout import Tensor


def fuse_batch_norms(model: keras.Model) -> None:
    """Changes how the layers compute, and not what they compute or how they are saved."""
    for layer in model.layers:
        if type(layer) is keras.layers.BatchNormalization and _is_ordinary(layer):
            layer.call = partial(_fused, layer)


def _is_ordinary(layer: keras.layers.BatchNormalization) -> bool:
    on_channels = len(layer.input.shape) == 4 and layer.axis in (-1, 3) and layer.compute_dtype == "float32"
    is_plain = layer.scale and layer.center and not layer.get_config().get("renorm")
    return bool(on_channels and is_plain)


def _fused(
    layer: keras.layers.BatchNormalization, inputs: Tensor, training: bool = False, mask: None = None
) -> Tensor:
    training = training and layer.trainable
    moving = [layer.moving_mean, layer.moving_variance]
    outputs, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=inputs,
        scale=layer.gamma,
        offset=layer.beta,
        mean=[] if training else moving[0],
        variance=[] if training else moving[1],
        epsilon=layer.epsilon,
        is_training=bool(training),
    )
    if training:
        count = math.prod(inputs.shape[:3])
        biased = variance * (count - 1) / count  # the kernel applies Bessel's correction; Keras does not
        for average, value in zip(moving, (mean, biased), strict=True):
            average.assign(average * layer.momentum + value * (1 - layer.momentum))
    return outputs
