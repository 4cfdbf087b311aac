"""What this machine offers, and what runs will use."""

from typing import Any

from cbam_cli.api import options
from cbam_cli.events import ignore
from cbam_cli.execution import tasks
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.worker import Worker
from cbam_cli.report.presentation import Presentable
from cbam_cli.system import machine
from cbam_cli.text.tables import Table
from cbam_cli.text.words import plural


class Devices(Presentable):
    def __init__(self, request: str) -> None:
        request = options.device(request)
        with Worker() as worker:
            found = worker.call(tasks.find_devices, Setup(request, 1), ignore)
        self.chosen, self.gpus, self.reason = found.chosen, found.gpus, None
        if found.chosen == "cpu":
            self.reason = (
                "--device cpu was given" if request == "cpu" else found.warning or "TensorFlow sees no GPU"
            )
        self.cpu, self.cores, self.memory = (
            machine.cpu_name(),
            machine.usable_cores(),
            machine.usable_memory(),
        )

    def tables(self) -> list[Table]:
        rows = [["cpu", f"{self.cpu}, {plural(self.cores, 'core')}, {self.memory / 1e9:.1f} GB free"]]
        rows += [[f"gpu:{index}", gpu] for index, gpu in enumerate(self.gpus)]
        summary = f"Runs will use {self.chosen}" + (f": {self.reason}." if self.reason else ".")
        return [Table("Devices", ["device", "hardware"], rows, (0, 1), summary)]

    def as_json(self) -> dict[str, Any]:
        cpu = {"name": self.cpu, "cores": self.cores, "memory": self.memory}
        return {"device": self.chosen, "reason": self.reason, "cpu": cpu, "gpus": self.gpus}
