"""The `study` section: named variants crossed with varied keys, over seeds."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, ValidationError

from cbam_cli.config.checking import SettingError, checked, schema_of, shown
from cbam_cli.config.overrides import flattened, mapping, overridden
from cbam_cli.config.schema import Config, Settings, schemas_by_key
from cbam_cli.config.suggestions import suggestion
from cbam_cli.plugins.registry import REGISTRIES
from cbam_cli.values import MAX_SEED, Count, Seed, read_as

MAX_RUNS = 10_000
DEFAULT_SEEDS = 5
KEYS = ("study.seeds", "study.variants", "study.vary", "study.baseline")


@dataclass(frozen=True)
class Study:
    """The `study` section as typed, its variants and varied keys flattened."""

    seeds: Any
    variants: dict[str, Settings]
    vary: dict[str, list[Any]]
    baseline: str | None

    @classmethod
    def parse(cls, section: Settings) -> "Study":
        if unknown := section.keys() - KEYS:
            raise SettingError(min(unknown), f"is not a setting. {suggestion(min(unknown), KEYS)}")
        named = mapping(section.get("study.variants"), "study.variants")
        variants = {name: flattened(each, f"study.variants.{name}") for name, each in named.items()}
        varied = flattened(section.get("study.vary"), "study.vary")
        vary = {key: values if isinstance(values, list) else [values] for key, values in varied.items()}
        baseline = section.get("study.baseline")
        if not isinstance(baseline, str | None) or baseline == "":
            raise SettingError("study.baseline", f"must be a variant's name or label, not {shown(baseline)}")
        study = cls(section.get("study.seeds", DEFAULT_SEEDS), variants, vary, baseline)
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
        cells, known, unused = [], schemas_by_key(), set(self.vary)
        variants: list[tuple[str | None, Settings]] = [*self.variants.items()] or [(None, {})]
        for (name, changes), *values in itertools.product(variants, *self.vary.values()):
            varied = dict(zip(self.vary, values, strict=True))
            # A key that this cell's block or backbone lacks has no effect here, though it may in other cells.
            varied = {
                key: value
                for key, value in varied.items()
                if key not in known or _takes(key, base | changes | varied)
            }
            unused -= varied.keys()
            config = checked(overridden(base, changes | varied))
            cells.append((name if name is None else checked({"name": name}).name, config))
        if unused:
            raise SettingError(
                min(unused), "is varied, but is a setting of none of this study's blocks and backbones"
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


def _takes(key: str, settings: Settings) -> bool:
    section, _, field = key.rpartition(".")
    return section not in REGISTRIES or field in schema_of(section, settings).model_fields
