"""The `attention` and `model` sections, before a block or a backbone adds its own keys."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from cbam_cli.values import ANY_SPELLING, Section, Stages


class Block(Section):
    block: str = "cbam"
    stages: Stages = "all"
    # The backbone decides the defaults of these two. Runs from before they were added lack them.
    place: Annotated[
        Literal["unit", "stage"] | None, ANY_SPELLING, Field(description="one of unit, stage")
    ] = None
    start: Annotated[
        Literal["usual", "neutral"] | None, ANY_SPELLING, Field(description="one of usual, neutral")
    ] = None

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


class Backbone(Section):
    backbone: str = "tiny"


class Cbam(Block):
    """One block, that people know under several names."""

    if TYPE_CHECKING:
        pooling: str
        spatial: bool

    @property
    def title(self) -> str:
        if not self.spatial:
            return self.pooling
        return "spatial" if self.pooling == "none" else f"{self.pooling}+spatial"

    @property
    def label(self) -> str:
        own_keys = self.model_dump(exclude=set(Block.model_fields), exclude_defaults=True)
        return "CBAM" if own_keys == PAPER else self.title

    def idle_keys(self) -> set[str]:
        idle = set()
        if self.pooling != "combination":
            idle |= {"merge"}
        if self.pooling == "none":
            idle |= {"reduction", "order"}
        if not self.spatial:
            idle |= {"spatial_conv", "spatial_kernel", "spatial_norm", "order"}
        if self.title == "none":
            idle |= {"stages", "place", "start"}
        return idle


PAPER: dict[str, Any] = {
    "pooling": "combination",
    "merge": "logits",
    "spatial": True,
    "spatial_kernel": 7,
    "spatial_norm": True,
}
