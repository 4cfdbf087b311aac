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
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import psutil

from cbam_cli.api.options import changes
from cbam_cli.config.loading import load_config
from cbam_cli.data.library import Library
from cbam_cli.events import ignore
from cbam_cli.execution.job import Job

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE_PLUGIN = ROOT / "docs/examples/my_blocks.py"
COMMAND = [str(Path(sys.executable).with_name("cbam"))]
BOTH = "attention.pooling=combination attention.spatial=true"
NONE = [0.970, 0.972, 0.971, 0.973]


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
            command,
            cwd=self.folder,
            env=os.environ | {"XLA_FLAGS": ""} | (env or {}),
            encoding="utf-8",
            errors="surrogateescape",
            **pipes,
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


def configured(sets):
    return load_config({}, changes(sets.split()))


def job_for(config, runs=ROOT):
    return Job.of(config, runs, Library(ignore))


def invented_scores(accuracy):
    """Each metric differs, so that reading one for another shows."""
    return {
        "test_accuracy": accuracy,
        "test_balanced_accuracy": accuracy - 0.1,
        "test_macro_f1": accuracy - 0.2,
        "test_loss": 2 * (1 - accuracy),
    }


def invent_runs(runs, sets, accuracies, **others):
    """Records with chosen accuracies by seed, for tests of what tables say. Earlier epochs score 0.5."""
    first = job_for(load_config({}, changes(sets)), runs)
    for seed, accuracy in accuracies.items() if isinstance(accuracies, dict) else enumerate(accuracies):
        job, epochs = first.with_seed(seed), first.spec.config.train.epochs
        history = [
            {"epoch": epoch, "train_loss": 0.1, "train_accuracy": 0.99, "seconds": 1.0}
            | invented_scores(accuracy if epoch == epochs else 0.5)
            for epoch in range(1, epochs + 1)
        ]
        counts = {"train": [50, 50], "test": [10, 10]}
        record = job.spec.as_json() | {
            "history": history,
            "trials": [],
            "parameters": 100,
            "multiply_adds": 1000,
            "class_accuracy": [accuracy, accuracy],
            "data": {
                "classes": ["a", "b"],
                "image_shape": [28, 28, 1],
                "background": 0.0,
                "class_counts": counts,
                "dropped": 0,
                "pixel_range": None,
                "marks": None,
            },
            "gates": [],
            "inactive": [],
            "device": "cpu",
            "hardware": "a CPU",
            "threads": 1,
            "versions": {"keras": "3.16.0"},
            "finished": "2027-01-01T00:00:00+00:00",
        }
        job.folder.mkdir(parents=True)
        (job.folder / "result.json").write_text(json.dumps(record | others))
    return first.folder.parent


@contextmanager
def edited(path):
    """A JSON file's content, which is written back."""
    document = json.loads(path.read_text())
    yield document
    path.write_text(json.dumps(document))
