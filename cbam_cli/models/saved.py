"""Opens a model that a run saved."""

from pathlib import Path

import keras

import cbam_cli.layers  # noqa: F401  (registers the blocks with Keras)
from cbam_cli.errors import InputError, reason


def open_model(path: Path) -> keras.Model:
    try:
        return keras.models.load_model(path)
    except Exception as error:  # from Keras, h5py or a plug-in's layer
        raise InputError(f"{path}: is damaged, or needs a newer Keras: {reason(error)}") from None
