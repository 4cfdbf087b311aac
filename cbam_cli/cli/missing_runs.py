"""The part of `cbam compare` that trains."""

from contextlib import closing

from cbam_cli.analysis.comparison import Group, Question
from cbam_cli.cli import output
from cbam_cli.cli.progress import View
from cbam_cli.errors import InputError, RunError
from cbam_cli.job import Job
from cbam_cli.study.cluster import ClusterPool
from cbam_cli.study.execute import load_data, outcomes
from cbam_cli.study.plan import Plan
from cbam_cli.study.pool import Datasets, LocalPool, Pool
from cbam_cli.tables import plural


def train_missing(
    plan: Plan, groups: list[Group], cluster: str | None, device: str, size: int | None, quiet: bool
) -> int:
    """Adds each outcome to the plan, and returns how many runs failed."""
    jobs, finished = plan.jobs(), sum(len(entry.runs) for entry in plan.entries.values())
    labels = {row.entry.heading["digest"]: row.label for group in groups for row in group.everyone}
    pool: Pool = LocalPool(device, size) if cluster is None else ClusterPool(cluster, device)
    failures = 0
    with closing(pool):
        datasets = load_data(jobs)
        obstacles = [_obstacle(groups[0].question, job, datasets) for job in jobs]
        if all(obstacles) and all(row.obstacle for group in groups for row in group.everyone if row.runs):
            raise InputError(f"no run could be scored: {labels[jobs[0].heading['digest']]!r} {obstacles[0]}")
        output.say(f"{len(jobs):,} of {plural(len(jobs) + finished, 'run')} missing", quiet=quiet)
        with View(jobs, quiet, labels) as view:
            view.announce(datasets)
            for job, outcome in outcomes(pool, jobs, datasets, view.watch):
                view.finish(job, outcome)
                if isinstance(outcome, RunError):
                    plan.add_failure(job.heading, str(outcome))
                    failures += 1
                else:
                    plan.add_run(outcome.run)
    return failures


def _obstacle(question: Question, job: Job, datasets: Datasets) -> str | None:
    config = job.heading["config"]
    has_validation = bool(config["data"]["validation"] or datasets[job.source].validation)
    return question.obstacle(config["train"]["epochs"], has_validation)
