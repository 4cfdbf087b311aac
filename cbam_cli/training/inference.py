"""Runs a network over images."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from cbam_cli.data.dataset import Pixels
from cbam_cli.layers.layout import Tensor
from cbam_cli.metrics.tally import Floats
from cbam_cli.training.fast.batch_last import BATCH_LAST
from cbam_cli.training.fast.threads import side_by_side
from cbam_cli.training.network import Network

BATCH_PIXELS = 50_000  # keeps a batch's activations in the processor's cache
BATCHES_A_CALL = 16  # with the batch last, a call costs as much as a batch


class Inference:
    """A subclass may override `forward`, to return more than the logits."""

    def __init__(self, network: Network) -> None:
        self.network = network
        _, *image = network.model.input.shape
        batch = (int(np.clip(BATCH_PIXELS // (image[0] * image[1]) // 32 * 32, 8, 256)), *image)
        forward = tf.function(self.forward, autograph=False).get_concrete_function(
            tf.TensorSpec(batch, network.input_dtype)
        )
        self._call_size = batch[0]
        self._compiled = network.compiled(lambda pixels: forward(pixels))
        if network.layout is BATCH_LAST:
            self._call_size *= BATCHES_A_CALL
            self._compiled = network.compiled(lambda pixels: _looped(forward, pixels))

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [self.network.forward(self.network.weights(), pixels, training=False)[0]]

    def outputs(self, images: Pixels) -> Iterator[list[Floats]]:
        """What `forward` returns, for a few images at a time."""
        size = self._call_size

        def computed(start: int) -> list[Floats]:
            chunk = images[start : start + size]
            # The last chunk is padded with repeats, to need no second compilation.
            outputs = self._compiled(np.resize(chunk, (size, *chunk.shape[1:])))
            return [each.numpy()[: len(chunk)] for each in outputs]

        return side_by_side(computed, range(0, len(images), size))

    def logits(self, images: Pixels) -> Floats:
        return np.concatenate([outputs[0] for outputs in self.outputs(images)])


def _looped(forward: Any, pixels: Tensor) -> Any:
    """A traced function of one batch, applied to as many batches as `pixels` holds."""
    dtypes = [output.dtype for output in forward.structured_outputs]
    batches = tf.reshape(pixels, [-1, *forward.inputs[0].shape])
    outputs = tf.map_fn(forward, batches, fn_output_signature=dtypes)
    return [tf.reshape(output, [-1, *output.shape[2:]]) for output in outputs]
