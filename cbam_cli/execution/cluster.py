"""Trains a study's runs on an existing Dask cluster. No file system is shared: runs come back as bytes."""

import json
import logging
import pickle
import platform
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from cbam_cli import __version__
from cbam_cli.errors import InputError, RunError, reason
from cbam_cli.events import Notice, Progress
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.execution.pool import Supplies, Watch
from cbam_cli.execution.remote import TOPIC, receive
from cbam_cli.runs.identity import fingerprint
from cbam_cli.system.logs import silenced

CONNECT_SECONDS = 4


class ClusterPool:
    def __init__(self, address: str, device: str) -> None:
        try:
            from distributed import Client, Security
        except ImportError:
            raise InputError(
                "--cluster needs Dask. Add cbam's [cluster] extra: pip install 'dask[distributed]'"
            ) from None
        scheduler = _scheduler_address(address)
        if Security().require_encryption and not scheduler.startswith("tls://"):
            raise InputError(
                f"--cluster {address}: Dask's configuration requires TLS, so give a tls:// address"
            )
        self._device = device
        self._remote: dict[str, Any] = {}  # Dask cancels a task whose future is dropped
        with ExitStack() as stack:
            # What Dask logs or warns of, such as unequal versions, reaches us as errors too.
            stack.enter_context(silenced(logging.getLogger("distributed")))
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            try:
                self._client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                problem = " ".join(str(error).split())
                hint = (
                    ""
                    if scheduler.startswith("tls://")
                    else ". If it uses TLS, its address starts with tls://"
                )
                raise InputError(
                    f"--cluster {address}: the scheduler cannot be reached: {problem}{hint}"
                ) from None
            stack.callback(self._client.close, timeout=1)
            self._has_workers = self._require_like_versions()
            self._stack = stack.pop_all()

    def submit(self, jobs: Sequence[Job], supplies: Supplies, watch: Watch) -> list[Future[Outcome]]:
        if not self._has_workers:
            watch(jobs[0], Notice("the cluster has no workers yet; waiting for some"))

        # Equal keys merge, so a restarted client picks up the runs that are still going.
        by_key = {f"train-{fingerprint([job.spec.as_json(), self._device])[:32]}": job for job in jobs}

        def relay(event: tuple[float, dict[str, Any]]) -> None:
            _, news = event
            if job := by_key.get(news["key"]):
                is_warning = "warning" in news
                watch(
                    job,
                    Notice(news["warning"], "warning") if is_warning else Progress("", "", news["done"], 0),
                )

        self._client.subscribe_topic(TOPIC, relay)
        # As tasks and not scattered, so that the scheduler can supply them again when a worker dies.
        data = {
            source: self._client.submit(
                bytes,
                pickle.dumps(supplies.datasets[source]),
                key=f"data-{fingerprint([__version__, digest, repr(source)])[:32]}",
            )
            for source, digest in {job.source: job.spec.source.digest for job in jobs}.items()
        }
        weights = {
            digest: self._client.submit(
                bytes, pickle.dumps(supplies.weights.get(digest)), key=f"weights-{__version__}-{digest}"
            )
            for digest in {job.spec.weights for job in jobs}
        }
        futures: list[Future[Outcome]] = []
        for key, job in by_key.items():
            futures.append(Future())
            portable: Any = PurePosixPath(job.folder.name)  # a Windows path would not unpickle on Linux
            order = pickle.dumps((key, self._device, replace(job, folder=portable)))
            self._remote[key] = self._client.submit(
                _entry_point(),
                __version__,
                order,
                data[job.source],
                weights[job.spec.weights],
                key=key,
                retries=2,
            )
            self._remote[key].add_done_callback(partial(self._finish, job, futures[-1]))
        return futures

    def close(self) -> None:
        self._stack.close()

    def _require_like_versions(self) -> bool:
        """Returns whether there are workers. Functions travel as bytecode, so Python is checked first."""
        found: Any = self._client.get_versions()
        hosts = {f"worker {address}": each for address, each in found["workers"].items()}
        ours = ".".join(platform.python_version_tuple()[:2])
        for name, versions in {"scheduler": found["scheduler"], **hosts}.items():
            theirs = ".".join(versions["host"]["python"].split(".")[:2])
            if theirs != ours:
                raise InputError(f"the Dask {name} has Python {theirs}. It needs this command's, {ours}")
        for refusal in self._client.run(_entry_point(), __version__).values():
            if refusal:
                raise InputError(refusal)
        return bool(hosts)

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
        return importlib.import_module("cbam_cli.execution.remote").train(*task) if task else None

    return train_remotely
