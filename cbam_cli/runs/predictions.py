"""predictions.npz: what a run answered for each scored image, at each epoch that can be judged.

The last epoch's logits are exact. Earlier ones are kept to a quarter of a unit, as changes from the epoch
after, which keeps their guesses exact and a reference run under 1 MB. Their scores are in the history.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.errors import DamagedError
from cbam_cli.metrics.tally import Floats, Integers, Tally, log_probabilities
from cbam_cli.runs.arrays import stored_arrays
from cbam_cli.runs.records import StoredRun

STEPS = 4  # to a unit of logit
DEPTH = 16  # units below the guess, where a probability is under one in a million


@dataclass(frozen=True)
class Scored:
    """The images of one split, and a run's logits for them."""

    images: NDArray[Any]  # file names, or rows
    labels: Integers
    units: Integers  # equal for images that copies or a group tie together
    groups: NDArray[np.str_] | None
    folds: Integers | None  # from 1
    logits: list[Floats]  # for the last epochs, in order


@dataclass(frozen=True)
class Predictions:
    """A run's answer for each scored image. With folds, each comes from the model that did not train on it.

    Attributes:
        images: File names, or for arrays each image's row in the split that it came in.
        labels: The true classes, as indices into `classes`.
        probabilities: Shaped (images, classes).
        groups: Each image's group, or None.
        folds: Each image's fold, counted from 1, or None.
    """

    images: NDArray[Any]
    labels: Integers
    probabilities: Floats
    groups: NDArray[np.str_] | None
    folds: Integers | None
    classes: list[str]


def write_predictions(path: Path, splits: dict[str, Scored]) -> None:
    arrays: dict[str, Any] = {}
    for split, scored in splits.items():
        last, small = scored.logits[-1], np.min_scalar_type(scored.logits[-1].shape[1])
        codes = np.stack([_coded(logits).T for logits in reversed(scored.logits)])
        # Each unit is named by its first image here, and stored as the distance back, which is mostly 0.
        _, firsts, unit_of_image = np.unique(scored.units, return_index=True, return_inverse=True)
        answers = [scored.labels, last.argmax(axis=1), np.arange(len(last)) - firsts[unit_of_image]]
        parts = {
            "images": np.diff(scored.images, prepend=0) if scored.images.dtype.kind == "i" else scored.images,
            "answers": np.array(answers, np.promote_types(small, np.min_scalar_type(answers[2].max()))),
            "groups": scored.groups,
            "folds": scored.folds,
            # Bytes of like significance compress well together, and the others are quick to pass through.
            "logits": np.ascontiguousarray(last.astype("<f4")[..., None].view(np.uint8).transpose(2, 1, 0)),
            "earlier": np.diff(codes, axis=0),
        }
        arrays |= {f"{split}_{name}": part for name, part in parts.items() if part is not None}
    np.savez_compressed(path, **arrays)


class StoredAnswers:
    """Of one split and epoch. Reads only what it is asked for, since a table may open thousands."""

    def __init__(self, path: Path, run: StoredRun, split: str, epoch: int | None = None) -> None:
        self._path, self._split, self._classes = path, split, run.result.data.classes
        # A kept model's answers come after the last epoch's.
        self._back = len(run.result.history) + bool(run.result.kept) - epoch if epoch else 0
        with stored_arrays(path) as stored:
            self.labels, self._guesses, back = stored[f"{split}_answers"].astype(np.int64)
            self._earlier = stored[f"{split}_earlier"][: self._back] if self._back else None
            self.units = np.arange(len(back)) - back
            is_sound = len(back) == sum(run.result.data.class_counts[split]) or bool(
                run.result.config.data.folds
            )
            if (
                not is_sound
                or self.units.min() < 0
                or max(self.labels.max(), self._guesses.max()) >= len(self._classes)
            ):
                raise DamagedError(path, "its arrays do not fit the run")
        self.has_epoch = self._earlier is None or len(self._earlier) == self._back

    def tally(self, units: Integers | None = None) -> Tally:
        if self._back:
            return Tally.of(self._logits(), self.labels, units)
        return Tally(self.labels, self._guesses, len(self._classes), self._logits, units)

    def predictions(self) -> Predictions:
        with stored_arrays(self._path) as stored:
            images, groups, folds = (
                stored.get(f"{self._split}_{name}") for name in ("images", "groups", "folds")
            )
            images = np.cumsum(images) if images.dtype.kind == "i" else images
        probabilities = np.exp(log_probabilities(self._logits()))
        return Predictions(images, self.labels, probabilities, groups, folds, self._classes)

    def _logits(self) -> Floats:
        with stored_arrays(self._path) as stored:
            shape = (len(self.labels), len(self._classes))
            last = np.stack(list(stored[f"{self._split}_logits"]), axis=-1).view("<f4").reshape(shape[::-1]).T
            if self._earlier is None:
                return last
            codes = _coded(last) + self._earlier.sum(axis=0, dtype=np.uint8).T
            return np.asarray(np.minimum(0.5 - codes, 0) / STEPS)


def _coded(logits: Floats) -> NDArray[np.uint8]:
    """How far each class lies below the guess, rounded up so that only the guess is at 0."""
    logits = logits.astype(np.float32)
    codes = (
        np.ceil((logits.max(axis=1, keepdims=True) - logits) * STEPS).clip(1, DEPTH * STEPS).astype(np.uint8)
    )
    codes[np.arange(len(codes)), logits.argmax(axis=1)] = 0
    return np.asarray(codes)
