"""The `attention` section: the table of blocks, and the keys that each one takes."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import create_model

from cbam_cli.config.values import ANY_SPELLING, Flag, Kernel, Positive, Section, Stages, between

Reduction = Annotated[int, between(1, 4096)]


class Block(Section):
    """Every key but `block` and `stages` is an argument of the layer."""

    layer: ClassVar[Any]  # a class's name in `cbam_cli.layers`, or a plug-in's class
    block: str
    stages: Stages = "all"

    @property
    def title(self) -> str:
        """Starts the name of a run's folder."""
        return self.block

    @property
    def label(self) -> str:
        """Starts the label of a table's row."""
        return self.title

    def idle_keys(self) -> set[str]:
        """The keys that have no effect, given the others."""
        return set()


class Cbam(Block):
    layer = "CBAM"
    block: str = "cbam"
    pooling: Annotated[Literal["none", "max", "avg", "combination"], ANY_SPELLING] = "max"
    spatial: Flag = False
    reduction: Reduction = 16
    merge: Annotated[Literal["gates", "logits"], ANY_SPELLING] = "gates"
    spatial_conv: Annotated[Literal["pooled", "direct"], ANY_SPELLING] = "pooled"
    spatial_kernel: Kernel = 3
    spatial_norm: Flag = False
    order: Annotated[Literal["channel-first", "spatial-first", "parallel"], ANY_SPELLING] = "channel-first"

    @property
    def title(self) -> str:
        if not self.spatial:
            return self.pooling
        return "spatial" if self.pooling == "none" else f"{self.pooling}+spatial"

    @property
    def label(self) -> str:
        paper = Cbam(pooling="combination", merge="logits", spatial=True, spatial_kernel=7, spatial_norm=True)
        return (
            "CBAM"
            if self.model_dump(exclude={"stages"}) == paper.model_dump(exclude={"stages"})
            else self.title
        )

    def idle_keys(self) -> set[str]:
        idle = set()
        if self.pooling != "combination":
            idle |= {"merge"}
        if self.pooling == "none":
            idle |= {"reduction", "order"}
        if not self.spatial:
            idle |= {"spatial_conv", "spatial_kernel", "spatial_norm", "order"}
        if self.title == "none":
            idle |= {"stages"}
        return idle


def block(name: str, layer: Any, keys: dict[str, Any]) -> type[Block]:
    """A block's schema, from its keys' (type, default) pairs."""
    schema: type[Block] = create_model(name, __base__=Block, block=(str, name), **keys)
    schema.layer = layer
    return schema


BLOCKS: dict[str, type[Block]] = {
    "cbam": Cbam,
    "eca": block("eca", "ECA", {"kernel_size": (Kernel, 3)}),
    "coordinate": block("coordinate", "CoordinateAttention", {"reduction": (Reduction, 32)}),
    "simam": block("simam", "SimAM", {"epsilon": (Positive, 1e-4)}),
}
