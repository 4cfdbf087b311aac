"""A plain stack of convolutions."""

from keras import layers

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.backbones.parts import Attend, normed_conv


def convnet(
    images: Tensor,
    attend: Attend,
    width: int = 16,
    depth: int = 3,
    dropout: float = 0.0,
    stem_stride: int = 1,
) -> Tensor:
    """`depth` stages of two convolutions. Each later stage halves the resolution and doubles the width."""
    features = images
    for stage in range(1, depth + 1):
        channels = width * 2 ** (stage - 1)
        for unit, stride in enumerate([stem_stride if stage == 1 else 2, 1], 1):
            name = f"stage{stage}_unit{unit}"
            features = layers.ReLU(name=f"{name}_relu")(normed_conv(features, channels, stride, name))
        features = attend(features, stage)
    features = layers.GlobalAveragePooling2D(name="pool")(features)
    return layers.Dropout(dropout, name="dropout")(features)
