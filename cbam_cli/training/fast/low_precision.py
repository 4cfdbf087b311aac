"""Keeps maps in bfloat16 from one convolution to the next, since a cast costs as much as a norm."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import keras
import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.training.fast.halves import by_halves

WEIGHTLESS = (keras.layers.ReLU, keras.layers.Add, keras.layers.ZeroPadding2D, keras.layers.MaxPooling2D)
WITH_OUR_CALL = (keras.layers.Conv2D, keras.layers.BatchNormalization)


@contextmanager
def without_casts(model: keras.Model) -> Iterator[None]:
    """For tracing. Keras still gives float32 to every other layer."""
    layers = [layer for layer in model.layers if layer.autocast and _takes_bfloat16(layer)]
    for layer in layers:
        layer.autocast = False
    try:
        yield
    finally:
        for layer in layers:
            layer.autocast = True


def widened(maps: Tensor) -> Tensor:
    """In float32, as a block's formulas expect. The cast is computed only if one of them reads it."""
    if maps.dtype == tf.float32:
        return maps
    wide = by_halves(partial(tf.cast, dtype="float32"), maps)
    wide.stored = maps
    return wide


def as_stored(maps: Tensor) -> Tensor:
    """Undoes `widened`, for what can read bfloat16."""
    return getattr(maps, "stored", maps)


def _takes_bfloat16(layer: keras.layers.Layer) -> bool:
    has_our_call = type(layer) in WITH_OUR_CALL and "call" in vars(layer)
    return (has_our_call or type(layer) in WEIGHTLESS) and not layer.activity_regularizer
