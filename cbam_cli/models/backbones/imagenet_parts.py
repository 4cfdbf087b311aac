"""What the ImageNet networks share. Their layers have timm's names, by which their weights are found."""

from typing import Literal

from keras import layers

from cbam_cli.errors import InputError
from cbam_cli.layers.layout import Tensor

MEAN, SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Freeze = int | Literal["all"]


class Parts:
    """Makes the layers of the current `stage`. The stem belongs to the first."""

    def __init__(self, weights: str, freeze: Freeze) -> None:
        self.stage, self._is_pretrained, self._freeze = 1, weights != "none", freeze

    def normalised(self, images: Tensor) -> Tensor:
        channels = images.shape[-1]
        if channels not in (1, 3) and self._is_pretrained:
            raise InputError(
                f"pretrained weights take grey or colour images, but these have {channels} channels. "
                "Set model.weights to none, or keep three of the bands"
            )
        if channels not in (1, 3):
            return images
        colour = layers.Concatenate(name="colour")([images] * 3) if channels == 1 else images
        offsets = [-mean / sd for mean, sd in zip(MEAN, SD, strict=True)]
        return layers.Rescaling([1 / sd for sd in SD], offsets, name="normalise")(colour)

    def conv(
        self, features: Tensor, names: tuple[str, str], filters: int | None, size: int, stride: int = 1
    ) -> Tensor:
        """A convolution and its norm, with these names. Without `filters`, it is depthwise."""
        is_trainable = self._freeze != "all" and self.stage > self._freeze
        if stride > 1 and size > 1:  # PyTorch pads both sides, which a strided `same` does not
            features = layers.ZeroPadding2D(size // 2, name=f"{names[0]}.pad")(features)
        form = {"padding": "same" if stride == 1 else "valid", "use_bias": False, "trainable": is_trainable}
        start = (
            "zeros" if self._is_pretrained else "he_normal"
        )  # drawing what will be replaced takes a second
        if filters:
            conv = layers.Conv2D(filters, size, stride, kernel_initializer=start, name=names[0], **form)
        else:
            conv = layers.DepthwiseConv2D(size, stride, depthwise_initializer=start, name=names[0], **form)
        norm = layers.BatchNormalization(momentum=0.9, epsilon=1e-5, trainable=is_trainable, name=names[1])
        return norm(conv(features))
