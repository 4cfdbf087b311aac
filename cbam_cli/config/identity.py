"""What makes two runs the same computation, and two computations the same compiled program."""

import hashlib
import json
from typing import Any

from cbam_cli.config.schema import Config

RECIPE = 1  # raise it whenever the same settings come to compute something else
# These reach a compiled program as data, so runs that differ only in them can share it.
RUN_TIME_KEYS = ("train.epochs", "train.learning_rate", "train.schedule", "train.class_weight")


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def computation_digest(config: Config, data_digest: str, plugin_digests: list[str]) -> str:
    return fingerprint([RECIPE, config.changes(), data_digest, sorted(plugin_digests)])


def architecture_digest(config: Config, data_digest: str) -> str:
    fixed = {key: value for key, value in config.changes().items() if key not in RUN_TIME_KEYS}
    return fingerprint([fixed, data_digest])
