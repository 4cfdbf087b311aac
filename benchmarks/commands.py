"""The commands around training, on small and large inputs."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import ROOT, Bench, Measurement, print_table, spread
from cbam_cli.data.loading import load
from cbam_cli.data.source import Source

HEADER = ["command", "seconds", "peak MB"]


def row(name: str, *found: Measurement) -> list[str]:
    peak = max(each.peak_bytes for each in found)
    # Memory is sampled five times a second, which is too seldom for a quick command.
    return [
        name,
        spread([each.seconds for each in found]),
        f"{peak / 1e6:,.0f}" if found[0].seconds > 1 else "",
    ]


def commands(bench: Bench) -> None:
    ablation = ["compare", ROOT / "configs/ablation.yaml", "--runs=study"]
    train = ["train", ROOT / "configs/combination-spatial.yaml", "--runs=study", "--format=json"]
    bench.cbam(*ablation)
    run = bench.scratch / json.loads(bench.cbam(*train).stdout)["run"]
    digits = [bench.scratch / f"digit-{index}.png" for index in range(1000)]
    for path, image in zip(digits, load(Source("mnist")).split("test").images, strict=False):
        Image.fromarray(image[..., 0]).save(path)
    cases = {
        "--help": ["--help"],
        "a config error": ["train", "--set=attention.poolng=max"],
        "train, already finished": train,
        "compare, 40 finished runs": ablation,
        "compare, 2,000 finished runs": ["compare", _copies(bench.scratch, run, 2000)],
        "compare --report, 40 runs": [*ablation, "--report"],
        "show": ["show", run],
        "predict, 1 image": ["predict", run, digits[0]],
        "predict, 1,000 images": ["predict", run, *digits],
    }
    rows = [
        row(name, *(bench.cbam(*arguments, status=2 if "error" in name else 0) for _ in range(bench.rounds)))
        for name, arguments in cases.items()
    ]
    print_table("Commands", HEADER, rows)


def large(bench: Bench) -> None:
    photos = bench.photos(5000)
    started, cpu = time.perf_counter(), time.process_time()
    load(Source("", str(photos)), is_audit=True)  # which never takes them from the cache
    seconds = time.perf_counter() - started
    rows = [
        [
            f"load 5,000 JPEGs of 224×224, on {(time.process_time() - cpu) / seconds:.1f} cores",
            f"{seconds:.2f}",
            "",
        ]
    ]
    sets = [
        f"data.path={photos}",
        "model.backbone=resnet",
        "model.stem_stride=4",
        "attention.spatial=true",
        "train.epochs=1",
    ]
    trained = bench.cbam("train", "--format=json", *(f"--set={each}" for each in sets))
    rows += [
        row("train resnet on them, 1 epoch", trained),
        row("show that run", bench.cbam("show", json.loads(trained.stdout)["run"])),
    ]
    for architectures in (4, 20):
        study = _short_study(bench, architectures)
        rows.append(
            row(
                f"compare, {10 * architectures} short runs of {architectures} architectures",
                bench.cbam("compare", study, f"--runs={study.stem}"),
            )
        )
    print_table("Large inputs", HEADER, rows)


def cluster(bench: Bench) -> None:
    """The same short runs on two local workers and on two Dask workers, whose difference is the overhead."""
    address, dask = bench.scratch / "scheduler.json", [sys.executable, "-m", "dask"]
    common = ["--host=127.0.0.1", f"--scheduler-file={address}", "--no-dashboard"]
    servers = [
        subprocess.Popen([*dask, *role, *common], stderr=subprocess.DEVNULL, cwd=bench.scratch)
        for role in (
            ["scheduler", "--port=0", "--dashboard-address=127.0.0.1:0"],
            ["worker", "--nworkers=2", "--nthreads=1"],
        )
    ]
    try:
        study = _short_study(bench, 4)
        local = bench.cbam("compare", study, "--runs=local", "--jobs=2")
        remote = bench.cbam("compare", study, "--runs=remote", f"--cluster={address}")
    finally:
        for server in servers:
            server.terminate()
    overhead = (remote.seconds - local.seconds) * 2 / 40
    rows = [
        ["local pool", f"{local.seconds:.1f}"],
        ["Dask", f"{remote.seconds:.1f}"],
        ["a worker's overhead a run", f"{overhead:.2f}"],
    ]
    print_table("40 short runs on two workers", ["", "seconds"], rows)


def _short_study(bench: Bench, architectures: int) -> Path:
    study = {"seeds": 10, "vary": {"model.width": list(range(8, 8 + architectures))}}
    settings = {"data": {"train_size": 512}, "train": {"epochs": 1}, "study": study}
    return bench.config(f"short-{architectures}", settings)


def _copies(scratch: Path, run: Path, count: int) -> Path:
    """Made-up records in the shape of a real one, 20 seeds to a variant."""
    record, random, root = (
        json.loads((run / "result.json").read_text()),
        np.random.default_rng(0),
        scratch / "copies",
    )
    shutil.rmtree(root, ignore_errors=True)
    for index in range(count):
        variant, seed = divmod(index, 20)
        record |= {
            "seed": seed,
            "id": f"{variant:08x}",
            "digest": str(variant),
            "settings": {"model.width": variant},
        }
        record["history"][-1]["test_accuracy"] = random.normal(0.97, 0.001)
        (root / str(variant) / f"seed-{seed}").mkdir(parents=True)
        (root / str(variant) / f"seed-{seed}" / "result.json").write_text(json.dumps(record, indent=1))
    return root
