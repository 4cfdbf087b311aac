"""`cbam devices`."""

import json

from cbam_cli.cli import options, output
from cbam_cli.tables import Table, plural


def devices(
    device: options.Device = "auto", format: options.Format = "table", quiet: options.Quiet = False
) -> None:
    """Show what was detected, what will be used, and why a GPU is not."""
    from cbam_cli import machine, runner
    from cbam_cli.worker import Worker

    with Worker() as worker:
        found = worker.call(runner.describe_devices, runner.Setup(device, 1), runner.ignore)
    used, why = found["used"]["name"], None
    if used == "cpu":
        why = (
            "--device cpu was given"
            if device == "cpu"
            else found["used"]["warning"] or "TensorFlow sees no GPU"
        )
    cpu = {"name": machine.cpu_name(), "cores": machine.usable_cores(), "memory": machine.usable_memory()}
    if format == "json":
        output.emit(json.dumps({"device": used, "reason": why, "cpu": cpu, "gpus": found["gpus"]}) + "\n")
        return
    rows = [
        [
            "cpu",
            f"{cpu['name']}, {plural(machine.usable_cores(), 'core')}, {machine.usable_memory() / 1e9:.1f} GB free",
        ]
    ]
    rows += [[f"gpu:{index}", name] for index, name in enumerate(found["gpus"])]
    summary = f"Runs will use {used}" + (f": {why}." if why else ".")
    output.emit_table(Table("Devices", ["device", "hardware"], rows, (0, 1), summary))
