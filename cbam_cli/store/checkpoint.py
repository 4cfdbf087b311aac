"""An unfinished run's state at the end of an epoch."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.store.attempt import Attempt

History = list[dict[str, float]]


def save(attempt: Attempt, history: History, state: list[NDArray[Any]], state_format: str) -> None:
    draft = attempt.folder / "checkpoint.npz"  # here, an interrupted draft is swept with the attempt
    np.savez(draft, *state, history=json.dumps(history), format=state_format)
    draft.replace(attempt.checkpoint)


def load(path: Path, state_format: str) -> tuple[History, list[NDArray[Any]]] | None:
    """None if it is missing, damaged or in another format: the run then starts over."""
    try:
        with np.load(path, allow_pickle=False) as stored:
            if stored["format"] != state_format:
                return None
            state = [stored[f"arr_{index}"] for index in range(len(stored.files) - 2)]
            return json.loads(stored["history"].item()), state
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
