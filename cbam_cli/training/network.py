"""A Keras model as a function of one flat vector, so that the optimizer updates one variable."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.layers.layout import CHANNELS_LAST, Tensor
from cbam_cli.models.building import without_softmax
from cbam_cli.models.private import local_training_flags, optimization_barrier
from cbam_cli.models.starting_weights import named_layers
from cbam_cli.training.fast import batch_last, head_order
from cbam_cli.training.fast.blocks import fast_blocks, is_head
from cbam_cli.training.fast.convolutions import Plan, fast_convolutions
from cbam_cli.training.fast.fused_norm import fuse_batch_norms
from cbam_cli.training.fast.halves import can_keep_halves
from cbam_cli.training.fast.head_order import KERAS, OURS
from cbam_cli.training.noise import noise_sources


class Network:
    def __init__(
        self, model: keras.Model, *, is_small: bool = False, on_gpu: bool = False, takes_pixels: bool = True
    ) -> None:
        self.input_dtype = "uint8" if takes_pixels else "float32"  # or else a frozen stem's features
        self.model = without_softmax(model)
        use_batch_last = is_small and not on_gpu and batch_last.supports(self.model)
        self.layout = batch_last.BATCH_LAST if use_batch_last else CHANNELS_LAST
        # On a CPU, oneDNN's convolutions are three times as fast as XLA's.
        self.use_xla = (
            use_batch_last
            or (not takes_pixels and is_head(self.model))
            or (on_gpu and all(layer.supports_jit for _, layer in named_layers(model)))
        )
        if not self.use_xla:
            fuse_batch_norms(self.model)
        self._on_cpu = not on_gpu
        self.trainable = list(self.model.trainable_weights)
        self.statistics = list(self.model.non_trainable_variables)
        self.noise = noise_sources(self.model)
        self._sizes = [int(np.prod(weight.shape)) for weight in self.trainable]
        self.flat = keras.Variable(np.zeros(sum(self._sizes), np.float32), name="weights")
        self.load(model)

    def compiled(self, function: Callable[..., Any]) -> Any:
        return tf.function(function, jit_compile=self.use_xla, autograph=False)

    def load(self, model: keras.Model) -> None:
        """Takes the weights of a model of the same architecture."""
        values = np.concatenate([weight.numpy().ravel() for weight in model.trainable_weights])
        self.flat.assign(self.reordered(values, KERAS, OURS))
        for ours, theirs in zip(self.statistics, model.non_trainable_variables, strict=True):
            ours.assign(theirs)

    def store(self, model: keras.Model) -> None:
        values = self._split(self.reordered(self.flat.numpy(), OURS, KERAS))
        for weight, value in zip(model.trainable_weights, values, strict=True):
            weight.assign(value)
        for ours, theirs in zip(self.statistics, model.non_trainable_variables, strict=True):
            theirs.assign(ours)

    def reordered(self, values: NDArray[Any], source: str, target: str) -> NDArray[Any]:
        """Changes only what is laid out as the flat vector: that itself, or an optimizer's moments."""
        if self.layout is batch_last.BATCH_LAST and values.shape == self.flat.shape:
            return head_order.reordered(self.model, values, source, target)
        return values

    def weights(self) -> list[Tensor]:
        """For `forward`. They have Keras's shapes, but with the batch last the head's is in our order."""
        return self._split(self.flat.value)

    def _split(self, flat: Tensor) -> list[Tensor]:
        parts = tf.split(flat, self._sizes)
        return [tf.reshape(part, weight.shape) for part, weight in zip(parts, self.trainable, strict=True)]

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        """A tensor for each weight, as one flat vector. For tracing."""
        parts = [tf.reshape(part, [-1]) for part in parts]
        if self.use_xla and self._on_cpu:  # XLA would ask of each element which part it is from
            parts = [*map(optimization_barrier, parts)]
        return tf.concat(parts, axis=0)

    def forward(
        self,
        weights: Sequence[Tensor],
        pixels: Tensor,
        training: bool,
        precision: str = "float32",
        is_frequent: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """The logits for uint8 images, and the layers' own penalties. Training updates the statistics.

        A frequent training step repays the compilation of loops for its maps' shapes.
        """
        values = list(zip(self.trainable, weights, strict=True))
        with keras.StatelessScope(values, collect_losses=True) as scope, local_training_flags():
            if self.layout is batch_last.BATCH_LAST:
                logits = batch_last.forward(self.model, pixels, training)
            else:
                inputs = tf.cast(pixels, "float32") / 255 if self.input_dtype == "uint8" else pixels
                blocks = fast_blocks(self.model, self.use_xla) if self._on_cpu else nullcontext()
                keeps_halves = is_frequent and not self.use_xla and can_keep_halves()
                plan = Plan(self._on_cpu, training, precision, keeps_halves)
                with fast_convolutions(self.model, plan), blocks:
                    logits = tf.cast(self.model(inputs, training=training), "float32")
            penalty = sum(map(tf.reduce_sum, self.model.losses))
        if training:
            for variable in [*self.statistics, self.noise["global"].state]:
                if (updated := scope.get_current_value(variable)) is not None:
                    variable.assign(updated)
        return logits, penalty

    def constrain(self) -> None:
        """Applies the weights' constraints, which the optimizer cannot see through the flat vector."""
        if any(weight.constraint for weight in self.trainable):
            pairs = zip(self.trainable, self.weights(), strict=True)
            self.flat.assign(
                self.joined([(weight.constraint or tf.identity)(value) for weight, value in pairs])
            )
