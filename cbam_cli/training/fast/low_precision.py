"""Keeps maps in bfloat16 from one convolution to the next, since a cast costs as much as a norm."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras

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


def _takes_bfloat16(layer: keras.layers.Layer) -> bool:
    has_our_call = type(layer) in WITH_OUR_CALL and "call" in vars(layer)
    return (has_our_call or type(layer) in WEIGHTLESS) and not layer.activity_regularizer
