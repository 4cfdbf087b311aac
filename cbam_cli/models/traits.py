"""Which revisions touch a plug-in's model. Only building it can tell."""

import keras

from cbam_cli.config.schema import Config
from cbam_cli.models.building import assembled
from cbam_cli.models.starting_weights import named_layers, random_weights


def model_revisions(config: Config, image_shape: tuple[int, ...]) -> list[str]:
    try:
        model = assembled(config, image_shape, classes=2)
    except Exception:  # training will fail in the same way, and leave a log
        return []
    norms = [layer for _, layer in named_layers(model) if isinstance(layer, keras.layers.BatchNormalization)]
    found = {
        "norms": any(norm.trainable for norm in norms),
        "loaded-weights": any(each.is_loaded for each in random_weights(model)),
    }
    return [name for name, applies in found.items() if applies]
