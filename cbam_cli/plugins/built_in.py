"""Registers the blocks and backbones that come with the package, and says what each key may be."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from cbam_cli.plugins.registry import BACKBONES, BLOCKS
from cbam_cli.plugins.sections import Cbam
from cbam_cli.plugins.signatures import BuiltIn
from cbam_cli.values import ANY_SPELLING, Flag, Fraction, Kernel, Positive, between


def _whole_units(depth: int) -> int:
    if depth % 6 != 2:
        raise ValueError("not 6n + 2")
    return depth


Reduction = Annotated[int, between(1, 4096)]
Width = Annotated[int, between(1, 1024)]
OneToEight = Annotated[int, between(1, 8)]
ResnetDepth = Annotated[
    int, Field(ge=8, le=110, description="8, 14, 20 and so on, up to 110"), AfterValidator(_whole_units)
]

BLOCKS.add(
    "cbam",
    BuiltIn(
        "layers.cbam.CBAM",
        pooling=Annotated[Literal["none", "max", "avg", "combination"], ANY_SPELLING],
        spatial=Flag,
        reduction=Reduction,
        merge=Annotated[Literal["gates", "logits"], ANY_SPELLING],
        spatial_conv=Annotated[Literal["pooled", "direct"], ANY_SPELLING],
        spatial_kernel=Kernel,
        spatial_norm=Flag,
        order=Annotated[Literal["channel-first", "spatial-first", "parallel"], ANY_SPELLING],
    ),
    base=Cbam,
)
BLOCKS.add("eca", BuiltIn("layers.eca.ECA", kernel_size=Kernel))
BLOCKS.add("coordinate", BuiltIn("layers.coordinate.CoordinateAttention", reduction=Reduction))
BLOCKS.add("simam", BuiltIn("layers.simam.SimAM", epsilon=Positive))

BACKBONES.add(
    "tiny", BuiltIn("models.backbones.tiny.tiny", width=Width), stage_count=lambda _: 1, is_small=True
)
BACKBONES.add(
    "convnet",
    BuiltIn(
        "models.backbones.convnet.convnet",
        width=Width,
        depth=OneToEight,
        dropout=Fraction,
        stem_stride=OneToEight,
    ),
    stage_count=lambda model: model.depth,
)
BACKBONES.add(
    "resnet",
    BuiltIn("models.backbones.resnet.resnet", width=Width, depth=ResnetDepth, stem_stride=OneToEight),
    stage_count=lambda _: 3,
)
