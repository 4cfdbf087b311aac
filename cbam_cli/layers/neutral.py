"""A neutral start for any block, after Bachlechner et al., "ReZero", 2020, https://arxiv.org/abs/2003.04887."""

import keras

from cbam_cli.layers.attention import Shape
from cbam_cli.layers.layout import Tensor


@keras.saving.register_keras_serializable("cbam")
class Neutral(keras.layers.Wrapper):
    """`x + share · (layer(x) − x)`, with a learnt share that starts at 0, if the layer has weights."""

    def build(self, input_shape: Shape) -> None:
        self.layer(keras.KerasTensor(input_shape))  # which also builds what it makes on its first call
        self.share = self.add_weight((), "zeros", name="share") if self.layer.weights else None

    def call(self, features: Tensor) -> Tensor:
        attended = self.layer(features)
        return attended if self.share is None else features + self.share * (attended - features)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
