"""A run's round trip: trained in a scratch folder on a cluster's worker, then published by the client."""

import io
import pickle
import tempfile
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

from cbam_cli.errors import InputError, RunError
from cbam_cli.events import Event, Notice
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.execution.slot import Slot
from cbam_cli.runs.attempt import Attempt
from cbam_cli.runs.reading import scan
from cbam_cli.system.locks import locked

TOPIC = "cbam-progress"
_this_thread = threading.local()  # each of Dask's threads keeps its own warm slot


def train(order: bytes, data: bytes, weights: bytes) -> str | tuple[bytes, str | None]:
    """The run's folder as a zip file, and why the run failed if it did; or text, to refuse the input."""
    from distributed import get_worker

    key, device, job = pickle.loads(order)
    worker = get_worker()

    def relay(event: Event) -> None:
        if isinstance(event, Notice):
            if event.level == "warning":
                worker.log_event(TOPIC, {"key": key, "warning": event.text})
        elif event.scores or not event.done:
            worker.log_event(TOPIC, {"key": key, "done": event.done})

    slots = vars(_this_thread)
    slot = slots.setdefault(device, Slot(device, threads=1))
    with tempfile.TemporaryDirectory(prefix="cbam-") as scratch:
        try:
            outcome = slot.train(
                replace(job, folder=Path(scratch, job.folder.name)),
                pickle.loads(data),
                pickle.loads(weights),
                relay,
            )
        except InputError as error:
            return f"on the Dask worker {worker.name}: {error}"
        except RunError:
            for folder, attempt in scan(Path(scratch)).unfinished.items():
                if attempt.error:
                    return _zipped(folder), attempt.error
            raise  # the child died without a word, and Dask tries again
        return _zipped(outcome.run.folder), None


def receive(job: Job, zipped: bytes, error: str | None) -> Outcome:
    with locked(job.folder) as has_lock, zipfile.ZipFile(io.BytesIO(zipped)) as archive:
        attempt = Attempt(job.folder, job.spec, has_lock)
        archive.extractall(attempt.folder)
        if error:
            raise attempt.failure(error)
        return Outcome(attempt.publish(force=False), reused=False)


def _zipped(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder))
    return content.getvalue()
