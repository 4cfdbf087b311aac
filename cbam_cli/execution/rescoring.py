"""Runs of format 1 were stored without predictions. They get them once, from their models and their data."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from cbam_cli.config.schema import Data, Settings
from cbam_cli.errors import InputError, RunError
from cbam_cli.events import Listener, Notice, Progress
from cbam_cli.execution import tasks
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.stored_data import as_trained, is_at_hand, stored_data
from cbam_cli.execution.worker import Worker
from cbam_cli.plugins.source_files import Plugin
from cbam_cli.runs.model_file import MODEL, model_files
from cbam_cli.runs.prediction_file import cached_prediction_file, prediction_file
from cbam_cli.runs.records import StoredRun
from cbam_cli.system.files import replacing
from cbam_cli.text.words import plural

HOPELESS = ".failed"  # marks a run, so that not every comparison loads its model in vain


def rescore_if_possible(runs: Iterable[StoredRun], plugins: tuple[Plugin, ...], listener: Listener) -> None:
    """Passes over those whose model, plug-in or data are not at hand."""
    digests, by_data = {plugin.digest for plugin in plugins}, dict[str, list[StoredRun]]()
    for run in runs:
        result = run.result
        if (
            result.format == 1
            and set(result.plugins.values()) <= digests
            and (run.folder / MODEL).exists()
            and not prediction_file(run)
            and not cached_prediction_file(run).with_suffix(HOPELESS).exists()
        ):
            by_data.setdefault(
                repr((result.config.data, result.source.digest, result.data.image_shape)), []
            ).append(run)
    for alike in by_data.values():
        with suppress(InputError):
            data = stored_data(alike[0].result, {})
            if is_at_hand(data):
                rescore(alike, data, plugins, listener)


def predictions_of(
    run: StoredRun, changes: Settings, plugins: tuple[Plugin, ...], listener: Listener
) -> Path:
    if not prediction_file(run) and run.result.format == 1:
        rescore([run], stored_data(run.result, changes), plugins, listener)
    if not (path := prediction_file(run)):
        raise InputError(
            f"{run.folder}: has no predictions. `cbam train --force` on its config.yaml makes them"
        )
    return path


def rescore(runs: Sequence[StoredRun], data: Data, plugins: tuple[Plugin, ...], listener: Listener) -> None:
    """The runs share their data."""
    from cbam_cli.execution.pooling import pooled_answers
    from cbam_cli.runs.predictions import write_predictions
    from cbam_cli.system.machine import usable_cores

    listener(Notice(f"scoring {plural(len(runs), 'run')} of format 1 image by image; this is done once"))
    with Worker() as worker:
        dataset, partitions = as_trained(runs[0].result, data, listener)
        splits = {
            name: dataset.everything.take(rows)
            for name, rows in partitions[0].rows.items()
            if name != "train"
        }
        for done, run in enumerate(runs, 1):
            path = cached_prediction_file(run)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                setup, models = Setup("auto", usable_cores(), plugins), model_files(run)
                logits = {
                    name: [worker.call(tasks.logits, setup, listener, models, each.images)[0]]
                    for name, each in splits.items()
                }
                for name, [found] in logits.items():
                    accuracy = (found.argmax(axis=1) == splits[name].labels).mean()
                    rounding = 0.0005 + 1 / len(found)
                    if abs(accuracy - run.result.scores[f"{name}_accuracy"]) > rounding:
                        path.with_suffix(HOPELESS).touch()
                        raise InputError(f"its model no longer gives its {name} accuracy on these data")
                with replacing(path) as draft:
                    write_predictions(draft, pooled_answers(dataset, data, partitions, [logits]))
            except (InputError, RunError, OSError) as error:
                listener(Notice(f"{run.folder} could not be scored image by image: {error}", "warning"))
            listener(Progress("scoring", "scoring earlier runs", done, len(runs)))
