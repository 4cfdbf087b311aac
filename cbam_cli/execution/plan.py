"""Gathers a comparison's variants from configs and runs folders, and finds the runs still to train."""

import itertools
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cbam_cli.config.loading import Written
from cbam_cli.config.matching import Where
from cbam_cli.config.schema import Settings
from cbam_cli.errors import InputError
from cbam_cli.events import Notice
from cbam_cli.execution.job import Job
from cbam_cli.execution.resolving import Resolver
from cbam_cli.runs.records import Spec
from cbam_cli.runs.variants import Variants
from cbam_cli.text.words import quoted


class Plan:
    def __init__(self, resolver: Resolver, wanted: Where) -> None:
        self._resolver, self._wanted, self._listener = resolver, wanted, resolver.listener
        self._missing: dict[Path, Job] = {}
        self.variants = Variants(resolver.listener)
        self.baseline: str | None = None
        self.requested: list[tuple[str | None, str, list[int]]] = []  # name, digest and seeds
        self.blocked = 0  # runs that a config asks for, whose folder holds what must not be replaced

    def add_study(self, written: Written, changes: Settings, seeds: int | None) -> None:
        study = self._resolver.study(written, changes, seeds)
        self.baseline = self.baseline or study.baseline
        for name, first in study.variants:
            self.requested.append((name or first.spec.config.name, first.spec.digest, study.seeds))
            self._add_jobs(first, study.seeds, name)

    def add_folder(self, folder: Path) -> None:
        found = self.variants.add_folder(folder, self._wanted)
        if not (found.finished or found.unfinished or found.problems):
            if configs := sorted(folder.glob("*.y*ml")):
                hint = f"Name the files, such as {quoted(configs[0])}"
                raise InputError(f"{folder}: is a folder of configs, not of runs. {hint}")
            raise InputError(f"{folder}: holds no runs. Train one with `cbam train`, or name a config file")

    def complete_stored(self, count: int) -> None:
        """Asks for `count` seeds of each stored variant: the same for all, and those at hand first."""
        variants = [each for each in self.variants if not each.origin]
        at_hand = Counter(seed for each in variants for seed in (*each.runs, *each.failures))
        fresh = (seed for seed in itertools.count(min(at_hand, default=0)) if seed not in at_hand)
        ranked = sorted(at_hand, key=lambda seed: (-at_hand[seed], seed))
        seeds = sorted(itertools.islice(itertools.chain(ranked, fresh), count))
        for variant in variants:
            if not variant.runs.keys() >= set(seeds):
                self._add_jobs(self._job_like(variant.spec), seeds, None)

    def find_outdated(self) -> None:
        """Format 1 did not audit its data. Those that are still at hand say whether it should have."""
        for variant in self.variants:
            spec = variant.spec
            if spec.format == 1 and spec.config.data.path:
                with suppress(InputError):
                    identity = self._resolver.library.identity(spec.config.data)
                    if identity.digest == spec.source.digest:
                        variant.data_revisions = set(identity.revisions)

    def jobs(self) -> list[Job]:
        """A run that another folder supplied need not be trained."""
        return [job for job in self._missing.values() if job.spec.seed not in self.variants.of(job.spec).runs]

    def _job_like(self, spec: Spec) -> Job:
        refusal = f"--seeds cannot add runs to {spec.variant} (id {spec.id})"
        hint = "Or leave it out with --where"
        if missing := set(spec.plugins.values()) - {plugin.digest for plugin in self._resolver.plugins}:
            names = ", ".join(name for name, digest in spec.plugins.items() if digest in missing)
            raise InputError(f"{refusal} without the --plugin that made it, {names}. {hint}")
        try:
            job = self._resolver.job(spec.config.document(), {})
        except InputError as error:
            raise InputError(f"{refusal}: {error}. {hint}") from None
        if job.spec.source.digest != spec.source.digest:
            raise InputError(f"{refusal}: {spec.config.data.path} has changed. Name a config file. {hint}")
        return job

    def _add_jobs(self, first: Job, seeds: Iterable[int], name: str | None) -> None:
        first = replace(first, spec=first.spec.model_copy(update={"study_name": name}))
        for job in map(first.with_seed, seeds):
            if not self._wanted(job.spec.config):
                continue
            self.variants.of(job.spec, name).is_asked_for = True
            try:
                run = job.finished(self._listener)
            except InputError as error:
                self._listener(Notice(str(error), "warning"))
                self.variants.add_failure(job.spec, str(error))
                self.blocked += 1
                continue
            if run:
                self.variants.add_run(run)
            else:
                self._missing[job.folder] = job
