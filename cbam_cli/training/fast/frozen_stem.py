"""Frozen layers before the first that trains give the same output in every epoch, so a worker keeps it."""

import math
from collections import Counter
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.data.dataset import Integers, Pixels
from cbam_cli.layers.attention import Attention
from cbam_cli.layers.layout import Tensor
from cbam_cli.training.fast.fused_norm import fuse_batch_norms
from cbam_cli.training.fast.limits import MOST_STEM_BYTES
from cbam_cli.training.fast.threads import side_by_side

BATCH_PIXELS = 200_000


def last_frozen(model: keras.Model, images: int) -> keras.layers.Layer | None:
    """The last layer of a built-in backbone whose map of features is fixed, and is all that later ones read.

    None if there is no frozen layer, or if its output for so many images is too large to keep.
    """
    readers = Counter(id(tensor) for layer in model.layers[1:] for tensor in keras.tree.flatten(layer.input))
    pending, last, has_weights = {id(model.input)}, None, False
    for layer in model.layers[1:]:
        if layer.trainable_weights or isinstance(layer, Attention | keras.layers.Wrapper):
            break
        for tensor in keras.tree.flatten(layer.input):
            readers[id(tensor)] -= 1
        pending = {each for each in pending if readers[each]} | {id(layer.output)}
        has_weights = has_weights or bool(layer.weights)
        is_padding = isinstance(layer, keras.layers.ZeroPadding2D)
        if has_weights and len(pending) == 1 and len(layer.output.shape) == 4 and not is_padding:
            last = layer
    return last if last and 4 * images * math.prod(last.output.shape[1:]) <= MOST_STEM_BYTES else None


class Stem:
    def __init__(self, model: keras.Model, last: keras.layers.Layer, images: Pixels) -> None:
        stem = keras.Model(model.input, last.output)
        fuse_batch_norms(stem)

        def forward(pixels: Tensor) -> Tensor:
            return stem(tf.cast(pixels, "float32") / 255, training=False)

        self._forward = tf.function(forward, autograph=False)
        self._features = np.empty((len(images), *last.output.shape[1:]), np.float32)
        self._is_known = np.zeros(len(images), bool)
        self._batch_size = int(np.clip(BATCH_PIXELS // (images.shape[1] * images.shape[2]), 1, 64))

    def features(self, images: Pixels, rows: Integers) -> NDArray[Any]:
        def compute(batch: Integers) -> None:
            self._features[batch] = self._forward(images[np.resize(batch, self._batch_size)])[: len(batch)]

        missing = rows[~self._is_known[rows]]
        batches = [
            missing[start : start + self._batch_size] for start in range(0, len(missing), self._batch_size)
        ]
        for _ in side_by_side(compute, batches):
            pass
        self._is_known[missing] = True
        return self._features[rows]
