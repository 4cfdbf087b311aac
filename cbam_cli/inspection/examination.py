"""A trained model's layers, its mistakes, its gates, and how much it relies on them."""

from dataclasses import replace

import keras
import numpy as np

from cbam_cli.config.schema import Config
from cbam_cli.data.dataset import Dataset, Integers
from cbam_cli.events import Listener
from cbam_cli.inspection import gates
from cbam_cli.inspection.findings import Examination, GateFinding, GateSamples, LayerFinding
from cbam_cli.inspection.gate_reader import GateReader, gate_sources
from cbam_cli.inspection.grad_cam import grad_cam
from cbam_cli.inspection.summary import optional
from cbam_cli.metrics.tally import Floats
from cbam_cli.training.devices import Device
from cbam_cli.training.network import Network
from cbam_cli.training.stem import Stem

MISTAKES = 10


def examine(
    model: keras.Model,
    config: Config,
    dataset: Dataset,
    splits: dict[str, Integers],
    device: Device,
    listener: Listener,
) -> Examination:
    train, test = (dataset.everything.subset(splits[name]) for name in ("train", "test"))
    meets_every_image = gate_sources(model) or config.data.folds
    if config.is_pretrained and meets_every_image and (stem := Stem.of(model)):
        network = Network(stem.rest, takes_pixels=False)
        features = stem.features(config, dataset, splits, device)
        train = features.subset(splits["train"], train.labels)
        test = features.subset(splits["test"], test.labels)
    else:
        network = Network(model)
    reader, classes = GateReader(network), model.output.shape[-1]
    guesses, chances, statistics = gates.watched(reader, test, classes)

    wrong = np.flatnonzero(guesses != test.labels)
    examples = gates.sample_rows(test.labels)
    rows = np.concatenate([examples, wrong[np.argsort(chances[wrong], kind="stable")[:MISTAKES]]])
    pictured = dataset.everything.take(splits["test"][rows])
    samples = GateSamples(pictured.images, pictured.labels, gates.gate_maps(reader, test.images[rows], model))

    with optional("Grad-CAM could not be drawn", listener):
        # For a mistake, it is the evidence for the wrong answer that explains it.
        shown = np.concatenate([test.labels[examples], guesses[rows[len(examples) :]]])
        samples = replace(samples, grad_cam=grad_cam(model, samples.images, shown))

    def accuracy_with(fixed: dict[str, Floats]) -> float:
        batches = GateReader(network, fixed).batches(test.images)
        return float(np.mean(np.concatenate([logits.argmax(axis=1) for logits, _ in batches]) == test.labels))

    on_training = gates.watched(reader, train, classes).statistics if statistics else {}
    means = {name: each.mean[None] for name, each in on_training.items()}
    findings = [
        GateFinding(
            name,
            mean=float(each.mean.mean()),
            spread=each.spread,
            inactive=each.inactive,
            knocked_out_accuracy=accuracy_with({name: means[name]}),
            by_class=each.by_class,
        )
        for name, each in statistics.items()
    ]
    if len(findings) > 1:
        without_gates = accuracy_with(means)
    else:
        without_gates = findings[0].knocked_out_accuracy if findings else 1 - len(wrong) / len(test)
    return Examination(
        layers=[
            LayerFinding(
                each.name,
                type(each).__name__,
                keras.tree.flatten(each.output)[0].shape[1:],
                each.count_params(),
            )
            for each in model.layers
        ],
        answers=np.stack([test.labels, guesses], axis=1),
        samples=samples,
        example_count=len(examples),
        guesses=guesses[rows],
        gates=findings,
        accuracy_without_gates=without_gates,
    )
