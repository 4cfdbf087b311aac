"""Checks a run's model.keras without Keras, before anything is loaded or allocated for it."""

import json
import zipfile
from pathlib import Path

from cbam_cli.config.schema import Config
from cbam_cli.errors import DamagedError, InputError, reason
from cbam_cli.runs.reading import RESULT
from cbam_cli.runs.records import StoredRun
from cbam_cli.text.words import quoted

MODEL = "model.keras"


def model_paths(folder: Path, config: Config) -> list[Path]:
    folds = config.data.folds
    return [folder / f"fold-{fold}" / MODEL for fold in range(1, folds + 1)] if folds else [folder / MODEL]


def model_files(run: StoredRun) -> list[Path]:
    return [_checked(run, path) for path in model_paths(run.folder, run.result.config)]


def _checked(run: StoredRun, path: Path) -> Path:
    hint = f"To train it again: cbam train --force {quoted(run.folder / 'config.yaml')}"
    if not path.exists():
        raise InputError(f"{path}: is missing. {hint}")
    try:
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():
                raise ValueError(f"{member} fails its checksum")
            layers = [each["config"] for each in json.loads(archive.read("config.json"))["config"]["layers"]]
        shape, classes = layers[0]["batch_shape"][1:], layers[-2]["units"]
    except Exception as error:  # zipfile and zlib raise a dozen kinds
        raise InputError(f"{DamagedError(path, reason(error))}. {hint}") from None
    if (shape, classes) != (run.result.data.image_shape, len(run.result.data.classes)):
        raise DamagedError(run.folder / RESULT, f"its image_shape or classes do not fit {MODEL}")
    return path
