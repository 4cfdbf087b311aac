"""Runs the real command, and makes the files that tests feed it."""

import gzip
import io
import json
import os
import struct
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import h5py
import numpy as np
import psutil

from cbam_cli.config.loading import load_config
from cbam_cli.job import Job
from cbam_cli.metrics import METRICS

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE_PLUGIN = ROOT / "docs/examples/my_blocks.py"
COMMAND = [str(Path(sys.executable).with_name("cbam"))]


class Cbam:
    def __init__(self, folder):
        self.folder, self._started = folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            if process.poll() is None:
                process.kill()

    def start(self, *arguments, env=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [*COMMAND, *map(str, arguments)]
        process = psutil.Popen(
            command, cwd=self.folder, env=os.environ | (env or {}), encoding="utf-8", **pipes
        )
        self._started.append(process)
        return process

    def __call__(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=400)
        assert process.returncode == status, stderr
        assert "Traceback" not in stderr
        assert "\x1b" not in stdout + stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--format=json", **options).stdout)

    def refusal(self, *arguments, **options):
        """The message of a command that must exit with 2, and write nothing."""
        before = set(self.folder.rglob("*"))
        result = self(*arguments, status=2, **options)
        assert result.stdout == ""
        assert set(self.folder.rglob("*")) == before
        return result.stderr

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def finished(self, runs="runs"):
        return sorted((self.folder / runs).glob("*/seed-*/result.json"))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def read_until(stream, text):
    for line in stream:
        if text in line:
            return line
    raise AssertionError(f"the command ended without saying {text!r}")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def weights(run):
    """Every stored array's bytes, read without TensorFlow."""
    found = {}

    def collect(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = item[()].tobytes()

    with zipfile.ZipFile(Path(run) / "model.keras") as archive:
        h5py.File(io.BytesIO(archive.read("model.weights.h5"))).visititems(collect)
    assert found
    return found


def without_times(comparison):
    return [
        {key: value for key, value in row.items() if key != "train_seconds"} for row in comparison["variants"]
    ]


def idx(array, zipped=False):
    content = (
        struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()
    )
    return gzip.compress(content) if zipped else content


def invent_runs(runs, sets, scores, **changes):
    """Records with chosen scores by seed, for tests of what tables say. Every earlier epoch scores 0.5."""
    first = Job.of(load_config(None, sets), runs)
    for seed, score in scores.items() if isinstance(scores, dict) else enumerate(scores):
        job, epochs = first.with_seed(seed), first.heading["config"]["train"]["epochs"]
        history = [
            {"epoch": epoch, "train_loss": 0.1, "train_accuracy": 0.99, "seconds": 1.0}
            | {f"test_{metric}": score if epoch == epochs else 0.5 for metric in METRICS}
            for epoch in range(1, epochs + 1)
        ]
        counts = {"train": [50, 50], "test": [10, 10]}
        record = (
            job.heading
            | history[-1]
            | {
                "history": history,
                "parameters": 100,
                "multiply_adds": 1000,
                "train_seconds": float(epochs),
                "class_accuracy": [score, score],
                "data": {
                    "classes": ["a", "b"],
                    "image_shape": [28, 28, 1],
                    "background": 0.0,
                    "class_counts": counts,
                },
                "gates": [],
                "inactive": [],
                "device": "cpu",
                "hardware": "a CPU",
                "threads": 1,
                "versions": {"keras": "3.16.0"},
                "finished": "2027-01-01T00:00:00+00:00",
            }
        )
        job.place.mkdir(parents=True)
        (job.place / "result.json").write_text(json.dumps(record | changes))
    return first.place.parent
