"""From a config file and `--set` options to the configs that they describe."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cbam_cli.config.checking import SettingError, checked
from cbam_cli.config.overrides import anchored, assignments, flattened, overridden
from cbam_cli.config.schema import Config, Settings
from cbam_cli.config.study import Study, is_list, seed_list
from cbam_cli.config.yaml_file import read_yaml
from cbam_cli.errors import InputError


@dataclass(frozen=True)
class Variant:
    name: str | None  # a study's name for the row; unlike `config.name`, no run stores it
    config: Config
    seeds: list[int]


@dataclass(frozen=True)
class Design:
    variants: list[Variant]
    baseline: str | None
    idle_keys: list[str]  # varied, to no effect


def load_config(path: Path | None, sets: Sequence[str] = ()) -> Config:
    with _sources(path, sets) as (settings, study):
        if study:
            raise InputError(f"{path or '--set'}: this is a study of several runs. Use `cbam compare` on it")
        return checked(settings)


def load_design(path: Path | None, sets: Sequence[str] = (), seed_count: int | None = None) -> Design:
    """A plain config is a study of one variant and one seed."""
    with _sources(path, sets) as (settings, study):
        study = study or Study(seeds=1, variants={}, vary={}, baseline=None)
        first = checked({"seed": settings.get("seed", 0)}).seed
        seeds = seed_list(seed_count or study.seeds, first, study.cell_count())
        if any(each.startswith("seed=") for each in sets) and not seed_count and is_list(study.seeds):
            raise SettingError("seed", "has no effect, since study.seeds lists the seeds. Set that instead")
        variants = [Variant(name, config, seeds) for name, config in study.cells(settings)]
        changed = {key for variant in variants for key in variant.config.changes()} | {"name", "data.path"}
        idle = [key for key, values in study.vary.items() if len(values) > 1 and key not in changed]
        return Design(variants, study.baseline, idle)


@contextmanager
def _sources(path: Path | None, sets: Sequence[str]) -> Iterator[tuple[Settings, Study | None]]:
    """Yields the merged settings and the study, and adds its source to any complaint about a key."""
    changes: Settings = dict(assignments("--set", sets))
    try:
        folder = path.parent if path else Path()
        written = anchored(flattened(read_yaml(path)), folder) if path else {}
        settings = overridden(written, anchored(changes, Path()))
        section = {key: settings.pop(key) for key in list(settings) if key.startswith("study.")}
        study = _anchored_study(Study.parse(section), folder) if section else None
        for key in changes.keys() & (study.varied_keys() if study else ()):
            raise SettingError(key, f"is varied by the study in {path}, so it cannot also be fixed")
        yield settings, study
    except SettingError as error:
        source = "--set" if error.key in changes or not path else path
        raise InputError(f"{source}: {error}") from None


def _anchored_study(study: Study, folder: Path) -> Study:
    variants = {name: anchored(each, folder) for name, each in study.variants.items()}
    vary = {
        key: [anchored({key: value}, folder)[key] for value in values] for key, values in study.vary.items()
    }
    return replace(study, variants=variants, vary=vary)
