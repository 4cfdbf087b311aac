"""Turns settings as they were typed into a Config, or into a message with the key and a hint."""

from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from cbam_cli.config.schema import (
    FIXED,
    SECTIONS,
    Config,
    Data,
    Settings,
    dotted,
    placement_defaults,
    schemas_by_key,
)
from cbam_cli.config.suggestions import suggestion
from cbam_cli.errors import InputError
from cbam_cli.plugins.registry import BACKBONES, BLOCKS, REGISTRIES, Entry
from cbam_cli.plugins.sections import Backbone, Block
from cbam_cli.values import Section, word

BLOCK_HINTS = {
    "none": "For no attention, write `attention: none`",
    "se": "For SE, write `attention: se`",
}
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
        if section == "data.columns":
            by_section["data"].setdefault("columns", {})[field] = value
            continue
        if section not in by_section or field not in schema_of(section, settings).model_fields:
            raise _unknown_key(key, settings)
        if isinstance(value, str) and not value.strip():
            raise SettingError(key, EMPTY)
        by_section[section][field] = value
    for section, registry in REGISTRIES.items():
        by_section[section][registry.key] = _entry(section, settings).name
    parts = {name: _section(name, schema_of(name, settings), values) for name, values in by_section.items()}
    if parts["data"].path and "name" in by_section["data"]:
        raise SettingError("data.path", "and data.name both choose the data. Keep one of them")
    if not parts["data"].path:
        if parts["data"].group:
            raise SettingError("data.group", "needs your own files as data.path")
        if parts["data"].columns:
            raise SettingError("data.columns", "needs a CSV as data.path")
        parts["data"] = parts["data"].model_copy(update={"duplicates": Data().duplicates})  # it has no effect
    top = parts.pop("")
    parts["model"] = _effective_model(parts["model"])
    parts["attention"] = _effective(parts["attention"], parts["model"])
    return Config(name=top.name, seed=top.seed, **parts)


def schema_of(section: str, settings: Settings) -> type[Section]:
    return FIXED[section] if section in FIXED else _entry(section, settings).schema


def takes(key: str, settings: Settings) -> bool:
    """False for a key of another block or backbone. An unknown key is left for `checked` to refuse."""
    section, _, field = key.rpartition(".")
    return (
        section not in REGISTRIES
        or field in schema_of(section, settings).model_fields
        or key not in schemas_by_key()
    )


def allowed(field: FieldInfo) -> str | None:
    if get_origin(field.annotation) is Literal:
        return f"one of {', '.join(map(str, get_args(field.annotation)))}"
    return field.description


def shown(value: Any) -> str:
    text = "null" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _entry(section: str, settings: Settings) -> Entry:
    registry = REGISTRIES[section]
    key = dotted(section, registry.key)
    chosen = settings.get(key, registry.default)
    if chosen == "":
        raise SettingError(key, EMPTY)
    for name, entry in registry.items():
        if word(name) == word(chosen):
            return entry
    hint = BLOCK_HINTS.get(str(word(chosen)), f"If it is a plug-in's {registry.key}, add --plugin FILE.py")
    raise SettingError(key, f"must be one of {', '.join(registry)}, not {shown(chosen)}. {hint}")


def _unknown_key(key: str, settings: Settings) -> SettingError:
    known = schemas_by_key()
    if key not in known:
        hint = suggestion(key, [*known, "study.seeds", "study.vary", "study.tune"])
        return SettingError(key, f"is not a setting. {hint}")
    section = key.partition(".")[0]
    kind, entry = REGISTRIES[section].key, _entry(section, settings)
    keys = ", ".join(field for field in entry.schema.model_fields if field != kind)
    return SettingError(key, f"is not a setting of the {kind} {entry.name}, whose keys are {keys}")


def _section(name: str, schema: type[Section], values: Settings) -> Any:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if key not in values:
            raise SettingError(dotted(name, key), "is missing, and has no default") from None
        if wanted := allowed(schema.model_fields[key]):
            raise SettingError(dotted(name, key), f"must be {wanted}, not {shown(values[key])}") from None
        raise SettingError(dotted(name, key), f"cannot be {shown(values[key])}: {first['msg']}") from None


def _effective(attention: Block, model: Backbone) -> Block:
    idle, stage_count = attention.idle_keys(), BACKBONES[model.backbone].stage_count
    if attention.stages != "all" and stage_count and "stages" not in idle:
        last, count = max(attention.stages), stage_count(model)
        if last > count:
            raise SettingError(
                "attention.stages", f"names stage {last}, but this {model.backbone} has {count}"
            )
        if len(attention.stages) == count:
            idle.add("stages")
    if not BLOCKS[attention.block].has_start:
        idle.add("start")
    if attention.place == "unit" and "place" not in idle and not BACKBONES[model.backbone].has_units:
        raise SettingError("attention.place", f"cannot be unit, as {model.backbone} has no residual units")
    placement = placement_defaults(model.backbone, getattr(model, "weights", None))
    reset = idle | {key for key in placement if getattr(attention, key) is None}
    defaults = {key: field.default for key, field in type(attention).model_fields.items()} | placement
    return attention.model_copy(update={key: defaults[key] for key in reset})


def _effective_model(model: Backbone) -> Backbone:
    entry, freeze = BACKBONES[model.backbone], getattr(model, "freeze", "all")
    if (
        not (entry.published and entry.stage_count)
        or freeze == "all"
        or int(freeze) < entry.stage_count(model)
    ):
        return model
    if int(freeze) > entry.stage_count(model):
        raise SettingError(
            "model.freeze", f"is {freeze}, but {model.backbone} has {entry.stage_count(model)} stages"
        )
    return model.model_copy(update={"freeze": "all"})
