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
    name, cores, memory = machine.cpu_name(), machine.usable_cores(), machine.usable_memory()
    if format == "json":
        cpu = {"name": name, "cores": cores, "memory": memory}
        output.emit(json.dumps({"device": used, "reason": why, "cpu": cpu, "gpus": found["gpus"]}) + "\n")
        return
    rows = [["cpu", f"{name}, {plural(cores, 'core')}, {memory / 1e9:.1f} GB free"]]
    rows += [[f"gpu:{index}", gpu] for index, gpu in enumerate(found["gpus"])]
    summary = f"Runs will use {used}" + (f": {why}." if why else ".")
    output.emit_table(Table("Devices", ["device", "hardware"], rows, (0, 1), summary))
