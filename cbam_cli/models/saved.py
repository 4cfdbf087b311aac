"""The models that a run saves. They open under this Keras or a newer one."""

import inspect
import json
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

import cbam_cli.layers  # noqa: F401  (registers the blocks with Keras)
from cbam_cli.errors import DamagedError, InputError, reason

MODULES = {"keras.layers": keras.layers, "keras.initializers": keras.initializers}


def save_changes(model: keras.Model, path: Path) -> None:
    np.savez(path, *(weight.numpy() for weight in _unfrozen(model)))


def open_model(path: Path) -> keras.Model:
    """From a .keras file; or from a later fold's changes, and the first fold's model."""
    if path.suffix == ".keras":
        return _whole(path)
    model = _whole(path.parent.parent / "fold-1" / "model.keras")
    try:
        with np.load(path) as stored:
            for weight, value in zip(_unfrozen(model), stored.values(), strict=True):
                weight.assign(value)
    except Exception as error:  # from zipfile, NumPy or Keras
        raise DamagedError(path, reason(error)) from None
    return model


def _unfrozen(model: keras.Model) -> list[keras.Variable]:
    return [weight for layer in model.layers if layer.trainable for weight in layer.weights]


def _whole(path: Path) -> keras.Model:
    try:
        with zipfile.ZipFile(path) as archive:
            saved_by = json.loads(archive.read("metadata.json"))["keras_version"]
            if _minor(saved_by) <= _minor(keras.__version__):
                return keras.models.load_model(path)
            config = json.loads(archive.read("config.json"), object_hook=_without_newer_options)
        model = keras.saving.deserialize_keras_object(config)
        model.load_weights(path)
    except Exception as error:  # from Keras, h5py or a plug-in's layer
        raise InputError(f"{path}: is damaged, or needs a newer Keras: {reason(error)}") from None
    return model


def _minor(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]


def _without_newer_options(node: dict[str, Any]) -> dict[str, Any]:
    """Keras writes every option, and refuses those that it does not know, even if they are switched off."""
    if kind := getattr(MODULES.get(node.get("module", "")), node.get("class_name", ""), None):
        known = {name for base in kind.__mro__ for name in inspect.signature(base.__init__).parameters}
        unknown = node["config"].keys() - known
        off = tuple(name for name in unknown if not node["config"][name])  # `renorm` takes `renorm_…` with it
        node["config"] = {
            name: each for name, each in node["config"].items() if name in known or not name.startswith(off)
        }
    return node
