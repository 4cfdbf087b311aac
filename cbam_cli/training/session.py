"""One model's training, epoch by epoch, on a compiled program that later runs reuse."""

import math
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.config.schema import Config, changed_settings
from cbam_cli.data.dataset import Dataset, Integers, Split
from cbam_cli.data.weights import Weights
from cbam_cli.errors import RunError
from cbam_cli.metrics.tally import Floats
from cbam_cli.models.building import build_model, without_softmax
from cbam_cli.plugins import BACKBONES
from cbam_cli.training.devices import Device
from cbam_cli.training.epoch_plan import plan_epoch
from cbam_cli.training.fast.frozen_stem import Stem, last_frozen
from cbam_cli.training.inference import Inference
from cbam_cli.training.loop import Loop
from cbam_cli.training.network import Network
from cbam_cli.training.noise import reseed_noise
from cbam_cli.training.norm_statistics import NormStatistics, images_to_measure
from cbam_cli.training.sharing import architecture_of

VERSIONS = {"tensorflow": tf.__version__, "keras": keras.__version__, "numpy": np.__version__}


class DivergedError(RunError):
    pass


class Program:
    def __init__(self, model: keras.Model, trained: keras.Model, config: Config, device: Device) -> None:
        """`trained` is `model`, or its part after a frozen stem."""
        is_small, self._on_gpu = BACKBONES[config.model.backbone].is_small, device.name != "cpu"
        self._model, self._is_whole = model, trained is model
        network = Network(trained, is_small=is_small, on_gpu=self._on_gpu, takes_pixels=self._is_whole)
        self.loop, self.inference = Loop(network, config.train), Inference(network)
        self.norms = NormStatistics(network, config.train.batch_size)

    @cached_property
    def whole_network(self) -> Network:
        return self.loop.network if self._is_whole else Network(self._model, on_gpu=self._on_gpu)


# The pool retires a worker before there are many programs. Only the latest stem's features are kept.
_programs: dict[tuple[str, bool], Program] = {}
_stems: dict[tuple[Any, ...], Stem] = {}


class Session:
    def __init__(
        self,
        config: Config,
        dataset: Dataset,
        rows: dict[str, Integers],
        device: Device,
        weights: Weights | None = None,
    ) -> None:
        self.config, self._classes, everything = config, len(dataset.classes), dataset.everything
        self._model = self._trained = build_model(config, dataset.image_shape, self._classes, weights)
        self._starting_weights = (
            self._model.get_weights() if BACKBONES[config.model.backbone].plugin else None
        )
        last = (
            last_frozen(self._model, sum(map(len, rows.values())))
            if weights and not config.train.augment
            else None
        )
        if weights and last:
            key = (dataset.digest, dataset.image_shape, weights.digest, last.name)
            if key not in _stems:
                _stems.clear()
                _stems[key] = Stem(self._model, last, everything.images)
            self.splits = {
                name: Split(_stems[key].features(everything.images, each), everything.labels[each])
                for name, each in rows.items()
            }
            self._trained = keras.Model(last.output, without_softmax(self._model).output)
        else:
            self.splits = {name: everything.take(each) for name, each in rows.items()}
        architecture = (
            architecture_of(changed_settings(config), (*dataset.image_shape, self._classes)),
            bool(last),
        )
        if architecture not in _programs:
            _programs[architecture] = Program(self._model, self._trained, config, device)
        self._program = _programs[architecture]
        self._loop = self._program.loop
        self._loop.restart(self._trained)
        self._resident = self._loop.resident(self.splits["train"])

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        # A plug-in may load its layers once, and put the same ones into the next run's model.
        if self._starting_weights:
            self._model.set_weights(self._starting_weights)

    @property
    def state_format(self) -> str:
        """A state fits only the layout that made it, which orders the head's rows, and its Keras."""
        return f"{type(self._loop.network.layout).__name__}, Keras {keras.__version__}"

    def state(self) -> list[NDArray[Any]]:
        return [variable.numpy() for variable in self._loop.variables]

    def restore(self, state: list[NDArray[Any]]) -> None:
        for variable, value in zip(self._loop.variables, state, strict=True):
            variable.assign(value)

    def train_epoch(self, epoch: int, report: Callable[[float], None]) -> dict[str, float]:
        """Epochs count from 1. `report` hears what share of this one is done."""
        config, network = self.config, self._loop.network
        plan = plan_epoch(config.train, self.splits["train"], self._classes, config.seed, epoch)
        self._loop.compile(self._resident, plan)
        reseed_noise(network.noise, config.seed, epoch)
        started = time.perf_counter()
        loss, accuracy = self._loop.epoch(self._resident, plan, report)
        seconds = round(time.perf_counter() - started, 4)
        _require_finite(math.isfinite(loss) and np.isfinite(network.flat.numpy()).all(), epoch)
        self.measure_norms(epoch, is_final=epoch == config.train.epochs)
        return {"epoch": epoch, "train_loss": loss, "train_accuracy": accuracy, "seconds": seconds}

    def measure_norms(self, epoch: int, is_final: bool) -> None:
        train = self.splits["train"]
        self._program.norms.measure(
            train.images, self.config.seed, images_to_measure(len(train), epoch, is_final)
        )

    def logits(self, split: str, epoch: int) -> Floats:
        logits = self._program.inference.logits(self.splits[split].images)
        _require_finite(np.isfinite(logits).all(), epoch)
        return logits

    def trained_model(self) -> keras.Model:
        self._loop.network.store(self._trained)
        return self._model

    def trained_network(self) -> Network:
        """From pixels, whatever part of it was trained."""
        if self._trained is not self._model:
            self._program.whole_network.load(self.trained_model())
        return self._program.whole_network


def _require_finite(is_finite: Any, epoch: int) -> None:
    if not is_finite:
        raise DivergedError(
            f"the loss or a weight became NaN or infinite in epoch {epoch}. Try a lower train.learning_rate"
        )
