"""A place for one run at a time, which keeps its worker warm between runs."""

import threading
from typing import TYPE_CHECKING

from cbam_cli import runner
from cbam_cli.errors import RunError
from cbam_cli.job import Job
from cbam_cli.runner import Notify, Outcome, Setup
from cbam_cli.worker import Worker

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Dataset

MOST_ARCHITECTURES = 8  # XLA never frees a compiled program


class Slot:
    def __init__(self, device: str, threads: int) -> None:
        self.device, self.threads = device, threads
        self.architectures: set[str] = set()
        self._worker: Worker | None = None
        self._setup: Setup | None = None
        self._lock, self._closed = threading.Lock(), False

    def warm_up(self) -> None:
        self._worker = Worker()

    def train(self, job: Job, dataset: "Dataset", notify: Notify) -> Outcome:
        # A second thread does not help the tiny backbone, and one thread gives the same weights on any pool.
        setup = Setup(self.device, 1 if job.is_tiny else self.threads, job.plugins)
        with self._lock:
            if self._closed:
                raise RunError("the study was stopped")
            is_full = len(self.architectures | {job.architecture}) > MOST_ARCHITECTURES
            if self._worker and (is_full or self._setup not in (None, setup) or not self._worker.alive):
                self._worker.stop()
                self._worker = None
                self.architectures.clear()
            self._worker = worker = self._worker or Worker()
            self._setup = setup
            self.architectures.add(job.architecture)
        return worker.call(runner.train, setup, notify, job, dataset)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._worker:
                self._worker.stop()
