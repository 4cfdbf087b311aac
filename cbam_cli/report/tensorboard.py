"""Epoch curves as TensorBoard's event files."""

import time
from collections.abc import Sequence
from pathlib import Path

from cbam_cli.errors import InputError
from cbam_cli.system.files import replacing

try:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter
except ImportError:
    raise InputError("--tensorboard needs cbam's [tensorboard] extra: pip install tensorboard") from None


class Curves:
    """One file, written whole each time: a repeated or resumed run never doubles a curve."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "events.out.tfevents.cbam"
        self._started = time.time()

    def write(self, history: Sequence[dict[str, float]]) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._file) as draft, draft.open("wb") as file:
            writer, clock = RecordWriter(file), self._started
            writer.write(Event(wall_time=clock, file_version="brain.Event:2").SerializeToString())
            for row in history:
                clock += row["seconds"]
                values = [
                    {"tag": key.replace("_", "/", 1), "simple_value": row[key]}
                    for key in row
                    if key != "epoch"
                ]
                writer.write(
                    Event(
                        wall_time=clock, step=int(row["epoch"]), summary={"value": values}
                    ).SerializeToString()
                )
