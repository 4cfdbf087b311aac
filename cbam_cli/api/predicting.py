"""`Run.predict`."""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from cbam_cli.api import options
from cbam_cli.data.arrays import fitted_array
from cbam_cli.data.dataset import Pixels
from cbam_cli.data.images import background, on_all_cores, read_image
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice
from cbam_cli.execution import tasks
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.worker import Worker
from cbam_cli.metrics.tally import log_probabilities
from cbam_cli.report.presentation import Presentable
from cbam_cli.runs.model_file import model_file
from cbam_cli.runs.records import StoredRun
from cbam_cli.text.tables import Table
from cbam_cli.text.words import percent, plural

CHUNK_BYTES = 64_000_000  # of decoded images held at once
UNLIKE = 128  # a difference in the background's brightness, out of 255


class Answers(Presentable, list[dict[str, Any]]):
    """For each image: `image` (its path, or its place in the input), `class`, `index` and `probability`."""

    title = ""

    def tables(self) -> list[Table]:
        rows = [[str(each["image"]), each["class"], percent(each["probability"])] for each in self]
        return [Table(self.title, ["image", "class", "probability %"], rows, (0, 1))] if rows else []

    def as_json(self) -> list[dict[str, Any]]:
        return list(self)

    def _json_text(self) -> str:
        return "".join(f"{json.dumps(answer)}\n" for answer in self)


class UnreadableImagesError(InputError):
    """Carries the answers for the other images."""

    def __init__(self, message: str, answers: Answers) -> None:
        super().__init__(message)
        self.answers = answers


def predict(run: StoredRun, setup: Setup, images: Any, invert: bool, listener: Listener) -> Answers:
    model, data, answers, unlike = model_file(run), run.result.data, Answers(), []
    answers.title, inputs = run.result.variant, _inputs(images, data.image_shape[2])
    step = max(1, CHUNK_BYTES // math.prod(data.image_shape))
    with Worker() as worker:
        for start in range(0, len(inputs), step):
            if not (read := _read(inputs[start : start + step], data.image_shape, listener)):
                continue
            pixels = np.stack([255 - image if invert else image for _, image in read])
            probabilities = np.exp(
                log_probabilities(worker.call(tasks.logits, setup, listener, model, pixels))
            )
            for (name, _), image, row in zip(read, pixels, probabilities, strict=True):
                index = int(row.argmax())
                answers.append(
                    {
                        "image": name,
                        "class": data.classes[index],
                        "index": index,
                        "probability": float(row[index]),
                    }
                )
                if abs(background(image[None]) - data.background) > UNLIKE:
                    unlike.append(name)
    if unlike:
        which = str(unlike[0]) + (f" and {len(unlike) - 1:,} more" if len(unlike) > 1 else "")
        hint = "Try without --invert" if invert else "Try --invert"
        listener(Notice(f"the background of {which} is unlike the training data's. {hint}", "warning"))
    if len(answers) < len(inputs):
        raise UnreadableImagesError(
            f"{plural(len(inputs) - len(answers), 'file')} could not be read", answers
        )
    return answers


def _inputs(images: Any, channels: int) -> list[tuple[str | int, Any]]:
    """Each image's name, and its path or its array."""
    found: list[Any] = []
    for each in [images] if hasattr(images, "__array__") else options.several(images):
        if isinstance(each, str | os.PathLike):
            found.append(Path(each))
            continue
        array = np.asarray(each)
        is_single = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4, channels))
        found.extend([array] if is_single or not array.ndim else array)
    return [(str(each) if isinstance(each, Path) else place, each) for place, each in enumerate(found)]


def _read(
    inputs: list[tuple[str | int, Any]], shape: list[int], listener: Listener
) -> list[tuple[Any, Pixels]]:
    """Names each bad file, and returns the others."""
    size, channels = (shape[0], shape[1]), shape[2]

    def attempt(named: tuple[str | int, Any]) -> Pixels | InputError:
        name, image = named
        if not isinstance(image, Path):
            return fitted_array(f"the pixels of image {name}", image, size, channels)
        try:
            return read_image(image, size, channels)
        except InputError as error:
            return error

    read = []
    for (name, _), found in zip(inputs, on_all_cores(attempt, inputs), strict=True):
        if isinstance(found, InputError):
            listener(Notice(f"error: {found}", "error"))
        else:
            read.append((name, found))
    return read
