"""Looks into a trained model: its layers, its mistakes, its gates, and how much it relies on them."""

from functools import cache
from pathlib import Path

import keras
import numpy as np

from cbam_cli.data.dataset import Dataset, Pixels
from cbam_cli.errors import InputError
from cbam_cli.gate_maps import Examination, GateFinding, GateSamples
from cbam_cli.training import gates, scores
from cbam_cli.training.inference import Floats, Inference
from cbam_cli.training.network import Network

MISTAKES = 10


def open_model(path: Path) -> keras.Model:
    try:
        return keras.models.load_model(path)
    except (ValueError, OSError, KeyError, TypeError) as error:
        raise InputError(f"{path}: cannot be opened: {str(error).splitlines()[0][:300]}") from None


@cache
def inference_for(path: Path) -> Inference:
    return Inference(Network(open_model(path)))


def probabilities(inference: Inference, images: Pixels) -> Floats:
    return np.exp(scores.log_probabilities(inference.logits(images)))


def examine(model: keras.Model, dataset: Dataset) -> Examination:
    network, test = Network(model), dataset.test
    inference = Inference(network)
    logits, statistics = gates.watched(inference, test.images)
    chances = scores.log_probabilities(logits)
    guesses = logits.argmax(axis=1)
    confusion = np.zeros((len(dataset.classes),) * 2, np.int64)
    np.add.at(confusion, (test.labels, guesses), 1)

    wrong = np.flatnonzero(guesses != test.labels)
    worst = wrong[np.argsort(chances[wrong, test.labels[wrong]], kind="stable")[:MISTAKES]]
    examples = gates.sample_rows(test.labels)
    rows = np.concatenate([examples, worst])
    samples = GateSamples(test.images[rows], test.labels[rows], gates.gate_maps(inference, test.images[rows]))

    on_training = gates.watched(inference, dataset.train.images)[1] if statistics else {}
    means = {name: each.mean[None] for name, each in on_training.items()}

    def accuracy_with(fixed: dict[str, Floats]) -> float:
        return scores.scores(Inference(network, fixed).logits(test.images), test.labels)["accuracy"]

    by_class = _channel_gates_by_class(
        inference, dataset, [each.name for each in samples.maps if not each.is_spatial]
    )
    findings = [
        GateFinding(
            name,
            float(each.mean.mean()),
            each.spread,
            each.inactive,
            accuracy_with({name: means[name]}),
            by_class.get(name),
        )
        for name, each in statistics.items()
    ]
    return Examination(
        layers=[
            (each.name, type(each).__name__, each.output.shape[1:], each.count_params())
            for each in model.layers
        ],
        confusion=confusion,
        samples=samples,
        example_count=len(examples),
        guesses=guesses[rows],
        gates=findings,
        accuracy_without_gates=findings[0].knocked_out_accuracy if len(means) == 1 else accuracy_with(means),
    )


def _channel_gates_by_class(inference: Inference, dataset: Dataset, names: list[str]) -> dict[str, Floats]:
    if not names:
        return {}
    batches = [
        {name: found[name][:, 0, 0] for name in names} for _, found in inference.batches(dataset.test.images)
    ]
    counts = np.bincount(dataset.test.labels, minlength=len(dataset.classes))[:, None]
    means: dict[str, Floats] = {}
    for name in names:
        values = np.concatenate([batch[name] for batch in batches])
        sums = np.zeros((len(counts), values.shape[1]))
        np.add.at(sums, dataset.test.labels, values)
        means[name] = sums / np.where(counts, counts, np.nan)
    return means
