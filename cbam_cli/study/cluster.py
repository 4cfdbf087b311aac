"""Trains a study's runs on an existing Dask cluster. No file system is shared: runs come back as bytes."""

import json
import logging
import pickle
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from cbam_cli import __version__
from cbam_cli.config.identity import fingerprint
from cbam_cli.errors import InputError, RunError
from cbam_cli.job import Job
from cbam_cli.runner import Outcome, Progress, reason
from cbam_cli.study.pool import Datasets, Watch
from cbam_cli.study.remote import TOPIC, receive

CONNECT_SECONDS = 4


class ClusterPool:
    def __init__(self, address: str, device: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--cluster needs Dask. Add cbam's [cluster] extra: pip install 'dask[distributed]'"
            ) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what it logs reaches us as errors too
        self._device = device
        self._remote: dict[str, Any] = {}  # Dask cancels a task whose future is dropped
        try:
            self._client = Client(_scheduler_address(address), timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"--cluster {address}: the scheduler cannot be reached: {error}") from None

    def submit(self, jobs: Sequence[Job], datasets: Datasets, watch: Watch) -> list[Future[Outcome]]:
        refusals = self._client.run(_entry_point(), __version__)
        for refusal in filter(None, refusals.values()):
            raise InputError(refusal)
        if not refusals:
            watch(jobs[0], Progress(None, notice="the cluster has no workers yet; waiting for some"))

        # Equal keys merge, so a restarted client picks up the runs that are still going.
        by_key = {f"train-{fingerprint([job.heading, self._device])[:32]}": job for job in jobs}

        def relay(event: tuple[float, dict[str, Any]]) -> None:
            if job := by_key.get(event[1]["key"]):
                watch(job, Progress(event[1]["epochs_done"]))

        self._client.subscribe_topic(TOPIC, relay)
        # As tasks and not scattered, so that the scheduler can supply them again when a worker dies.
        with warnings.catch_warnings(action="ignore"):  # of a large graph
            data = {
                source: self._client.submit(
                    bytes,
                    pickle.dumps(dataset),
                    key=f"data-{fingerprint([__version__, source.digest, source.size])[:32]}",
                )
                for source, dataset in datasets.items()
            }
        futures: list[Future[Outcome]] = []
        for key, job in by_key.items():
            futures.append(Future())
            portable: Any = PurePosixPath(job.place.name)  # a Windows path would not unpickle on Linux
            order = pickle.dumps((key, self._device, replace(job, place=portable)))
            self._remote[key] = self._client.submit(
                _entry_point(), __version__, order, data[job.source], key=key, retries=2
            )
            self._remote[key].add_done_callback(partial(self._finish, job, futures[-1]))
        return futures

    def close(self) -> None:
        self._client.close(timeout=1)

    def _finish(self, job: Job, future: Future[Outcome], remote: Any) -> None:
        try:
            answer = remote.result()
            if isinstance(answer, str):
                raise InputError(answer)
            future.set_result(receive(job, *answer))
        except (InputError, RunError) as error:
            future.set_exception(error)
        except BaseException as error:  # a lost scheduler cancels its futures
            future.set_exception(RunError(f"the cluster lost it: {reason(error)}"))
        self._remote.pop(remote.key).release()


def _scheduler_address(given: str) -> str:
    """Dask would wait for ever for a scheduler file that is not there."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads(Path(given).read_bytes())["address"])
    if ":" not in given:
        raise InputError(
            f"--cluster {given}: is neither an address, such as tcp://host:8786, nor a scheduler file"
        )
    return given


def _entry_point() -> Callable[..., Any]:
    """A nested function travels by value, so it runs on a worker with any version of cbam, or none."""

    def train_remotely(version: str, *task: bytes, dask_worker: Any = None) -> Any:
        """Returns text to refuse. Without a task, only checks the version."""
        import importlib.util

        import distributed

        found = importlib.util.find_spec("cbam_cli") and importlib.import_module("cbam_cli").__version__
        if found != version:
            worker = dask_worker or distributed.get_worker()
            has = f"cbam {found}" if found else "no cbam"
            return f"the Dask worker {worker.name} ({worker.address}) has {has}. Install cbam {version} there"
        return importlib.import_module("cbam_cli.study.remote").train(*task) if task else None

    return train_remotely
