"""Ties a layer's randomness to the seed and its own name, so that variants' common layers start alike."""

import re
from collections import Counter
from collections.abc import Iterator

import keras
from keras.src.random.seed_generator import global_seed_generator

from cbam_cli.randomness import derived_seed


def named_layers(parent: keras.layers.Layer, prefix: str = "") -> Iterator[tuple[str, keras.layers.Layer]]:
    """Every layer under `parent`, with its path."""
    unnamed: Counter[str] = Counter()
    for layer in parent._flatten_layers(include_self=False, recursive=False):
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


def noise_sources(model: keras.Model) -> dict[str, keras.random.SeedGenerator]:
    """Dropout's generators, and the one that a plug-in's unseeded random operations fall back on."""
    sources = {"global": global_seed_generator()}
    for path, layer in named_layers(model):
        for name, member in vars(layer).items():
            if isinstance(member, keras.random.SeedGenerator):
                sources[f"{path}/{name}"] = member
    return sources


def reseed_noise(sources: dict[str, keras.random.SeedGenerator], seed: int, epoch: int) -> None:
    """Restarts each stream for an epoch, so that no checkpoint need hold them."""
    for name, generator in sources.items():
        generator.state.assign([derived_seed(seed, "noise", name, epoch), 0])
