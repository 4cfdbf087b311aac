"""Trains the models of one run: each candidate in each fold, resuming from a checkpoint."""

import os
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.config.tuning import candidate_config, candidates
from cbam_cli.data.dataset import Dataset, Integers
from cbam_cli.data.splits import Partition
from cbam_cli.data.weights import Weights
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice, Progress
from cbam_cli.execution.job import Job
from cbam_cli.inspection.summary import sampled, summarise
from cbam_cli.metrics.tally import Tally
from cbam_cli.models.saved import save_changes
from cbam_cli.runs.attempt import Attempt
from cbam_cli.runs.checkpoint import Checkpoint, ModelFacts, Training
from cbam_cli.runs.gate_file import GATES, write_gates
from cbam_cli.runs.model_file import CHANGES, MODEL, shares_frozen_weights
from cbam_cli.runs.records import Epoch
from cbam_cli.system.files import remove
from cbam_cli.text.words import setting_text
from cbam_cli.training.devices import Device
from cbam_cli.training.session import DivergedError, Session

CHECKPOINT_SECONDS = 30


class _MisfitError(InputError):
    """A checkpoint does not fit its run."""


class Trainer:
    def __init__(
        self,
        job: Job,
        dataset: Dataset,
        weights: Weights | None,
        device: Device,
        attempt: Attempt,
        listener: Listener,
    ) -> None:
        self._job, self._dataset, self._device, self._attempt, self._listener = (
            job,
            dataset,
            device,
            attempt,
            listener,
        )
        self._weights = weights
        self._candidates = candidates(job.spec.config)
        self._configs = [candidate_config(job.spec.config, changes) for changes in self._candidates]
        self._interval = float(os.environ.get("CBAM_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS))
        self._due = time.monotonic() + self._interval
        self._saved = Checkpoint()
        self._best_state: list[NDArray[Any]] = []  # of the model in training, under `train.keep: best`

    def train(self, partitions: list[Partition]) -> list[list[Training]]:
        """For each fold, each candidate's training. The chosen one alone has `facts`."""
        if os.path.lexists(self._attempt.checkpoint):
            try:
                self._saved = Checkpoint.load(self._attempt.checkpoint)
            except InputError as error:
                self._start_over(error)
        try:
            return self._train_folds(partitions)
        except _MisfitError as error:
            self._start_over(error)
            return self._train_folds(partitions)

    def _start_over(self, error: InputError) -> None:
        self._listener(Notice(f"{error}. The run starts over", "warning"))
        remove(self._attempt.checkpoint)
        self._saved = Checkpoint()

    def _train_folds(self, partitions: list[Partition]) -> list[list[Training]]:
        done, count = self._saved.done, len(self._configs)
        total = len(partitions) * count
        files = [each.files.keys() for each in done if each.facts]
        has_files = all(each >= {MODEL, GATES} for each in files[:1]) and all(
            each & {MODEL, CHANGES} for each in files
        )
        self._require_fit(len(done) < total and has_files)
        if done or self._saved.current.history:
            where = self._title(*divmod(len(done), count)) + f"after epoch {len(self._saved.current.history)}"
            self._listener(Notice(f"resuming {self._attempt.destination} {where}"))
        for fold, index in (divmod(step, count) for step in range(len(done), total)):
            rivals = [each for each in done[fold * count :] if each.facts]
            try:
                done.append(self._train_model(fold, index, partitions[fold].rows, rivals))
            except DivergedError:
                if not rivals and index == count - 1:
                    raise
                done.append(Training())
            self._saved = Checkpoint(done)
            if len(done) < total:
                self._save_if_due(None)
        return [done[start : start + count] for start in range(0, total, count)]

    def _train_model(
        self, fold: int, index: int, rows: dict[str, Integers], rivals: list[Training]
    ) -> Training:
        config, training = self._configs[index], self._saved.current
        with Session(config, self._dataset, rows, self._device, self._weights) as session:
            if training.history:
                self._restore(session, training)
            self._train_epochs(session, training, fold, index)
            final = training.history[-1]
            if config.train.keep == "best":
                final = max(training.history, key=self._merit)
                session.restore(self._best_state)
                session.measure_norms(final.epoch, is_final=True)
                final = _with(final, self._scored(session, training, "validation", config.train.epochs))
            # The test images are met only once the choice is made on validation, and play no part in it.
            if rivals and rivals[0].final and self._merit(final) <= self._merit(rivals[0].final):
                return Training(training.history, final=final)
            if "validation" in rows:
                final = _with(final, self._scored(session, training, "test", config.train.epochs))
            training.final = final
            if config.train.keep == "last":
                training.history[-1] = final
            self._keep(session, training, fold, rows["test"])
        for rival in rivals:
            rival.facts, rival.logits, rival.files = None, {}, {}
        return training

    def _train_epochs(self, session: Session, training: Training, fold: int, index: int) -> None:
        epochs, history = session.config.train.epochs, training.history
        lengths = [config.train.epochs for config in self._configs]
        before = fold * sum(lengths) + sum(lengths[:index])

        def report(part: float, scores: dict[str, float] | None = None) -> None:
            label = f"{self._title(fold, index)}epoch {len(history):>{len(str(epochs))}}/{epochs}"
            self._listener(Progress("", label, before + len(history) + part, self._job.epochs, scores))

        report(0)
        for epoch in range(len(history) + 1, epochs + 1):
            row = session.train_epoch(epoch, report)
            row |= self._scored(session, training, _watched(session), epoch)
            history.append(Epoch.model_validate(row))
            print(self._title(fold, index), row, sep="", flush=True)
            if session.config.train.keep == "best" and max(history, key=self._merit) is history[-1]:
                self._best_state = session.state()
            if epoch < epochs:
                self._save_if_due(session)
            report(0, row)

    def _scored(self, session: Session, training: Training, name: str, epoch: int) -> dict[str, float]:
        split = session.splits[name]
        logits = session.logits(name, epoch)
        kept = logits
        if epoch < session.config.train.epochs:  # these are stored more coarsely still
            kept = (logits - logits.max(axis=1, keepdims=True)).clip(-60_000).astype(np.float16)
        training.logits.setdefault(name, []).append(kept)
        return {
            f"{name}_{metric}": score for metric, score in Tally.of(logits, split.labels).scores().items()
        }

    def _merit(self, epoch: Epoch) -> tuple[float, float]:
        metric = "balanced_accuracy" if self._job.spec.config.train.class_weight == "balanced" else "accuracy"
        scores = epoch.scores()
        return scores[f"validation_{metric}"], -scores["validation_loss"]

    def _keep(self, session: Session, training: Training, fold: int, test: Integers) -> None:
        folder, model = self._attempt.folder, session.trained_model()
        if fold and shares_frozen_weights(self._job.spec.config):
            save_changes(model, folder / CHANGES)
        else:
            model.save(folder / MODEL)
        if not fold:
            write_gates(folder, sampled(session, self._dataset.everything.subset(test), self._listener))
        for path in (folder / name for name in (MODEL, CHANGES, GATES) if (folder / name).exists()):
            training.files[path.name] = path.read_bytes()
            path.unlink()
        summary = summarise(session, self._listener)
        training.facts = ModelFacts(
            parameters=model.count_params(),
            multiply_adds=summary.multiply_adds,
            gates=summary.gates,
            inactive=summary.inactive,
        )

    def _restore(self, session: Session, training: Training) -> None:
        if self._saved.state_format != session.state_format:
            raise _MisfitError(f"{self._attempt.checkpoint}: is from another device or another Keras")
        saved, fresh = (
            [(each.shape, each.dtype) for each in state] for state in (self._saved.state, session.state())
        )
        split, history = _watched(session), training.history
        shape = (len(session.splits[split]), len(self._dataset.classes))
        self._require_fit(
            saved == fresh * (2 if session.config.train.keep == "best" else 1)
            and len(history) < session.config.train.epochs
            and all(
                None not in (each.score(split, "accuracy"), each.score(split, "loss")) for each in history
            )
            and training.logits.keys() <= {split}
            and all(each.shape == shape for each in training.logits.get(split, []))
        )
        session.restore(self._saved.state[: len(fresh)])
        self._best_state = self._saved.state[len(fresh) :]

    def _require_fit(self, fits: bool) -> None:
        if not fits:
            raise _MisfitError(f"{self._attempt.checkpoint}: is damaged: it does not fit this run")

    def _save_if_due(self, session: Session | None) -> None:
        if (started := time.monotonic()) < self._due:
            return
        if session:
            self._saved.state = [*session.state(), *self._best_state]
            self._saved.state_format = session.state_format
        draft = (
            self._attempt.folder / "checkpoint.npz"
        )  # here, an interrupted draft is swept with the attempt
        self._saved.save(draft)
        draft.replace(self._attempt.checkpoint)
        # A large checkpoint comes less often, so that saving never takes much of the time.
        self._due = time.monotonic() + (
            self._interval and max(self._interval, 20 * (time.monotonic() - started))
        )

    def _title(self, fold: int, index: int) -> str:
        parts = [f"fold {fold + 1}"] if self._job.spec.config.data.folds else []
        parts += [
            setting_text(key.rpartition(".")[2], value) for key, value in self._candidates[index].items()
        ]
        return "".join(f"{part}, " for part in parts)


def _watched(session: Session) -> str:
    """The split that each epoch is scored on."""
    return "validation" if "validation" in session.splits else "test"


def _with(epoch: Epoch, scores: dict[str, float]) -> Epoch:
    return Epoch.model_validate(epoch.model_dump() | scores)
