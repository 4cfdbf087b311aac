"""What backbones share."""

from typing import Protocol

from keras import layers

from cbam_cli.layers.layout import Tensor


class Attend(Protocol):
    def __call__(self, features: Tensor, stage: int, place: str | None = None) -> Tensor:
        """Applies a new block, if the config puts one in this stage and place. Stages count from 1."""


def normed_conv(features: Tensor, channels: int, stride: int, name: str, kernel: int | None = None) -> Tensor:
    kernel = kernel or max(3, stride + 1)  # wider than the stride, so that no pixel is skipped
    features = layers.Conv2D(channels, kernel, stride, "same", use_bias=False, name=f"{name}_conv")(features)
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_norm")(features)
