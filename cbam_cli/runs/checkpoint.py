"""An unfinished run's state: the models that are done, and the one in training at the end of an epoch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from cbam_cli.errors import DamagedError
from cbam_cli.metrics.tally import Floats
from cbam_cli.runs.arrays import stored_arrays
from cbam_cli.runs.records import Epoch, Record


class ModelFacts(Record):
    parameters: int
    multiply_adds: int | None
    gates: list[str]
    inactive: list[str]


@dataclass
class Training:
    """Of one model: a run has one for each fold and candidate."""

    history: list[Epoch] = field(default_factory=list)  # empty if it diverged
    logits: dict[str, list[Floats]] = field(default_factory=dict)  # by split, for the last epochs
    final: Epoch | None = None  # the scores of the model as it was kept
    facts: ModelFacts | None = None  # like the logits and the files, kept only for each fold's best
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass
class Checkpoint:
    done: list[Training] = field(default_factory=list)
    current: Training = field(default_factory=Training)
    state: list[NDArray[Any]] = field(default_factory=list)  # the current variables; then the best epoch's
    state_format: str = ""

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"format": self.state_format, "history": _dumped(self.current.history)}
        for prefix, training in [("current", self.current), *enumerate(self.done)]:
            for split, logits in training.logits.items():
                arrays |= {f"{prefix}/logits/{split}/{epoch}": each for epoch, each in enumerate(logits)}
            arrays |= {
                f"{prefix}/files/{name}/0": np.frombuffer(each, np.uint8)
                for name, each in training.files.items()
            }
        arrays["done"] = _dumped([(each.history, each.final, each.facts) for each in self.done])
        np.savez(path, *self.state, **arrays)

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        with stored_arrays(path) as stored:
            current = Training(TypeAdapter(list[Epoch]).validate_python(json.loads(stored["history"].item())))
            described = json.loads(stored["done"].item()) if "done" in stored else []
            pairs = TypeAdapter(list[tuple[list[Epoch], Epoch | None, ModelFacts | None]]).validate_python(
                described
            )
            done = [Training(history, final=final, facts=facts) for history, final, facts in pairs]
            for key in (key for key in stored.files if "/" in key):
                prefix, kind, name, _ = key.split("/")
                training = current if prefix == "current" else done[int(prefix)]
                if kind == "files":
                    training.files[name] = stored[key].tobytes()
                else:
                    training.logits.setdefault(name, []).append(stored[key])
            state = [
                stored[f"arr_{index}"] for index in range(sum(key.startswith("arr_") for key in stored.files))
            ]
            if [each.epoch for each in current.history] != list(range(1, len(current.history) + 1)):
                raise DamagedError(path, "its epochs are not in order")
            if not all(np.isfinite(array).all() for array in state):
                raise DamagedError(path, "it holds NaN or infinite values")
            return cls(done, current, state, str(stored["format"]))


def _dumped(value: Any) -> str:
    return json.dumps(value, default=lambda record: record.model_dump())
