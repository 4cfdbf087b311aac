"""`Run.predict`."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cbam_cli.api import options
from cbam_cli.data.dataset import Pixels
from cbam_cli.data.images import decode, fitted, on_all_cores
from cbam_cli.data.layouts import image_tree
from cbam_cli.data.marks import restyled
from cbam_cli.data.scales import quantised_alone
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice
from cbam_cli.execution import tasks
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.worker import Worker
from cbam_cli.metrics.tally import log_probabilities
from cbam_cli.report.presentation import Presentable
from cbam_cli.runs.model_file import model_files
from cbam_cli.runs.records import DataRecord, StoredRun
from cbam_cli.text.tables import Table
from cbam_cli.text.words import percent, plural

CHUNK_BYTES = 64_000_000  # of decoded images held at once
Treatment = Literal["as it is", "redrawn", "no mark found"]


class Answers(Presentable, list[dict[str, Any]]):
    """A dict for each image.

    It has `image` (the path, or the place in the input), `class`, `index`, `probability`, and
    `probabilities`, which has every class's by name.
    """

    title = ""

    def tables(self) -> list[Table]:
        rows = [[str(each["image"]), each["class"], percent(each["probability"])] for each in self]
        return [Table(self.title, ["image", "class", "probability %"], rows, (0, 1))] if rows else []

    def as_json(self) -> list[dict[str, Any]]:
        return list(self)

    def _json_text(self) -> str:
        return "".join(f"{json.dumps(answer)}\n" for answer in self)

    def _csv_rows(self) -> list[dict[str, Any]]:
        return [
            {key: answer[key] for key in ("image", "class", "index", "probability")}
            | {f"p_{name}": probability for name, probability in answer["probabilities"].items()}
            for answer in self
        ]


class UnreadableImagesError(InputError):
    """Carries the answers for the other images."""

    def __init__(self, message: str, answers: Answers) -> None:
        super().__init__(message)
        self.answers = answers


def predict(
    run: StoredRun, setup: Setup, images: Any, invert: bool, as_is: bool, listener: Listener
) -> Answers:
    models, data, answers = model_files(run), run.result.data, Answers()
    treated: defaultdict[Treatment, list[str | int]] = defaultdict(list)
    answers.title, inputs = run.result.variant, list(enumerate(_inputs(images, data.image_shape)))

    def attempt(numbered: tuple[int, Any]) -> tuple[str | int, Pixels, Treatment] | InputError:
        place, image = numbered
        try:
            return (
                str(image) if isinstance(image, Path) else place,
                *_prepared(place, image, data, invert, as_is),
            )
        except InputError as error:
            return error

    step = max(1, CHUNK_BYTES // math.prod(data.image_shape))
    with Worker() as worker:
        for start in range(0, len(inputs), step):
            read = []
            for outcome in on_all_cores(attempt, inputs[start : start + step]):
                if isinstance(outcome, InputError):
                    listener(Notice(f"error: {outcome}", "error"))
                else:
                    read.append(outcome)
            if read:
                names, pixels, treatments = zip(*read, strict=True)
                logits = worker.call(tasks.logits, setup, listener, models, np.stack(pixels))
                rows = np.mean([np.exp(log_probabilities(fold)) for fold in logits], axis=0).tolist()
                answers.extend(
                    _answer(name, row, data.classes) for name, row in zip(names, rows, strict=True)
                )
                for name, treatment in zip(names, treatments, strict=True):
                    treated[treatment].append(name)
    if redrawn := len(treated["redrawn"]):
        what = "the training images' polarity, contrast, size and centring"
        listener(Notice(f"matched {plural(redrawn, 'image')} to {what}; --as-is turns that off"))
    if unlike := treated["no mark found"]:
        which = f"{plural(len(unlike), 'image')}, such as {unlike[0]}"
        listener(
            Notice(f"found no mark on a plain background in {which}. Such answers mean little", "warning")
        )
    if len(answers) < len(inputs):
        raise UnreadableImagesError(
            f"{plural(len(inputs) - len(answers), 'image')} could not be read", answers
        )
    return answers


def _answer(name: str | int, probabilities: list[float], classes: list[str]) -> dict[str, Any]:
    index = probabilities.index(max(probabilities))
    by_class = dict(zip(classes, probabilities, strict=True))
    return {
        "image": name,
        "class": classes[index],
        "index": index,
        "probability": probabilities[index],
        "probabilities": by_class,
    }


def _inputs(images: Any, shape: Sequence[int]) -> list[Any]:
    """A path or an array for each image."""
    found: list[Any] = []
    for each in [images] if hasattr(images, "__array__") else options.several(images):
        if not isinstance(each, str | os.PathLike):
            array = np.asarray(each)
            if array.ndim in (1, 2) and array.shape[-1] == math.prod(shape):  # a row for each image
                array = array.reshape(-1, *shape)
            is_single = array.ndim <= 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4, shape[2]))
            found.extend([array] if is_single else array)
        elif not Path(each).is_dir():
            found.append(Path(each))
        elif names := image_tree(Path(each)).all_images():
            found.extend(Path(each, name) for name in names)
        else:
            raise InputError(f"{each}: holds no images")
    return found


def _prepared(
    place: int, image: Any, data: DataRecord, invert: bool, as_is: bool
) -> tuple[Pixels, Treatment]:
    """As the run's own images were; and what it took to make it look like them."""
    name = str(image) if isinstance(image, Path) else f"image {place}"
    if isinstance(image, Path):
        try:
            image = decode(name, image.read_bytes()).values
        except OSError as error:
            raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    if image.ndim not in (2, 3) or not image.size or image.dtype.kind not in "buif":
        raise InputError(f"{name}: must be numbers shaped (height, width), with or without channels")
    height, width, channels = data.image_shape
    original = quantised_alone(f"{name}: its pixels", np.atleast_3d(image), data.pixel_range)
    try:
        plain = fitted(original, (height, width), channels)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if invert:
        plain = 255 - plain
    if as_is or not data.marks:
        return plain, "as it is"
    if (pixels := restyled(original, plain, data.marks)) is None:
        return plain, "no mark found"
    return pixels, "as it is" if pixels is plain else "redrawn"
