"""What a variant's stored answers say of each class, and of each image, over its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cbam_cli.metrics.tally import Floats, Integers
from cbam_cli.runs.predictions import StoredAnswers

FALSE_RATES = np.unique(np.concatenate([[0], np.geomspace(1e-4, 0.05, 25), np.linspace(0.05, 1, 39)]))


@dataclass(frozen=True)
class Breakdown:
    scores: dict[str, Floats]  # by name, each class's mean over the seeds; NaN where it is undefined
    true_rates: Floats  # (classes, FALSE_RATES): ROC curves, averaged vertically
    answers: Integers  # the true and the guessed class, for each image in each seed
    images: NDArray[np.generic]  # each answer's file name or row
    chances: Floats  # each answer's probability for the true class

    @classmethod
    def of(cls, runs: Sequence[StoredAnswers]) -> Breakdown:
        scores, curves, answers, images, chances = [], [], [], [], []
        for run in runs:
            found, tally = run.predictions(), run.tally()
            scores.append(tally.class_scores())
            curves.append(
                [roc(each, found.labels == index) for index, each in enumerate(found.probabilities.T)]
            )
            answers.append(np.stack([found.labels, tally.guesses], axis=1))
            images.append(found.images)
            chances.append(found.probabilities[np.arange(len(found.labels)), found.labels])
        return cls(
            {name: np.mean([each[name] for each in scores], axis=0) for name in scores[0]},
            np.mean(curves, axis=0),
            *map(np.concatenate, (answers, images, chances)),
        )


@dataclass(frozen=True)
class Mistake:
    image: str | int
    label: int
    guess: int  # the commonest wrong one
    share_wrong: float  # of the runs
    chance: float  # the mean probability of the true class


def roc(scores: Floats, is_member: NDArray[np.bool_]) -> Floats:
    """The true positive rate at each of FALSE_RATES. Tied scores make a slope."""
    if is_member.all() or not is_member.any():
        return np.full(len(FALSE_RATES), np.nan)
    order = np.argsort(-scores)
    ends = np.append(np.diff(scores[order]) != 0, True)
    true, false = (
        np.append(0, np.cumsum(each[order])[ends] / each.sum()) for each in (is_member, ~is_member)
    )
    return np.asarray(np.interp(FALSE_RATES, false, true))


def worst_mistakes(breakdowns: Sequence[Breakdown], most: int) -> list[Mistake]:
    """The images that the runs, taken together, gave the least chance of being what they are."""
    answers, images, chances = (
        np.concatenate([getattr(each, key) for each in breakdowns])
        for key in ("answers", "images", "chances")
    )
    names, image_of = np.unique(images, return_inverse=True)
    counts, is_wrong = np.bincount(image_of), answers[:, 0] != answers[:, 1]
    chance, share_wrong = (np.bincount(image_of, each) / counts for each in (chances, is_wrong))
    mistakes = []
    for image in [each for each in np.argsort(chance, kind="stable") if share_wrong[each]][:most]:
        wrong = answers[(image_of == image) & is_wrong]
        guess = int(np.bincount(wrong[:, 1]).argmax())
        mistakes.append(
            Mistake(
                names[image].item(), int(wrong[0, 0]), guess, float(share_wrong[image]), float(chance[image])
            )
        )
    return mistakes
