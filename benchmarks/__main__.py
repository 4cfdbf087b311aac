"""python -m benchmarks [SUITE ...]"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import calibration, commands, localisation, own_data, stress, training
from benchmarks.measure import PEERS, Bench
from cbam_cli.system import machine

SUITES = {
    suite.__name__: suite
    for suite in (
        *(training.epoch, training.process, training.study, training.wide, training.layers, training.deep),
        *(training.pretrained, own_data.frozen, own_data.outgrown, own_data.second_start, own_data.steps),
        *(commands.commands, commands.large, commands.cluster, stress.kills, stress.crowd),
        *(calibration.coverage, calibration.folds_coverage, localisation.localisation),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time cbam beside its peers, and print Markdown tables.")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default, all")
    parser.add_argument("--scratch", type=Path, help="a folder to keep the runs in")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has torch")
    parser.add_argument("--jax-python", default=sys.executable, help="a Python that has flax and optax")
    parser.add_argument("--peer", action="append", choices=PEERS, help="time only this peer; repeatable")
    parser.add_argument("--scans", type=Path, help="a folder of a few thousand JPEGs, such as the MRI set")
    parser.add_argument("--small-files", type=Path, help="a folder of many small images, such as CIFAR-10's")
    options = parser.parse_args()
    if unknown := set(options.suites) - SUITES.keys():
        parser.error(f"no suite is called {min(unknown)}")

    print(f"{machine.cpu_name()}, {machine.usable_cores()} cores\n")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            options.scratch or Path(scratch),
            options.rounds,
            options.torch_python,
            options.jax_python,
            options.peer or (),
            options.scans and options.scans.resolve(),
            options.small_files and options.small_files.resolve(),
        )
        for name in options.suites or SUITES:
            SUITES[name](bench)


if __name__ == "__main__":
    main()
