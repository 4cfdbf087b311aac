"""Runs a network while watching its gates, or replacing them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from cbam_cli.data.dataset import Images
from cbam_cli.layers.attention import Attention, Gates
from cbam_cli.layers.layout import Tensor
from cbam_cli.metrics.tally import Floats
from cbam_cli.models.starting_weights import named_layers
from cbam_cli.training.inference import Inference
from cbam_cli.training.network import Network


class GateReader(Inference):
    def __init__(self, network: Network, fixed_gates: Mapping[str, Floats] | None = None) -> None:
        self.blocks: dict[str, keras.layers.Layer] = {}  # the block that each gate belongs to
        self._fixed_gates = fixed_gates or {}
        super().__init__(network)

    def batches(self, images: Images) -> Iterator[tuple[Floats, dict[str, Floats]]]:
        """Logits, and each gate as (images, height or 1, width or 1, channels or 1)."""
        for logits, *gates in self.outputs(images):
            yield logits, dict(zip(self.blocks, gates, strict=True))

    def forward(self, pixels: Tensor) -> list[Tensor]:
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
            return [*super().forward(pixels), *seen.values()]


def gate_sources(model: keras.Model) -> dict[keras.layers.Layer, dict[str, Any]]:
    """Each block's innermost attention layers: a composite such as CBAM only passes its parts' gates on."""
    sources: dict[keras.layers.Layer, dict[str, Any]] = {}
    for block in _top_layers(model):
        for path, layer in [("", block), *named_layers(block)]:
            is_composite = any(isinstance(part, Attention) for _, part in named_layers(layer))
            if isinstance(layer, Attention) and not is_composite:
                sources.setdefault(block, {})[path] = layer
    return sources


def _top_layers(model: keras.Model) -> Iterator[keras.layers.Layer]:
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from _top_layers(layer)
        else:
            yield layer


@contextmanager
def _intercepted(model: keras.Model, intercept: Callable[[Any, str, Tensor], Tensor]) -> Iterator[None]:
    """Passes every gate through `intercept(block, name, gate)` as it is computed."""

    def gates(block: Any, prefix: str, original: Callable[..., Gates], *args: Any, **kwargs: Any) -> Gates:
        found = original(*args, **kwargs)
        return {name: intercept(block, prefix + name, gate) for name, gate in found.items()}

    blocks = gate_sources(model)
    for block, sources in blocks.items():
        for path, source in sources.items():
            prefix = f"{block.name}." if len(blocks) > 1 else ""
            if sum(type(each) is type(source) for each in sources.values()) > 1:
                prefix += f"{path}."
            source.gates = partial(gates, block, prefix, source.gates)
    try:
        yield
    finally:
        for sources in blocks.values():
            for source in sources.values():
                del source.gates
