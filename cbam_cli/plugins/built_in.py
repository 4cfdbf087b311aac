"""Registers the blocks and backbones that come with the package, and says what each key may be."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from cbam_cli.plugins.published import Published
from cbam_cli.plugins.registry import BACKBONES, BLOCKS
from cbam_cli.plugins.sections import Cbam
from cbam_cli.plugins.signatures import BuiltIn
from cbam_cli.values import ANY_SPELLING, Flag, Fraction, Freeze, Kernel, Positive, WeightsChoice, between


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
BLOCKS.add("eca", BuiltIn("layers.eca.ECA", kernel_size=Kernel), title="ECA", reference="wang2020eca")
BLOCKS.add(
    "coordinate",
    BuiltIn("layers.coordinate.CoordinateAttention", reduction=Reduction),
    title="coordinate attention",
    reference="hou2021coordinate",
)
BLOCKS.add(
    "simam",
    BuiltIn("layers.simam.SimAM", epsilon=Positive),
    title="SimAM",
    reference="yang2021simam",
    has_start=False,
)
BLOCKS.add(
    "bam",
    BuiltIn(
        "layers.bam.BAM",
        reduction=Reduction,
        dilation=OneToEight,
        combine=Annotated[Literal["product", "sum"], ANY_SPELLING],
    ),
    title="BAM",
    reference="park2018bam",
)
BLOCKS.add(
    "triplet",
    BuiltIn("layers.triplet.TripletAttention", kernel_size=Kernel),
    title="triplet attention",
    reference="misra2021triplet",
)
BLOCKS.add(
    "global-context",
    BuiltIn("layers.global_context.GlobalContext", reduction=Reduction),
    title="global context",
    reference="cao2019gcnet",
    has_start=False,
)
BLOCKS.add(
    "gather-excite",
    BuiltIn(
        "layers.gather_excite.GatherExcite",
        extent=Annotated[Literal[2, 4, 8, 16, "global"], ANY_SPELLING],
        mlp=Flag,
    ),
    title="gather-excite",
    reference="hu2018gather",
)

BACKBONES.add(
    "tiny",
    BuiltIn("models.backbones.tiny.tiny", width=Width),
    title="one strided 3×3 convolution",
    stage_count=lambda _: 1,
    is_small=True,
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
    title="a plain convolutional network",
    stage_count=lambda model: model.depth,
)
BACKBONES.add(
    "resnet",
    BuiltIn("models.backbones.resnet.resnet", width=Width, depth=ResnetDepth, stem_stride=OneToEight),
    title="a CIFAR-style ResNet",
    reference="he2016resnet",
    stage_count=lambda _: 3,
    has_units=True,
)

# torchvision's ResNet weights, which fine-tune far better at a low rate than timm's own `a1` ones.
RESNETS = {
    18: (
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    ),
    34: (
        "1b7b21cca82ff974d341713f777bf740c2db38c4",
        "0bb82595a564991a9d424708b33f5d843f5aaed7f6c0886ff10849ff97022235",
    ),
    50: (
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
    ),
}
for depth, pins in RESNETS.items():
    BACKBONES.add(
        f"resnet{depth}",
        BuiltIn("models.backbones.imagenet_resnet.resnet", depth, weights=WeightsChoice, freeze=Freeze),
        title=f"ResNet-{depth}",
        reference="he2016resnet",
        stage_count=lambda _: 4,
        has_units=True,
        published=Published(f"timm/resnet{depth}.tv_in1k", *pins, "BSD-3-Clause"),
    )
BACKBONES.add(
    "mobilenetv2",
    BuiltIn("models.backbones.mobilenet.mobilenetv2", weights=WeightsChoice, freeze=Freeze),
    title="MobileNetV2",
    reference="sandler2018mobilenet",
    stage_count=lambda _: 7,
    has_units=True,
    published=Published(
        "timm/mobilenetv2_100.ra_in1k",
        "5afa12513b048c79b9147a5d210e9bdc50035481",
        "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
        "Apache-2.0",
    ),
)
