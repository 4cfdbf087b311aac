"""Every name that Keras or TensorFlow does not promise to keep. Look here first when raising their caps."""

from typing import Any

import keras
from keras.src.random import seed_generator
from tensorflow.compiler.tf2xla.python import xla


def sublayers(parent: keras.layers.Layer) -> list[keras.layers.Layer]:
    return list(parent._flatten_layers(include_self=False, recursive=False))


def global_seed_generator() -> keras.random.SeedGenerator:
    return seed_generator.global_seed_generator()


def optimization_barrier(value: Any) -> Any:
    return xla.optimization_barrier(value)[0]
