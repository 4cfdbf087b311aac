"""Loads and checks the jobs' data before anything trains, and hands back each run as it ends."""

import queue
from collections.abc import Iterator, Sequence
from functools import partial

from cbam_cli.data.library import Library
from cbam_cli.errors import RunError
from cbam_cli.events import Event
from cbam_cli.execution.account import Account
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.execution.pool import Datasets, Pool
from cbam_cli.system.waiting import next_item


def load_data(jobs: Sequence[Job], library: Library) -> Datasets:
    """Checks the splits too, so that bad data stop a study before anything trains."""
    return {job.source: library.dataset(job.spec.config.data, job.spec.source.digest) for job in jobs}


def outcomes(
    pool: Pool, jobs: Sequence[Job], datasets: Datasets, account: Account
) -> Iterator[tuple[Job, Outcome | RunError]]:
    """Each job as it ends. The pool's threads only fill a queue, so the listener runs in the caller's."""
    news: queue.SimpleQueue[tuple[Job, Event | None]] = queue.SimpleQueue()
    submitted = pool.submit(jobs, datasets, lambda job, event: news.put((job, event)))
    futures = {job.folder: future for job, future in zip(jobs, submitted, strict=True)}
    for job in jobs:
        futures[job.folder].add_done_callback(partial(lambda job, _: news.put((job, None)), job))
    while futures:
        job, event = next_item(news)
        if event is None:
            future = futures.pop(job.folder)
            error = future.exception()
            outcome = error if isinstance(error, RunError) else future.result()
            account.finish(job, outcome)
            yield job, outcome
        elif job.folder in futures:
            account.hear(job, event)
