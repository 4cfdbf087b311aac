"""Selvaraju et al., "Grad-CAM", 2017: where the evidence for a class lies.

https://arxiv.org/abs/1610.02391
"""

import math

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.data.dataset import Integers, Pixels
from cbam_cli.inspection.findings import GateMap
from cbam_cli.inspection.receptive_fields import grid_of
from cbam_cli.layers.layout import Tensor
from cbam_cli.models.building import without_softmax
from cbam_cli.training.batches import images_at_a_time


def grad_cam(model: keras.Model, images: Pixels, classes: Integers) -> GateMap:
    """For each image and its class, on the last map of features with positions. Each peaks at 1, or is 0."""
    features = _last_map(model)
    probe = keras.Model(model.input, [features, without_softmax(model).output])

    # A tape would go back through all layers, where oneDNN's gradient of a 1×1 kernel can corrupt memory.
    @tf.function(autograph=False)
    def evidence(inputs: Tensor, classes: Tensor) -> Tensor:
        activations, logits = probe(inputs, training=False)
        [gradient] = tf.gradients(tf.gather(logits, classes, batch_dims=1), activations)
        importance = tf.reduce_mean(gradient, axis=(1, 2), keepdims=True)
        return tf.nn.relu(tf.reduce_sum(importance * activations, axis=3))

    # Split evenly, since oneDNN can be very slow with a lone image at the end.
    count = math.ceil(len(images) / max(3, images_at_a_time(model, 128)))
    maps = [
        evidence(images[rows] / np.float32(255), classes[rows])
        for rows in np.array_split(np.arange(len(images)), count)
    ]
    values = np.concatenate(maps)
    peaks = values.max(axis=(1, 2), keepdims=True)
    return GateMap("Grad-CAM", values / np.where(peaks, peaks, 1), grid_of(model, features))


def _last_map(model: keras.Model) -> Tensor:
    operations = [each for each in model.operations[1:] if not isinstance(each, keras.Model)]
    padded = {id(each.output) for each in operations if isinstance(each, keras.layers.ZeroPadding2D)}
    for operation in reversed(operations):
        for tensor in keras.tree.flatten(operation.input):
            if len(tensor.shape) == 4 and tensor.shape[1:3] != (1, 1) and id(tensor) not in padded:
                return tensor
    raise ValueError("the model has no map of features outside a nested model")
