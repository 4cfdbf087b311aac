"""Shows training as it goes: live bars in a terminal, and plain lines otherwise."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path

from rich import progress as bars

from cbam_cli.cli import output
from cbam_cli.errors import RunError
from cbam_cli.job import Job
from cbam_cli.runner import Outcome, Progress
from cbam_cli.study.pool import Datasets
from cbam_cli.tables import percent, printable

MOST_BARS = 12


class View:
    def __init__(self, jobs: Sequence[Job], quiet: bool, labels: dict[str, str] | None = None) -> None:
        self._total, self._quiet, self._labels = len(jobs), quiet, labels or {}
        self._done = self._failed = 0
        self._running: dict[Path, tuple[bars.TaskID, float]] = {}
        self._ended: set[Path] = set()
        self._said: set[str] = set()
        self._lock = threading.Lock()  # each of a pool's slots reports from its own thread
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            console=output.console(stderr=True),
            disable=quiet or not os.isatty(2),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=600,
        )
        self._overall = self._bars.add_task("starting TensorFlow", total=sum(map(_epochs, jobs)))

    def __enter__(self) -> "View":
        if not self._bars.disable:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def announce(self, datasets: Datasets) -> None:
        for source, dataset in datasets.items():
            if dataset.made_split:
                sizes = f"{len(dataset.train):,} training and {len(dataset.test):,} test images"
                output.say(
                    f"{source.title} has no test folder: using a fixed 80/20 split by class, "
                    f"of {sizes}. Each run saves it as split.json"
                )

    def watch(self, job: Job, progress: Progress) -> None:
        with self._lock:
            if progress.warning and progress.warning not in self._said:
                output.warn(progress.warning)
            if progress.notice and progress.notice not in self._said:
                output.say(progress.notice, quiet=self._quiet)
            self._said.update(filter(None, [progress.warning, progress.notice]))
            if progress.row and self._total == 1:
                output.say(_epoch_line(progress.row, _epochs(job)), quiet=self._quiet)
            if progress.epochs_done is not None and job.place not in self._ended:
                self._advance(job, progress.epochs_done)

    def finish(self, job: Job, outcome: Outcome | RunError) -> None:
        with self._lock:
            self._advance(job, _epochs(job))
            self._bars.remove_task(self._running.pop(job.place)[0])
            self._ended.add(job.place)
            count = f"[{len(self._ended)}/{self._total}] {self._name(job)}"
            if isinstance(outcome, RunError):
                self._failed += 1
                output.say(f"{count} failed: {outcome}", style="red")
            else:
                self._done += 1
                output.say(f"{count} done", quiet=self._quiet or not self._bars.disable)
            self._describe()

    def _advance(self, job: Job, epochs_done: float) -> None:
        if job.place not in self._running:
            visible = self._total > 1 and len(self._running) < MOST_BARS
            self._running[job.place] = (
                self._bars.add_task(f"  {self._name(job)}", total=_epochs(job), visible=visible),
                0,
            )
        task, before = self._running[job.place]
        self._running[job.place] = task, epochs_done
        self._bars.update(task, completed=epochs_done)
        self._bars.advance(self._overall, epochs_done - before)
        self._describe()

    def _describe(self) -> None:
        counts = f"{self._done}/{self._total} done, {len(self._running)} running, {self._failed} failed"
        self._bars.update(self._overall, description=counts if self._total > 1 else "training")

    def _name(self, job: Job) -> str:
        return printable(
            f"{self._labels.get(job.heading['digest'], job.heading['variant'])}, seed {job.heading['seed']}"
        )


def _epochs(job: Job) -> int:
    return int(job.heading["config"]["train"]["epochs"])


def _epoch_line(row: dict[str, float], epochs: int) -> str:
    split = "validation" if "validation_accuracy" in row else "test"
    scores = f"train {percent(row['train_accuracy'])}%  {split} {percent(row[f'{split}_accuracy'])}%"
    count = f"{row['epoch']:>{len(str(epochs))}}/{epochs}"
    return f"epoch {count}  loss {row['train_loss']:.4f}  {scores}  {row['seconds']:.1f} s"
