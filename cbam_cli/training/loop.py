"""The training loop: the data stay on the device, and one compiled call takes many steps."""

import time
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.config.schema import Train
from cbam_cli.data.dataset import Split
from cbam_cli.layers.layout import Tensor
from cbam_cli.training.augmentation import moved, warped
from cbam_cli.training.epoch_plan import EpochPlan
from cbam_cli.training.network import Network

CALL_SECONDS = 0.25  # progress is reported between calls
FEWEST_WEIGHTS_TO_FUSE = 1_000_000  # unfused, Adam makes a dozen passes over the weights


class Resident(NamedTuple):
    pixels: Tensor  # one row for each image, which XLA gathers faster than it does a 4-D array
    labels: Tensor


class Loop:
    """Compiled once for an architecture. Seeds, rates and weights reach it as data."""

    def __init__(self, network: Network, settings: Train) -> None:
        self.network, self.settings = network, settings
        self.optimizer = (
            keras.optimizers.SGD(momentum=0.9) if settings.optimizer == "sgd" else keras.optimizers.Adam()
        )
        self.optimizer.build([network.flat])
        # Kernels decay; biases and batch norm's scales do not.
        decays = [
            np.full(each.shape, settings.weight_decay * (each.ndim > 1), "float32")
            for each in network.trainable
        ]
        self._decay = network.joined(decays)
        self._compiled_steps = network.compiled(self._steps)
        self._update = self._descend
        if not network.use_xla and network.flat.shape[0] >= FEWEST_WEIGHTS_TO_FUSE:
            self._update = tf.function(self._descend, jit_compile=True, autograph=False)
        self._steps_per_call = 1

    @property
    def variables(self) -> list[keras.Variable]:
        """All that training changes."""
        return [self.network.flat, *self.network.statistics, *self.optimizer.variables]

    def restart(self, model: keras.Model) -> None:
        self.network.load(model)
        for variable in self.optimizer.variables:
            variable.assign(tf.zeros_like(variable.value))

    def resident(self, split: Split) -> Resident:
        # Outside XLA a GPU cannot gather bytes, and would send them all back at each step.
        with tf.device(None if self.network.use_xla else "CPU"):
            return Resident(tf.constant(split.images.reshape(len(split), -1)), tf.constant(split.labels))

    def compile(self, data: Resident, plan: EpochPlan) -> None:
        """Takes no step. Keeps compilation out of the first epoch's time."""
        for size, _, _ in self._stretches(len(data.labels)):
            self._call(data, plan, tf.zeros(2), 0, 0, size)

    def epoch(self, data: Resident, plan: EpochPlan, report: Callable[[float], None]) -> tuple[float, float]:
        """The mean loss and accuracy over the batches, as each was met."""
        count, totals = len(data.labels), tf.zeros(2)
        for size, step, end in self._stretches(count):
            while step < end:
                started, stop = time.perf_counter(), min(step + self._steps_per_call, end)
                totals = self._call(data, plan, totals, step, stop, size)
                totals.numpy()  # waits for a GPU
                fitting = CALL_SECONDS * (stop - step) / (time.perf_counter() - started)
                self._steps_per_call, step = max(1, int(fitting)), stop
                report(stop / len(plan.rates))
        loss, right = totals.numpy().tolist()
        return loss / count, right / count

    def _stretches(self, count: int) -> list[tuple[int, int, int]]:
        """Batch size, first step and end, for the full batches and for a last short one."""
        full, rest = divmod(count, self.settings.batch_size)
        stretches = [(self.settings.batch_size, 0, full), (rest, full, full + 1)]
        return [(size, first, end) for size, first, end in stretches if size and first < end]

    def _call(
        self, data: Resident, plan: EpochPlan, totals: Tensor, first: int, end: int, size: int
    ) -> Tensor:
        return self._compiled_steps(
            data, plan, totals, tf.constant(first, "int64"), tf.constant(end, "int64"), size
        )

    def _steps(
        self, data: Resident, plan: EpochPlan, totals: Tensor, first: Tensor, end: Tensor, size: int
    ) -> Tensor:
        def advance(step: Tensor, totals: Tensor) -> tuple[Tensor, Tensor]:
            rows = tf.gather(plan.order, step * self.settings.batch_size + tf.range(size, dtype="int64"))
            pixels = tf.reshape(tf.gather(data.pixels, rows), [size, *self.network.model.input.shape[1:]])
            if {"rotate", "zoom"} & set(self.settings.augment):
                pixels = warped(pixels, tf.gather(plan.angles, rows), tf.gather(plan.zooms, rows))
            if {"shift", "flip", "flip-vertical"} & set(self.settings.augment):
                pixels = moved(pixels, tf.gather(plan.shifts, rows), tf.gather(plan.flips, rows))
            labels = tf.gather(data.labels, rows)
            found = self._step(
                pixels, labels, tf.gather(plan.class_weights, labels), tf.gather(plan.rates, step)
            )
            return step + 1, totals + found

        return tf.while_loop(lambda step, _: step < end, advance, (first, totals), parallel_iterations=1)[1]

    def _step(self, pixels: Tensor, labels: Tensor, importance: Tensor, rate: Tensor) -> Tensor:
        network, weights = self.network, self.network.weights()
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            logits, penalty = network.forward(weights, pixels, training=True)
            losses = importance * tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
            loss = tf.reduce_mean(losses) + penalty
        gradient = network.joined(tape.gradient(loss, weights, unconnected_gradients="zero"))
        self._update(gradient, rate)
        network.constrain()
        right = tf.cast(tf.argmax(logits, axis=1) == labels, "float32")
        return tf.stack([loss * pixels.shape[0], tf.reduce_sum(right)])

    def _descend(self, gradient: Tensor, rate: Tensor) -> None:
        weights = self.network.flat
        if self.settings.weight_decay and self.settings.optimizer == "adamw":
            weights.assign_sub(rate * self._decay * weights)
        elif self.settings.weight_decay:
            gradient += self._decay * weights
        self.optimizer.learning_rate = rate
        self.optimizer.apply([gradient], [weights])
