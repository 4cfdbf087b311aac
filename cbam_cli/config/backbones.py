"""The `model` section: the table of backbones, and the keys that each one takes."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, create_model

from cbam_cli.config.values import Fraction, Section, between

Width = Annotated[int, between(1, 1024)]
StemStride = Annotated[int, between(1, 8)]


class Backbone(Section):
    """Every key but `backbone` is an argument of the function that builds it."""

    builder: ClassVar[Any]  # a function's name in `cbam_cli.training.backbones`, or a plug-in's function
    backbone: str

    @property
    def stage_count(self) -> int | None:
        """None if only building the model can tell."""
        return None


class Tiny(Backbone):
    builder = "tiny"
    backbone: str = "tiny"
    width: Width = 16

    @property
    def stage_count(self) -> int:
        return 1


class Convnet(Backbone):
    builder = "convnet"
    backbone: str = "convnet"
    width: Width = 16
    depth: Annotated[int, between(1, 8)] = 3
    dropout: Fraction = 0.0
    stem_stride: StemStride = 1

    @property
    def stage_count(self) -> int:
        return self.depth


def _resnet_depth(depth: int) -> int:
    if depth % 6 != 2:
        raise ValueError("not 6n + 2")
    return depth


class Resnet(Backbone):
    builder = "resnet"
    backbone: str = "resnet"
    width: Width = 16
    depth: Annotated[
        int, Field(ge=8, le=110, description="8, 14, 20 and so on, up to 110"), AfterValidator(_resnet_depth)
    ] = 8
    stem_stride: StemStride = 1

    @property
    def stage_count(self) -> int:
        return 3


def backbone(name: str, builder: Any, keys: dict[str, Any]) -> type[Backbone]:
    """A backbone's schema, from its keys' (type, default) pairs."""
    schema: type[Backbone] = create_model(name, __base__=Backbone, backbone=(str, name), **keys)
    schema.builder = builder
    return schema


BACKBONES: dict[str, type[Backbone]] = {"tiny": Tiny, "convnet": Convnet, "resnet": Resnet}
