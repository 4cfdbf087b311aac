"""Reads the options that several functions share, as Python or the command line gives them."""

import operator
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cbam_cli.config.loading import Written
from cbam_cli.config.overrides import as_typed, assignments, flattened
from cbam_cli.config.schema import Settings
from cbam_cli.errors import InputError
from cbam_cli.plugins.source_files import Plugin

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike] | None
ConfigLike = PathLike | Mapping[str, Any]
Assignments = Mapping[str, Any] | Iterable[str] | str | None  # by key, or as KEY=VALUE


def written(config: ConfigLike | None) -> Written:
    if config is None or isinstance(config, Mapping):
        return dict(as_typed(config or {}))
    return path("a config", config)


def path(what: str, given: Any) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{what} must be a path, not {given!r:.60}")
    if not str(given).strip():
        raise InputError(f"{what} is empty")
    return Path(os.path.expanduser(given))


def several(given: Any) -> list[Any]:
    """One thing, or a collection of them."""
    if given is None:
        return []
    is_collection = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    return list(given) if is_collection else [given]


def changes(given: Assignments) -> Settings:
    if isinstance(given, Mapping):
        return flattened(as_typed(given), "--set")
    settings: Settings = {}
    for key, value in assignments("--set", map(str, several(given))):
        settings |= flattened({key: value}, "--set") if key == "data.columns" else {key: value}
    return settings


def conditions(given: Assignments) -> list[tuple[str, Any]]:
    """In a dict, a list holds alternatives."""
    if not isinstance(given, Mapping):
        return assignments("--where", map(str, several(given)))
    typed = flattened(as_typed(given), "--where")
    return [(key, each) for key, values in typed.items() for each in (several(values) or [values])]


def runs_folder(given: PathLike | None) -> Path:
    return path("--runs", os.environ.get("CBAM_RUNS") or "runs" if given is None else given)


def device(given: str) -> str:
    if not re.fullmatch(r"auto|cpu|gpu(:[0-9]{1,4})?", str(given).lower()):
        raise InputError(f"--device must be auto, cpu, gpu or gpu:N, not {given!r}")
    return given.lower()


def plugins(given: Paths) -> tuple[Plugin, ...]:
    return tuple(Plugin.read(path("--plugin", each)) for each in several(given))


def count(option: str, given: Any) -> int | None:
    if given is None:
        return None
    if not hasattr(given, "__index__") or given < 1:
        raise InputError(f"{option} must be a whole number from 1, not {given!r}")
    return operator.index(given)
