"""Ties a layer's randomness to the seed and its own name, so that variants' common layers start alike."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import keras
import numpy as np

from cbam_cli.models.private import sublayers
from cbam_cli.randomness import derived_seed


def named_layers(parent: keras.layers.Layer, prefix: str = "") -> Iterator[tuple[str, keras.layers.Layer]]:
    """Every layer under `parent`, with its path."""
    unnamed: Counter[str] = Counter()
    for layer in sublayers(parent):
        name, kind = layer.name, type(layer).__name__
        # Keras numbers automatic names by what the process built before; we number them within the parent.
        if re.fullmatch(rf"{kind}\d*", name.replace("_", ""), re.IGNORECASE):
            unnamed[kind] += 1
            name = f"{kind}{unnamed[kind]}"
        yield prefix + name, layer
        yield from named_layers(layer, f"{prefix}{name}/")


@dataclass(frozen=True)
class RandomWeight:
    path: str
    variable: keras.Variable
    initializer: keras.Initializer

    @property
    def is_loaded(self) -> bool:
        """An initializer repeats its draw, so a weight that differs from that was set by a plug-in."""
        drawn = self.initializer(self.variable.shape, self.variable.dtype)
        return not np.array_equal(drawn, self.variable.numpy())


def random_weights(model: keras.Model) -> Iterator[RandomWeight]:
    """Those whose initializers were given no seed."""
    for path, layer in named_layers(model):
        for weight in layer.weights:
            initializer = getattr(layer, f"{weight.name}_initializer", None)
            is_random = (
                isinstance(initializer, keras.Initializer) and initializer.get_config().get("seed", 0) is None
            )
            if is_random and getattr(layer, weight.name, weight) is weight:  # and not a sublayer's
                yield RandomWeight(path, weight, initializer)


def draw_weights(model: keras.Model, seed: int) -> None:
    for weight in random_weights(model):
        if not weight.is_loaded:
            variable, initializer = weight.variable, weight.initializer
            settings = initializer.get_config() | {
                "seed": derived_seed(seed, "weights", weight.path, variable.name)
            }
            variable.assign(initializer.from_config(settings)(variable.shape, variable.dtype))
