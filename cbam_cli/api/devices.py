"""What this machine offers, and what runs will use."""

from dataclasses import asdict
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
from cbam_cli.training.trial import STEPS, Trial

VERDICTS = {
    None: "The CPU trains. There is no other device to compare with it.",
    True: "The two devices agree.",
    False: "The two devices disagree by more than rounding. Train with --device cpu.",
}


class Devices(Presentable):
    def __init__(self, request: str, check: bool = False) -> None:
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
        self.trials = [self._tried(each) for each in dict.fromkeys(["cpu", self.chosen])] if check else []
        self.agrees = self.trials[1].agrees_with(self.trials[0]) if len(self.trials) > 1 else None

    def _tried(self, device: str) -> Trial:
        with Worker() as worker:
            return worker.call(tasks.try_device, Setup(device, self.cores, is_repeatable=True), ignore)

    def tables(self) -> list[Table]:
        rows = [["cpu", f"{self.cpu}, {plural(self.cores, 'core')}, {self.memory / 1e9:.1f} GB free"]]
        rows += [[f"gpu:{index}", gpu] for index, gpu in enumerate(self.gpus)]
        summary = f"Runs will use {self.chosen}" + (f": {self.reason}." if self.reason else ".")
        tables = [Table("Devices", ["device", "hardware"], rows, (0, 1), summary)]
        if self.trials:
            rows = [
                [each.device, f"{each.images_per_second:,.0f}", f"{each.loss:.5f}"] for each in self.trials
            ]
            title = f"{2 * STEPS} steps of ResNet-8 with CBAM on MNIST"
            tables.append(
                Table(title, ["device", "images a second", "test loss"], rows, summary=VERDICTS[self.agrees])
            )
        return tables

    def as_json(self) -> dict[str, Any]:
        cpu = {"name": self.cpu, "cores": self.cores, "memory": self.memory}
        checks = {"trials": [asdict(each) for each in self.trials], "agrees": self.agrees}
        return {"device": self.chosen, "reason": self.reason, "cpu": cpu, "gpus": self.gpus} | (
            checks if self.trials else {}
        )
