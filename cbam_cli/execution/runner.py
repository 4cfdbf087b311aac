"""Job in, run folder out. This runs in a worker."""

import os
import platform
import sys
import time
import traceback
from datetime import UTC, datetime

from cbam_cli import __version__
from cbam_cli.data.dataset import Dataset
from cbam_cli.data.mark_style import MNIST_STYLE
from cbam_cli.data.marks import background, style_of
from cbam_cli.data.split_names import UNSPLIT
from cbam_cli.data.splits import Partition, partitioned
from cbam_cli.errors import InputError, reason
from cbam_cli.events import Listener, Notice, Progress
from cbam_cli.execution import framework
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.inspection.summary import summarise
from cbam_cli.metrics.tally import Tally
from cbam_cli.runs.attempt import Attempt
from cbam_cli.runs.checkpoint import Checkpoint
from cbam_cli.runs.gate_file import write_gates
from cbam_cli.runs.model_file import MODEL
from cbam_cli.runs.records import DataRecord, Epoch, Result
from cbam_cli.runs.run_files import write_run_files
from cbam_cli.system.files import remove, write_json
from cbam_cli.system.locks import locked
from cbam_cli.training.devices import Device
from cbam_cli.training.session import VERSIONS, Session

CHECKPOINT_SECONDS = 30


def make_run(job: Job, dataset: Dataset, device: Device, listener: Listener) -> Outcome:
    config = job.checked_config()
    partition = partitioned(dataset, config.data)
    waiting = Notice("waiting for another process that is training this run")
    with locked(job.folder, lambda: listener(waiting)) as has_lock:
        if not job.force and (run := job.finished()):
            return Outcome(run, reused=True)
        if device.warning:
            listener(Notice(device.warning, "warning"))
        listener(Notice(f"training on {device.name} ({device.hardware})"))
        attempt = Attempt(job.folder, job.spec, has_lock)
        try:
            with attempt.log.open("wb") as log, framework.output_to(log):
                print(*framework.early_output, f"cbam {__version__} on {device}", sep="", flush=True)
                try:
                    splits = {name: dataset.everything.take(rows) for name, rows in partition.rows.items()}
                    with Session(config, splits, len(dataset.classes), device, job.architecture) as session:
                        history, tally = _train_epochs(session, attempt, listener)
                        _write_run(
                            attempt, job, session, dataset, partition, device, history, tally, listener
                        )
                except Exception:
                    traceback.print_exc(file=sys.stdout)
                    raise
            return Outcome(attempt.publish(job.force), reused=False)
        except InputError:  # only building a plug-in's backbone can show that a config does not fit it
            attempt.abandon()
            raise
        except Exception as error:
            raise attempt.failure(reason(error)) from None


def _train_epochs(session: Session, attempt: Attempt, listener: Listener) -> tuple[list[Epoch], Tally]:
    """With a validation set, the test set is met only after the last epoch."""
    epochs, history = session.config.train.epochs, _resumed(session, attempt, listener)
    interval = float(os.environ.get("CBAM_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS))
    saved_at = time.monotonic()

    def report(part: float, scores: dict[str, float] | None = None) -> None:
        listener(Progress("", "", len(history) + part, epochs, scores))

    report(0)
    for epoch in range(len(history) + 1, epochs + 1):
        row = session.train_epoch(epoch, report)
        for name, split in session.splits.items():
            if name == "train" or (name == "test" and "validation" in session.splits and epoch < epochs):
                continue
            tally = Tally(session.logits(split.images, epoch), split.labels)
            row |= {f"{name}_{metric}": score for metric, score in tally.scores().items()}
        history.append(Epoch.model_validate(row))
        print(row, flush=True)
        if epoch < epochs and time.monotonic() - saved_at >= interval:
            draft = attempt.folder / "checkpoint.npz"  # here, an interrupted draft is swept with the attempt
            Checkpoint(history, session.state(), session.state_format).save(draft)
            draft.replace(attempt.checkpoint)
            saved_at = time.monotonic()
        report(0, row)
    return history, tally


def _resumed(session: Session, attempt: Attempt, listener: Listener) -> list[Epoch]:
    """The epochs that a checkpoint spares."""
    if not os.path.lexists(attempt.checkpoint):
        return []
    try:
        saved = Checkpoint.load(attempt.checkpoint)
        if saved.state_format != session.state_format:
            raise InputError(f"{attempt.checkpoint}: is from another device or another Keras")
        forms = [[(each.shape, each.dtype) for each in state] for state in (saved.state, session.state())]
        key = "validation_accuracy" if "validation" in session.splits else "test_accuracy"
        is_scored = all(
            {key, key.replace("accuracy", "loss")} <= each.scores().keys() for each in saved.history
        )
        if forms[0] != forms[1] or not is_scored or len(saved.history) >= session.config.train.epochs:
            raise InputError(f"{attempt.checkpoint}: is damaged: it does not fit this run")
    except InputError as error:
        listener(Notice(f"{error}. The run starts over", "warning"))
        remove(attempt.checkpoint)
        return []
    session.restore(saved.state)
    listener(Notice(f"resuming {attempt.destination} after epoch {len(saved.history)}"))
    return saved.history


def _write_run(
    attempt: Attempt,
    job: Job,
    session: Session,
    dataset: Dataset,
    partition: Partition,
    device: Device,
    history: list[Epoch],
    tally: Tally,
    listener: Listener,
) -> None:
    folder, model, train = attempt.folder, session.trained_model(), session.splits["train"]
    is_mnist = job.source.name == "mnist" and not job.source.size
    model.save(folder / MODEL)
    summary = summarise(session.network, session.splits["test"], listener)
    write_gates(folder, summary.samples)
    if UNSPLIT in dataset.given:
        made = {split: [*map(dataset.name_of, rows.tolist())] for split, rows in partition.rows.items()}
        write_json(folder / "split.json", made)
    for plugin in job.plugins:
        for name, code in plugin.files.items():
            (folder / "plugin" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "plugin" / name).write_bytes(code)
    result = Result(
        **dict(job.spec),
        parameters=model.count_params(),
        multiply_adds=summary.multiply_adds,
        class_accuracy=tally.class_accuracies(),
        gates=summary.gates,
        inactive=summary.inactive,
        versions=VERSIONS | {"cbam": __version__, "python": platform.python_version()},
        device=device.name,
        hardware=device.hardware,
        threads=device.threads,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        data=DataRecord(
            classes=dataset.classes,
            image_shape=list(dataset.image_shape),
            background=background(train.images[:: max(1, len(train) // 200)]),
            class_counts={split: dataset.class_counts(rows) for split, rows in partition.rows.items()},
            dropped=partition.dropped,
            pixel_range=dataset.pixel_range,
            marks=MNIST_STYLE if is_mnist else style_of(dataset.everything.images),
        ),
        history=history,
    )
    write_run_files(folder, result)
