"""Turns what the jobs' workers report into one account for the caller's listener."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cbam_cli.errors import RunError
from cbam_cli.events import Event, Listener, Notice, Progress
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.text.words import percent


class Account:
    """A bar for each running job and one for the study. A lone job gets a line for each epoch instead."""

    def __init__(self, jobs: Sequence[Job], listener: Listener, label: Callable[[Job], str] | None) -> None:
        """Without `label`, the one job is the whole of the call, which will report its end itself."""
        self._listener, self._label = listener, label
        self._count, self._total = len(jobs), sum(job.epochs for job in jobs)
        self._done = self._failed = self._ended_epochs = 0
        self._running: dict[Path, float] = {}
        self._said: set[Notice] = set()
        listener(Progress("all", "starting TensorFlow", 0, self._total))

    def hear(self, job: Job, event: Event) -> None:
        if isinstance(event, Notice):
            if event not in self._said:
                self._said.add(event)
                self._listener(event)
            return
        self._running[job.folder] = event.done
        if self._count > 1:
            self._listener(Progress(str(job.folder), self._name(job), event.done, job.epochs, event.scores))
        elif event.scores:
            self._listener(Notice(_epoch_line(event.label, event.scores)))
        self._report(event.scores if self._count == 1 else None)

    def finish(self, job: Job, outcome: Outcome | RunError) -> None:
        self._running.pop(job.folder, None)
        self._ended_epochs += job.epochs
        self._failed += isinstance(outcome, RunError)
        self._done += isinstance(outcome, Outcome)
        if self._label:
            self._listener(Progress(str(job.folder), self._name(job), job.epochs, job.epochs))
            which = f"[{self._done + self._failed}/{self._count}] {self._name(job)}"
            if isinstance(outcome, RunError):
                self._listener(Notice(f"{which} failed: {outcome}", "error"))
            else:
                self._listener(Notice(f"{which} done", "step"))
        self._report(None)

    def _report(self, scores: dict[str, float] | None) -> None:
        counts = f"{self._done}/{self._count} done, {len(self._running)} running, {self._failed} failed"
        done = self._ended_epochs + sum(self._running.values())
        self._listener(Progress("all", counts if self._count > 1 else "training", done, self._total, scores))

    def _name(self, job: Job) -> str:
        return f"{self._label(job) if self._label else job.spec.variant}, seed {job.spec.seed}"


def _epoch_line(label: str, row: dict[str, float]) -> str:
    split = "validation" if "validation_accuracy" in row else "test"
    scores = f"train {percent(row['train_accuracy'])}%  {split} {percent(row[f'{split}_accuracy'])}%"
    return f"{label}  loss {row['train_loss']:.4f}  {scores}  {row['seconds']:.1f} s"
