"""The networks that attention blocks are put into. Each maps images to the features that the head reads."""

from typing import Protocol

from keras import layers

from cbam_cli.layers.layout import Tensor


class Attend(Protocol):
    def __call__(self, features: Tensor, stage: int) -> Tensor:
        """Applies a new attention block, if the config puts blocks in this stage. Stages count from 1."""


def tiny(images: Tensor, attend: Attend, width: int) -> Tensor:
    return attend(layers.Conv2D(width, 3, strides=2, activation="relu", name="stem")(images), 1)


def convnet(
    images: Tensor, attend: Attend, width: int, depth: int, dropout: float, stem_stride: int
) -> Tensor:
    """`depth` stages of two convolutions. Each later stage halves the resolution and doubles the width."""
    features = images
    for stage in range(1, depth + 1):
        channels = width * 2 ** (stage - 1)
        for unit, stride in enumerate([stem_stride if stage == 1 else 2, 1], 1):
            name = f"stage{stage}_unit{unit}"
            features = layers.ReLU(name=f"{name}_relu")(_normed_conv(features, channels, stride, name))
        features = attend(features, stage)
    features = layers.GlobalAveragePooling2D(name="pool")(features)
    return layers.Dropout(dropout, name="dropout")(features)


def resnet(images: Tensor, attend: Attend, width: int, depth: int, stem_stride: int) -> Tensor:
    """He et al.'s CIFAR network, with projection shortcuts. Attention is on the branch, before the sum."""
    features = layers.ReLU(name="stem_relu")(_normed_conv(images, width, stem_stride, "stem"))
    for stage in (1, 2, 3):
        channels = width * 2 ** (stage - 1)
        for unit in range(1, (depth - 2) // 6 + 1):
            name = f"stage{stage}_unit{unit}"
            stride = 2 if stage > 1 and unit == 1 else 1
            branch = layers.ReLU(name=f"{name}a_relu")(_normed_conv(features, channels, stride, f"{name}a"))
            branch = attend(_normed_conv(branch, channels, 1, f"{name}b"), stage)
            if stride > 1:
                features = _normed_conv(features, channels, stride, f"{name}_shortcut", kernel=1)
            features = layers.ReLU(name=f"{name}_relu")(layers.Add(name=f"{name}_sum")([branch, features]))
    return layers.GlobalAveragePooling2D(name="pool")(features)


def _normed_conv(
    features: Tensor, channels: int, stride: int, name: str, kernel: int | None = None
) -> Tensor:
    kernel = kernel or max(3, stride + 1)  # wider than the stride, so that no pixel is skipped
    features = layers.Conv2D(channels, kernel, stride, "same", use_bias=False, name=f"{name}_conv")(features)
    # Keras's momentum of 0.99 leaves the statistics stale after a short run.
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_norm")(features)
