"""`cbam init --data`: a study that is sound for these data, and short enough for a laptop."""

import json
import math
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cbam_cli.config.checking import checked
from cbam_cli.config.overrides import anchored
from cbam_cli.data.audit import Audit
from cbam_cli.data.split_names import UNSPLIT
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice
from cbam_cli.execution.resolving import TUNING_VALIDATION
from cbam_cli.report.display import listening
from cbam_cli.system import machine
from cbam_cli.text.words import plural, quoted, screenful

STUDY = "study.yaml"
RATES = (0.001, 0.003, 0.01)
VARIANTS = ("none", "se", "cbam")
SEEDS = 3
FOLDS = 5
ENOUGH_TO_TEST = 2000  # images; on fewer, a difference of a point or two stays unclear
SIDES = (224, 192, 160, 128, 96, 64)
MOST_EPOCHS, FEWEST_EPOCHS = 30, 5
UNEQUAL_CLASSES = 3  # the largest over the smallest
# Rough seconds of a core that multiplies matrices at LAPTOP_GFLOPS.
LAPTOP_GFLOPS, BUDGET = 90, 2 * 8 * 60
STEM_COST = 6.5e-7  # for each pixel of an image
CBAM_COST = 2.3e-6  # for each position of an image's last map, in an epoch
IMAGE_COST, EPOCH_COST, MODEL_COST, RUN_COST = 8e-6, 0.015, 0.1, 9


@dataclass(frozen=True)
class Proposal:
    images: int
    size: tuple[int, int]
    folds: int | None
    trained: int  # images, for each model
    epochs: int = MOST_EPOCHS

    @property
    def models(self) -> int:
        return len(VARIANTS) * len(RATES) * SEEDS * (self.folds or 1)

    @property
    def stem_seconds(self) -> float:
        return STEM_COST * self.images * math.prod(self.size)

    @property
    def core_seconds(self) -> float:
        positions = math.prod(self.size) / 32**2
        # Scoring an image costs about half as much as training on it.
        met = self.trained + 0.5 * TUNING_VALIDATION * self.images
        epoch = EPOCH_COST + met * (IMAGE_COST + CBAM_COST * positions / len(VARIANTS))
        return (
            self.stem_seconds
            + RUN_COST * len(VARIANTS) * SEEDS
            + self.models * (MODEL_COST + self.epochs * epoch)
        )


def write_study(data: Path, folder: Path, quiet: bool = False, listener: Listener | None = None) -> Path:
    target = folder / STUDY
    if os.path.lexists(target):
        raise InputError(f"{target}: is there already. Delete it, or name another folder")
    with listening(listener, quiet) as listener:
        # Under folds, the audit does not refuse a patient who is in two of the given splits.
        audit = Audit(checked(anchored({"data.path": str(data), "data.folds": 2}, Path())).data, listener)
        _require_usable(audit)
        proposal = proposed(audit)
        minutes = max(1, round(proposal.core_seconds * LAPTOP_GFLOPS / _gflops() / 60))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with target.open("x", encoding="utf-8") as file:
                file.write(_text(proposal, audit, _from(folder, data)))
        except OSError as error:
            raise InputError(f"{target}: cannot be written: {error.strerror}") from None
        for remark in audit.dataset.findings.remarks:
            listener(Notice(f"{audit.source.title}: {remark}", "warning"))
        found = f"{proposal.images:,} images in {len(audit.dataset.classes):,} classes"
        listener(Notice(f"{audit.source.title}: {found}. The study trains {proposal.models} models"))
        command = f"cbam compare {quoted(target)} --report"
        listener(Notice(f"it should take about {plural(minutes, 'minute')} on this CPU: {command}"))
    return target


