"""The interface that trains a study's runs, and its implementation on this machine."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol

from cbam_cli.data.source import Source
from cbam_cli.events import Event, ignore
from cbam_cli.execution import tasks
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.slot import Slot
from cbam_cli.execution.worker import Worker
from cbam_cli.system import machine

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Dataset
    from cbam_cli.data.weights import Weights

Watch = Callable[[Job, Event], None]
WORKER_BYTES = 1_200_000_000  # TensorFlow and its compiled programs
WEIGHT_COPIES = 16  # in the models, the gradient, the optimizer and a checkpoint
ACTIVATION_BYTES = 1_500  # a rough cost in a deeper network, for each pixel of a batch


@dataclass(frozen=True)
class Supplies:
    """What jobs need that is too large to lie in each."""

    datasets: Mapping[Source, Dataset]
    weights: Mapping[str | None, Weights]  # by digest


class Pool(Protocol):
    def submit(self, jobs: Sequence[Job], supplies: Supplies, watch: Watch) -> list[Future[Outcome]]:
        """One future for each job. RunError is a failed run; InputError means that the study must stop."""

    def close(self) -> None:
        """Abandons whatever is unfinished."""


class LocalPool:
    def __init__(self, device: str, size: int | None) -> None:
        self._device, self._size = device, size
        self._first_worker = Worker()  # imports TensorFlow while the caller loads the data
        self._slots: list[Slot] = []
        self._lock = threading.Lock()
        self._pending: dict[str, deque[tuple[Job, Future[Outcome]]]] = {}  # by architecture
        self._takers: Counter[str] = Counter()

    def submit(self, jobs: Sequence[Job], supplies: Supplies, watch: Watch) -> list[Future[Outcome]]:
        futures: list[Future[Outcome]] = [Future() for _ in jobs]
        for job, future in zip(jobs, futures, strict=True):
            self._pending.setdefault(job.architecture, deque()).append((job, future))
        gpus = _gpus(self._device) if len(jobs) > 1 else []
        cores = machine.usable_cores()
        size = min(len(jobs), self._size or min(len(gpus) or cores, _workers_that_fit(jobs, supplies)))
        for index in range(size):
            device = gpus[index % len(gpus)] if gpus else self._device
            slot = Slot(device, max(1, cores // size), self._first_worker if index == 0 else None)
            self._slots.append(slot)
            threading.Thread(target=self._serve, args=(slot, supplies, watch), daemon=True).start()
        return futures

    def close(self) -> None:
        with self._lock:
            self._pending.clear()
        for slot in self._slots:
            slot.close()
        self._first_worker.stop()

    def _serve(self, slot: Slot, supplies: Supplies, watch: Watch) -> None:
        while taken := self._take(slot):
            job, future = taken
            try:
                future.set_result(
                    slot.train(
                        job,
                        supplies.datasets[job.source],
                        supplies.weights.get(job.spec.weights),
                        partial(watch, job),
                    )
                )
            except Exception as error:
                future.set_exception(error)
        slot.close()

    def _take(self, slot: Slot) -> tuple[Job, Future[Outcome]] | None:
        """Prefers what this slot has compiled, and then what the fewest others have."""
        with self._lock:
            if not self._pending:
                return None
            architecture = min(
                self._pending, key=lambda each: (each not in slot.architectures, self._takers[each])
            )
            self._takers[architecture] += architecture not in slot.architectures
            taken = self._pending[architecture].popleft()
            if not self._pending[architecture]:
                del self._pending[architecture]
            return taken


def _gpus(request: str) -> list[str]:
    """Asking TensorFlow takes seconds, so `auto` does so only where a GPU is plausible."""
    if request == "cpu" or (request == "auto" and not machine.nvidia_cards()):
        return []
    with Worker() as worker:
        found = worker.call(tasks.find_devices, Setup(request, 1), ignore)
    return [request] if ":" in request else [f"gpu:{index}" for index in range(len(found.gpus))]


def _workers_that_fit(jobs: Sequence[Job], supplies: Supplies) -> int:
    def need(job: Job) -> int:
        dataset = supplies.datasets[job.source]
        batch = min(job.spec.config.train.batch_size, len(dataset.everything))
        pixels = 0 if job.is_small else batch * dataset.image_shape[0] * dataset.image_shape[1]
        weights = supplies.weights.get(job.spec.weights)
        pretrained = WEIGHT_COPIES * len(weights.content) if weights else 0
        images = dataset.everything.images
        own_copy = 0 if hasattr(images, "filename") else images.nbytes  # workers share a mapped file
        return int(WORKER_BYTES + pretrained + own_copy + ACTIVATION_BYTES * pixels)

    return max(1, machine.usable_memory() // max(map(need, jobs)))
