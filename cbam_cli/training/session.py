"""One run's training, epoch by epoch, on a compiled program that later runs reuse."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.config.schema import Config
from cbam_cli.data.dataset import Dataset, Split
from cbam_cli.errors import RunError
from cbam_cli.gate_maps import GateSamples
from cbam_cli.training import gates, scores
from cbam_cli.training.devices import Device
from cbam_cli.training.epoch_plan import plan_epoch
from cbam_cli.training.inference import Floats, Inference
from cbam_cli.training.loop import Loop
from cbam_cli.training.measures import multiply_adds
from cbam_cli.training.model import build_model
from cbam_cli.training.network import Network
from cbam_cli.training.seeding import reseed_noise


@dataclass(frozen=True)
class Program:
    loop: Loop
    inference: Inference
    multiply_adds: int


_programs: dict[str, Program] = {}  # by architecture; the pool retires a worker before this grows large


class Session:
    def __init__(self, config: Config, dataset: Dataset, device: Device, architecture: str) -> None:
        self.config, self.dataset = config, dataset
        self.model = build_model(config, dataset.image_shape, len(dataset.classes))
        if architecture not in _programs:
            _programs[architecture] = _program(self.model, config, device)
        self.program = _programs[architecture]
        self.program.loop.restart(self.model)
        self._resident = self.program.loop.resident(dataset.train)

    @property
    def state_format(self) -> str:
        """A state fits only the layout that made it, which orders the head's rows, and its Keras."""
        return f"{type(self.program.loop.network.layout).__name__}, Keras {keras.__version__}"

    def state(self) -> list[NDArray[Any]]:
        return [variable.numpy() for variable in self.program.loop.variables]

    def restore(self, state: list[NDArray[Any]]) -> None:
        for variable, value in zip(self.program.loop.variables, state, strict=True):
            variable.assign(value)

    def epoch(self, epoch: int, report: Callable[[float], None]) -> dict[str, float]:
        """Trains and scores an epoch, counted from 1. Given a validation set, the test set comes last."""
        config, dataset, loop = self.config, self.dataset, self.program.loop
        plan = plan_epoch(config.train, dataset.train, len(dataset.classes), config.seed, epoch)
        loop.compile(self._resident, plan)
        reseed_noise(loop.network.noise, config.seed, epoch)
        started = time.perf_counter()
        loss, accuracy = loop.epoch(self._resident, plan, report)
        row = {"epoch": epoch, "train_loss": loss, "train_accuracy": accuracy}
        row["seconds"] = round(time.perf_counter() - started, 4)
        inference = self.program.inference
        if dataset.validation:
            row |= _scored("validation", inference.logits(dataset.validation.images), dataset.validation)
        if epoch == config.train.epochs:
            self._test_logits, self._gates = gates.watched(inference, dataset.test.images)
            row |= _scored("test", self._test_logits, dataset.test)
        elif not dataset.validation:
            row |= _scored("test", inference.logits(dataset.test.images), dataset.test)
        if not (all(map(math.isfinite, row.values())) and np.isfinite(loop.network.flat.numpy()).all()):
            raise RunError(
                f"the loss or a weight became NaN or infinite in epoch {epoch}. "
                "Try a lower train.learning_rate"
            )
        return row

    def findings(self) -> dict[str, Any]:
        """What is recorded about the model, after its last epoch."""
        return {
            "parameters": self.model.count_params(),
            "multiply_adds": self.program.multiply_adds,
            "class_accuracy": scores.class_accuracies(self._test_logits, self.dataset.test.labels),
            "gates": list(self._gates),
            "inactive": [name for name, each in self._gates.items() if each.inactive],
            "versions": {"tensorflow": tf.__version__, "keras": keras.__version__, "numpy": np.__version__},
        }

    def gate_samples(self) -> GateSamples:
        samples = self.dataset.test.take(gates.sample_rows(self.dataset.test.labels))
        return GateSamples(
            samples.images, samples.labels, gates.gate_maps(self.program.inference, samples.images)
        )

    def trained_model(self) -> keras.Model:
        self.program.loop.network.store(self.model)
        return self.model


def _scored(name: str, logits: Floats, split: Split) -> dict[str, float]:
    return {f"{name}_{metric}": value for metric, value in scores.scores(logits, split.labels).items()}


def _program(model: keras.Model, config: Config, device: Device) -> Program:
    on_cpu = device.name == "cpu"
    built_in = isinstance(config.attention.layer, str)
    network = Network(
        model, use_batch_last=on_cpu and built_in and config.model.backbone == "tiny", on_gpu=not on_cpu
    )
    return Program(Loop(network, config.train), Inference(network), multiply_adds(model))
