"""Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks", 2018.

https://arxiv.org/abs/1801.04381
"""

from keras import layers

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.backbones.imagenet_parts import Freeze, Parts
from cbam_cli.models.backbones.parts import Attend

STAGES = [
    (16, 1, 1),
    (24, 2, 2),
    (32, 3, 2),
    (64, 4, 2),
    (96, 3, 1),
    (160, 3, 2),
    (320, 1, 1),
]  # width, units, stride
EXPANSION = 6


def mobilenetv2(images: Tensor, attend: Attend, weights: str = "imagenet", freeze: Freeze = 0) -> Tensor:
    parts = Parts(weights, freeze)

    def activated(
        features: Tensor, names: tuple[str, str], filters: int | None, size: int, stride: int = 1
    ) -> Tensor:
        return layers.ReLU(6, name=f"{names[1]}.act")(parts.conv(features, names, filters, size, stride))

    features = activated(parts.normalised(images), ("conv_stem", "bn1"), 32, 3, 2)
    for stage, (width, units, first_stride) in enumerate(STAGES, 1):
        parts.stage = stage
        for unit in range(units):
            name, stride = f"blocks.{stage - 1}.{unit}", first_stride if unit == 0 else 1
            kinds = ("dw", "pw") if stage == 1 else ("pw", "dw", "pwl")  # the first stage does not expand
            names = [(f"{name}.conv_{kind}", f"{name}.bn{number}") for number, kind in enumerate(kinds, 1)]
            branch = (
                features if stage == 1 else activated(features, names[0], EXPANSION * features.shape[-1], 1)
            )
            branch = activated(branch, names[-2], None, 3, stride)
            branch = attend(parts.conv(branch, names[-1], width, 1), stage, "unit")
            features = layers.Add(name=f"{name}.sum")([branch, features]) if unit else branch
        if stage == len(STAGES):
            features = activated(features, ("conv_head", "bn2"), 1280, 1)
        features = attend(features, stage, "stage")
    return layers.GlobalAveragePooling2D(name="pool")(features)
