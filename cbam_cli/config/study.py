"""The `study` section: named variants crossed with varied keys, over seeds."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, ValidationError

from cbam_cli.config.checking import SettingError, checked, shown, takes
from cbam_cli.config.overrides import flattened, mapping, overridden
from cbam_cli.config.schema import Config, Settings
from cbam_cli.config.short_forms import name_of
from cbam_cli.config.suggestions import suggestion
from cbam_cli.config.tuning import require_tunable, tuned
from cbam_cli.values import MAX_SEED, Count, Seed, items, read_as

MAX_RUNS = 10_000
DEFAULT_SEEDS = 5
KEYS = ("study.seeds", "study.variants", "study.vary", "study.baseline", "study.tune")


@dataclass(frozen=True)
class Study:
    """The `study` section as typed, its variants and varied keys flattened."""

    seeds: Any
    variants: dict[str, Settings]
    vary: dict[str, list[Any]]
    baseline: str | None
    tune: dict[str, list[Any]]

    @classmethod
    def parse(cls, section: Settings) -> Study:
        if unknown := {
            key for key in section.keys() - KEYS if not key.startswith(("study.vary.", "study.tune."))
        }:
            raise SettingError(min(unknown), f"is not a setting. {suggestion(min(unknown), KEYS)}")
        named = mapping(section.get("study.variants"), "study.variants")
        variants = {name: flattened(each, f"study.variants.{name}") for name, each in named.items()}
        vary, tune = (_lists(section, key) for key in ("study.vary", "study.tune"))
        require_tunable(tune)
        baseline = section.get("study.baseline")
        if not isinstance(baseline, str | None) or baseline == "":
            raise SettingError("study.baseline", f"must be a variant's name or label, not {shown(baseline)}")
        study = cls(section.get("study.seeds", DEFAULT_SEEDS), variants, vary, baseline, tune)
        if both := tune.keys() & study.varied_keys():
            raise SettingError(
                min(both), "is both tuned and set by a variant or study.vary. Keep one of them"
            )
        if "seed" in study.varied_keys():
            raise SettingError("seed", "cannot vary between variants. List the seeds under study.seeds")
        for key, values in vary.items():
            if not values:
                raise SettingError(key, "has no values under study.vary")
            if any(key in each for each in variants.values()):
                raise SettingError(key, "is set by both study.variants and study.vary. Keep one of them")
        return study

    def varied_keys(self) -> set[str]:
        return set(self.vary).union(*self.variants.values())

    def cell_count(self) -> int:
        return max(1, len(self.variants)) * math.prod(map(len, self.vary.values()))

    def cells(self, base: Settings) -> list[tuple[str | None, Config]]:
        """Each variant's name, crossed with each combination of the varied keys."""
        cells, unused = [], {*self.vary, *self.tune}
        variants: list[tuple[str | None, Settings]] = [*self.variants.items()] or [(None, {})]
        for (name, changes), *values in itertools.product(variants, *self.vary.values()):
            varied = dict(zip(self.vary, values, strict=True))
            # A key that this cell's block or backbone lacks has no effect here, though it may in other cells.
            varied = {
                key: value
                for key, value in varied.items()
                if takes(key, overridden(overridden(base, changes), varied))
            }
            settings = overridden(base, changes | varied)
            if name is None and "attention" in varied:
                name = name_of(varied["attention"])
            unused -= {*varied, *(key for key in self.tune if takes(key, settings))}
            config = tuned(settings, self.tune)
            cells.append((name if name is None else checked({"name": name}).name, config))
        if unused:
            raise SettingError(
                min(unused),
                "is varied or tuned, but is a setting of none of this study's blocks and backbones",
            )
        return cells


def is_list(seeds: Any) -> bool:
    return isinstance(seeds, list) or any(mark in str(seeds) for mark in "[,")


def seed_list(seeds: Any, first: int, cells: int) -> list[int]:
    """`seeds` is a count, from `first`, or a list."""
    try:
        if is_list(seeds):
            listed = read_as(Annotated[list[Seed], Field(min_length=1)], seeds)
            chosen: Any = list(dict.fromkeys(listed))
        else:
            chosen = range(first, first + min(read_as(Count, seeds), MAX_SEED))
    except ValidationError:
        wanted = f"a count from 1, or a list of seeds from 0 to {MAX_SEED:,}"
        raise SettingError("study.seeds", f"must be {wanted}, not {shown(seeds)}") from None
    if len(chosen) * cells > MAX_RUNS:
        raise SettingError("study", f"has more runs than the limit of {MAX_RUNS:,}")
    if max(chosen) > MAX_SEED:
        raise SettingError("study.seeds", f"counts past the largest seed, {MAX_SEED:,}")
    return list(chosen)


def _lists(section: Settings, key: str) -> dict[str, list[Any]]:
    """`--set study.tune.KEY=1,2` adds to what the file has."""
    listed = flattened(section.get(key), key)
    listed |= {
        name.removeprefix(f"{key}."): items(each)
        for name, each in section.items()
        if name.startswith(f"{key}.")
    }
    return {name: values if isinstance(values, list) else [values] for name, values in listed.items()}
