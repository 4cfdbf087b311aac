"""`train`."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from cbam_cli.api import options
from cbam_cli.api.run import Run
from cbam_cli.data.library import Library
from cbam_cli.errors import RunError
from cbam_cli.events import Event, Listener, Notice, Progress
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.execution.resolving import Resolver
from cbam_cli.report.display import listening
from cbam_cli.runs.reading import usable_run
from cbam_cli.runs.records import StoredRun
from cbam_cli.system.files import require_writable
from cbam_cli.text.words import quoted


def train(
    config: options.ConfigLike | None = None,
    *,
    set: options.Assignments = None,
    seed: int | str | None = None,
    force: bool = False,
    tensorboard: bool = False,
    runs: options.PathLike | None = None,
    device: str = "auto",
    plugin: options.Paths = None,
    quiet: bool = False,
    listener: Listener | None = None,
) -> Run:
    """Trains one run, or returns it at once if it is already finished.

    Args:
        config: A YAML file, or a dict of what one would hold. By default, the reference model.
        set: Overrides by dotted key, such as `{"train.epochs": 2}`.
        seed: Overrides the config's seed.
        force: Train again, even if the run is finished.
        tensorboard: Also write the curves for TensorBoard.
        runs: The runs folder. By default `CBAM_RUNS`, or `runs`.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.
        plugin: A Python file of your own blocks and backbones, or a list of such files.
        quiet: Show only warnings.
        listener: Gets each `Notice` and `Progress` of `cbam_cli.events`, in place of the display.

    Raises:
        InputError: The options, config or data are bad.
        RunError: The run failed.

    Example:
        cbam_cli.train("configs/max.yaml", set={"train.epochs": 2}).scores["test_accuracy"]
    """
    root, device, plugins = options.runs_folder(runs), options.device(device), options.plugins(plugin)
    changes = options.changes(set) | ({} if seed is None else {"seed": str(seed)})
    with listening(listener, quiet) as listener:
        with closing(Resolver(root, plugins, listener)) as resolver:
            job = replace(resolver.job(options.written(config), changes), force=force)
        if tensorboard:
            outcome = _with_curves(job, root, device, resolver.library, listener)
        else:
            outcome = _outcome(job, device, resolver.library, listener)
        result = outcome.run.result
        if outcome.reused:
            listener(
                Notice(f"already trained, on {result.finished} with {result.device}; --force trains it again")
            )
    # The stored run may have had another name, or another path to the same data.
    result = result.model_copy(update={"variant": job.spec.variant, "config": job.spec.config})
    return Run(StoredRun(outcome.run.folder, result), plugins, outcome.reused)


def _outcome(job: Job, device: str, library: Library, listener: Listener) -> Outcome:
    if job.force:
        usable_run(job.folder)  # refuses a run of a newer format
    elif run := job.finished(listener):
        if device.startswith("gpu") and run.result.device == "cpu":
            listener(
                Notice(f"--device {device} was not used: this run is already finished, on the cpu", "warning")
            )
        return Outcome(run, reused=True)

    from cbam_cli.execution.account import Account
    from cbam_cli.execution.execute import outcomes, supplies_for
    from cbam_cli.execution.pool import LocalPool

    require_writable(job.folder.parent)
    with closing(LocalPool(device, 1)) as pool:
        supplies = supplies_for([job], library, listener)
        [(_, outcome)] = outcomes(pool, [job], supplies, Account([job], listener, None))
    if isinstance(outcome, RunError):
        raise RunError(f"the run failed: {outcome}")
    return outcome


def _with_curves(job: Job, root: Path, device: str, library: Library, listener: Listener) -> Outcome:
    from cbam_cli.report.tensorboard import Curves

    curves, history = Curves(root / "tensorboard" / job.folder.relative_to(root)), []

    def watch(event: Event) -> None:
        listener(event)
        if isinstance(event, Progress) and event.scores:
            history.append(event.scores)
            curves.write(history)

    outcome = _outcome(job, device, library, watch)
    curves.write([epoch.model_dump() for epoch in outcome.run.result.history])
    listener(Notice(f"see the curves with: tensorboard --logdir {quoted(root / 'tensorboard')}"))
    return outcome
