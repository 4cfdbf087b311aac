"""Config in, run folder out. These functions run in a worker, and are the only way into `training`."""

import os
import platform
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbam_cli import __version__, framework, plugins
from cbam_cli.errors import InputError, RunError
from cbam_cli.job import Job
from cbam_cli.locks import locked
from cbam_cli.plugin_files import Plugin
from cbam_cli.store.attempt import Attempt
from cbam_cli.store.files import write_json
from cbam_cli.store.records import Record, Run

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Dataset, Pixels
    from cbam_cli.gate_maps import Examination
    from cbam_cli.training.devices import Device
    from cbam_cli.training.session import Session

CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Progress:
    """Sent while a run trains."""

    epochs_done: float | None  # None until the run has started
    row: dict[str, float] | None = None  # the scores, at an epoch's end
    notice: str | None = None
    warning: str | None = None


@dataclass(frozen=True)
class Outcome:
    run: Run
    reused: bool


@dataclass(frozen=True)
class Setup:
    """Fixed for the life of a worker process."""

    device: str
    threads: int
    plugins: tuple[Plugin, ...] = ()

    def apply(self) -> "Device":
        framework.start()
        from cbam_cli.training import devices

        with framework.captured():
            device = devices.select(self.device, self.threads)
        plugins.load(self.plugins)
        return device


Notify = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """For calls that report no progress."""


def train(setup: Setup, notify: Notify, job: Job, dataset: "Dataset") -> Outcome:
    device = setup.apply()
    from cbam_cli.data.splits import prepared
    from cbam_cli.training.session import Session

    config = job.config()
    dataset = prepared(dataset, config.data.validation, config.data.train_size)
    waiting = Progress(None, notice="waiting for another process that is training this run")
    with locked(job.place, lambda: notify(waiting)) as has_lock:
        if not job.force and (run := job.finished()):
            return Outcome(run, reused=True)
        notify(Progress(0, notice=f"training on {device.name} ({device.hardware})", warning=device.warning))
        attempt = Attempt(job.place, job.heading, has_lock)
        try:
            with attempt.log.open("wb") as log, framework.output_to(log):
                print(*framework.chatter, f"cbam {__version__} on {device}", sep="", flush=True)
                try:
                    session = Session(config, dataset, device, job.architecture)
                    history = _train_epochs(session, attempt, notify)
                    _write_run(attempt.folder, session, _record(job, session, device, history))
                except Exception:
                    traceback.print_exc(file=sys.stdout)
                    raise
            return Outcome(attempt.publish(job.force), reused=False)
        except InputError:  # only building a plug-in's backbone can show that a config does not fit it
            attempt.abandon()
            raise
        except Exception as error:
            raise attempt.failure(reason(error)) from None


def examine(setup: Setup, notify: Notify, run: Run, dataset: "Dataset") -> "Examination":
    setup.apply()
    from cbam_cli.data.splits import prepared
    from cbam_cli.training import examination

    data = run.record["config"]["data"]
    model = examination.open_model(run.folder / "model.keras")
    return examination.examine(model, prepared(dataset, data["validation"], data["train_size"]))


def predict(setup: Setup, notify: Notify, run: Run, images: "Pixels") -> list[tuple[int, float]]:
    """Each image's likeliest class, and its probability."""
    setup.apply()
    from cbam_cli.training import examination

    found = examination.probabilities(examination.inference_for(run.folder / "model.keras"), images)
    return [(int(row.argmax()), float(row.max())) for row in found]


def describe_devices(setup: Setup, notify: Notify) -> dict[str, Any]:
    device = setup.apply()
    from cbam_cli.training import devices

    return {"used": asdict(device), "gpus": devices.gpu_names()}


def reason(error: BaseException) -> str:
    """One line about a failure."""
    if isinstance(error, RunError | InputError):
        return str(error)
    # Keras wraps a layer's error, and marks the original in bold.
    text = str(error).partition("\x1b[1m")[2].partition("\x1b[0m")[0] or str(error)
    return f"{type(error).__name__}: {' '.join(text.split())[:400]}"


def _train_epochs(session: "Session", attempt: Attempt, notify: Notify) -> list[dict[str, float]]:
    from cbam_cli.store import checkpoint

    history: checkpoint.History = []
    if saved := checkpoint.load(attempt.checkpoint, session.state_format):
        history = saved[0]
        session.restore(saved[1])
        notify(Progress(len(history), notice=f"resuming {attempt.place} after epoch {len(history)}"))
    interval = float(os.environ.get("CBAM_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS))
    saved_at, epochs = time.monotonic(), session.config.train.epochs
    while len(history) < epochs:
        history.append(session.epoch(len(history) + 1, lambda part: notify(Progress(len(history) + part))))
        print(history[-1], flush=True)
        if len(history) < epochs and time.monotonic() - saved_at >= interval:
            checkpoint.save(attempt, history, session.state(), session.state_format)
            saved_at = time.monotonic()
        notify(Progress(len(history), history[-1]))
    return history


def _record(job: Job, session: "Session", device: "Device", history: list[dict[str, float]]) -> Record:
    from cbam_cli.data.images import background

    dataset, findings = session.dataset, session.findings()
    findings["versions"] |= {"cbam": __version__, "python": platform.python_version()}
    return {
        **job.heading,
        **{key: value for key, value in history[-1].items() if key not in ("epoch", "seconds")},
        **findings,
        "train_seconds": round(sum(row["seconds"] for row in history), 4),
        "device": device.name,
        "hardware": device.hardware,
        "threads": device.threads,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "data": {
            "classes": dataset.classes,
            "image_shape": list(dataset.image_shape),
            "background": background(dataset.train.images[:: max(1, len(dataset.train) // 200)]),
            "class_counts": dataset.class_counts(),
        },
        "history": history,
    }


def _write_run(folder: Path, session: "Session", record: Record) -> None:
    from cbam_cli.store.run_files import write_run_files

    session.trained_model().save(folder / "model.keras")
    session.gate_samples().save(folder / "gates.npz")
    if session.dataset.made_split:
        write_json(folder / "split.json", session.dataset.made_split)
    for plugin in plugins.used_by(session.config):
        for name, code in plugin.files.items():
            (folder / "plugin" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "plugin" / name).write_bytes(code)
    write_run_files(folder, record)
