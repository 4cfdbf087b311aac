"""Gathers a comparison's variants from config files and runs folders, and finds the runs still to train."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cbam_cli.analysis.comparison import Entry, Failure
from cbam_cli.analysis.labels import natural_order
from cbam_cli.config.loading import Design, load_design
from cbam_cli.errors import InputError
from cbam_cli.job import Job
from cbam_cli.store.records import Record, Run, scan


@dataclass
class Plan:
    wanted: Callable[[Record], bool]
    entries: dict[str, Entry] = field(default_factory=dict)  # by digest, so equal computations are one row
    missing: dict[Path, Job] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    baseline: str | None = None
    requested: list[tuple[str | None, str, list[int]]] = field(default_factory=list)  # name, digest and seeds
    blocked: int = 0  # runs that a config asks for, whose place holds something that must not be replaced

    def add_design(self, design: Design, runs: Path) -> None:
        self.baseline = self.baseline or design.baseline
        self.problems += [
            f"varying {key} has no effect, given the other settings" for key in design.idle_keys
        ]
        for variant in design.variants:
            first = Job.of(variant.config, runs)
            self.requested.append(
                (variant.name or variant.config.name, first.heading["digest"], variant.seeds)
            )
            for job in map(first.with_seed, variant.seeds):
                if self.wanted(job.heading):
                    self._add_job(job, self._entry(job.heading, variant.name))

    def add_folder(self, folder: Path) -> None:
        found = scan(folder)
        self.problems += found.problems
        if not (found.finished or found.unfinished or found.problems):
            configs = sorted(folder.glob("*.y*ml"))
            if configs:
                raise InputError(
                    f"{folder}: is a folder of configs, not of runs. Name the files, such as {configs[0]}"
                )
            raise InputError(f"{folder}: holds no runs. Train one with `cbam train`, or name a config file")
        for run in sorted(found.finished, key=lambda run: natural_order(run.record)):
            if self.wanted(run.record):
                self.add_run(run)
        for run in found.unfinished:
            if self.wanted(run.record):
                self.add_failure(run.record, run.record.get("error"))

    def add_run(self, run: Run) -> None:
        self._entry(run.record).runs[run.record["seed"]] = run

    def add_failure(self, heading: Record, error: str | None) -> None:
        self._entry(heading).failures[heading["seed"]] = Failure(heading["seed"], error)

    def jobs(self) -> list[Job]:
        """A run that another folder supplied need not be trained."""
        jobs = self.missing.values()
        return [job for job in jobs if job.heading["seed"] not in self.entries[job.heading["digest"]].runs]

    def _entry(self, heading: Record, name: str | None = None) -> Entry:
        entry = self.entries.setdefault(heading["digest"], Entry(heading))
        entry.name = entry.name or name or heading["config"].get("name")
        entry.aliases.update(filter(None, [name]))
        return entry

    def _add_job(self, job: Job, entry: Entry) -> None:
        try:
            run = job.finished(self.problems.append)
        except InputError as error:
            self.problems.append(str(error))
            self.add_failure(job.heading, str(error))
            self.blocked += 1
            return
        if run:
            entry.runs[job.heading["seed"]] = run
        else:
            self.missing[job.place] = job


def make_plan(
    paths: Sequence[Path],
    runs: Path,
    sets: Sequence[str],
    seeds: int | None,
    wanted: Callable[[Record], bool],
) -> Plan:
    if (sets or seeds) and all(path.is_dir() for path in paths):
        raise InputError(
            "--set and --seeds need a config file. To pick among stored runs, use --where KEY=VALUE"
        )
    plan = Plan(wanted)
    for path in paths:
        if path.is_dir():
            plan.add_folder(path)
        else:
            plan.add_design(load_design(path, sets, seeds), runs)
    if not paths:
        plan.add_folder(runs)
    return plan
