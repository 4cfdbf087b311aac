"""Trains one run at a time, and keeps its worker warm between runs."""

import threading
from typing import TYPE_CHECKING

from cbam_cli.errors import RunError
from cbam_cli.events import Listener
from cbam_cli.execution import tasks
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.worker import Worker

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Dataset
    from cbam_cli.data.weights import Weights

MOST_ARCHITECTURES = 8  # XLA never frees a compiled program


class Slot:
    def __init__(self, device: str, threads: int, worker: Worker | None = None) -> None:
        self.device, self.threads = device, threads
        self.architectures: set[str] = set()
        self._worker = worker
        self._setup: Setup | None = None
        self._sent: tuple[object, object] = (None, None)  # the data set and the weights that the worker holds
        self._lock, self._closed = threading.Lock(), False

    def train(self, job: Job, dataset: Dataset, weights: Weights | None, listener: Listener) -> Outcome:
        # A second thread does not help a small backbone.
        setup = Setup(self.device, 1 if job.is_small else self.threads, job.plugins, is_repeatable=True)
        with self._lock:
            if self._closed:
                raise RunError("the study was stopped")
            is_full = len(self.architectures | {job.architecture}) > MOST_ARCHITECTURES
            if self._worker and (is_full or not self._fits(setup) or not self._worker.alive):
                self._worker.stop()
                self._worker, self._setup, self._sent = None, None, (None, None)
                self.architectures.clear()
            self._worker = worker = self._worker or Worker()
            if not self._setup or setup.plugins:
                self._setup = setup
            self.architectures.add(job.architecture)
        if self._sent[0] is not dataset or self._sent[1] is not weights:
            worker.call(tasks.hold, setup, listener, dataset, weights)
            self._sent = (dataset, weights)
        return worker.call(tasks.train, setup, listener, job)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._worker:
                self._worker.stop()

    def _fits(self, setup: Setup) -> bool:
        """A worker cannot change its threads, or unload a plug-in whose names another may want."""
        if self._setup is None:
            return True
        is_compatible = setup.plugins == self._setup.plugins or not (setup.plugins and self._setup.plugins)
        return is_compatible and setup.threads == self._setup.threads
