"""The ImageNet networks of He et al., 2015, https://arxiv.org/abs/1512.03385, as in torchvision."""

from keras import layers

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.backbones.imagenet_parts import Freeze, Parts
from cbam_cli.models.backbones.parts import Attend

UNITS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3)}


def resnet(
    depth: int, images: Tensor, attend: Attend, weights: str = "imagenet", freeze: Freeze = 0
) -> Tensor:
    parts = Parts(weights, freeze)
    features = layers.ReLU(name="act1")(parts.conv(parts.normalised(images), ("conv1", "bn1"), 64, 7, 2))
    # After a ReLU, padding with 0 cannot change a maximum.
    features = layers.MaxPooling2D(3, 2, name="maxpool")(
        layers.ZeroPadding2D(1, name="maxpool.pad")(features)
    )
    for stage, units in enumerate(UNITS[depth], 1):
        parts.stage, width = stage, 32 * 2**stage
        for unit in range(units):
            name, stride = f"layer{stage}.{unit}", 2 if stage > 1 and unit == 0 else 1
            convs = [(width, 3, stride), (width, 3, 1)]
            if depth >= 50:
                convs = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            branch = features
            for number, conv in enumerate(convs, 1):
                branch = parts.conv(branch, (f"{name}.conv{number}", f"{name}.bn{number}"), *conv)
                if number < len(convs):
                    branch = layers.ReLU(name=f"{name}.act{number}")(branch)
            branch = attend(branch, stage, "unit")
            if stride > 1 or branch.shape[-1] != features.shape[-1]:
                names = f"{name}.downsample.0", f"{name}.downsample.1"
                features = parts.conv(features, names, branch.shape[-1], 1, stride)
            features = layers.ReLU(name=f"{name}.act")(layers.Add(name=f"{name}.sum")([branch, features]))
        features = attend(features, stage, "stage")
    return layers.GlobalAveragePooling2D(name="pool")(features)
