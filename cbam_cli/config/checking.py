"""Turns settings as they were typed into a Config, or into a message with the key and the mend."""

import difflib
from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from cbam_cli.config.backbones import Backbone
from cbam_cli.config.blocks import Block
from cbam_cli.config.schema import FIXED, KINDS, SECTIONS, Config, Settings, dotted, schemas_by_key
from cbam_cli.config.values import Section, word
from cbam_cli.errors import InputError

BLOCK_HINTS = {
    "none": "For no attention, set attention.pooling to none",
    "se": "SE is attention.pooling: avg",
}
OTHER_NAMES = {"lr": "learning_rate", "dataset": "data.name", "filters": "width", "channels": "width"}
EMPTY = "is empty. Give it a value, or leave the key out"


class SettingError(InputError):
    """Carries its key, so that a caller can say where that key was set."""

    def __init__(self, key: str, problem: str = "") -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key} {self.problem}"


def checked(settings: Settings) -> Config:
    """Keys without effect are reset to their defaults, so that equal computations have equal configs."""
    by_section: dict[str, Settings] = {section: {} for section in ("", *SECTIONS)}
    for key, value in settings.items():
        section, _, field = key.rpartition(".")
        if section not in by_section or field not in schema_of(section, settings).model_fields:
            raise unknown_key(key, settings)
        if isinstance(value, str) and not value.strip():
            raise SettingError(key, EMPTY)
        if section not in KINDS or field != KINDS[section][0]:
            by_section[section][field] = value
    parts = {name: _section(name, schema_of(name, settings), values) for name, values in by_section.items()}
    if parts["data"].path and "name" in by_section["data"]:
        raise SettingError("data.path", "and data.name both choose the data. Keep one of them")
    top = parts.pop("")
    parts["attention"] = _effective(parts["attention"], parts["model"])
    return Config(name=top.name, seed=top.seed, **parts)


def schema_of(section: str, settings: Settings) -> type[Section]:
    if section in FIXED:
        return FIXED[section]
    field, default, kinds = KINDS[section]
    key = dotted(section, field)
    chosen = settings.get(key, default)
    if chosen == "":
        raise SettingError(key, EMPTY)
    for name, schema in kinds.items():
        if word(name) == word(chosen):
            return schema  # type: ignore[no-any-return]
    hint = BLOCK_HINTS.get(str(word(chosen)), f"If it is a plug-in's {field}, add --plugin FILE.py")
    raise SettingError(key, f"must be one of {', '.join(kinds)}, not {shown(chosen)}. {hint}")


def allowed(field: FieldInfo) -> str | None:
    if get_origin(field.annotation) is Literal:
        return f"one of {', '.join(map(str, get_args(field.annotation)))}"
    return field.description


def unknown_key(key: str, settings: Settings) -> SettingError:
    known = schemas_by_key()
    section = key.partition(".")[0]
    if key in known:
        kind = KINDS[section][0]
        schema = schema_of(section, settings)
        keys = ", ".join(field for field in schema.model_fields if field != kind)
        owner = schema.model_fields[kind].default
        return SettingError(key, f"is not a setting of the {kind} {owner}, whose keys are {keys}")
    return SettingError(key, f"is not a setting. {suggestion(key, [*known, 'study.seeds', 'study.vary'])}")


def suggestion(key: str, known: Iterable[str]) -> str:
    key = OTHER_NAMES.get(key.lower().rpartition(".")[2], key)

    def likeness(other: str) -> float:
        pairs = [(key.lower(), other), (key.lower().rpartition(".")[2], other.rpartition(".")[2])]
        return sum(
            difflib.SequenceMatcher(None, *pair).ratio() * weight
            for pair, weight in zip(pairs, (1, 3), strict=True)
        )

    return f"Did you mean {max(known, key=likeness)}?"


def shown(value: Any) -> str:
    text = "null" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _section(name: str, schema: type[Section], values: Settings) -> Any:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if key not in values:
            raise SettingError(dotted(name, key), "is missing, and has no default") from None
        wanted = allowed(schema.model_fields[key])
        problem = (
            f"must be {wanted}, not {shown(values[key])}"
            if wanted
            else f"cannot be {shown(values[key])}: {first['msg']}"
        )
        raise SettingError(dotted(name, key), problem) from None


def _effective(attention: Block, model: Backbone) -> Block:
    idle = attention.idle_keys()
    if attention.stages != "all" and model.stage_count is not None and "stages" not in idle:
        if max(attention.stages) > model.stage_count:
            problem = (
                f"names stage {max(attention.stages)}, but this {model.backbone} has {model.stage_count}"
            )
            raise SettingError("attention.stages", problem)
        if len(attention.stages) == model.stage_count:
            idle.add("stages")
    return attention.model_copy(update={key: type(attention).model_fields[key].default for key in idle})
