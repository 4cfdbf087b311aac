"""A run's round trip: trained in a scratch folder on a cluster's worker, then published by the client."""

import io
import pickle
import tempfile
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

from cbam_cli.errors import InputError, RunError
from cbam_cli.job import Job
from cbam_cli.locks import locked
from cbam_cli.runner import Outcome, Progress
from cbam_cli.store.attempt import Attempt
from cbam_cli.store.records import scan
from cbam_cli.study.slot import Slot

TOPIC = "cbam-progress"
_this_thread = threading.local()  # each of Dask's threads keeps its own warm slot


def train(order: bytes, data: bytes) -> str | tuple[bytes, str | None]:
    """The run's folder as a zip file, and why the run failed if it did; or text, to refuse the input."""
    from distributed import get_worker

    key, device, job = pickle.loads(order)
    worker = get_worker()

    def notify(progress: Progress) -> None:
        if progress.row or progress.notice:
            worker.log_event(TOPIC, {"key": key, "epochs_done": progress.epochs_done})

    slots = vars(_this_thread)
    slot = slots.setdefault(device, Slot(device, threads=1))
    with tempfile.TemporaryDirectory(prefix="cbam-") as scratch:
        try:
            outcome = slot.train(
                replace(job, place=Path(scratch, job.place.name)), pickle.loads(data), notify
            )
        except InputError as error:
            return f"on the Dask worker {worker.name}: {error}"
        except RunError:
            for failed in scan(Path(scratch)).unfinished:
                if failed.record["error"]:
                    return _zipped(failed.folder), failed.record["error"]
            raise  # the child died without a word, and Dask tries again
        return _zipped(outcome.run.folder), None


def receive(job: Job, zipped: bytes, error: str | None) -> Outcome:
    with locked(job.place) as has_lock, zipfile.ZipFile(io.BytesIO(zipped)) as archive:
        attempt = Attempt(job.place, job.heading, has_lock)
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
