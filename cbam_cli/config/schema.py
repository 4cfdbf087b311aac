"""One run's settings."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_jsonable_python

from cbam_cli.plugins.registry import BACKBONES, REGISTRIES
from cbam_cli.plugins.sections import Backbone, Block
from cbam_cli.values import (
    ANY_SPELLING,
    Augmentations,
    Columns,
    Folds,
    Fraction,
    Name,
    NotNegative,
    Pattern,
    Positive,
    Section,
    Seed,
    Size,
    TrainSize,
    between,
    word,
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
    folds: Folds = None
    group: Pattern = None
    duplicates: Annotated[Literal["drop", "keep"], ANY_SPELLING] = "drop"
    columns: Columns = Field(default={}, description="names for any of image, label, split and group")


class Train(Section):
    epochs: Annotated[int, between(1, 100_000)] = 10
    batch_size: Annotated[int, between(1, 1_000_000)] = 32
    learning_rate: Positive = 0.001
    optimizer: Annotated[Literal["adam", "adamw", "sgd"], ANY_SPELLING] = "adam"
    weight_decay: NotNegative = 0.0
    schedule: Annotated[Literal["constant", "cosine"], ANY_SPELLING] = "constant"
    augment: Augmentations = ()
    class_weight: Annotated[Literal["none", "balanced"], ANY_SPELLING] = "none"
    keep: Annotated[Literal["last", "best"], ANY_SPELLING] = "last"
    precision: Annotated[Literal["float32", "bfloat16"], ANY_SPELLING] = "float32"


class Tuning(Section):
    tune: dict[str, list[Any]] = Field(default={})  # the candidates for each key


FIXED: dict[str, type[Section]] = {"": Top, "data": Data, "train": Train}  # the others have a registry
SECTIONS = ("attention", "model", "data", "train")


class Config(BaseModel):
    """From `checked`, `attention` and `model` have their own schemas. In a record, their keys are extras."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str | None = None
    seed: int
    attention: Block
    model: Backbone
    data: Data
    train: Train
    study: Tuning = Field(default_factory=Tuning)

    @property
    def is_pretrained(self) -> bool:
        return _is_pretrained(self.model.backbone, getattr(self.model, "weights", None))

    def document(self) -> dict[str, Any]:
        """Plain data that reads back as this config."""
        sections = {name: _plain(getattr(self, name)) for name in SECTIONS}
        del sections["data"]["name" if self.data.path else "path"]
        for section, _, key in (each.partition(".") for each in self.study.tune):
            sections[section].pop(key, None)
        if self.study.tune:
            sections["study"] = {"tune": self.study.tune}
        return {**({"name": self.name} if self.name else {}), "seed": self.seed, **sections}


def placement_defaults(backbone: str, weights: Any) -> dict[str, str]:
    """`attention.place` and `attention.start`, which depend on the model."""
    entry = BACKBONES.get(backbone)
    return {
        "place": "unit" if entry and entry.has_units else "stage",
        "start": "neutral" if _is_pretrained(backbone, weights) else "usual",
    }


def _is_pretrained(backbone: str, weights: Any) -> bool:
    entry = BACKBONES.get(backbone)
    return bool(entry and entry.published and word(weights) != "none")


def changed_settings(config: Config) -> Settings:
    """Those of a checked config that differ from their defaults, but for the seed and mere names."""
    changed = {
        f"{name}.{key}": value
        for name in SECTIONS
        for key, value in _plain(getattr(config, name), exclude_defaults=True).items()
    }
    for key, default in placement_defaults(
        config.model.backbone, getattr(config.model, "weights", None)
    ).items():
        if changed.get(f"attention.{key}") == default:
            del changed[f"attention.{key}"]
    unfixed = {"data.path", "data.columns", *config.study.tune}
    tuning = {"study.tune": config.study.tune} if config.study.tune else {}
    return {key: value for key, value in changed.items() if key not in unfixed} | tuning


def dotted(section: str, key: str) -> str:
    return f"{section}.{key}" if section else key


def schemas_by_key() -> dict[str, list[type[Section]]]:
    """Every key of every block and backbone, with the schemas that have it."""
    schemas = [*FIXED.items()]
    schemas += [(name, entry.schema) for name, registry in REGISTRIES.items() for entry in registry.values()]
    found: dict[str, list[type[Section]]] = {}
    for section, schema in schemas:
        for key in schema.model_fields:
            found.setdefault(dotted(section, key), []).append(schema)
    return found


def _plain(section: Section, exclude_defaults: bool = False) -> dict[str, Any]:
    """Text is left alone, since pydantic cannot write a path that is not UTF-8."""
    values = section.model_dump(exclude_defaults=exclude_defaults)
    return {key: each if isinstance(each, str) else to_jsonable_python(each) for key, each in values.items()}
