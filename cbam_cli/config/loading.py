"""From a config and its overrides to the configs that they describe."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cbam_cli.config.checking import SettingError, checked
from cbam_cli.config.overrides import anchored, flattened, overridden
from cbam_cli.config.schema import Config, Settings, changed_settings
from cbam_cli.config.study import DEFAULT_SEEDS, Study, is_list, seed_list
from cbam_cli.config.yaml_file import read_yaml
from cbam_cli.errors import InputError

PLACEMENT_KEYS = {"attention.stages", "attention.place", "attention.start"}
Written = Path | dict[str, Any]  # a YAML file, or what one would hold


@dataclass(frozen=True)
class Cell:
    name: str | None  # a study's name for the row
    config: Config


@dataclass(frozen=True)
class Design:
    cells: list[Cell]
    seeds: list[int]
    baseline: str | None
    idle_keys: list[str]  # varied, to no effect
    tunes: bool


def load_config(written: Written, changes: Settings) -> Config:
    """Its `study` may only tune, as in a tuned run's own config.yaml."""
    with _merged(written, changes) as (settings, study):
        if not study:
            return checked(settings)
        if not study.tune or study.variants or study.vary or study.seeds != DEFAULT_SEEDS:
            raise SettingError("study", "makes this a study of several runs. Use `cbam compare` on it")
        return study.cells(settings)[0][1]


def load_design(written: Written, changes: Settings, seed_count: int | None = None) -> Design:
    """A plain config is a study of one variant and one seed."""
    with _merged(written, changes) as (settings, study):
        study = study or Study(seeds=1, variants={}, vary={}, baseline=None, tune={})
        first = checked({"seed": settings.get("seed", 0)}).seed
        seeds = seed_list(seed_count or study.seeds, first, study.cell_count())
        if "seed" in changes and not seed_count and is_list(study.seeds):
            raise SettingError("seed", "has no effect, since study.seeds lists the seeds. Set that instead")
        cells = [Cell(name, config) for name, config in study.cells(settings)]
        changed = {key for cell in cells for key in changed_settings(cell.config)} | {"name", "data.path"}
        changed |= {key.partition(".")[0] for key in changed}  # a short form sets a whole section
        idle = [key for key, values in study.vary.items() if len(values) > 1 and key not in changed]
        return Design(cells, seeds, study.baseline, idle, bool(study.tune))


@contextmanager
def _merged(written: Written, changes: Settings) -> Iterator[tuple[Settings, Study | None]]:
    """Yields the settings and the study, and adds its origin to any complaint about a key."""
    if isinstance(written, Path):
        document, folder, origin = read_yaml(written), written.parent, str(written)
    else:
        document, folder, origin = written, Path(), "the config" if written else "--set"
    try:
        settings = overridden(anchored(flattened(document), folder), anchored(changes, Path()))
        section = {key: settings.pop(key) for key in list(settings) if key.startswith("study.")}
        study = _anchored_study(Study.parse(section), folder) if section else None
        if study and (fixed := changes.keys() & {*study.varied_keys(), *study.tune}):
            raise SettingError(
                min(fixed), f"is varied or tuned by the study in {origin}, so it cannot also be fixed"
            )
        own_keys = {key for key in changes if key.startswith("attention.")} - PLACEMENT_KEYS
        if study and own_keys and "attention" in study.varied_keys():
            raise SettingError(
                min(own_keys), f"would have no effect, as the study in {origin} chooses whole blocks"
            )
        yield settings, study
    except SettingError as error:
        raise InputError(f"{'--set' if error.key in changes else origin}: {error}") from None


def _anchored_study(study: Study, folder: Path) -> Study:
    variants = {name: anchored(each, folder) for name, each in study.variants.items()}
    vary = {
        key: [anchored({key: value}, folder)[key] for value in values] for key, values in study.vary.items()
    }
    return replace(study, variants=variants, vary=vary)
