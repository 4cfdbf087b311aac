"""One model's training, epoch by epoch, on a compiled program that later runs reuse."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from cbam_cli.config.schema import Config, changed_settings
from cbam_cli.data.dataset import Dataset, Integers
from cbam_cli.data.weights import Weights
from cbam_cli.errors import RunError
from cbam_cli.metrics.tally import Floats
from cbam_cli.models.building import build_model
from cbam_cli.models.memory import require_room_for_batch
from cbam_cli.plugins import BACKBONES
from cbam_cli.training.devices import Device
from cbam_cli.training.epoch_plan import plan_epoch
from cbam_cli.training.fast.frozen_stem import FLIPS, on_means
from cbam_cli.training.inference import Inference
from cbam_cli.training.latest import Latest
from cbam_cli.training.loop import Loop
from cbam_cli.training.network import Network
from cbam_cli.training.noise import reseed_noise
from cbam_cli.training.norm_statistics import NormStatistics, images_to_measure
from cbam_cli.training.sharing import architecture_of
from cbam_cli.training.stem import Stem


class DivergedError(RunError):
    pass


class Program:
    def __init__(self, model: keras.Model, trained: keras.Model, config: Config, device: Device) -> None:
        """`trained` is `model`, or its part after a frozen stem."""
        self.model, is_small = (
            model,
            BACKBONES[config.model.backbone].is_small and config.train.precision == "float32",
        )
        network = Network(
            trained, is_small=is_small, on_gpu=device.name != "cpu", takes_pixels=trained is model
        )
        self.loop, self.inference = Loop(network, config.train), Inference(network)
        self.norms = NormStatistics(network, config.train.batch_size)


@dataclass(frozen=True)
class Start:
    """A model, and how to put it back as it was built: a run's folds and candidates all start from it."""

    model: keras.Model
    stem: Stem | None  # its frozen first part, if that is computed apart
    trained: keras.Model  # the rest
    weights: list[NDArray[Any]]  # of the rest

    @classmethod
    def of(cls, config: Config, dataset: Dataset, weights: Weights | None) -> Start:
        model = build_model(config, dataset.image_shape, len(dataset.classes), weights)
        stem = Stem.of(model) if weights and set(config.train.augment) <= FLIPS.keys() else None
        trained = (on_means(stem.rest) or stem.rest) if stem else model
        return cls(model, stem, trained, trained.get_weights())


_programs: dict[str, Program] = {}  # the pool retires a worker before there are many
_starts = Latest[Start]()


class Session:
    def __init__(
        self,
        config: Config,
        dataset: Dataset,
        rows: dict[str, Integers],
        device: Device,
        weights: Weights | None = None,
    ) -> None:
        self.config, self._classes, self._train_rows = config, len(dataset.classes), rows["train"]
        architecture = architecture_of(changed_settings(config), (*dataset.image_shape, self._classes))
        key = (architecture, config.seed, weights and weights.digest)
        self._start = start = _starts.get(key, lambda: Start.of(config, dataset, weights))
        if architecture not in _programs:
            if device.name == "cpu":
                require_room_for_batch(start.trained, min(config.train.batch_size, len(rows["train"])))
            _programs[architecture] = Program(start.model, start.trained, config, device)
        self.program = _programs[architecture]
        self._loop = self.program.loop
        self._loop.restart(start.trained)
        self.splits = {name: dataset.everything.subset(each) for name, each in rows.items()}
        self._features = None
        if start.stem:
            self._features = start.stem.features(config, dataset, rows, device, config.train.augment)
            self._on_means = start.trained.input.shape[1:3] == (1, 1)
            for name, each in rows.items():
                self.splits[name] = self._features.subset(each, self.splits[name].labels, self._on_means)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        # For the next session. A plug-in may also put the very same layers into another run's model.
        self._start.trained.set_weights(self._start.weights)

    @property
    def state_format(self) -> str:
        """A state fits only the layout that made it, which orders the head's rows, and its Keras."""
        return f"{type(self._loop.network.layout).__name__}, Keras {keras.__version__}"

    def state(self) -> list[NDArray[Any]]:
        return self._loop.state()

    def restore(self, state: list[NDArray[Any]]) -> None:
        self._loop.restore(state)

    def train_epoch(self, epoch: int, report: Callable[[float], None]) -> dict[str, float]:
        """Epochs count from 1. `report` hears what share of this one is done."""
        config, network = self.config, self._loop.network
        train = self.splits["train"]
        plan = plan_epoch(config.train, train, self._classes, config.seed, epoch)
        if self._features:
            train = self._features.subset(self._train_rows, train.labels, self._on_means, plan.flips)
        self._loop.compile(train, plan)
        reseed_noise(network.noise, config.seed, epoch)
        started = time.perf_counter()
        loss, accuracy = self._loop.epoch(train, plan, report)
        seconds = round(time.perf_counter() - started, 4)
        _require_finite(math.isfinite(loss) and np.isfinite(network.flat.numpy()).all(), epoch)
        self.measure_norms(epoch, is_final=epoch == config.train.epochs)
        return {"epoch": epoch, "train_loss": loss, "train_accuracy": accuracy, "seconds": seconds}

    def measure_norms(self, epoch: int, is_final: bool) -> None:
        train = self.splits["train"]
        self.program.norms.measure(
            train.images, self.config.seed, images_to_measure(len(train), epoch, is_final)
        )

    def logits(self, split: str, epoch: int) -> Floats:
        logits = self.program.inference.logits(self.splits[split].images)
        _require_finite(np.isfinite(logits).all(), epoch)
        return logits

    def trained_model(self) -> keras.Model:
        self._loop.network.store(self._start.trained)
        return self._start.model


def _require_finite(is_finite: Any, epoch: int) -> None:
    if not is_finite:
        raise DivergedError(
            f"the loss or a weight became NaN or infinite in epoch {epoch}. Try a lower train.learning_rate"
        )
