"""One model's training, epoch by epoch, on a compiled program that later runs reuse."""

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
from cbam_cli.data.dataset import Pixels, Split
from cbam_cli.errors import RunError
from cbam_cli.metrics.tally import Floats
from cbam_cli.models.building import build_model
from cbam_cli.plugins import BACKBONES
from cbam_cli.training.devices import Device
from cbam_cli.training.epoch_plan import plan_epoch
from cbam_cli.training.inference import Inference
from cbam_cli.training.loop import Loop
from cbam_cli.training.network import Network
from cbam_cli.training.noise import reseed_noise
from cbam_cli.training.norm_statistics import NormStatistics, images_to_measure

VERSIONS = {"tensorflow": tf.__version__, "keras": keras.__version__, "numpy": np.__version__}


class DivergedError(RunError):
    pass


@dataclass(frozen=True)
class Program:
    loop: Loop
    norms: NormStatistics
    inference: Inference


_programs: dict[str, Program] = {}  # by architecture; the pool retires a worker before this grows large


class Session:
    def __init__(
        self, config: Config, splits: dict[str, Split], classes: int, device: Device, architecture: str
    ) -> None:
        self.config, self.splits, self._classes = config, splits, classes
        self._model = build_model(config, splits["train"].images.shape[1:], classes)
        self._starting_weights = self._model.get_weights()
        if architecture not in _programs:
            is_small = BACKBONES[config.model.backbone].is_small
            network = Network(self._model, is_small=is_small, on_gpu=device.name != "cpu")
            norms = NormStatistics(network, config.train.batch_size)
            _programs[architecture] = Program(Loop(network, config.train), norms, Inference(network))
        self._program = _programs[architecture]
        self._loop = self._program.loop
        self._loop.restart(self._model)
        self._resident = self._loop.resident(splits["train"])

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        # A plug-in may load its layers once, and put the same ones into the next run's model.
        self._model.set_weights(self._starting_weights)

    @property
    def network(self) -> Network:
        return self._loop.network

    @property
    def state_format(self) -> str:
        """A state fits only the layout that made it, which orders the head's rows, and its Keras."""
        return f"{type(self.network.layout).__name__}, Keras {keras.__version__}"

    def state(self) -> list[NDArray[Any]]:
        return [variable.numpy() for variable in self._loop.variables]

    def restore(self, state: list[NDArray[Any]]) -> None:
        for variable, value in zip(self._loop.variables, state, strict=True):
            variable.assign(value)

    def train_epoch(self, epoch: int, report: Callable[[float], None]) -> dict[str, float]:
        """Epochs count from 1. `report` hears what share of this one is done."""
        config, train = self.config, self.splits["train"]
        plan = plan_epoch(config.train, train, self._classes, config.seed, epoch)
        self._loop.compile(self._resident, plan)
        reseed_noise(self.network.noise, config.seed, epoch)
        started = time.perf_counter()
        loss, accuracy = self._loop.epoch(self._resident, plan, report)
        seconds = round(time.perf_counter() - started, 4)
        _require_finite(math.isfinite(loss) and np.isfinite(self.network.flat.numpy()).all(), epoch)
        count = images_to_measure(len(train), epoch, is_last=epoch == config.train.epochs)
        self._program.norms.measure(train.images, config.seed, count)
        return {"epoch": epoch, "train_loss": loss, "train_accuracy": accuracy, "seconds": seconds}

    def logits(self, images: Pixels, epoch: int) -> Floats:
        logits = self._program.inference.logits(images)
        _require_finite(np.isfinite(logits).all(), epoch)
        return logits

    def trained_model(self) -> keras.Model:
        self.network.store(self._model)
        return self._model


def _require_finite(is_finite: Any, epoch: int) -> None:
    if not is_finite:
        raise DivergedError(
            f"the loss or a weight became NaN or infinite in epoch {epoch}. Try a lower train.learning_rate"
        )
