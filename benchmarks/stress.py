"""Mishaps in greater numbers than the tests can afford. Each must end in an undisturbed study's table."""

import json
import random
import shutil
import subprocess
import time

from benchmarks.measure import CBAM, Bench, print_table

POOLINGS = ["none", "max"]
SETTINGS = {"data.train_size": 6000, "train.epochs": 25}
SEEDS = 4
KILLS = 200
# It decodes, fills the cache of a frozen stem, tunes, cross-validates and publishes.
PRETRAINED = {
    "model": {"backbone": "resnet18", "freeze": "all"},
    "attention": {"place": "stage", "stages": [4]},
    "train": {"epochs": 6},
    "study": {
        "seeds": 2,
        "vary": {"attention": ["none", "cbam"]},
        "tune": {"train.learning_rate": [0.001, 0.01]},
    },
}


def stress(bench: Bench) -> None:
    study = bench.scratch / "stress.yaml"
    study.write_text(
        json.dumps(SETTINGS | {"study": {"seeds": SEEDS, "vary": {"attention.pooling": POOLINGS}}})
    )

    pretrained = bench.scratch / "pretrained.yaml"
    pretrained.write_text(
        json.dumps(PRETRAINED | {"data": {"path": str(bench.photos(400)), "size": 128, "folds": 2}})
    )

    def scores(*arguments: object) -> list[list[float]]:
        return [
            row["scores"]
            for row in json.loads(bench.cbam("compare", "--format=json", *arguments).stdout)["variants"]
        ]

    def start(*arguments: object) -> subprocess.Popen[bytes]:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(
            [*CBAM, *map(str, arguments)],
            cwd=bench.scratch,
            env=bench.environment | {"CBAM_CHECKPOINT_SECONDS": "1"},
            **quiet,
        )

    expected = {each: scores(each, "--runs=undisturbed") for each in (study, pretrained)}
    kills, agree, moments = 0, [], random.Random(0)
    while kills < KILLS:
        which, runs = (pretrained, study)[len(agree) % 2], f"--runs=killed-{len(agree)}"
        shutil.rmtree(bench.cache, ignore_errors=True)
        while kills < KILLS:
            process = start("compare", which, runs)
            time.sleep(moments.uniform(0.5, 14))
            if process.poll() is not None:
                break
            process.kill()
            kills += process.wait() != 0
        agree.append(process.returncode <= 0 and scores(which, runs) == expected[which])

    sets = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    crowd = [
        start("train", *sets, f"--set=attention.pooling={pooling}", f"--seed={seed}", "--runs=crowd")
        for pooling in POOLINGS * 2
        for seed in range(SEEDS)
    ]
    statuses = [process.wait() for process in crowd]
    rows = [
        [f"{KILLS} SIGKILLs at random moments, over {len(agree)} studies", str(all(agree))],
        [
            "16 `cbam train` at once, each run twice",
            str(not any(statuses) and scores("--runs=crowd") == expected[study]),
        ],
    ]
    print_table("Mishaps", ["", "same table"], rows)
