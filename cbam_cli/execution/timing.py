"""Times several runs' models in one sitting, since times from different days cannot be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cbam_cli.errors import InputError, RunError
from cbam_cli.events import Listener, Progress
from cbam_cli.execution import tasks
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.worker import Worker
from cbam_cli.plugins.source_files import Plugin
from cbam_cli.runs.model_file import model_files
from cbam_cli.runs.records import StoredRun


@dataclass
class Timings:
    seconds: dict[Path, float] = field(default_factory=dict)  # for an image, by the run's folder
    hardware: str = ""
    problems: list[str] = field(default_factory=list)


def timed(runs: Sequence[StoredRun], device: str, plugins: tuple[Plugin, ...], listener: Listener) -> Timings:
    timings, models = Timings(), {}
    for run in runs:
        try:
            if not set(run.result.plugins.values()) <= {plugin.digest for plugin in plugins}:
                raise InputError(f"{run.folder}: needs the --plugin that made it")
            models[run.folder] = model_files(run)[0]
        except InputError as error:
            timings.problems.append(f"a model could not be timed: {error}")
    if not models:
        return timings
    with Worker() as worker:
        for done, (folder, model) in enumerate(models.items()):
            listener(Progress("timing", "timing the models", done, len(models)))
            try:
                timings.seconds[folder], timings.hardware = worker.call(
                    tasks.time_model, Setup(device, 1, plugins), listener, model
                )
            except (InputError, RunError) as error:
                timings.problems.append(f"a model could not be timed: {error}")
    listener(Progress("timing", "timing the models", len(models), len(models)))
    return timings
