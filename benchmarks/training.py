"""Training beside the peers. Contenders take turns, so that a slow spell of the machine hits them all."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from benchmarks.measure import OURS, ROOT, Bench, Measurement, print_table, spread
from cbam_cli.system import machine

COMBINATION = ["attention.pooling=combination"]
BOTH = [*COMBINATION, "attention.spatial=true"]
CORES = {"one core": 0, "all cores": None}
PRECISIONS = list(OURS) if machine.has_bfloat16() else ["cbam"]
SUBSET = 24_000
WIDE = {
    **{pooling: ([f"attention.pooling={pooling}"], SUBSET) for pooling in ("none", "max", "avg")},
    "merge: logits": ([*COMBINATION, "attention.merge=logits"], SUBSET),
    "reduction: 1": ([*COMBINATION, "attention.reduction=1"], SUBSET),
    "spatial alone": (["attention.pooling=none", "attention.spatial=true"], SUBSET),
    "kernel 7 with norm": ([*BOTH, "attention.spatial_kernel=7", "attention.spatial_norm=true"], SUBSET),
    "direct": ([*BOTH, "attention.spatial_conv=direct"], SUBSET),
    "direct, kernel 7": ([*BOTH, "attention.spatial_conv=direct", "attention.spatial_kernel=7"], SUBSET),
    **{order: ([*BOTH, f"attention.order={order}"], SUBSET) for order in ("spatial-first", "parallel")},
    **{block: ([f"attention.block={block}"], SUBSET) for block in ("eca", "coordinate", "simam")},
    **{f"batch {size}": ([*COMBINATION, f"train.batch_size={size}"], 24_576) for size in (8, 128, 1024)},
    **{f"width {width}": ([*COMBINATION, f"model.width={width}"], SUBSET) for width in (8, 64, 128)},
    "96×96 images, with spatial": ([*BOTH, "data.size=96"], 4_000),
    "500 images": (COMBINATION, 500),
    "600,000 images": (COMBINATION, 600_000),
}


def in_turns(
    bench: Bench, contenders: list[str], sets: list[str], count: int, rounds: int, core: int | None = None
) -> dict[str, list[Measurement]]:
    contenders = [each for each in contenders if each in OURS or not bench.peers or each in bench.peers]
    results: dict[str, list[Measurement]] = {contender: [] for contender in contenders}
    for _ in range(rounds):
        for contender in contenders:
            results[contender].append(bench.train(contender, sets, count, core))
    return results


def print_ranking(title: str, results: dict[str, list[Measurement]], quantity: str) -> None:
    times = {name: [getattr(each, quantity) for each in found] for name, found in results.items()}
    rows = [
        [
            name,
            spread(times[name]),
            f"{median(times[name]) / median(times['cbam']):.1f}×",
            f"{max(each.peak_bytes for each in found) / 1e6:,.0f}",
            f"{100 * median(each.accuracy for each in found):.2f}",
        ]
        for name, found in results.items()
    ]
    print_table(title, ["", "seconds", "against cbam", "peak MB", "test %"], rows)


def epoch(bench: Bench) -> None:
    contenders = ["cbam", "torch.compile", "PyTorch", "JAX", "tuned Keras", "stock Keras"]
    for name, sets in (("combination", COMBINATION), ("combination+spatial", BOTH)):
        results = in_turns(bench, contenders, [*sets, "train.epochs=3"], 60_000, bench.rounds)
        print_ranking(f"A steady epoch of {name}", results, "epoch")


def process(bench: Bench) -> None:
    results = in_turns(bench, ["cbam", "stock Keras"], COMBINATION, 60_000, bench.rounds)
    print_ranking("A whole process: combination, 10 epochs", results, "seconds")


def study(bench: Bench) -> None:
    """A peer's time is summed from three epochs of each variant, timed two at once with a core each."""
    peers = bench.peers or ("torch.compile", "JAX")
    times: dict[str, list[float]] = {name: [] for name in ("cbam", *peers)}
    for _ in range(bench.rounds):
        shutil.rmtree(bench.scratch / "study", ignore_errors=True)
        ours = bench.cbam(
            "compare", ROOT / "configs/ablation.yaml", "--format=json", "--device=cpu", "--runs=study"
        )
        times["cbam"].append(ours.seconds)
        variants = [each["config"]["attention"] for each in json.loads(ours.stdout)["variants"]]
        for peer in peers:
            with ThreadPoolExecutor(2) as cores:
                halves = cores.map(
                    partial(_steady_seconds, bench, peer), (variants[::2], variants[1::2]), (0, 1)
                )
                times[peer].append(sum(halves) / 2)
    rows = [
        [name, spread(each), f"{median(each) / median(times['cbam']):.1f}×"] for name, each in times.items()
    ]
    title = "The 40 runs of configs/ablation.yaml; for a peer, its steady epochs only"
    print_table(title, ["", "seconds", "against cbam"], rows)


