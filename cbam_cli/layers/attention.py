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


class LearnedAttention(Attention):
    """A block with weights.

    Args:
        start: `"usual"`, where a sigmoid gate starts near ½; or `"neutral"`, where the block at first passes
            its input on unchanged, as a pretrained network needs. Its last weights then start at 0, and its
            gates are doubled.
    """

    def __init__(self, *, start: str = "usual", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start = one_of("start", start, ("usual", "neutral"))

    @property
    def last_kernel(self) -> dict[str, Any]:
        return {"kernel_initializer": "zeros"} if self.start == "neutral" else {}

    @property
    def last_scale(self) -> dict[str, Any]:
        return {"gamma_initializer": "zeros"} if self.start == "neutral" else {}

    def started(self, gate: Tensor) -> Tensor:
        return 2 * gate if self.start == "neutral" else gate

    def norm_part(self, name: str, channels: int, momentum: float = 0.9, **kwargs: Any) -> Any:
        """Batch norm with PyTorch's constants, which the papers used."""
        shape = (None, None, None, channels)
        return self.part(
            keras.layers.BatchNormalization, name, shape, momentum=momentum, epsilon=1e-5, **kwargs
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "start": self.start}


def gated(features: Tensor, gates: Gates, layout: Layout) -> Tensor:
    for gate in gates.values():
        features = layout.scale(features, gate)
    return features


def channel_count(input_shape: Shape) -> int:
    if input_shape[-1] is None:
        raise ValueError(f"attention needs a known number of channels, not the shape {input_shape}")
    return input_shape[-1]


def one_of[Choice](name: str, value: Choice, choices: Collection[Any]) -> Choice:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
    return value


def positive(name: str, value: int, *, odd: bool = False) -> int:
    if value < 1 or value % 1 or (odd and value % 2 == 0):
        raise ValueError(f"{name} must be a positive {'odd' if odd else 'whole'} number, not {value!r}")
    return int(value)
