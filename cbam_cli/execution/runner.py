"""Job in, run folder out. This runs in a worker."""

import platform
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cbam_cli import __version__
from cbam_cli.config.tuning import candidates
from cbam_cli.data.copy_counts import CopyCounts
from cbam_cli.data.dataset import Dataset
from cbam_cli.data.groups import groups_of
from cbam_cli.data.mark_style import MNIST_STYLE
from cbam_cli.data.marks import background, style_of
from cbam_cli.data.split_names import UNSPLIT
from cbam_cli.data.splits import Partition, partitions_of
from cbam_cli.data.weights import Weights
from cbam_cli.errors import InputError, reason
from cbam_cli.events import Listener, Notice
from cbam_cli.execution import framework
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.execution.pooling import pooled_answers, pooled_history, pooled_kept
from cbam_cli.execution.trainer import Trainer
from cbam_cli.metrics.tally import Tally
from cbam_cli.runs.attempt import Attempt
from cbam_cli.runs.checkpoint import Training
from cbam_cli.runs.gate_file import GATES
from cbam_cli.runs.model_file import fold_folders
from cbam_cli.runs.prediction_file import PREDICTIONS
from cbam_cli.runs.predictions import write_predictions
from cbam_cli.runs.records import DataRecord, Result, Trial
from cbam_cli.runs.run_files import write_run_files
from cbam_cli.system.files import write_json
from cbam_cli.system.locks import locked
from cbam_cli.training.devices import VERSIONS, Device


def make_run(
    job: Job, dataset: Dataset, weights: Weights | None, device: Device, listener: Listener
) -> Outcome:
    partitions = partitions_of(dataset, job.spec.config.data, job.spec.seed)
    waiting = Notice("waiting for another process that is training this run")
    with locked(job.folder, lambda: listener(waiting)) as has_lock:
        if not job.force and (run := job.finished()):
            return Outcome(run, reused=True)
        if device.warning:
            listener(Notice(device.warning, "warning"))
        if job.spec.config.train.precision == "bfloat16" and not device.has_bfloat16:
            listener(
                Notice(f"the {device.hardware} seems to lack bfloat16, so float32 would be faster", "warning")
            )
        listener(Notice(f"training on {device.name} ({device.hardware})"))
        attempt = Attempt(job.folder, job.spec, has_lock)
        try:
            with attempt.log.open("wb") as log, framework.output_to(log):
                print(*framework.early_output, f"cbam {__version__} on {device}", sep="", flush=True)
                try:
                    folds = Trainer(job, dataset, weights, device, attempt, listener).train(partitions)
                    _write_run(attempt.folder, job, dataset, partitions, folds, device)
                except Exception:
                    traceback.print_exc(file=sys.stdout)
                    raise
            return Outcome(attempt.publish(job.force), reused=False)
        except InputError:  # only building the model shows that its weights or its plug-in do not fit
            attempt.abandon()
            raise
        except Exception as error:
            raise attempt.failure(reason(error)) from None


def _write_run(
    folder: Path,
    job: Job,
    dataset: Dataset,
    partitions: list[Partition],
    folds: list[list[Training]],
    device: Device,
) -> None:
    config, chosen = job.spec.config, [each for fold in folds for each in fold if each.facts]
    files = {
        (folder if name == GATES else own_folder) / name: content
        for own_folder, each in zip(fold_folders(folder, config), chosen, strict=True)
        for name, content in each.files.items()
    }
    files |= {folder / "plugin" / name: code for plugin in job.plugins for name, code in plugin.files.items()}
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    if UNSPLIT in dataset.given and not config.data.folds:
        made = {split: [*map(dataset.name_of, rows.tolist())] for split, rows in partitions[0].rows.items()}
        write_json(folder / "split.json", made)
    answers = pooled_answers(dataset, config.data, partitions, [each.logits for each in chosen])
    write_predictions(folder / PREDICTIONS, answers)

    facts = [each.facts for each in chosen if each.facts]
    result = Result(
        **dict(job.spec),
        parameters=facts[0].parameters,
        multiply_adds=facts[0].multiply_adds,
        class_accuracy=Tally.of(answers["test"].logits[-1], answers["test"].labels).class_accuracies(),
        gates=facts[0].gates,
        inactive=list(dict.fromkeys(gate for each in facts for gate in each.inactive)),
        versions=VERSIONS | {"cbam": __version__, "python": platform.python_version()},
        device=device.name,
        hardware=device.hardware,
        threads=device.threads,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        data=_data_record(job, dataset, partitions),
        trials=_trials(job, folds) if config.study.tune else [],
        kept=pooled_kept(chosen, answers) if config.train.keep == "best" else None,
        history=pooled_history(chosen, answers, config.train.keep == "best"),
    )
    write_run_files(folder, result)


def _data_record(job: Job, dataset: Dataset, partitions: list[Partition]) -> DataRecord:
    images, train = dataset.everything.images, partitions[0].rows["train"]
    rows = {split: np.concatenate([each.rows[split] for each in partitions]) for split in partitions[0].rows}
    return DataRecord(
        classes=dataset.classes,
        image_shape=list(dataset.image_shape),
        background=background(images[train[:: max(1, len(train) // 200)]]),
        class_counts={split: dataset.class_counts(each) for split, each in (rows | {"train": train}).items()},
        dropped=partitions[0].dropped,
        pixel_range=dataset.pixel_range,
        marks=MNIST_STYLE if job.source.name == "mnist" and not job.source.size else style_of(images),
        given_counts={split: dataset.class_counts(each) for split, each in dataset.given.items()},
        copies=None
        if dataset.copies is None
        else CopyCounts.of(dataset.copies, dataset.everything.labels, dataset.given),
        groups=len(set(groups)) if (groups := groups_of(dataset, job.spec.config.data)) else None,
    )


def _trials(job: Job, folds: list[list[Training]]) -> list[Trial]:
    return [
        Trial(
            fold=number,
            settings=settings,
            chosen=training.facts is not None,
            validation_accuracy=training.final.score("validation", "accuracy") if training.final else None,
            seconds=round(sum(epoch.seconds for epoch in training.history), 4),
        )
        for number, fold in enumerate(folds, 1)
        for settings, training in zip(candidates(job.spec.config), fold, strict=True)
    ]
