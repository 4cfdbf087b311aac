"""Reads runs. A run is finished if and only if its folder has a result.json. Readers take no lock."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from cbam_cli.errors import InputError
from cbam_cli.metrics import METRICS

FORMAT = 1
RESULT = "result.json"
ATTEMPT = "attempt.json"
Record = dict[str, Any]
STRICT = ConfigDict(extra="allow", strict=True, allow_inf_nan=False)


class DamagedRecordError(InputError):
    pass


class NewerFormatError(InputError):
    pass


@with_config(STRICT)
class _Source(TypedDict):
    name: str
    digest: str


@with_config(STRICT)
class _Config(TypedDict):
    attention: dict[str, Any]
    model: dict[str, Any]
    data: dict[str, Any]
    train: dict[str, Any]


@with_config(STRICT)
class _Heading(TypedDict):
    """What is known of a run before it trains."""

    format: int
    id: str
    digest: str
    variant: str
    seed: int
    block_label: str
    config: _Config
    settings: dict[str, Any]
    source: _Source
    plugins: dict[str, str]


@with_config(STRICT)
class _Data(TypedDict):
    classes: list[str]
    image_shape: list[int]
    background: float
    class_counts: dict[str, list[int]]


def _complete(row: dict[str, float]) -> dict[str, float]:
    splits = [split for split in ("validation", "test") if f"{split}_loss" in row] or ["test"]
    needed = ["epoch", "train_loss", "train_accuracy", "seconds"]
    if missing := {*needed, *(f"{split}_{metric}" for split in splits for metric in METRICS)} - row.keys():
        raise ValueError(f"{min(missing)} is missing")
    return row


@with_config(STRICT)
class _Result(_Heading):
    parameters: int
    multiply_adds: int
    train_accuracy: float
    test_accuracy: float
    test_loss: float
    train_seconds: float
    history: Annotated[
        list[Annotated[dict[str, int | float], AfterValidator(_complete)]], Field(min_length=1)
    ]
    class_accuracy: list[float | None]
    data: _Data
    gates: list[str]
    inactive: list[str]
    device: str
    hardware: str
    threads: int
    versions: dict[str, str]
    finished: str


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record


@dataclass
class Scan:
    finished: list[Run] = field(default_factory=list)
    unfinished: list[Run] = field(default_factory=list)  # their records are headings, with an `error` or None
    problems: list[str] = field(default_factory=list)


_SCHEMAS: dict[str, TypeAdapter[Any]] = {RESULT: TypeAdapter(_Result), ATTEMPT: TypeAdapter(_Heading)}


def replaced(folder: Path) -> Path:
    """Where `--force` keeps the earlier run, in the moment between its two renames."""
    return folder.with_name(f".{folder.name}.replaced")


def read_run(folder: Path) -> Run | None:
    for each in (folder, replaced(folder)):
        if record := _read(each / RESULT):
            return Run(each, record)
    return None


def usable_run(folder: Path, warn: Callable[[str], None] = lambda _: None) -> Run | None:
    """A damaged run counts as missing, so that it is trained again."""
    try:
        return read_run(folder)
    except DamagedRecordError as error:
        warn(f"{error}. The run counts as missing")
        return None


def scan(root: Path) -> Scan:
    """Every run under `root`, once: a copy of a run is not another seed."""
    found = Scan()
    finished: dict[tuple[str, int], Run] = {}
    unfinished: dict[tuple[str, int], Run] = {}
    visited = set()
    for name, subfolders, files in os.walk(root, followlinks=True):
        folder, real = Path(name), os.path.realpath(name)
        subfolders[:] = sorted(
            each for each in subfolders if not each.startswith(".") or each.startswith(".seed-")
        )
        is_private = folder.name.startswith(".seed-") and folder.suffix != ".replaced"
        wanted = ATTEMPT if is_private else RESULT
        if real in visited:
            subfolders.clear()
        elif wanted in files:
            try:
                if record := _read(folder / wanted):
                    runs = unfinished if is_private else finished
                    runs[record["digest"], record["seed"]] = Run(folder, record)
            except InputError as error:
                found.problems.append(str(error))
        visited.add(real)
    found.finished = list(finished.values())
    found.unfinished = [run for key, run in unfinished.items() if key not in finished]
    return found


def _read(path: Path) -> Record | None:
    try:
        record = json.loads(path.read_bytes())
        if isinstance(record, dict) and isinstance(record.get("format"), int) and record["format"] > FORMAT:
            raise NewerFormatError(
                f"{path}: has format {record['format']}, from a newer cbam. Upgrade to read it"
            )
        _SCHEMAS[path.name].validate_python(record)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise DamagedRecordError(
            f"{path}: is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise DamagedRecordError(f"{path}: is damaged: {error}") from None
    return dict(record)
