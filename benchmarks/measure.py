"""Runs a contender as a whole process, and measures its time and memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from cbam_cli.api.options import changes
from cbam_cli.config.loading import load_config
from cbam_cli.data.loading import load
from cbam_cli.data.source import Source
from cbam_cli.text.tables import Table, as_markdown

ROOT = Path(__file__).resolve().parent.parent
CBAM = [sys.executable, "-m", "cbam_cli"]
PEERS = {
    "stock Keras": ("with_keras", "stock"),
    "tuned Keras": ("with_keras", "tuned"),
    "public layers": ("with_keras", "layers"),
    "JAX": ("with_jax", "scan"),
    "PyTorch": ("with_torch", "eager"),
    "torch.compile": ("with_torch", "compiled"),
}


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int  # summed over the process and its children
    stdout: str

    @property
    def epoch(self) -> float:
        """The median epoch after the first, which pays for compilation."""
        return statistics.median(row["seconds"] for row in json.loads(self.stdout)["history"][1:])

    @property
    def accuracy(self) -> float:
        return json.loads(self.stdout)["test_accuracy"]


def measured(
    command: Sequence[object], cwd: Path = ROOT, status: int = 0, core: int | None = None
) -> Measurement:
    pinned = [] if core is None else ["taskset", "--cpu-list", sorted(os.sched_getaffinity(0))[core]]
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([*map(str, [*pinned, *command])], cwd=cwd, stdout=stdout, stderr=stderr)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode != status:
            raise subprocess.SubprocessError(
                f"{command} ended with {process.returncode}:\n{stderr.read()[-2000:]}"
            )
        return Measurement(seconds, peak, stdout.read())


@dataclass(frozen=True)
class Bench:
    scratch: Path
    rounds: int
    torch_python: str
    jax_python: str

    def mnist(self, count: int, size: tuple[int, int] | None) -> Path:
        """An .npz that every contender reads: MNIST, with its training images cut or repeated to `count`."""
        path = self.scratch / f"mnist-{count}-{size and size[0]}.npz"
        if not path.exists():
            data = load(Source("mnist", size=size))
            train, test = data.split("train").take(np.arange(count) % 60_000), data.split("test")
            np.savez(path, x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels)
        return path

    def cbam(self, *arguments: object, status: int = 0) -> Measurement:
        return measured([*CBAM, *arguments], self.scratch, status)

    def train(
        self, contender: str, sets: list[str], count: int = 60_000, core: int | None = None
    ) -> Measurement:
        size = Source.of(load_config({}, changes(sets)).data).size
        own_data = [f"data.path={self.mnist(count, size)}", "data.duplicates=keep"]
        if contender == "cbam":
            sets = sets if count == 60_000 else sets + own_data
            return self.cbam(
                "train", "--force", "--format=json", "--device=cpu", *(f"--set={each}" for each in sets)
            )
        module, mode = PEERS[contender]
        python = {"with_torch": self.torch_python, "with_jax": self.jax_python}.get(module, sys.executable)
        threads = len(os.sched_getaffinity(0)) if core is None else 1
        task = {
            "config": load_config({}, changes(sets + own_data)).document(),
            "mode": mode,
            "threads": threads,
        }
        return measured([python, "-m", f"benchmarks.peers.{module}", json.dumps(task)], core=core)


def spread(values: Sequence[float], digits: int = 2) -> str:
    extremes = f" ({min(values):.{digits}f}–{max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.{digits}f}{extremes}"


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(as_markdown(Table(title, header, rows)), flush=True)