def _steady_seconds(bench: Bench, peer: str, variants: list[dict[str, object]], core: int) -> float:
    """For five seeds of ten epochs, without starting, compiling or scoring."""
    total = 0.0
    for each in variants:
        sets = [f"attention.{key}={each[key]}" for key in ("pooling", "spatial")]
        total += 5 * 10 * bench.train(peer, [*sets, "train.epochs=3"], core=core).epoch
    return total


def wide(bench: Bench) -> None:
    rows = []
    for name, (sets, count) in WIDE.items():
        epochs = f"train.epochs={2 if count > 60_000 else 4}"
        ours, theirs = (bench.train(each, [*sets, epochs], count) for each in ("cbam", "tuned Keras"))
        ratios = [f"{theirs.epoch / ours.epoch:.1f}×", f"{theirs.seconds / ours.seconds:.1f}×"]
        rows.append(
            [name, f"{ours.epoch:.3f}", f"{theirs.epoch:.3f}", *ratios, f"{ours.peak_bytes / 1e6:,.0f}"]
        )
    header = ["setting", "cbam epoch, s", "tuned Keras epoch, s", "ratio", "whole process", "cbam peak MB"]
    print_table("Other settings of the tiny backbone", header, rows)


def layers(bench: Bench) -> None:
    rows = []
    for name in ("max", "kernel 7 with norm", "eca", "coordinate", "simam"):
        sets, count = WIDE[name]
        ours, theirs = (
            bench.train(each, [*sets, "train.epochs=4"], count) for each in ("public layers", "tuned Keras")
        )
        rows.append([name, f"{ours.epoch:.2f}", f"{theirs.epoch:.2f}", f"{theirs.epoch / ours.epoch:.1f}×"])
    print_table(
        "An epoch under tuned Model.fit", ["block", "cbam's layers, s", "stock layers, s", "ratio"], rows
    )


def deep(bench: Bench) -> None:
    contenders = [*PRECISIONS, "PyTorch", "torch.compile", "Keras with oneDNN", "tuned Keras"]
    for backbone, block in (("convnet", ["attention.pooling=avg"]), ("resnet", BOTH)):
        sets = [*block, f"model.backbone={backbone}", "train.batch_size=64", "train.epochs=6"]
        for cores, core in CORES.items():
            results = in_turns(bench, contenders, sets, 1_920, bench.rounds, core)
            print_ranking(f"A steady epoch of {backbone}, on 1,920 images and {cores}", results, "epoch")


def pretrained(bench: Bench) -> None:
    sets = ["attention=none", "model.backbone=resnet18", "data.size=224", "train.epochs=2"]
    for cores, core in CORES.items():
        results = in_turns(bench, [*PRECISIONS, "PyTorch", "torch.compile"], sets, 64, bench.rounds, core)
        print_ranking(f"Two steady steps of ResNet-18 at 224×224, on {cores}", results, "epoch")
