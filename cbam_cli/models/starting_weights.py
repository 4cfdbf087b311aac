"""Ties a layer's randomness to the seed and its own name, so that variants' common layers start alike."""

import re
from collections import Counter
from collections.abc import Iterator

import keras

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


def draw_weights(model: keras.Model, seed: int) -> None:
    for path, layer in named_layers(model):
        for weight in layer.weights:
            initializer = getattr(layer, f"{weight.name}_initializer", None)
            if isinstance(initializer, keras.Initializer) and initializer.get_config().get("seed", 0) is None:
                settings = initializer.get_config() | {
                    "seed": derived_seed(seed, "weights", path, weight.name)
                }
                weight.assign(initializer.from_config(settings)(weight.shape, weight.dtype))
