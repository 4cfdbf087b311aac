"""What all attention blocks share: they multiply their input by gates computed from it."""

from collections.abc import Collection
from typing import Any

import keras

from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor

Gates = dict[str, Tensor]
Shape = tuple[int | None, ...]


class Attention(keras.layers.Layer):
    """The base of all blocks. A subclass defines `gates`.

    Input and output are (batch, height, width, channels).
    """

    # True if this very class works only through its `layout`, and so serves any order of the axes.
    any_layout = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.input_spec = keras.InputSpec(ndim=4)

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        """Each gate by name. A gate has four axes, and broadcasts against `features`."""
        raise NotImplementedError

    def attend(self, features: Tensor, layout: Layout, training: bool) -> Tensor:
        return gated(features, self.gates(features, layout, training), layout)

    def call(self, features: Tensor, training: bool = False) -> Tensor:
        return self.attend(features, CHANNELS_LAST, training)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def part(self, kind: type, name: str, input_shape: Shape, *args: Any, **kwargs: Any) -> Any:
        """A built sublayer that follows this layer's precision and trainability."""
        layer = kind(*args, name=name, dtype=self.dtype_policy, trainable=self.trainable, **kwargs)
        layer.build(input_shape)
        return layer


def gated(features: Tensor, gates: Gates, layout: Layout) -> Tensor:
    for gate in gates.values():
        features = layout.scale(features, gate)
    return features


def channel_count(input_shape: Shape) -> int:
    if input_shape[-1] is None:
        raise ValueError(f"attention needs a known number of channels, not the shape {input_shape}")
    return input_shape[-1]


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def positive(name: str, value: int, *, odd: bool = False) -> int:
    if value < 1 or value % 1 or (odd and value % 2 == 0):
        raise ValueError(f"{name} must be a positive {'odd' if odd else 'whole'} number, not {value!r}")
    return int(value)
