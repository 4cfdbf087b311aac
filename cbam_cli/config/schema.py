"""One run's settings, checked and complete."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from cbam_cli.config.backbones import BACKBONES, Backbone
from cbam_cli.config.blocks import BLOCKS, Block
from cbam_cli.config.values import (
    ANY_SPELLING,
    Augmentations,
    Fraction,
    Name,
    NotNegative,
    Positive,
    Section,
    Seed,
    Size,
    TrainSize,
    between,
)

Settings = dict[str, Any]  # by dotted key, such as "train.epochs"


class Top(Section):
    name: Name = None
    seed: Seed = 0


class Data(Section):
    name: Annotated[Literal["mnist", "fashion-mnist", "cluttered-mnist", "cifar10"], ANY_SPELLING] = "mnist"
    path: Annotated[str | None, Field(description="the path of a file or a folder")] = None
    size: Size = "original"
    train_size: TrainSize = "all"
    validation: Fraction = 0.0


class Train(Section):
    epochs: Annotated[int, between(1, 100_000)] = 10
    batch_size: Annotated[int, between(1, 1_000_000)] = 32
    learning_rate: Positive = 0.001
    optimizer: Annotated[Literal["adam", "adamw", "sgd"], ANY_SPELLING] = "adam"
    weight_decay: NotNegative = 0.0
    schedule: Annotated[Literal["constant", "cosine"], ANY_SPELLING] = "constant"
    augment: Augmentations = ()
    class_weight: Annotated[Literal["none", "balanced"], ANY_SPELLING] = "none"


# The sections whose schema is picked by one of their keys: that key, its default, and the choices.
KINDS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "attention": ("block", "cbam", BLOCKS),
    "model": ("backbone", "tiny", BACKBONES),
}
FIXED: dict[str, type[Section]] = {"": Top, "data": Data, "train": Train}
SECTIONS = ("attention", "model", "data", "train")


@dataclass(frozen=True)
class Config:
    name: str | None
    seed: int
    attention: Block
    model: Backbone
    data: Data
    train: Train

    def document(self) -> dict[str, Any]:
        """Plain data that reads back as this config."""
        sections = {name: getattr(self, name).model_dump(mode="json") for name in SECTIONS}
        del sections["data"]["name" if self.data.path else "path"]
        return {**({"name": self.name} if self.name else {}), "seed": self.seed, **sections}

    def changes(self) -> Settings:
        """The settings that differ from their defaults, apart from the seed, the name and the data's path."""
        changed: Settings = {}
        for name in SECTIONS:
            section = getattr(self, name)
            if name in KINDS:
                key, default, _ = KINDS[name]
                if getattr(section, key) != default:
                    changed[f"{name}.{key}"] = getattr(section, key)
            values = section.model_dump(mode="json", exclude_defaults=True)
            changed |= {f"{name}.{key}": value for key, value in values.items()}
        changed.pop("data.path", None)
        return changed


def dotted(section: str, key: str) -> str:
    return f"{section}.{key}" if section else key


def schemas_by_key() -> dict[str, list[type[Section]]]:
    """Every key of every block and backbone, with the schemas that have it."""
    schemas = [*FIXED.items()]
    schemas += [(section, schema) for section, (_, _, kinds) in KINDS.items() for schema in kinds.values()]
    found: dict[str, list[type[Section]]] = {}
    for section, schema in schemas:
        for key in schema.model_fields:
            found.setdefault(dotted(section, key), []).append(schema)
    return found
