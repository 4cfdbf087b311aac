"""Loads and checks a study's data before anything trains, and hands back each run as it ends."""

from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed

from cbam_cli.errors import InputError, RunError
from cbam_cli.job import Job
from cbam_cli.runner import Outcome
from cbam_cli.study.pool import Datasets, Pool, Watch


def load_data(jobs: Sequence[Job]) -> Datasets:
    from cbam_cli.data.splits import training_rows

    datasets = {source: source.load() for source in dict.fromkeys(job.source for job in jobs)}
    for job in {job.architecture: job for job in jobs}.values():
        data = job.heading["config"]["data"]
        try:
            training_rows(datasets[job.source], data["validation"], data["train_size"])
        except InputError as error:
            raise InputError(f"{job.source.title}: {error}") from None
    return datasets


def outcomes(
    pool: Pool, jobs: Sequence[Job], datasets: Datasets, watch: Watch
) -> Iterator[tuple[Job, Outcome | RunError]]:
    by_future = dict(zip(pool.submit(jobs, datasets, watch), jobs, strict=True))
    for future in as_completed(by_future):
        error = future.exception()
        yield by_future[future], error if isinstance(error, RunError) else future.result()
