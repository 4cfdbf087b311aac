"""`cbam predict`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cbam_cli.cli import options, output
from cbam_cli.errors import InputError
from cbam_cli.tables import Table, percent, plural

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Pixels

CHUNK_BYTES = 64_000_000  # of decoded images held at once
UNLIKE = 128  # a difference in the background's brightness, out of 255


def predict(
    run_folder: options.RunFolder,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="PNG or JPEG files of any size.")],
    invert: Annotated[
        bool, typer.Option("--invert", help="Swap dark and light, as for dark ink on white paper.")
    ] = False,
    runs: options.Runs = options.DEFAULT_RUNS,
    device: options.Device = "auto",
    plugin: options.Plugins = None,
    format: options.Format = "table",
    quiet: options.Quiet = False,
) -> None:
    """Give each image's class and probability."""
    import numpy as np

    from cbam_cli import runner
    from cbam_cli.cli.stored import open_run, setup_for
    from cbam_cli.data.images import background
    from cbam_cli.worker import Worker

    run = open_run(run_folder, runs)
    options.load_plugins(plugin)
    setup, data = setup_for(run, device), run.record["data"]
    step = max(1, CHUNK_BYTES // int(np.prod(data["image_shape"])))
    rows, unlike = [], []
    with Worker() as worker:
        for start in range(0, len(images), step):
            read = _read(images[start : start + step], data["image_shape"])
            if not read:
                continue
            pixels = np.stack([255 - each if invert else each for _, each in read])
            answers = worker.call(runner.predict, setup, runner.ignore, run, pixels)
            for (path, _), image, (index, probability) in zip(read, pixels, answers, strict=True):
                if abs(background(image[None]) - data["background"]) > UNLIKE:
                    unlike.append(path)
                rows.append([str(path), data["classes"][index], percent(probability)])
                if format == "json":
                    answer = {
                        "image": str(path),
                        "class": data["classes"][index],
                        "index": index,
                        "probability": probability,
                    }
                    output.emit(json.dumps(answer) + "\n")
    if rows and format == "table":
        output.emit_table(Table(run.record["variant"], ["image", "class", "probability %"], rows, (0, 1)))
    if unlike:
        which = str(unlike[0]) + (f" and {len(unlike) - 1:,} more" if len(unlike) > 1 else "")
        output.warn(
            f"the background of {which} is unlike the training data's. Try {'without ' * invert}--invert"
        )
    if len(rows) < len(images):
        raise InputError(f"{plural(len(images) - len(rows), 'file')} could not be read")


def _read(paths: list[Path], shape: list[int]) -> list[tuple[Path, "Pixels"]]:
    """Names each bad file, and returns the others."""
    from cbam_cli.data.images import on_all_cores, read_image

    def attempt(path: Path) -> "Pixels | InputError":
        try:
            return read_image(path, (shape[0], shape[1]), shape[2])
        except InputError as error:
            return error

    read = []
    for path, found in zip(paths, on_all_cores(attempt, paths), strict=True):
        if isinstance(found, InputError):
            output.say(f"error: {found}", style="red")
        else:
            read.append((path, found))
    return read
