"""Runs a network over images, and watches or replaces its gates on the way."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.data.dataset import Pixels
from cbam_cli.layers import Attention
from cbam_cli.layers.attention import Gates
from cbam_cli.layers.layout import Tensor
from cbam_cli.training.batch_last import BATCH_LAST
from cbam_cli.training.network import Network
from cbam_cli.training.seeding import named_layers

Floats = NDArray[np.floating[Any]]
BATCH_PIXELS = 50_000  # keeps a batch's activations in the processor's cache


class Inference:
    def __init__(self, network: Network, fixed_gates: Mapping[str, Floats] | None = None) -> None:
        self.network = network
        self.blocks: dict[str, keras.layers.Layer] = {}  # the block that each gate belongs to
        self._fixed_gates = fixed_gates or {}
        _, *image = network.model.input.shape
        batch = (int(np.clip(BATCH_PIXELS // (image[0] * image[1]) // 32 * 32, 8, 256)), *image)
        forward = tf.function(self._forward, autograph=False).get_concrete_function(
            tf.TensorSpec(batch, "uint8")
        )
        self._call_size = batch[0]
        self._compiled = network.compiled(lambda pixels: forward(pixels))
        if network.layout is BATCH_LAST:  # a call costs as much as a batch, so each call loops over several
            self._call_size *= 16
            self._compiled = network.compiled(lambda pixels: _looped(forward, pixels))

    def batches(self, images: Pixels, with_gates: bool = True) -> Iterator[tuple[Floats, dict[str, Floats]]]:
        """Logits, and each gate as (images, height or 1, width or 1, channels or 1)."""
        size = self._call_size
        for start in range(0, len(images), size):
            chunk = images[start : start + size]
            # The last chunk is padded with repeats, to need no second compilation.
            logits, gates = self._compiled(np.resize(chunk, (size, *chunk.shape[1:])))
            outputs = [logits, *(gates[name] for name in self.blocks if with_gates)]
            logits, *gates = (each.numpy()[: len(chunk)] for each in outputs)
            yield logits, dict(zip(self.blocks, gates, strict=False))

    def logits(self, images: Pixels) -> Floats:
        return np.concatenate([logits for logits, _ in self.batches(images, with_gates=False)])

    def _forward(self, pixels: Tensor) -> tuple[Tensor, Gates]:
        layout, seen = self.network.layout, {}
        axes = [layout.rows, layout.columns, layout.channels]

        def intercept(block: keras.layers.Layer, name: str, gate: Tensor) -> Tensor:
            if len(gate.shape) != 4:
                raise ValueError(f"the gate {name} must have four axes, not the shape {gate.shape}")
            self.blocks[name] = block
            gate = tf.constant(self._fixed_gates[name]) if name in self._fixed_gates else gate
            ordered = tf.transpose(gate, [*({0, 1, 2, 3} - set(axes)), *axes])
            seen[name] = tf.broadcast_to(ordered, [pixels.shape[0], *ordered.shape[1:]])
            return gate

        with _intercepted(self.network.model, intercept):
            return self.network.forward(self.network.weights(), pixels, training=False)[0], seen


def _looped(forward: Any, pixels: Tensor) -> Any:
    """A traced function of one batch, applied to as many batches as `pixels` holds."""
    dtypes = tf.nest.map_structure(lambda output: output.dtype, forward.structured_outputs)
    outputs = tf.map_fn(
        forward, tf.reshape(pixels, [-1, *forward.inputs[0].shape]), fn_output_signature=dtypes
    )
    return tf.nest.map_structure(lambda output: tf.reshape(output, [-1, *output.shape[2:]]), outputs)


@contextmanager
def _intercepted(model: keras.Model, intercept: Callable[[Any, str, Tensor], Tensor]) -> Iterator[None]:
    """Passes every gate through `intercept(block, name, gate)` as it is computed."""
    blocks = {block: sources for block in model.layers if (sources := _gate_sources(block))}

    def gates(block: Any, prefix: str, original: Callable[..., Gates], *args: Any, **kwargs: Any) -> Gates:
        return {
            name: intercept(block, prefix + name, gate) for name, gate in original(*args, **kwargs).items()
        }

    for block, sources in blocks.items():
        for path, source in sources.items():
            is_twin = sum(type(each) is type(source) for each in sources.values()) > 1
            prefix = f"{block.name}." * (len(blocks) > 1) + f"{path}." * is_twin
            source.gates = partial(gates, block, prefix, source.gates)
    try:
        yield
    finally:
        for sources in blocks.values():
            for source in sources.values():
                del source.gates


def _gate_sources(block: keras.layers.Layer) -> dict[str, Any]:
    """The innermost attention layers: a composite such as CBAM only passes its parts' gates on."""
    return {
        path: layer
        for path, layer in [("", block), *named_layers(block)]
        if isinstance(layer, Attention)
        and not any(isinstance(part, Attention) for _, part in named_layers(layer))
    }
