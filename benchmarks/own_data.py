"""Work on a user's files: blocks after a frozen network, a very large set, and each step of a study."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np

from benchmarks.measure import CBAM, Bench, measured, print_table, spread

FROZEN = {
    "model": {"backbone": "resnet18", "freeze": "all"},
    "attention": {"place": "stage", "stages": [4]},
    "study": {"seeds": 3, "vary": {"attention": ["none", "se", "cbam", "eca"]}},
}


def frozen(bench: Bench) -> None:
    """Needs --scans. A loop without stored features would run for hours, so its time is summed."""
    if not bench.scans:
        return
    study = bench.config("frozen", FROZEN | {"data": {"path": str(bench.scans), "size": 224, "folds": 5}})
    runs = bench.scratch / "frozen"
    ours, storing, naive = [], [], []
    for _ in range(bench.rounds):
        for folder in (runs, bench.cache):
            shutil.rmtree(folder, ignore_errors=True)
        found = bench.cbam("compare", study, f"--runs={runs}", "--format=json", "--device=cpu")
        configs = [row["config"] for row in json.loads(found.stdout)["variants"]]
        config = configs[0] | {"variants": [each["attention"] for each in configs], "seeds": 3}
        task = {"config": config, "mode": "eager", "threads": len(os.sched_getaffinity(0))}
        peer = measured([bench.torch_python, "-m", "benchmarks.peers.frozen_study", json.dumps(task)])
        work = json.loads(peer.stdout)
        ours.append(found.seconds)
        storing.append(peer.seconds)
        naive.append(peer.seconds + (work["epochs"] - 1) * work["trunk_seconds"])
    times = {"cbam": ours, "PyTorch, storing features": storing, "PyTorch, the trunk each epoch": naive}
    rows = [
        [name, spread(each, 0), f"{np.median(each) / np.median(ours):.1f}×"] for name, each in times.items()
    ]
    stored = sum(path.stat().st_size for path in runs.rglob("*") if path.is_file())
    title = f"Four variants after a frozen ResNet-18, from nothing: {stored / 1e6:,.0f} MB of runs"
    print_table(title, ["", "seconds", "against cbam"], rows)


def outgrown(bench: Bench) -> None:
    photos = bench.photos(30_000)
    sets = [f"data.path={photos}", "model.backbone=convnet", "model.stem_stride=8", "train.epochs=1"]
    found = bench.cbam("train", "--force", *(f"--set={each}" for each in sets))
    rows = [["30,000 JPEGs of 224×224", f"{found.seconds:.0f}", f"{found.peak_bytes / 1e6:,.0f}"]]
    print_table("An epoch on 4.5 GB of images, with their decoding", ["", "seconds", "peak MB"], rows)


def second_start(bench: Bench) -> None:
    """Needs --small-files. The clock stops at the line that says that training starts."""
    if not bench.small_files:
        return

    def until_training(*sets: str) -> float:
        started, command = time.perf_counter(), [*CBAM, "train", "--force", *sets]
        with subprocess.Popen(
            command, cwd=bench.scratch, env=bench.environment, stderr=subprocess.PIPE
        ) as process:
            next(line for line in process.stderr if line.startswith(b"training on"))
            process.terminate()
            return time.perf_counter() - started

    own = f"--set=data.path={bench.small_files}"
    first = until_training(own)
    mnist, again = zip(*((until_training(), until_training(own)) for _ in range(bench.rounds)), strict=True)
    rows = [
        ["MNIST", spread(mnist)],
        ["the files, at first", f"{first:.2f}"],
        ["the files, again", spread(again)],
    ]
    print_table("Until training starts", ["", "seconds"], rows)


def steps(bench: Bench) -> None:
    """In this order, so that only the first training pays for the frozen network."""
    counts, columns = (200, 4_000), []
    for count in counts:
        data = {"path": str(bench.photos(count)), "size": 96}
        settings = {key: FROZEN[key] for key in ("model", "attention")} | {"data": data}
        config = bench.config(f"steps-{count}", settings)
        study = {"seeds": 2, "tune": {"train.learning_rate": [0.001, 0.003, 0.01]}}
        study |= {"vary": {"attention": ["none", "cbam"]}}
        tuned = bench.config(f"tuned-{count}", settings | {"study": study})
        runs, train = f"--runs=steps-{count}", ["train", config, "--force", "--format=json"]
        found = {"check": bench.cbam("check", config, runs), "train, at first": bench.cbam(*train, runs)}
        found["train, again"] = trained = bench.cbam(*train, runs)
        script = f"import cbam_cli; cbam_cli.train({str(config)!r}, force=True, runs='steps-{count}')"
        found["the same from Python"] = measured(
            [sys.executable, "-c", script], bench.scratch, env=bench.environment
        )
        found["train, five folds"] = bench.cbam(*train, runs, "--set=data.folds=5")
        found["show, with Grad-CAM"] = bench.cbam("show", json.loads(trained.stdout)["run"])
        found["compare, 12 models with tuning"] = bench.cbam("compare", tuned, runs)
        found["its report"] = bench.cbam("compare", tuned, runs, "--report")
        columns.append(found)
    rows = [[name, *(f"{each[name].seconds:.1f}" for each in columns)] for name in columns[0]]
    print_table("The steps of a study, in seconds", ["", *(f"{count:,} JPEGs" for count in counts)], rows)
