"""Refuses a model or a batch that cannot fit, before its memory is taken."""

import math

import keras

from cbam_cli.config.schema import Config
from cbam_cli.errors import InputError
from cbam_cli.system import machine

WEIGHT_COPIES = (
    10  # the model, the flat vector and its parts, the gradient, the optimizer's, and a saved file
)
MAP_COPIES = 1.5  # each layer's output is kept for the gradient, and gates and Winograd's tiles add to them


def require_room_for_weights(model: keras.Model, config: Config) -> None:
    keys = [f"model.{key}" for key in ("width", "depth") if hasattr(config.model, key)]
    _require(
        4 * WEIGHT_COPIES * model.count_params(),
        f"this model's {model.count_params():,} weights",
        " or ".join([*keys, "data.size"] if config.model.backbone == "tiny" or not keys else keys),
    )


def require_room_for_batch(model: keras.Model, batch: int) -> None:
    values = sum(output_sizes(model))
    _require(4 * MAP_COPIES * values * batch, f"batches of {batch:,} images", "train.batch_size or data.size")


def output_sizes(model: keras.Model) -> list[int]:
    """How many values each layer gives for one image."""
    outputs = (tensor for layer in model.layers for tensor in keras.tree.flatten(layer.output))
    return [math.prod(side or 1 for side in tensor.shape[1:]) for tensor in outputs]


def _require(nbytes: float, what: str, keys: str) -> None:
    if nbytes > (usable := machine.usable_memory()):
        raise InputError(
            f"{what} need about {nbytes / 1e9:,.1f} GB of memory to train, "
            f"and {usable / 1e9:,.1f} GB is free. Lower {keys}"
        )
