"""The reference model's one convolution."""

from keras import layers

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.backbones.parts import Attend


def tiny(images: Tensor, attend: Attend, width: int = 16) -> Tensor:
    return attend(layers.Conv2D(width, 3, strides=2, activation="relu", name="stem")(images), 1)
