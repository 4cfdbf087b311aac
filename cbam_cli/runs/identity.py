"""What makes two runs the same computation, and two computations the same compiled program."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from cbam_cli.config.schema import Config, Settings
from cbam_cli.data.identity import DataIdentity


@dataclass(frozen=True)
class Revision:
    """A change to what some configs compute. It enters their ids, and no others."""

    summary: str  # completes "trained before …"
    # Where the config cannot tell, the data's identity or a plug-in's model does.
    affects: Callable[[Config], bool] = lambda _: False


def _has_norms(config: Config) -> bool:
    attention = config.attention
    in_block = attention.block == "coordinate" or (
        attention.block == "cbam" and getattr(attention, "spatial_norm", False)
    )
    return bool(in_block or config.model.backbone in ("convnet", "resnet"))


DATA_REVISIONS = {
    "copies": Revision("copies were kept from crossing the splits"),
    "rare-classes": Revision("every class kept a training image"),
    "pixels": Revision("deep or transparent pixels were scaled to be seen"),
    "bands": Revision("all the bands of an image were kept"),
    "orientation": Revision("turned TIFF files were read at their upright size"),
}
REVISIONS = {
    "norms": Revision("batch norm's statistics were measured afresh for each score", _has_norms),
    "loaded-weights": Revision("the weights that a plug-in loads were kept"),
    **DATA_REVISIONS,
}


def revisions_for(config: Config) -> list[str]:
    return [name for name, revision in REVISIONS.items() if revision.affects(config)]


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def computation_digest(
    settings: Settings,
    data: DataIdentity,
    plugin_digests: Iterable[str],
    revisions: Iterable[str],
    weights: str | None,
) -> str:
    """Released runs are found by this digest, so its form never changes."""
    extras = [*sorted(revisions), *sorted(data.splits.items()), *([weights] if weights else [])]
    return fingerprint([1, settings, data.digest, sorted(plugin_digests), *extras])
