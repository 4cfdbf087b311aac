"""Runs a network over images."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from cbam_cli.data.dataset import Images
from cbam_cli.layers.layout import Tensor
from cbam_cli.metrics.tally import Floats
from cbam_cli.training.batches import images_at_a_time
from cbam_cli.training.fast.batch_last import BATCH_LAST
from cbam_cli.training.fast.threads import side_by_side
from cbam_cli.training.network import Network

BATCH_SIZE = 128
BATCH_LAST_SIZE = 32  # keeps a batch's activations in the processor's cache
BATCHES_A_CALL = 32  # with the batch last, a call costs as much as several batches


class Inference:
    """A subclass may override `forward`, to return more than the logits."""

    def __init__(self, network: Network) -> None:
        self.network = network
        is_looped = network.layout is BATCH_LAST
        most = BATCH_LAST_SIZE * BATCHES_A_CALL if is_looped else BATCH_SIZE
        self.call_size = images_at_a_time(network.model, most)
        size = min(self.call_size, BATCH_LAST_SIZE) if is_looped else self.call_size
        forward = tf.function(self.forward, autograph=False).get_concrete_function(
            tf.TensorSpec((size, *network.model.input.shape[1:]), network.input_dtype)
        )
        self._compiled = network.compiled(
            lambda pixels: _looped(forward, pixels) if is_looped else forward(pixels)
        )
        self._is_traced = False

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [self.network.forward(self.network.weights(), pixels, training=False)[0]]

    def outputs(self, images: Images) -> Iterator[list[Floats]]:
        """What `forward` returns, for a few images at a time."""
        size = self.call_size

        def computed(start: int) -> list[Floats]:
            rows = np.arange(start, min(start + size, len(images)))
            # The last chunk is padded with repeats, to need no second compilation.
            outputs = self._compiled(images[np.resize(rows, size)])
            self._is_traced = True
            return [each.numpy()[: len(rows)] for each in outputs]

        return side_by_side(computed, range(0, len(images), size), self._is_traced)

    def logits(self, images: Images) -> Floats:
        return np.concatenate([outputs[0] for outputs in self.outputs(images)])


def _looped(forward: Any, pixels: Tensor) -> Any:
    """A traced function of one batch, applied to as many batches as `pixels` holds."""
    dtypes = [output.dtype for output in forward.structured_outputs]
    shape = forward.inputs[0].shape
    # A flat row for each image, which XLA slices faster than it does a picture.
    batches = tf.reshape(pixels, [-1, shape[0], shape[1:].num_elements()])
    outputs = tf.map_fn(lambda rows: forward(tf.reshape(rows, shape)), batches, fn_output_signature=dtypes)
    return [tf.reshape(output, [-1, *output.shape[2:]]) for output in outputs]
