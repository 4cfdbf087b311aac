"""Builds the Keras model that a config describes."""

from collections import Counter

import keras

from cbam_cli import layers
from cbam_cli.config.schema import Config
from cbam_cli.errors import InputError
from cbam_cli.layers.layout import Tensor
from cbam_cli.training import backbones, seeding

HEAD = "head"


def build_model(config: Config, image_shape: tuple[int, ...], classes: int) -> keras.Model:
    """From pixels / 255 to class probabilities, with the starting weights of the config's seed."""
    block, backbone = config.attention, config.model
    layer = getattr(layers, block.layer) if isinstance(block.layer, str) else block.layer
    builder = getattr(backbones, backbone.builder) if isinstance(backbone.builder, str) else backbone.builder
    arguments = {key: value for key, value in block if key not in ("block", "stages")}
    places: Counter[int] = Counter()

    def attend(features: Tensor, stage: int) -> Tensor:
        places[stage] += 1
        if block.title == "none" or (block.stages != "all" and stage not in block.stages):
            return features
        return layer(**arguments, name=f"stage{stage}_attention{places[stage]}")(features)

    keras.utils.set_random_seed(config.seed)  # for whatever a plug-in draws by itself
    images = keras.Input(image_shape, name="images")
    features = builder(images, attend, **{key: value for key, value in backbone if key != "backbone"})
    if missing := set(() if block.stages == "all" else block.stages) - places.keys():
        raise InputError(
            f"attention.stages names stage {min(missing)}, which {backbone.backbone} does not have"
        )
    if not places and block.title != "none":
        raise InputError(
            f"the backbone {backbone.backbone} never calls attend, so it cannot hold {block.title}"
        )
    logits = keras.layers.Dense(classes, name=HEAD)(keras.layers.Flatten(name="flatten")(features))
    model = keras.Model(images, keras.layers.Softmax(name="probabilities")(logits), name="classifier")
    seeding.draw_weights(model, config.seed)
    return model


def without_softmax(model: keras.Model) -> keras.Model:
    return keras.Model(model.input, model.get_layer(HEAD).output)
