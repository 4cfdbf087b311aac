"""Mishaps in greater numbers than the tests can afford. Each must end in an undisturbed study's table."""

import json
import random
import subprocess
import time

from benchmarks.measure import CBAM, Bench, print_table

POOLINGS = ["none", "max"]
SETTINGS = {"data.train_size": 6000, "train.epochs": 25}
SEEDS = 4


def stress(bench: Bench) -> None:
    study = bench.scratch / "stress.yaml"
    study.write_text(
        json.dumps(SETTINGS | {"study": {"seeds": SEEDS, "vary": {"attention.pooling": POOLINGS}}})
    )

    def scores(*arguments: object) -> list[list[float]]:
        return [
            row["scores"]
            for row in json.loads(bench.cbam("compare", "--format=json", *arguments).stdout)["variants"]
        ]

    def start(*arguments: object) -> subprocess.Popen[bytes]:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([*CBAM, *map(str, arguments)], cwd=bench.scratch, **quiet)

    expected, moments = scores(study, "--runs=undisturbed"), random.Random(0)
    kills, studies, agree = 0, 0, []
    while kills < 30:
        process = start("compare", study, f"--runs=killed-{studies}")
        time.sleep(moments.uniform(2, 11))
        kills += process.poll() is None
        process.kill()
        if process.wait() == 0 or kills == 30:
            agree.append(scores(study, f"--runs=killed-{studies}") == expected)
            studies += 1

    sets = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    crowd = [
        start("train", *sets, f"--set=attention.pooling={pooling}", f"--seed={seed}", "--runs=crowd")
        for pooling in POOLINGS * 2
        for seed in range(SEEDS)
    ]
    statuses = [process.wait() for process in crowd]
    rows = [
        [f"30 SIGKILLs at random moments, over {studies} studies", str(all(agree))],
        [
            "16 `cbam train` at once, each run twice",
            str(not any(statuses) and scores("--runs=crowd") == expected),
        ],
    ]
    print_table("Mishaps", ["", "same table"], rows)
