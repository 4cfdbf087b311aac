"""Gathers runs into variants: one computation each, with what is known of its seeds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cbam_cli.config.schema import Config
from cbam_cli.events import Listener, Notice
from cbam_cli.runs.reading import Scan, scan
from cbam_cli.runs.records import Spec, StoredRun

POOLINGS = ["none", "max", "avg", "combination"]


@dataclass(eq=False)
class Variant:
    spec: Spec
    name: str | None = None
    aliases: set[str] = field(default_factory=set)  # the names of all the variants that collapsed into it
    runs: dict[int, StoredRun] = field(default_factory=dict)  # by seed
    errors: dict[int, str | None] = field(default_factory=dict)  # None for a run that is merely unfinished
    data_revisions: set[str] = field(default_factory=set)  # those that its data call for, where that is known
    is_asked_for: bool = False  # by a config, whose name for it, or lack of one, then stands
    origin: str | None = None  # its folder, if its runs disagree with others of the same id

    @property
    def failures(self) -> dict[int, str | None]:
        return {seed: self.errors[seed] for seed in sorted(self.errors.keys() - self.runs.keys())}

    def conflict(self, run: StoredRun) -> str | None:
        """Why `run` cannot be one of this variant's, though it has the same id."""
        twin, other = self.runs.get(run.result.seed), next(iter(self.runs.values()), None)
        if twin and twin.folder != run.folder:
            ours, theirs = twin.result.scores, run.result.scores
            if any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys()):
                return f"{twin.folder} and {run.folder} are copies of one run, but their scores differ"
        if other and other.result.parameters != run.result.parameters and not run.result.trials:
            return f"{other.folder} and {run.folder} have one id, but unequal parameter counts"
        return None


class Variants:
    """In the order in which they were added. A copy of a run is not another seed."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._by_digest: dict[str, list[Variant]] = {}

    def __iter__(self) -> Iterator[Variant]:
        return (variant for twins in self._by_digest.values() for variant in twins)

    def __len__(self) -> int:
        return sum(map(len, self._by_digest.values()))

    def of(self, spec: Spec, name: str | None = None) -> Variant:
        if spec.digest not in self._by_digest:
            self._by_digest[spec.digest] = [Variant(spec)]
        variant = self._by_digest[spec.digest][0]
        variant.name = variant.name or name or spec.config.name
        if name:
            variant.aliases.add(name)
        return variant

    def add_run(self, run: StoredRun) -> None:
        first, twins = self.of(run.result), self._by_digest[run.result.digest]
        fitting = next((each for each in twins if not each.conflict(run)), None)
        if not fitting:
            self._listener(Notice(f"{first.conflict(run)}. They get rows of their own", "warning"))
            fitting = Variant(run.result, first.name, origin=str(run.folder.parent))
            twins.append(fitting)
        fitting.runs.setdefault(run.result.seed, run)

    def add_folder(self, folder: Path, wanted: Callable[[Config], bool]) -> Scan:
        found = scan(folder)
        for problem in found.problems:
            self._listener(Notice(problem, "warning"))
        for run in sorted(found.finished, key=_natural_order):
            if wanted(run.result.config):
                self.add_run(run)
                if not (variant := self.of(run.result)).is_asked_for:
                    variant.name = variant.name or run.result.study_name
        for attempt in found.unfinished.values():
            if wanted(attempt.config):
                self.add_failure(attempt, attempt.error)
        return found

    def add_failure(self, spec: Spec, error: str | None) -> None:
        self.of(spec).errors[spec.seed] = error


def _natural_order(run: StoredRun) -> tuple[Any, ...]:
    """Stored runs come in no order of their own: the plainest first, and an original before its copies."""
    spec, attention = run.result, run.result.config.attention
    block: tuple[Any, ...] = (True, attention.block)
    if attention.block == "cbam":
        pooling = spec.settings.get("attention.pooling", "max")
        block = (
            False,
            "attention.spatial" in spec.settings,
            POOLINGS.index(pooling) if pooling in POOLINGS else 0,
        )
    others = [
        (key, value, "") if isinstance(value, int | float) else (key, 0, str(value))
        for key, value in sorted(spec.settings.items())
        if key not in ("attention.pooling", "attention.spatial") or attention.block != "cbam"
    ]
    is_renamed = run.folder.name != f"seed-{spec.seed}" or not run.folder.parent.name.endswith(spec.id)
    return spec.source.name != "mnist", block, others, spec.id, is_renamed, run.folder.parts[:-1], spec.seed
