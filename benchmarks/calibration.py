"""How often the intervals miss, on real predictions. The figures are in docs/comparing.md."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from multiprocessing import get_context

import numpy as np

import cbam_cli
from benchmarks.measure import Bench, print_table
from cbam_cli.analysis.comparison import FOLDS_WIDENING
from cbam_cli.analysis.statistics import difference
from cbam_cli.config.loading import load_config
from cbam_cli.config.schema import Data
from cbam_cli.data.dataset import Dataset, Split
from cbam_cli.data.loading import load
from cbam_cli.data.source import Source
from cbam_cli.data.splits import partitions_of
from cbam_cli.metrics import METRICS
from cbam_cli.metrics.tally import Tally

VARIANTS = {
    "none": {"attention.pooling": "none"},
    "combination+spatial": {"attention.pooling": "combination", "attention.spatial": "true"},
    "convnet": {
        "attention.pooling": "none",
        "model.backbone": "convnet",
        "model.width": "8",
        "model.stem_stride": "2",
    },
}
DRAWS = 2000
SUBSET_SIZE, FOLDS = 200, 5
Learner = Callable[[Split, Split, int], np.ndarray]  # from training and test images and a seed, to guesses


def misses(right: list[np.ndarray], truth: float, covers_images: bool, widening: float = 1) -> bool:
    """`right` is (seeds, images) for the baseline and for the variant. No interval counts as a miss."""
    units, scores, deviations = np.arange(right[0].shape[1]), [], []
    for each in right:
        tallies = [Tally(np.ones_like(units), row.astype(np.int64), 2, np.empty, units) for row in each]
        scores.append(dict(enumerate(each.mean(axis=1))))
        deviations.append({seed: tally.deviations(METRICS["accuracy"]) for seed, tally in enumerate(tallies)})
    _, test = difference(*scores, tuple(deviations) if covers_images else None, widening)
    return test is None or not test.low <= truth <= test.high


def coverage(bench: Bench) -> None:
    """20 seeds on 3,000 MNIST images; test sets are drawn from 30,000 others."""
    everything, path = load(Source("mnist")).everything, bench.scratch / "coverage.npz"
    train, test = everything.take(np.arange(3000)), everything.take(np.arange(30_000, 60_000))
    np.savez(path, x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels)
    study = {
        "data": {"path": path, "validation": 0.1},
        "train.epochs": 4,
        "study": {"seeds": 20, "variants": VARIANTS},
    }
    runs, right = bench.scratch / "coverage", {}
    for row in cbam_cli.compare(study, runs=runs, quiet=True).rows:
        found = [run.predictions() for run in cbam_cli.list_runs(runs) if run.id == row["id"]]
        right[row["variant"]] = np.array([each.probabilities.argmax(axis=1) == each.labels for each in found])
    rows, random = [], np.random.default_rng(0)
    for name in list(VARIANTS)[1:]:
        truth = right[name].mean() - right["none"].mean()
        for size in (200, 400, 2000):
            cells = []
            for seeds in (3, 5, 10, 20):
                missed = np.zeros(2)
                for _ in range(DRAWS):
                    chosen = np.ix_(
                        random.choice(20, seeds, replace=False), random.choice(len(test), size, replace=False)
                    )
                    drawn = [right[each][chosen] for each in ("none", name)]
                    missed += [misses(drawn, truth, covers_images) for covers_images in (True, False)]
                cells.append("{:.1f} ({:.1f})".format(*100 * missed / DRAWS))
            rows.append([name, f"{size:,}", *cells])
    header = ["against none", "test images", "3 seeds", "5 seeds", "10 seeds", "20 seeds"]
    print_table("Per cent of intervals that miss (and if they covered seeds alone)", header, rows)


def folds_coverage(bench: Bench) -> None:
    """Disjoint subsets of MNIST, each cross-validated. The truth is the mean difference over all of them."""
    networks: list[Learner] = [partial(_network, name) for name in list(VARIANTS)[:2]]
    studies = [  # the learners, the subsets and the seeds
        ("combination+spatial against none", networks, 120, 5),
        ("nearest neighbour against ridge regression", [partial(_ridge, 10), _nearest], 200, 20),
        ("a weaker against a stronger ridge penalty", [partial(_ridge, 10), partial(_ridge, 1)], 200, 20),
    ]
    rows = []
    for number, (name, learners, subsets, most_seeds) in enumerate(studies, 1):
        if not (path := bench.scratch / f"folds-{number}.npy").exists():
            with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
                np.save(path, list(pool.map(partial(_cross_validated, learners, most_seeds), range(subsets))))
        right = np.load(path)  # (subsets, learners, seeds, images)
        truth, cells = right[:, 1].mean() - right[:, 0].mean(), []
        for seeds in (3, 5, 10, 20):
            missed = [
                100 * np.mean([misses(list(pair[:, :seeds]), truth, True, widening) for pair in right])
                for widening in (FOLDS_WIDENING, 1)
            ]
            cells.append("{:.1f} ({:.1f})".format(*missed) if seeds <= most_seeds else "")
        rows.append([name, str(subsets), *cells])
    header = ["", "subsets", "3 seeds", "5 seeds", "10 seeds", "20 seeds"]
    print_table("Per cent of intervals that miss (and without widening)", header, rows)


@cache
def _mnist() -> Dataset:
    return load(Source("mnist"))


def _cross_validated(learners: list[Learner], seeds: int, number: int) -> list[np.ndarray]:
    rows = np.random.default_rng(0).permutation(70_000)[number * SUBSET_SIZE : (number + 1) * SUBSET_SIZE]
    subset = replace(
        _mnist(), everything=_mnist().everything.take(rows), given={"all": np.arange(SUBSET_SIZE)}
    )
    right = [np.zeros((seeds, SUBSET_SIZE), bool) for _ in learners]
    for seed in range(seeds):
        for partition in partitions_of(subset, Data(folds=FOLDS), seed):
            train, test = (subset.everything.take(partition.rows[split]) for split in ("train", "test"))
            for learner, each in zip(learners, right, strict=True):
                each[seed, partition.rows["test"]] = learner(train, test, seed) == test.labels
    return right


def _network(name: str, train: Split, test: Split, seed: int) -> np.ndarray:
    from cbam_cli.execution import framework

    framework.start()
    from cbam_cli.training import devices
    from cbam_cli.training.session import Session

    config = load_config({}, VARIANTS[name] | {"seed": seed, "train.learning_rate": 0.005, "train.epochs": 6})
    dataset = Dataset.joined(_mnist().classes, {"train": train, "test": test})
    with Session(config, dataset, dataset.given, devices.select("cpu", 1, True)) as session:
        for epoch in range(1, config.train.epochs + 1):
            session.train_epoch(epoch, lambda _: None)
        return session.logits("test", config.train.epochs).argmax(axis=1)


# Without noise of their own, these are the hardest case: the seeds differ only in their folds.
def _ridge(penalty: float, train: Split, test: Split, seed: int) -> np.ndarray:
    known, new = (each.images.reshape(len(each), -1) / 255 for each in (train, test))
    weights = np.linalg.solve(known @ known.T + penalty * np.eye(len(known)), np.eye(10)[train.labels])
    return (new @ known.T @ weights).argmax(axis=1)


def _nearest(train: Split, test: Split, seed: int) -> np.ndarray:
    known, new = (each.images.reshape(len(each), -1) / 255 for each in (train, test))
    return train.labels[(np.square(known).sum(axis=1) - 2 * new @ known.T).argmin(axis=1)]
