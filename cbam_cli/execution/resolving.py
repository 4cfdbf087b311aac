"""From configs to jobs. A plug-in's keys are known only once its code has run, which is done in a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cbam_cli.config.loading import Written, load_config, load_design
from cbam_cli.config.schema import Config, Data, Settings
from cbam_cli.data.library import Library
from cbam_cli.events import Listener, Notice
from cbam_cli.execution.job import Job
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.worker import Worker
from cbam_cli.plugins.source_files import Plugin

TUNING_VALIDATION = 0.2  # held out to tune on, where there is no validation set


@dataclass(frozen=True)
class StudyJobs:
    variants: list[tuple[str | None, Job]]  # each one's name in the study, and a job to give the seeds to
    seeds: list[int]
    baseline: str | None


class Resolver:
    def __init__(self, runs: Path, plugins: Sequence[Plugin], listener: Listener) -> None:
        self.runs, self.plugins, self.listener = runs, tuple(plugins), listener
        self.library = Library(listener)
        self._worker: Worker | None = None

    def job(self, written: Written, changes: Settings) -> Job:
        return self._resolved(_job, written, changes)

    def study(self, written: Written, changes: Settings, seeds: int | None) -> StudyJobs:
        return self._resolved(_study, written, changes, seeds)

    def data_sections(self, written: Written, changes: Settings) -> list[Data]:
        """The distinct ones of a config or a study, without reading any data."""
        return self._resolved(_data_sections, written, changes)

    def close(self) -> None:
        if self._worker:
            self._worker.stop()

    def _resolved[Resolved](self, function: Callable[..., Resolved], *arguments: Any) -> Resolved:
        if not self.plugins:
            return function(self, *arguments)
        self._worker = self._worker or Worker()
        setup = Setup("cpu", 1, self.plugins)
        return self._worker.call(_in_worker, setup, self.listener, self.runs, function, arguments)


def _in_worker[Resolved](
    setup: Setup, listener: Listener, runs: Path, function: Callable[..., Resolved], arguments: Sequence[Any]
) -> Resolved:
    setup.apply()
    return function(Resolver(runs, (), listener), *arguments)


def _job(resolver: Resolver, written: Written, changes: Settings) -> Job:
    config = load_config(written, changes)
    return Job.of(
        _with_validation(config, resolver) if config.study.tune else config, resolver.runs, resolver.library
    )


def _data_sections(resolver: Resolver, written: Written, changes: Settings) -> list[Data]:
    cells = load_design(written, changes).cells
    return list({repr(cell.config.data): cell.config.data for cell in cells}.values())


def _study(resolver: Resolver, written: Written, changes: Settings, seeds: int | None) -> StudyJobs:
    design = load_design(written, changes, seeds)
    for key in design.idle_keys:
        resolver.listener(Notice(f"varying {key} has no effect, given the other settings", "warning"))
    jobs = []
    for cell in design.cells:
        # A variant with nothing to tune still gives up the same images, or it would train on more.
        config = _with_validation(cell.config, resolver) if design.tunes else cell.config
        jobs.append((cell.name, Job.of(config, resolver.runs, resolver.library)))
    return StudyJobs(jobs, design.seeds, design.baseline)


def _with_validation(config: Config, resolver: Resolver) -> Config:
    data = config.data
    if data.validation or resolver.library.identity(data).has_validation:
        return config
    return config.model_copy(update={"data": data.model_copy(update={"validation": TUNING_VALIDATION})})