def proposed(audit: Audit) -> Proposal:
    """From the data alone, so that the same data get the same study on any machine."""
    dataset, count = audit.dataset, len(audit.dataset.everything)
    tested = len(dataset.given.get("test", []))
    folds: int | None = None
    if tested < ENOUGH_TO_TEST or _groups_cross(audit):
        labels = dataset.everything.labels[np.unique(audit.sets)]
        folds = int(np.clip(np.bincount(labels).min(), 2, min(FOLDS, len(set(audit.groups or range(FOLDS))))))
    trained = count * (1 - 1 / folds) if folds else len(dataset.given["train"])
    if folds or "validation" not in dataset.given:
        trained *= 1 - TUNING_VALIDATION

    height, width = np.median(list(dataset.findings.sizes.elements()), axis=0)
    stretch = math.sqrt(np.clip(height / width, 1 / 3, 3))
    # The network shrinks an image 32 times, so small ones gain from being enlarged.
    for side in [each for each in SIDES if each <= max(SIDES[-1], 4 * math.sqrt(height * width))]:
        down, across = (32 * max(2, round(side * each / 32)) for each in (stretch, 1 / stretch))
        proposal = Proposal(count, (down, across), folds, int(trained))
        if (
            proposal.stem_seconds <= BUDGET / 2
            and replace(proposal, epochs=FEWEST_EPOCHS).core_seconds <= BUDGET
        ):
            break
    while proposal.core_seconds > BUDGET and proposal.epochs > FEWEST_EPOCHS:
        proposal = replace(proposal, epochs=proposal.epochs - 1)
    return proposal


def _require_usable(audit: Audit) -> None:
    if audit.problems:
        raise InputError(f"{audit.source.title}: cannot be trained on:{screenful(audit.problems)}")
    if (bands := audit.dataset.image_shape[2]) not in (1, 3):
        raise InputError(
            f"{audit.source.title}: has {bands} bands, but a pretrained network takes grey or colour images. "
            "`cbam init` writes configs/blocks.yaml, which trains from nothing and takes any bands"
        )


def _groups_cross(audit: Audit) -> bool:
    if not audit.groups or UNSPLIT in audit.dataset.given:
        return False
    by_split = [{audit.groups[row] for row in rows} for rows in audit.dataset.given.values()]
    return sum(map(len, by_split)) > len(set(audit.groups))


def _gflops() -> float:
    """Of the cores that the study can keep busy."""
    matrix, times = np.ones((1024, 1024), np.float32), []
    for _ in range(8):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * len(matrix) ** 3 / min(times) / 1e9 * min(1, len(VARIANTS) * SEEDS / machine.usable_cores())


def _from(folder: Path, data: Path) -> str:
    """A path in a config counts from its folder. One that lies within it stays relative."""
    path, start = data.expanduser().resolve(), folder.resolve()
    return (path.relative_to(start) if path.is_relative_to(start) else path).as_posix()


def _text(proposal: Proposal, audit: Audit, path: str) -> str:
    counts = audit.dataset.class_counts(np.arange(proposal.images))
    size = proposal.size[0] if len(set(proposal.size)) == 1 else list(proposal.size)
    lines = [
        "# Does attention help a pretrained network on these images? Run: cbam compare study.yaml --report",
        "data:",
        f"  path: {json.dumps(path, ensure_ascii=not path.isprintable())}",
        f"  size: {size}",
        f"  folds: {proposal.folds}  # every image is scored once, as there is no large test set apart"
        if proposal.folds
        else "",
        "  # If several images are of one patient, plant or site, pick that out of their paths:"
        if not audit.groups
        else "",
        r"  # group: 'patient(\d+)'" if not audit.groups else "",
        "model:",
        "  backbone: resnet18  # pretrained on ImageNet",
        "  freeze: all  # 2 would train the last two stages: more accurate, and some hundred times as slow",
        "attention:",
        "  place: stage",
        "  stages: [4]  # after the last stage, so all before it is computed only once",
        "train:",
        f"  epochs: {proposal.epochs}",
        "  schedule: cosine",
        "  class_weight: balanced  # the classes are unequal; judge with --metric balanced_accuracy"
        if max(counts) > UNEQUAL_CLASSES * min(counts)
        else "",
        "study:",
        f"  seeds: {SEEDS}",
        "  vary:",
        f"    attention: [{', '.join(VARIANTS)}]",
        "  tune:  # each variant chooses for itself, on validation images",
        f"    train.learning_rate: {list(RATES)}",
    ]
    return "".join(f"{line}\n" for line in lines if line)
