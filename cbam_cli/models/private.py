"""Every name that Keras or TensorFlow does not promise to keep. Look here first when raising their caps."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import keras
from keras.src.backend import config
from keras.src.backend.common import global_state
from keras.src.random import seed_generator
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.python.util import _pywrap_util_port


def sublayers(parent: keras.layers.Layer) -> list[keras.layers.Layer]:
    return list(parent._flatten_layers(include_self=False, recursive=False))


def global_seed_generator() -> keras.random.SeedGenerator:
    return seed_generator.global_seed_generator()


def set_cache_folder(folder: str) -> None:
    """Where `get_file` keeps downloads. Keras reads KERAS_HOME only while it is imported."""
    config._KERAS_DIR = folder
    with suppress(OSError):  # Keras would have made it too
        os.makedirs(folder, exist_ok=True)


@contextmanager
def local_training_flags() -> Iterator[None]:
    """Keras otherwise lets `base(images, training=False)` switch off every later norm and dropout too."""
    original = keras.layers.Layer.__call__

    def call(layer: keras.layers.Layer, *args: Any, **kwargs: Any) -> Any:
        context = global_state.get_global_attribute("current_call_ctx")
        training = context and context.get_value("training")
        output = original(layer, *args, **kwargs)
        if context:
            context.set_value("training", training)
        return output

    keras.layers.Layer.__call__ = call
    try:
        yield
    finally:
        keras.layers.Layer.__call__ = original


@contextmanager
def deferred_weights() -> Iterator[None]:
    """Weights take their memory only at the end, and not at all after an error."""
    with keras.StatelessScope():
        try:
            yield
        except BaseException:
            global_state.set_global_attribute("uninitialized_variables", [])
            raise


def has_onednn() -> bool:
    return bool(_pywrap_util_port.IsMklEnabled())


def optimization_barrier(value: Any) -> Any:
    return xla.optimization_barrier(value)[0]
