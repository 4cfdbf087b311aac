"""What is stored about a run, as typed objects. `reading` is the one place that makes them from files."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from cbam_cli.config.schema import Config, Settings
from cbam_cli.data.copy_counts import CopyCounts
from cbam_cli.data.mark_style import MarkStyle

FORMAT = 2
MOST_VALUES = 2**29  # in one image; Pillow refuses larger files


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class SourceRecord(Record):
    name: str
    digest: str
    splits: dict[str, str] = {}  # a digest of the rows of each split that copies or groups have changed


class Spec(Record):
    """What is known of a run before it trains."""

    format: int = FORMAT
    id: str
    digest: str
    variant: str  # the config's name, or else the block's label
    study_name: str | None = None  # what the study that trained it called it
    seed: int
    block_label: str
    config: Config
    settings: Settings  # those that differ from their defaults
    source: SourceRecord
    plugins: dict[str, str]  # each one's digest, by file name
    backbone_plugin: str | None = None  # the digest of the one that has the backbone
    weights: str | None = None  # the digest of the pretrained ones
    revisions: list[str] = []

    def as_json(self) -> dict[str, Any]:
        values = self.model_dump(mode="json", exclude={"config"}) | {"config": self.config.document()}
        return {key: values[key] for key in type(self).model_fields}

    def with_seed(self, seed: int) -> Self:
        return self.model_copy(update={"seed": seed, "config": self.config.model_copy(update={"seed": seed})})


class Unfinished(Spec):
    error: str | None = None  # None if the run was interrupted, or is still going


class Epoch(Record):
    """Its other fields are scores, such as `test_accuracy`. Which those are depends on the version."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float]

    epoch: PositiveInt
    train_loss: float
    train_accuracy: float
    seconds: float

    def score(self, split: str, metric: str) -> float | None:
        key = f"{split}_{metric}"
        return getattr(self, key, None) if split == "train" else self.__pydantic_extra__.get(key)

    def scores(self) -> dict[str, float]:
        return self.model_dump(exclude={"epoch", "seconds"})


class DataRecord(Record):
    classes: Annotated[list[str], Field(min_length=2)]
    image_shape: Annotated[list[PositiveInt], Field(min_length=3, max_length=3)]
    background: float
    class_counts: dict[str, list[NonNegativeInt]]  # by split
    dropped: NonNegativeInt | None  # copies that left a split; None if none were looked for
    pixel_range: Annotated[tuple[float, float] | None, Field(strict=False)]
    marks: MarkStyle | None
    given_counts: dict[str, list[NonNegativeInt]] = {}  # by the splits that the data came with
    copies: CopyCounts | None = None  # in those splits; None if none were looked for
    groups: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _require_sense(self) -> Self:
        if math.prod(self.image_shape) > MOST_VALUES:
            raise ValueError("image_shape is larger than any image")
        if self.pixel_range and self.pixel_range[0] >= self.pixel_range[1]:
            raise ValueError("pixel_range is empty")
        for split in {"train", "test", *self.class_counts}:
            counts = self.class_counts.get(split, [])
            if len(counts) != len(self.classes) or not any(counts):
                raise ValueError(f"class_counts does not count the {split} images of each class")
        if any(len(counts) != len(self.classes) for counts in self.given_counts.values()):
            raise ValueError("given_counts does not count each class")
        return self


class Trial(Record):
    """One candidate of a tuned run, in one fold."""

    fold: int
    settings: Settings
    chosen: bool
    validation_accuracy: float | None  # None if it diverged
    seconds: float


class Result(Spec):
    """A finished run's result.json."""

    parameters: NonNegativeInt
    multiply_adds: NonNegativeInt | None  # None if they could not be counted
    class_accuracy: list[float | None]
    gates: list[str]
    inactive: list[str]
    versions: dict[str, str]
    device: str
    hardware: str
    threads: int
    finished: str
    data: DataRecord
    trials: list[Trial]
    kept: Epoch | None = None  # under `train.keep: best`, the scores of the model that was kept
    history: Annotated[list[Epoch], Field(min_length=1)]

    @model_validator(mode="after")
    def _require_scores(self) -> Self:
        if len(self.class_accuracy) != len(self.data.classes):
            raise ValueError("class_accuracy does not have a value for each class")
        watched = "validation" if self.has_validation else "test"
        for key in (f"{watched}_accuracy", f"{watched}_loss"):
            if not all(key in epoch.__pydantic_extra__ for epoch in self.history):
                raise ValueError(f"an epoch lacks {key}")
        if not {"test_accuracy", "test_loss"} <= self.final.__pydantic_extra__.keys():
            raise ValueError("the last epoch lacks a test score")
        return self

    @property
    def has_validation(self) -> bool:
        return "validation" in self.data.class_counts

    @property
    def splits(self) -> list[str]:
        return ["train", "validation", "test"] if self.has_validation else ["train", "test"]

    @property
    def final(self) -> Epoch:
        return self.kept or self.history[-1]

    @property
    def scores(self) -> dict[str, float]:
        return self.final.scores()

    def train_seconds(self, epochs: int | None = None) -> float:
        return round(sum(epoch.seconds for epoch in self.history[:epochs]), 4)

    def as_json(self) -> dict[str, Any]:
        """With the final scores and the total time at the top, where scripts look for them."""
        values = super().as_json()
        history = values.pop("history")
        return {**values, **self.scores, "train_seconds": self.train_seconds(), "history": history}


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    result: Result
