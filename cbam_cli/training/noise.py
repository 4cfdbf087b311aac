"""The random streams that layers draw from while they train, such as dropout's."""

import keras

from cbam_cli.models.private import global_seed_generator
from cbam_cli.models.starting_weights import named_layers
from cbam_cli.randomness import derived_seed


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
