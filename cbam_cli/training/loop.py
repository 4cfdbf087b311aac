"""The training loop: images reach the device in chunks, and one compiled call takes a chunk's steps."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.config.schema import Train
from cbam_cli.data.dataset import Subset
from cbam_cli.layers.layout import Tensor
from cbam_cli.training.augmentation import moved, warped
from cbam_cli.training.epoch_plan import EpochPlan
from cbam_cli.training.fast.head_order import CHECKPOINT, OURS
from cbam_cli.training.fast.threads import one_ahead
from cbam_cli.training.network import Network

CHUNK_BYTES = 2**24  # enough that a call costs little, and few enough to stay in the cache
CALL_SECONDS = 0.25  # progress is reported between calls
FEWEST_WEIGHTS_TO_FUSE = 1_000_000  # unfused, Adam makes a dozen passes over the weights


class Chunk(NamedTuple):
    """Each part has an axis of steps, and but for the rates a second of each step's images."""

    pixels: Tensor  # a flat row for each image, which XLA slices faster than it does a picture
    labels: Tensor
    importance: Tensor
    shifts: Tensor
    flips: Tensor
    angles: Tensor
    zooms: Tensor
    rates: Tensor


class Loop:
    """Compiled once for an architecture. Seeds, rates and weights reach it as data."""

    def __init__(self, network: Network, settings: Train) -> None:
        self.network, self.settings = network, settings
        self.optimizer = (
            keras.optimizers.SGD(momentum=0.9) if settings.optimizer == "sgd" else keras.optimizers.Adam()
        )
        self.optimizer.build([network.flat])
        # Kernels decay; biases and batch norm's scales do not.
        if settings.weight_decay:
            decays = [
                np.full(each.shape, settings.weight_decay * (each.ndim > 1), "float32")
                for each in network.trainable
            ]
            self._decay = tf.constant(np.concatenate(decays, axis=None))
        self._compiled_steps = network.compiled(self._steps)
        self._update = self._descend
        if not network.use_xla and network.flat.shape[0] >= FEWEST_WEIGHTS_TO_FUSE:
            self._update = tf.function(self._descend, jit_compile=True, autograph=False)
        self._steps_per_call, self._compiled_sizes = 1, set[int]()
        self._image_shape = network.model.input.shape[1:]
        # A frozen stem's features are of images that were augmented already.
        self._augment = set(settings.augment) if network.input_dtype == "uint8" else set()

    def state(self) -> list[NDArray[Any]]:
        """All that training changes, as a checkpoint holds it."""
        return [self.network.reordered(each.numpy(), OURS, CHECKPOINT) for each in self._variables()]

    def restore(self, state: list[NDArray[Any]]) -> None:
        for variable, value in zip(self._variables(), state, strict=True):
            variable.assign(self.network.reordered(value, CHECKPOINT, OURS))

    def _variables(self) -> list[keras.Variable]:
        return [self.network.flat, *self.network.statistics, *self.optimizer.variables]

    def restart(self, model: keras.Model) -> None:
        self.network.load(model)
        for variable in self.optimizer.variables:
            variable.assign(tf.zeros_like(variable.value))

    def compile(self, split: Subset, plan: EpochPlan) -> None:
        """Takes no step. Keeps compilation out of the first epoch's time."""
        for size, first, _ in self._stretches(len(split)):
            if size not in self._compiled_sizes:
                self._call(self._chunk(split, plan, range(first, first + 1), size), tf.zeros(2), 0)
                self._compiled_sizes.add(size)

    def epoch(self, split: Subset, plan: EpochPlan, report: Callable[[float], None]) -> tuple[float, float]:
        """The mean loss and accuracy over the batches, as each was met."""
        totals, started = tf.zeros(2), time.perf_counter()
        for steps, chunk in one_ahead(self._chunks(split, plan)):
            totals = self._call(chunk, totals, len(steps))
            totals.numpy()  # waits for a GPU
            # The next chunk is being gathered already, so this paces the one after.
            self._steps_per_call = max(1, int(CALL_SECONDS * len(steps) / (time.perf_counter() - started)))
            report(steps.stop / len(plan.rates))
            started = time.perf_counter()
        loss, right = totals.numpy().tolist()
        return loss / len(split), right / len(split)

    def _chunks(self, split: Subset, plan: EpochPlan) -> Iterator[tuple[range, Chunk]]:
        for size, step, end in self._stretches(len(split)):
            while step < end:
                steps = range(step, min(step + min(self._steps_per_call, self._capacity(size)), end))
                yield steps, self._chunk(split, plan, steps, size)
                step = steps.stop

    def _stretches(self, count: int) -> list[tuple[int, int, int]]:
        """Batch size, first step and end, for the full batches and for a last short one."""
        full, rest = divmod(count, self.settings.batch_size)
        stretches = [(self.settings.batch_size, 0, full), (rest, full, full + 1)]
        return [(size, first, end) for size, first, end in stretches if size and first < end]

    def _capacity(self, size: int) -> int:
        """The steps that a chunk has room for. It is fixed, so that one compilation serves any data."""
        batch_bytes = size * math.prod(self._image_shape) * np.dtype(self.network.input_dtype).itemsize
        most = 256 if self.network.use_xla else 32  # slower steps would leave most of the room unused
        return max(1, min(CHUNK_BYTES // batch_bytes, most)) if size == self.settings.batch_size else 1

    def _chunk(self, split: Subset, plan: EpochPlan, steps: range, size: int) -> Chunk:
        start, count = steps.start * self.settings.batch_size, len(steps)
        rows = plan.order[start : start + count * size].reshape(count, size)
        labels = split.labels[rows]
        parts = [split.images[rows.ravel()].reshape(count, size, -1), labels, plan.class_weights[labels]]
        parts += [each[rows] for each in (plan.shifts, plan.flips, plan.angles, plan.zooms)]
        parts.append(plan.rates[steps.start : steps.stop])
        return Chunk(*(tf.constant(_padded(part, self._capacity(size))) for part in parts))

    def _call(self, chunk: Chunk, totals: Tensor, count: int) -> Tensor:
        # int64, since TensorFlow keeps int32 tensors off a GPU.
        return self._compiled_steps(chunk, totals, tf.constant(count, "int64"))

    def _steps(self, chunk: Chunk, totals: Tensor, count: Tensor) -> Tensor:
        def advance(step: Tensor, totals: Tensor) -> tuple[Tensor, Tensor]:
            batch = Chunk(*(part[step] for part in chunk))
            pixels = tf.reshape(batch.pixels, [-1, *self._image_shape])
            if {"rotate", "zoom"} & self._augment:
                pixels = warped(pixels, batch.angles, batch.zooms)
            if {"shift", "flip", "flip-vertical"} & self._augment:
                pixels = moved(pixels, batch.shifts, batch.flips)
            return step + 1, totals + self._step(pixels, batch.labels, batch.importance, batch.rates)

        start = (tf.constant(0, "int64"), totals)
        return tf.while_loop(lambda step, _: step < count, advance, start, parallel_iterations=1)[1]

    def _step(self, pixels: Tensor, labels: Tensor, importance: Tensor, rate: Tensor) -> Tensor:
        network, weights = self.network, self.network.weights()
        is_full = pixels.shape[0] == self.settings.batch_size
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            logits, penalty = network.forward(
                weights, pixels, training=True, precision=self.settings.precision, is_frequent=is_full
            )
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


def _padded(steps: NDArray[Any], count: int) -> NDArray[Any]:
    if len(steps) == count:
        return steps
    padded = np.zeros((count, *steps.shape[1:]), steps.dtype)
    padded[: len(steps)] = steps
    return padded
