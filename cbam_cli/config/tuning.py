"""`study.tune`: the candidates that each run chooses among."""

import itertools
import math
from typing import Any

from cbam_cli.config.checking import SettingError, checked, takes
from cbam_cli.config.overrides import flattened
from cbam_cli.config.schema import Config, Settings, Tuning

MOST_CANDIDATES = 100
# These say what a variant is, or which images score it.
UNTUNABLE = (
    *("seed", "name", "attention", "attention.block", "attention.pooling", "attention.spatial"),
    *("model.backbone", "model.weights", "train.keep"),
)


def require_tunable(tune: dict[str, list[Any]]) -> None:
    for key, values in tune.items():
        if key in UNTUNABLE or key.startswith("data."):
            raise SettingError(key, "cannot be tuned, as it makes another variant. Put it under study.vary")
        if not values:
            raise SettingError(key, "has no values under study.tune")
    if math.prod(map(len, tune.values())) > MOST_CANDIDATES:
        raise SettingError("study.tune", f"has more candidates than the limit of {MOST_CANDIDATES}")


def tuned(settings: Settings, tune: dict[str, list[Any]]) -> Config:
    """A key that this config lacks, or on which it does not depend, is not tuned."""
    tune = {key: values for key, values in tune.items() if takes(key, settings)}
    settings = settings | {key: values[0] for key, values in tune.items()}
    effective = {}
    for key in sorted(tune):
        read = [flattened(checked(settings | {key: value}).document())[key] for value in tune[key]]
        if len(distinct := list({repr(value): value for value in read}.values())) > 1:
            effective[key] = sorted(
                distinct, key=lambda value: (0, value) if isinstance(value, int | float) else (1, repr(value))
            )
    # The order of a list must not matter, and `stages` is idle only if it is so in every candidate.
    ends = [checked(settings | {key: values[end] for key, values in effective.items()}) for end in (0, -1)]
    config = next((each for each in ends if each.attention.stages != "all"), ends[0])
    return config.model_copy(update={"study": Tuning(tune=effective)})


def candidates(config: Config) -> list[Settings]:
    """One empty set of changes, if nothing is tuned."""
    tune = config.study.tune
    return [dict(zip(tune, values, strict=True)) for values in itertools.product(*tune.values())]


def candidate_config(config: Config, changes: Settings) -> Config:
    document = {key: value for key, value in config.document().items() if key != "study"}
    return checked(flattened(document) | changes)
