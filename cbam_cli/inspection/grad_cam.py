"""Selvaraju et al., "Grad-CAM", 2017: where the evidence for a class lies.

https://arxiv.org/abs/1610.02391
"""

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
    size, maps = max(1, images_at_a_time(model, 128) // 4), []  # the tape holds every layer's map
    for start in range(0, len(images), size):
        inputs = tf.constant(images[start : start + size] / np.float32(255))
        with tf.GradientTape() as tape:
            tape.watch(inputs)  # or it would not record frozen layers
            activations, logits = probe(inputs, training=False)
            scores = tf.gather(logits, classes[start : start + size], batch_dims=1)
        importance = tape.gradient(scores, activations).numpy().mean(axis=(1, 2), keepdims=True)
        maps.append(np.maximum((importance * activations.numpy()).sum(axis=3), 0))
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
