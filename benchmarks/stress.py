"""Mishaps in greater numbers than the tests can afford. Each must end in an undisturbed study's table."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import CBAM, Bench, print_table

POOLINGS = ["none", "max"]
SETTINGS = {"data.train_size": 6000, "train.epochs": 25}
SEEDS = 4
TINY = SETTINGS | {"study": {"seeds": SEEDS, "vary": {"attention.pooling": POOLINGS}}}
PRETRAINED = {
    "model": {"backbone": "resnet18", "freeze": "all"},
    "attention": {"place": "stage", "stages": [4]},
    "train": {"epochs": 20},
    "study": {
        "seeds": 3,
        "vary": {"attention": ["none", "cbam"]},
        "tune": {"train.learning_rate": [0.001, 0.01]},
    },
}
KILLS_A_PHASE = 50
KILLS_IN_A_ROW = 10


class Phase(NamedTuple):
    """Kills at blind moments would mostly hit start-up, and hardly ever the publishing."""

    name: str
    sign: str  # a file that is written in this phase
    seconds: float  # the kill follows within this time


TRAINING = Phase("training", "killed/*/.seed-*.checkpoint.npz", 0.4)
TUNING = TRAINING._replace(name="tuning")
CACHING = Phase("caching", "cache/cbam/arrays/*.draft", 0.6)
PUBLISHING = Phase("publishing", "killed/*/.seed-*/predictions.npz", 0.04)


def kills(bench: Bench) -> None:
    data = {"path": str(bench.photos(400)), "size": 128, "folds": 2}
    studies = {
        bench.config("pretrained", PRETRAINED | {"data": data}): (CACHING, TUNING, PUBLISHING),
        bench.config("tiny", TINY): (TRAINING, PUBLISHING),
    }
    expected = {study: _table(bench, study, "--runs=undisturbed") for study in studies}
    counts, agree, chance = Counter[str](), [], random.Random(0)

    def is_wanted(phase: Phase) -> bool:
        return counts[phase.name] < KILLS_A_PHASE

    while pending := [study for study, phases in studies.items() if any(map(is_wanted, phases))]:
        for study in pending:
            for folder in (bench.cache, bench.scratch / "killed"):
                shutil.rmtree(folder, ignore_errors=True)
            for phase in studies[study]:
                for _ in range(KILLS_IN_A_ROW // 2 if phase == PUBLISHING else KILLS_IN_A_ROW):
                    if not (is_wanted(phase) and _was_killed(bench, study, phase, chance)):
                        break
                    counts[phase.name] += 1
            agree.append(_table(bench, study, "--runs=killed") == expected[study])
            print(dict(counts), agree[-1], file=sys.stderr, flush=True)
    row = [*map(str, counts.values()), f"{sum(agree)} of {len(agree)}"]
    print_table("SIGKILLs", [*counts, "studies with the same table"], [row])


def crowd(bench: Bench) -> None:
    study = bench.config("tiny", TINY)
    expected = _table(bench, study, "--runs=undisturbed")
    sets = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    processes = [
        _started(bench, "train", *sets, f"--set=attention.pooling={each}", f"--seed={seed}", "--runs=crowd")
        for each in POOLINGS * 2
        for seed in range(SEEDS)
    ]
    succeeded = sum(process.wait() == 0 for process in processes)
    stored = _table(bench, "--runs=crowd")  # without the study, which would train any run that was lost
    is_same = [row["scores"] for row in stored] == [row["scores"] for row in expected]
    print_table(
        "16 `cbam train` at once, each run twice",
        ["succeeded", "same table"],
        [[str(succeeded), str(is_same)]],
    )


def _was_killed(bench: Bench, study: Path, phase: Phase, chance: random.Random) -> bool:
    """False if the study ends first. Half the kills take the command alone, and half its workers too."""
    before = _signs(bench, phase)
    process = _started(bench, "compare", study, "--runs=killed", f"--jobs={chance.randint(1, 2)}")
    while process.poll() is None and _signs(bench, phase) <= before:
        time.sleep(0.005)
    time.sleep(chance.uniform(0, phase.seconds))
    if process.poll() is None:
        chance.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
    if process.wait() > 0:
        raise RuntimeError(f"{study.name} failed after a kill, with status {process.returncode}")
    return process.returncode == -signal.SIGKILL


def _signs(bench: Bench, phase: Phase) -> set[tuple[Path, int]]:
    while True:
        with suppress(FileNotFoundError):  # it was renamed meanwhile
            return {(path, path.stat().st_mtime_ns) for path in bench.scratch.glob(phase.sign)}


def _started(bench: Bench, *arguments: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*CBAM, *map(str, arguments)],
        cwd=bench.scratch,
        env=bench.environment | {"CBAM_CHECKPOINT_SECONDS": "0"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _table(bench: Bench, *arguments: object) -> list[dict[str, Any]]:
    rows = json.loads(bench.cbam("compare", "--format=json", *arguments).stdout)["variants"]
    return [row | {"train_seconds": None} for row in rows]
