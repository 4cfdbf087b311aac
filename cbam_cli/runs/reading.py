"""Reads runs. A run is finished if and only if its folder has a result.json. Readers take no lock."""

import json
import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from cbam_cli.config.schema import Config
from cbam_cli.errors import DamagedError, InputError
from cbam_cli.events import Listener, Notice, ignore
from cbam_cli.runs.migrations import migrated
from cbam_cli.runs.records import FORMAT, Result, Spec, StoredRun, Unfinished

RESULT = "result.json"
ATTEMPT = "attempt.json"


@dataclass
class Scan:
    finished: list[StoredRun] = field(default_factory=list)  # copies of one run too
    unfinished: dict[Path, Unfinished] = field(default_factory=dict)  # by folder
    problems: list[str] = field(default_factory=list)


def replaced(folder: Path) -> Path:
    """Where `--force` keeps the earlier run, in the moment between its two renames."""
    return folder.parent / f".{folder.name}.replaced"


def read_run(folder: Path) -> StoredRun | None:
    for each in (folder, replaced(folder)):
        if result := _read(each / RESULT, Result):
            return StoredRun(each, result)
    return None


def usable_run(folder: Path, listener: Listener = ignore) -> StoredRun | None:
    """A damaged run counts as missing, so that it is trained again."""
    try:
        return read_run(folder)
    except DamagedError as error:
        listener(Notice(f"{error}. The run counts as missing", "warning"))
        return None


def scan(root: Path) -> Scan:
    found, visited = Scan(), set()
    for name, subfolders, files in os.walk(root, followlinks=True):
        status, folder = os.stat(name), Path(name)
        if (status.st_dev, status.st_ino or name) in visited:  # a link may lead back
            subfolders.clear()
            continue
        visited.add((status.st_dev, status.st_ino or name))
        subfolders[:] = sorted(each for each in subfolders if _may_hold_runs(each, subfolders))
        is_private = folder.name.startswith(".seed-") and folder.suffix != ".replaced"
        try:
            if is_private and (attempt := _read(folder / ATTEMPT, Unfinished)):
                found.unfinished[folder] = attempt
            elif not is_private and RESULT in files and (result := _read(folder / RESULT, Result)):
                found.finished.append(StoredRun(folder, result))
        except InputError as error:
            found.problems.append(str(error))
    return found


def _may_hold_runs(name: str, neighbours: list[str]) -> bool:
    if name.endswith(".replaced"):
        return name.startswith(".seed-") and name[1:].removesuffix(".replaced") not in neighbours
    return name.startswith(".seed-") or not name.startswith(".")


def _read[Stored: Spec](path: Path, kind: type[Stored]) -> Stored | None:
    try:
        content = path.read_bytes()
        # pydantic's parser is the quicker, but refuses the escapes of a path that is not UTF-8.
        document = json.loads(content) if b"\\ud" in content else from_json(content)
        if not (isinstance(document, dict) and isinstance(document.get("format"), int)):
            raise ValueError("it has no format")
        if document["format"] > FORMAT:
            raise InputError(
                f"{path}: has format {document['format']}, from a newer cbam. Upgrade to read it"
            )
        document = migrated(document)
        if isinstance(config := document.get("config"), dict) and isinstance(config.get("seed"), int):
            shared = _config(json.dumps(config | {"seed": 0}))
            document["config"] = shared.model_copy(update={"seed": config["seed"]})
        return kind.model_validate(document)
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        key, problem = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        raise DamagedError(path, f"{key}: {problem}" if key else problem) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedError(path, error) from None


@lru_cache
def _config(text: str) -> Config:
    """A variant's seeds share one, which takes longer to check than all the rest of a record."""
    return Config.model_validate(json.loads(text))
