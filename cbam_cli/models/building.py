"""A backbone, its attention blocks and a head."""

import re
from collections import Counter
from contextlib import nullcontext
from functools import partial

import keras

from cbam_cli.config.schema import Config
from cbam_cli.data.weights import Weights
from cbam_cli.errors import InputError
from cbam_cli.layers.layout import Tensor
from cbam_cli.layers.neutral import Neutral
from cbam_cli.models.memory import require_room_for_weights
from cbam_cli.models.pretrained import load_pretrained
from cbam_cli.models.private import deferred_weights
from cbam_cli.models.starting_weights import draw_weights
from cbam_cli.plugins import BACKBONES, BLOCKS

HEAD = "head"
BLOCK_NAME = re.compile(r"stage\d+_attention\d+")  # of a plug-in's too, which may be any kind of layer


def build_model(
    config: Config, image_shape: tuple[int, ...], classes: int, weights: Weights | None = None
) -> keras.Model:
    """From pixels / 255 to class probabilities, with the starting weights of the config's seed."""
    # A plug-in may read or load its weights while it builds.
    has_plugin = BLOCKS[config.attention.block].plugin or BACKBONES[config.model.backbone].plugin
    with nullcontext() if has_plugin else deferred_weights():
        model = assembled(config, image_shape, classes)
        require_room_for_weights(model, config)
    draw_weights(model, config.seed)
    if weights:
        load_pretrained(model, weights, config.model.backbone)
    return model


def assembled(config: Config, image_shape: tuple[int, ...], classes: int) -> keras.Model:
    attention = config.attention
    block, backbone = BLOCKS[attention.block], BACKBONES[config.model.backbone]
    places: Counter[int] = Counter()

    def attend(features: Tensor, stage: int, place: str | None = None) -> Tensor:
        if place not in (None, attention.place):
            return features
        places[stage] += 1
        if attention.title == "none" or (attention.stages != "all" and stage not in attention.stages):
            return features
        name = f"stage{stage}_attention{places[stage]}"
        make = partial(block.code.load(), **block.arguments(attention))
        if attention.start == "usual" or not block.has_start:
            return make(name=name)(features)
        return (Neutral(make(name="block"), name=name) if block.plugin else make(start="neutral", name=name))(
            features
        )

    keras.utils.set_random_seed(config.seed)  # for whatever a plug-in draws by itself
    images = keras.Input(image_shape, name="images")
    features = backbone.code.load()(images, attend, **backbone.arguments(config.model))
    if attention.stages != "all" and (missing := set(attention.stages) - places.keys()):
        raise InputError(f"attention.stages names stage {min(missing)}, which {backbone.name} does not have")
    if not places and attention.title != "none":
        raise InputError(
            f"the backbone {backbone.name} never calls attend, so it cannot hold {attention.title}"
        )
    logits = keras.layers.Dense(classes, name=HEAD)(keras.layers.Flatten(name="flatten")(features))
    return keras.Model(images, keras.layers.Softmax(name="probabilities")(logits), name="classifier")


def without_softmax(model: keras.Model) -> keras.Model:
    return model if model.layers[-1].name == HEAD else keras.Model(model.input, model.get_layer(HEAD).output)
