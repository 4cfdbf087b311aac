"""`cbam train`."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cbam_cli.cli import options, output
from cbam_cli.errors import InputError, RunError
from cbam_cli.tables import Table, percent

if TYPE_CHECKING:
    from cbam_cli.cli.tensorboard import Curves
    from cbam_cli.job import Job
    from cbam_cli.runner import Outcome, Progress
    from cbam_cli.store.records import Record


def train(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="The same as --config.")] = None,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", metavar="FILE", help="A YAML config.")
    ] = None,
    sets: options.Sets = None,
    seed: Annotated[str | None, typer.Option(metavar="N", help="Override the config's seed.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Train again, even if this run is finished.")
    ] = False,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also write the curves for TensorBoard.")
    ] = False,
    runs: options.Runs = options.DEFAULT_RUNS,
    device: options.Device = "auto",
    plugin: options.Plugins = None,
    format: options.Format = "table",
    quiet: options.Quiet = False,
) -> None:
    """Train one run, or report it if it is already finished."""
    from cbam_cli.config.loading import load_config
    from cbam_cli.job import Job

    if file and config:
        raise InputError(f"two configs were given, {file} and {config}. `cbam compare` takes several")
    options.load_plugins(plugin)
    seeds = [] if seed is None else [f"seed={seed}"]
    job = Job.of(load_config(file or config, [*(sets or ()), *seeds]), runs, force)
    curves = None
    if tensorboard:
        from cbam_cli.cli.tensorboard import Curves

        curves = Curves(runs / "tensorboard" / job.place.relative_to(runs))
    outcome = (None if force else _finished(job, device)) or _trained(job, device, quiet, curves)

    record = outcome.run.record | {key: job.heading[key] for key in ("variant", "config")}
    if curves:
        curves.write(record["history"])
        output.say(f"see the curves with: tensorboard --logdir {runs / 'tensorboard'}", quiet=quiet)
    if outcome.reused:
        output.say(
            f"already trained, on {record['finished']} with {record['device']}; --force trains it again",
            quiet=quiet,
        )
    if format == "json":
        output.emit(json.dumps(record | {"run": str(outcome.run.folder), "reused": outcome.reused}) + "\n")
    else:
        output.emit_table(_summary(record, outcome.run.folder))


def _finished(job: "Job", device: str) -> "Outcome | None":
    from cbam_cli.runner import Outcome

    run = job.finished(output.warn)
    if run and device.startswith("gpu") and run.record["device"] == "cpu":
        output.warn(f"--device {device} was not used: this run is already finished, on the cpu")
    return Outcome(run, reused=True) if run else None


def _trained(job: "Job", device: str, quiet: bool, curves: "Curves | None") -> "Outcome":
    from cbam_cli import machine
    from cbam_cli.cli.progress import View
    from cbam_cli.store.files import require_writable
    from cbam_cli.study.execute import load_data
    from cbam_cli.study.slot import Slot

    require_writable(job.place.parent)
    history: list[dict[str, float]] = []

    def watch(progress: "Progress") -> None:
        view.watch(job, progress)
        if curves and progress.row:
            history.append(progress.row)
            curves.write(history)

    with closing(Slot(device, machine.usable_cores())) as slot, View([job], quiet) as view:
        slot.warm_up()
        datasets = load_data([job])
        view.announce(datasets)
        try:
            return slot.train(job, datasets[job.source], watch)
        except RunError as error:
            raise RunError(f"the run failed: {error}") from None


def _summary(record: "Record", folder: Path) -> Table:
    from cbam_cli.analysis.wording import INACTIVE_HINT

    splits = [split for split in ("train", "validation", "test") if f"{split}_accuracy" in record]
    cells = {
        "variant": record["variant"],
        "seed": str(record["seed"]),
        "epochs": str(len(record["history"])),
        **{f"{split} %": percent(record[f"{split}_accuracy"]) for split in splits},
        "params": f"{record['parameters']:,}",
        "train s": f"{record['train_seconds']:.1f}",
        "device": record["device"],
    }
    notes = [f"Saved in {folder}"]
    if record["inactive"]:
        notes.insert(
            0,
            f"Inactive: the gate ({', '.join(record['inactive'])}) is the same for every image. "
            + INACTIVE_HINT,
        )
    return Table(record["source"]["name"], list(cells), [list(cells.values())], notes=notes)
