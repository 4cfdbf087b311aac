"""What makes two runs the same computation, and two computations the same compiled program."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from cbam_cli.config.schema import Config, Settings

# These reach a compiled program as data, so runs that differ only in them can share it.
RUN_TIME_KEYS = ("train.epochs", "train.learning_rate", "train.schedule", "train.class_weight")


@dataclass(frozen=True)
class Revision:
    """A change to what some configs compute. It enters their ids, and no others."""

    summary: str  # completes "trained before …"
    affects: Callable[[Config], bool]


REVISIONS: dict[str, Revision] = {}


def revisions_for(config: Config) -> list[str]:
    return [name for name, revision in REVISIONS.items() if revision.affects(config)]


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def computation_digest(
    settings: Settings, data_digest: str, plugin_digests: Iterable[str], revisions: Iterable[str]
) -> str:
    """Released runs are found by this digest, so its form never changes."""
    return fingerprint([1, settings, data_digest, sorted(plugin_digests), *sorted(revisions)])


def architecture_digest(settings: Settings, data_digest: str) -> str:
    return fingerprint([{key: settings[key] for key in settings.keys() - RUN_TIME_KEYS}, data_digest])
