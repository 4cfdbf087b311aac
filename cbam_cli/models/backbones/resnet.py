"""He et al., "Deep Residual Learning for Image Recognition", 2015, https://arxiv.org/abs/1512.03385."""

from keras import layers

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.backbones.parts import Attend, normed_conv


def resnet(images: Tensor, attend: Attend, width: int = 16, depth: int = 8, stem_stride: int = 1) -> Tensor:
    """The paper's CIFAR network, with projection shortcuts. Attention is on the branch, before the sum."""
    features = layers.ReLU(name="stem_relu")(normed_conv(images, width, stem_stride, "stem"))
    for stage in (1, 2, 3):
        channels = width * 2 ** (stage - 1)
        for unit in range(1, (depth - 2) // 6 + 1):
            name = f"stage{stage}_unit{unit}"
            stride = 2 if stage > 1 and unit == 1 else 1
            branch = layers.ReLU(name=f"{name}a_relu")(normed_conv(features, channels, stride, f"{name}a"))
            branch = attend(normed_conv(branch, channels, 1, f"{name}b"), stage, "unit")
            if stride > 1:
                features = normed_conv(features, channels, stride, f"{name}_shortcut", kernel=1)
            features = layers.ReLU(name=f"{name}_relu")(layers.Add(name=f"{name}_sum")([branch, features]))
        features = attend(features, stage, "stage")
    return layers.GlobalAveragePooling2D(name="pool")(features)
