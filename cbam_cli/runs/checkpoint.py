"""An unfinished run's state at the end of an epoch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.errors import DamagedError
from cbam_cli.runs.arrays import stored_arrays
from cbam_cli.runs.records import Epoch


@dataclass(frozen=True)
class Checkpoint:
    history: list[Epoch]
    state: list[NDArray[Any]]  # the weights and the optimizer's variables
    state_format: str

    def save(self, path: Path) -> None:
        history = json.dumps([epoch.model_dump() for epoch in self.history])
        np.savez(path, *self.state, history=history, format=self.state_format)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        with stored_arrays(path) as stored:
            history = [Epoch.model_validate(row) for row in json.loads(stored["history"].item())]
            state = [stored[f"arr_{index}"] for index in range(len(stored.files) - 2)]
            if [each.epoch for each in history] != list(range(1, len(history) + 1)) or not history:
                raise DamagedError(path, "its epochs are not in order")
            if not all(np.isfinite(array).all() for array in state):
                raise DamagedError(path, "it holds NaN or infinite values")
            return cls(history, state, str(stored["format"]))
