"""Finds, fetches and checks pretrained weights. They travel with a job, so that no worker needs a network."""

import hashlib
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cbam_cli.config.schema import Config
from cbam_cli.data.download import Bar, data_folder
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice
from cbam_cli.plugins import BACKBONES
from cbam_cli.plugins.published import Published
from cbam_cli.system.logs import silenced

FILE = "model.safetensors"


@dataclass(frozen=True)
class Weights:
    path: str
    digest: str
    content: bytes


def weights_digest(config: Config) -> str | None:
    """Needs no download. None if the backbone starts at random."""
    published, choice = _choice(config)
    if not published or choice == "none":
        return None
    return published.sha256 if choice == "imagenet" else _read(Path(choice)).digest


def read_weights(config: Config, digest: str, listener: Listener) -> Weights:
    from safetensors import SafetensorError, numpy

    published, choice = _choice(config)
    assert published
    weights = _read(_fetched(published, listener) if choice == "imagenet" else Path(choice))
    if weights.digest != digest and choice == "imagenet":
        raise InputError(
            f"{weights.path}: is not the published {published.repository}, or is cut short (wrong checksum). "
            "Delete it, and it is downloaded again"
        )
    if weights.digest != digest:
        raise InputError(f"{weights.path}: changed while it was being read. Try again")
    try:
        numpy.load(weights.content)
    except (SafetensorError, KeyError) as error:
        raise InputError(
            f"{weights.path}: is not a .safetensors file of floats, or is cut short: {error}"
        ) from None
    return weights


def _choice(config: Config) -> tuple[Published | None, str]:
    entry = BACKBONES.get(config.model.backbone)
    return entry.published if entry else None, getattr(config.model, "weights", "none")


def _read(path: Path) -> Weights:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"model.weights: {path}: {error.strerror}") from None
    return Weights(os.path.realpath(path), hashlib.sha256(content).hexdigest(), content)


def _fetched(published: Published, listener: Listener) -> Path:
    by_hand = data_folder() / published.repository / FILE
    if by_hand.is_file():
        return by_hand
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Reporter(tqdm):  # type: ignore[type-arg]
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(disable=True)
            self._bar = Bar(published.repository, listener, total or 0, initial)

        def update(self, n: float | None = 1) -> None:
            self._bar.update(int(n or 0))

    where = {"repo_id": published.repository, "filename": FILE, "revision": published.revision}
    with suppress(OSError):
        return Path(hf_hub_download(**where, local_files_only=True))  # type: ignore[call-overload]
    listener(
        Notice(f"downloading the weights {published.repository} ({published.licence}) from Hugging Face")
    )
    try:
        with silenced(logging.getLogger("huggingface_hub")):
            return Path(hf_hub_download(**where, tqdm_class=Reporter))  # type: ignore[call-overload]
    except Exception as error:  # the hub's client and its transports raise many kinds
        raise InputError(
            f"{published.repository} could not be downloaded ({type(error).__name__}). Fetch "
            f"https://huggingface.co/{published.repository}/resolve/{published.revision}/{FILE} "
            f"and save it as {by_hand}"
        ) from None
