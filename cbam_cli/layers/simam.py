"""Yang et al., "SimAM: A Simple, Parameter-Free Attention Module for Convolutional Neural Networks", 2021.

https://proceedings.mlr.press/v139/yang21o.html
"""

from typing import Any

import keras
from keras import ops

from cbam_cli.layers.attention import Attention, Gates
from cbam_cli.layers.layout import CHANNELS_LAST, Layout, Tensor


@keras.saving.register_keras_serializable("cbam")
class SimAM(Attention):
    """One gate for each activation, higher the further it lies from its channel's mean.

    Args:
        epsilon: The paper's λ, which is added to the channel's variance.
    """

    any_layout = True

    def __init__(self, epsilon: float = 1e-4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not epsilon > 0:
            raise ValueError(f"epsilon must be above 0, not {epsilon!r}")
        self.epsilon = epsilon

    def gates(self, features: Tensor, layout: Layout = CHANNELS_LAST, training: bool = False) -> Gates:
        features = ops.cast(features, self.variable_dtype)  # squares overflow in float16
        shape = ops.shape(features)
        count = ops.cast(shape[layout.rows] * shape[layout.columns], features.dtype)
        distance = ops.square(features - layout.mean(features, layout.positions))
        variance = layout.mean(distance, layout.positions) * count / ops.maximum(count - 1, 1)
        energy = layout.scale(distance, 1 / (4 * (variance + self.epsilon))) + 0.5
        return {"energy": ops.cast(ops.sigmoid(energy), self.compute_dtype)}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "epsilon": self.epsilon}
