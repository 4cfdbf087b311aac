"""Loads and checks the jobs' data before anything trains, and hands back each run as it ends."""

import queue
from collections.abc import Iterator, Sequence
from functools import partial

from cbam_cli.data.library import Library
from cbam_cli.data.weights import read_weights
from cbam_cli.errors import RunError
from cbam_cli.events import Event, Listener
from cbam_cli.execution.account import Account
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.execution.pool import Pool, Supplies


def supplies_for(jobs: Sequence[Job], library: Library, listener: Listener) -> Supplies:
    """Checks the splits and the weights too, so that bad ones stop a study before anything trains."""
    datasets = {job.source: library.dataset(job.spec.config.data, job.spec.source.digest) for job in jobs}
    configs = {job.spec.weights: job.spec.config for job in jobs if job.spec.weights}
    return Supplies(
        datasets, {digest: read_weights(config, digest, listener) for digest, config in configs.items()}
    )


def outcomes(
    pool: Pool, jobs: Sequence[Job], supplies: Supplies, account: Account
) -> Iterator[tuple[Job, Outcome | RunError]]:
    """Each job as it ends. The pool's threads only fill a queue, so the listener runs in the caller's."""
    news: queue.SimpleQueue[tuple[Job, Event | None]] = queue.SimpleQueue()
    submitted = pool.submit(jobs, supplies, lambda job, event: news.put((job, event)))
    futures = {job.folder: future for job, future in zip(jobs, submitted, strict=True)}
    for job in jobs:
        futures[job.folder].add_done_callback(partial(lambda job, _: news.put((job, None)), job))
    while futures:
        job, event = news.get()
        if event is None:
            future = futures.pop(job.folder)
            error = future.exception()
            outcome = error if isinstance(error, RunError) else future.result()
            account.finish(job, outcome)
            yield job, outcome
        elif job.folder in futures:
            account.hear(job, event)
