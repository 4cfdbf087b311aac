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
from huggingface_hub import constants
from PIL import Image

from cbam_cli.api.options import changes
from cbam_cli.config.loading import load_config
from cbam_cli.data.images import all_fitted
from cbam_cli.data.loading import load
from cbam_cli.data.source import Source
from cbam_cli.text.tables import Table, as_markdown

ROOT = Path(__file__).resolve().parent.parent
CBAM = [sys.executable, "-m", "cbam_cli"]
OURS = {"cbam": [], "cbam in bfloat16": ["train.precision=bfloat16"]}
PEERS = {
    "stock Keras": ("with_keras", "stock"),
    "Keras with oneDNN": ("with_keras", "stock"),
    "tuned Keras": ("with_keras", "tuned"),
    "public layers": ("with_keras", "layers"),
    "JAX": ("with_jax", "scan"),
    "PyTorch": ("with_torch", "eager"),
    "torch.compile": ("with_torch", "compiled"),
}


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int  # summed over the process and its children, without the files that they map
    stdout: str

    @property
    def epoch(self) -> float:
        """The median epoch after the first, which pays for compilation."""
        return statistics.median(row["seconds"] for row in json.loads(self.stdout)["history"][1:])

    @property
    def accuracy(self) -> float:
        return json.loads(self.stdout)["test_accuracy"]


def measured(
    command: Sequence[object],
    cwd: Path = ROOT,
    status: int = 0,
    core: int | None = None,
    env: dict[str, str] | None = None,
) -> Measurement:
    pinned = [] if core is None else ["taskset", "--cpu-list", sorted(os.sched_getaffinity(0))[core]]
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [*map(str, [*pinned, *command])], cwd=cwd, env=env, stdout=stdout, stderr=stderr
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                memories = [each.memory_info() for each in [process, *process.children(True)]]
                peak = max(peak, sum(each.rss - each.shared for each in memories))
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
    peers: Sequence[str] = ()  # if not all
    scans: Path | None = None
    small_files: Path | None = None

    @property
    def cache(self) -> Path:
        return self.scratch / "cache"

    @property
    def environment(self) -> dict[str, str]:
        """With a cache of its own, but the user's downloaded weights."""
        return os.environ | {"XDG_CACHE_HOME": str(self.cache), "HF_HUB_CACHE": constants.HF_HUB_CACHE}

    def config(self, name: str, settings: object) -> Path:
        path = self.scratch / f"{name}.yaml"
        path.write_text(json.dumps(settings))
        return path

    def photos(self, count: int) -> Path:
        """Blurred noise as JPEGs of 224×224, in ten classes."""
        random, folder = np.random.default_rng(0), self.scratch / f"photos-{count}"
        for index in range(0 if folder.exists() else count):
            (folder / str(index % 10)).mkdir(parents=True, exist_ok=True)
            blurred = Image.fromarray(random.integers(256, size=(56, 56, 3), dtype=np.uint8)).resize(
                (224, 224)
            )
            blurred.save(folder / str(index % 10) / f"{index}.jpg", quality=90)
        return folder

    def mnist(self, count: int, size: tuple[int, int] | None) -> Path:
        """An .npz that every contender reads: MNIST, with its training images cut or repeated to `count`."""
        path = self.scratch / f"mnist-{count}-{size and size[0]}.npz"
        if not path.exists():
            data = load(Source("mnist"))
            train = data.split("train").take(np.arange(count) % 60_000)
            test = data.split("test").take(np.arange(min(count // 3, 10_000)))
            x_train, x_test = (all_fitted(each.images, size or (28, 28)) for each in (train, test))
            np.savez(path, x_train=x_train, y_train=train.labels, x_test=x_test, y_test=test.labels)
        return path

    def cbam(self, *arguments: object, status: int = 0, core: int | None = None) -> Measurement:
        return measured([*CBAM, *arguments], self.scratch, status, core, self.environment)

    def train(
        self, contender: str, sets: list[str], count: int = 60_000, core: int | None = None
    ) -> Measurement:
        size = Source.of(load_config({}, changes(sets)).data).size
        own_data = [f"data.path={self.mnist(count, size)}", "data.duplicates=keep"]
        if contender in OURS:
            sets = sets + OURS[contender] + ([] if count == 60_000 else own_data)
            return self.cbam(
                "train",
                "--force",
                "--format=json",
                "--device=cpu",
                *(f"--set={each}" for each in sets),
                core=core,
            )
        module, mode = PEERS[contender]
        python = {"with_torch": self.torch_python, "with_jax": self.jax_python}.get(module, sys.executable)
        threads = len(os.sched_getaffinity(0)) if core is None else 1
        task = {
            "config": load_config({}, changes(sets + own_data)).document(),
            "mode": mode,
            "threads": threads,
        }
        env = os.environ | ({"TF_ENABLE_ONEDNN_OPTS": "1"} if "oneDNN" in contender else {})
        return measured([python, "-m", f"benchmarks.peers.{module}", json.dumps(task)], core=core, env=env)


def spread(values: Sequence[float], digits: int = 2) -> str:
    extremes = f" ({min(values):.{digits}f}–{max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.{digits}f}{extremes}"


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(as_markdown(Table(title, header, rows)), flush=True)
