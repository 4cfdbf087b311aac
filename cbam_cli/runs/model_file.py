"""Checks a run's model.keras without Keras, before anything is loaded or allocated for it."""

import json
import zipfile
from pathlib import Path

from cbam_cli.config.schema import Config
from cbam_cli.errors import DamagedError, InputError, reason
from cbam_cli.plugins import BACKBONES
from cbam_cli.runs.reading import RESULT
from cbam_cli.runs.records import StoredRun
from cbam_cli.text.words import quoted

MODEL = "model.keras"
CHANGES = "changes.npz"  # stands for a fold's model: the weights in which it differs from the first fold's


def fold_folders(folder: Path, config: Config) -> list[Path]:
    folds = config.data.folds
    return [folder / f"fold-{fold}" for fold in range(1, folds + 1)] if folds else [folder]


def shares_frozen_weights(config: Config) -> bool:
    """Whether all folds have one architecture, with a frozen part."""
    backbone = BACKBONES.get(config.model.backbone)
    is_frozen = backbone and backbone.published and getattr(config.model, "freeze", None)
    return bool(is_frozen) and all(key.startswith("train.") for key in config.study.tune)


def model_files(run: StoredRun) -> list[Path]:
    first, *others = fold_folders(run.folder, run.result.config)
    return [
        _checked(run, first / MODEL),
        *(each / CHANGES if (each / CHANGES).exists() else _checked(run, each / MODEL) for each in others),
    ]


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
