"""Imports TensorFlow and Keras quickly, quietly, and under our settings rather than the user's."""

import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, Any

from cbam_cli.training.fast.flags import set_flags

# Keras imports these if they are installed, for features that we do not use. They cost a second.
UNUSED_MODULES = ("scipy", "matplotlib", "pandas")

early_output: list[str] = []  # what TensorFlow printed before any run had a log


@cache
def start() -> None:
    cache_folder = os.environ.get("KERAS_HOME") or os.path.expanduser("~/.keras")
    for name in [name for name in os.environ if name.startswith("KERAS_")]:
        del os.environ[name]
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ["KERAS_HOME"] = os.devnull  # so that no keras.json is read or written
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # memory as needed, so that processes can share a GPU
    set_flags()

    hidden = [name for name in UNUSED_MODULES if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()  # the import makes a million objects, and no garbage
    try:
        with captured():
            from cbam_cli.models.private import set_cache_folder
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
    os.environ["KERAS_HOME"] = cache_folder
    set_cache_folder(cache_folder)


@contextmanager
def captured() -> Iterator[None]:
    with tempfile.TemporaryFile() as file:
        try:
            with output_to(file):
                yield
        finally:
            file.seek(0)
            early_output.append(file.read().decode(errors="replace"))


@contextmanager
def output_to(file: IO[Any]) -> Iterator[None]:
    """Redirects the descriptors themselves, since TensorFlow's C++ ignores `sys.stderr`."""
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    for descriptor in originals:
        os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        finally:
            for descriptor, original in originals.items():
                os.dup2(original, descriptor)
                os.close(original)
