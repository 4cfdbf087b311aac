"""Which runs can share a compiled program. A pool asks this too, so it needs no TensorFlow."""

import json
from collections.abc import Sequence

from cbam_cli.config.schema import Settings

# These reach a program as data, or not at all.
RUN_TIME_KEYS = ("train.epochs", "train.learning_rate", "train.schedule", "train.class_weight", "train.keep")


def architecture_of(settings: Settings, shape: Sequence[int]) -> str:
    """`shape` is the images', and perhaps the count of classes."""
    return json.dumps(
        [{key: settings[key] for key in settings.keys() - RUN_TIME_KEYS}, list(shape)], sort_keys=True
    )
