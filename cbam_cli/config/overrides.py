"""Settings by dotted key: from nested YAML, from `KEY=VALUE` options, and laid over one another."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cbam_cli.config.checking import SettingError, schema_of, shown
from cbam_cli.config.schema import SECTIONS, Settings
from cbam_cli.config.short_forms import expanded
from cbam_cli.errors import InputError


def flattened(document: Any, where: str = "the file") -> Settings:
    """Accepts both `train: {epochs: 5}` and `train.epochs: 5`."""
    settings: Settings = {}
    for key, value in mapping(document, where).items():
        entries = {key: value}
        is_short_form = key == "attention" and isinstance(value, str | list) and value != ""
        if key in (*SECTIONS, "study") and not is_short_form:
            entries = {f"{key}.{field}": each for field, each in mapping(value, key).items()}
            if key == "study":
                entries.setdefault("study.vary", None)  # an empty section still makes the file a study
        entries |= _columns(entries.pop("data.columns", None))
        if repeated := entries.keys() & settings.keys():
            raise SettingError(min(repeated), "is given twice")
        settings |= entries
    return settings


def _columns(value: Any) -> Settings:
    """The one setting with keys of its own, which are overridden one by one."""
    if isinstance(value, str) and value.strip().startswith("{"):  # from --set
        pairs = (pair.partition(":") for pair in value.strip().strip("{}").split(","))
        value = {role.strip(): name.strip() for role, _, name in pairs}
    return {f"data.columns.{role}": name for role, name in mapping(value, "data.columns").items()}


def mapping(value: Any, where: str) -> dict[str, Any]:
    if value is None or value == "":
        return {}
    if not isinstance(value, dict):
        hint = "without dashes" if isinstance(value, list) else "with a space after the colon"
        raise SettingError(where, f"must hold `key: value` lines, {hint}, not {shown(value)}")
    return {"null" if key is None else key: each for key, each in value.items()}


def as_typed(value: Any) -> Any:
    """Python values as the text that a YAML file would give, so that both are read by the same rules."""
    if isinstance(value, Mapping):
        return {str(key): as_typed(each) for key, each in value.items()}
    if hasattr(value, "tolist"):  # NumPy's
        return as_typed(value.tolist())
    if isinstance(value, list | tuple | range):
        return [as_typed(each) for each in value]
    return None if value is None else str(value)


def assignments(option: str, texts: Iterable[str]) -> list[tuple[str, Any]]:
    pairs = []
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{option} {text}: write KEY=VALUE, such as attention.pooling=avg")
        pairs.append((key.strip(), value))
    return pairs


def anchored(settings: Settings, folder: Path) -> Settings:
    """With relative paths counted from `folder`."""
    paths = {}
    for key, suffix in (("data.path", ""), ("model.weights", ".safetensors")):
        path = settings.get(key)
        if isinstance(path, str) and path.strip() and path.lower().endswith(suffix):
            if "\0" in path:
                raise SettingError(key, f"is not a path: {shown(path)}")
            paths[key] = os.path.join(os.path.realpath(folder), os.path.expanduser(path))
            # A link in the hub's cache leads to a file without the suffix.
            paths[key] = os.path.normpath(paths[key]) if suffix else os.path.realpath(paths[key])
    return settings | paths


def overridden(base: Settings, changes: Settings) -> Settings:
    """Drops what the changes make obsolete: another block's or backbone's keys, or another data source."""
    is_short_form, base, changes = "attention" in changes, expanded(base), expanded(changes)
    obsolete: set[str] = set()
    merged = base | changes
    if is_short_form or schema_of("attention", merged) is not schema_of("attention", base):
        kept = {"attention.place", "attention.start", *(["attention.stages"] if is_short_form else [])}
        obsolete |= {key for key in base if key.startswith("attention.")} - kept
    before, after = (schema_of("model", each).model_fields for each in (base, merged))
    obsolete |= {f"model.{key}" for key in before if key not in after}
    if changes.keys() & {"data.name", "data.path"}:
        obsolete |= {"data.name", "data.path"}
    if "data.name" in changes:
        obsolete |= {key for key in base if key.startswith("data.columns.")}
    return {key: value for key, value in base.items() if key not in obsolete} | changes
