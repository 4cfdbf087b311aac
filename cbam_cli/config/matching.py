"""`--where KEY=VALUE`: picks runs by their stored config, reading the value as a config would."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from cbam_cli.config.checking import allowed, shown
from cbam_cli.config.overrides import anchored, flattened
from cbam_cli.config.schema import Config, Settings, dotted, placement_defaults, schemas_by_key
from cbam_cli.config.suggestions import suggestion
from cbam_cli.errors import InputError
from cbam_cli.plugins.registry import REGISTRIES
from cbam_cli.values import read_as, word


class Where:
    """Values of one key are alternatives, and every key must match."""

    def __init__(self, conditions: Iterable[tuple[str, Any]]) -> None:
        self._typed: dict[str, list[Any]] = {}
        for key, value in conditions:
            if key == "attention":
                raise InputError(
                    "--where takes no short form. Name a key, such as attention.block or attention.pooling"
                )
            if isinstance(value, str) and not value.strip():
                raise InputError(f"--where: {key} is empty")
            self._typed.setdefault(key, []).append(anchored({key: value}, Path())[key])
        self._known = schemas_by_key() if self._typed else {}
        self._plugin_keys: set[str] = set()
        self._verdicts: dict[tuple[str, str], bool] = {}  # by key and stored value: most runs repeat them

    def __call__(self, config: Config) -> bool:
        if not self._typed:
            return True
        settings = all_settings(config)
        for section, registry in REGISTRIES.items():
            if settings[dotted(section, registry.key)] not in registry:
                self._plugin_keys |= {key for key in settings if key.startswith(f"{section}.")}
        return all(key in settings and self._matches(key, settings[key]) for key in self._typed)

    def require_sound_conditions(self) -> None:
        """Call this last: a plug-in's keys are known only from the runs that have them."""
        for key in sorted(self._typed.keys() - self._plugin_keys):
            if key not in self._known:
                hint = suggestion(key, [*self._known, *self._plugin_keys])
                raise InputError(f"--where: {key} is not a setting. {hint}")
            for value in self._typed[key]:
                if not self._readings(key, value):
                    wanted = allowed(self._known[key][0].model_fields[key.rpartition(".")[2]])
                    raise InputError(
                        f"--where: {key} must be {wanted or 'of another type'}, not {shown(value)}"
                    )

    def _matches(self, key: str, stored: Any) -> bool:
        if (key, repr(stored)) not in self._verdicts:
            readings = [self._readings(key, value, type(stored)) for value in self._typed[key]]
            self._verdicts[key, repr(stored)] = any(stored in each for each in readings)
        return self._verdicts[key, repr(stored)]

    def _readings(self, key: str, value: Any, *other_types: type) -> list[Any]:
        field = key.rpartition(".")[2]
        types = [schema.model_fields[field].rebuild_annotation() for schema in self._known.get(key, ())]
        readings = [word(value)] if field in ("block", "backbone") else []
        for annotation in (*types, *other_types):
            with suppress(ValidationError):
                reading = read_as(annotation, value)
                readings.append(reading if isinstance(reading, str) else to_jsonable_python(reading))
        return readings


def all_settings(config: Config) -> Settings:
    """A key that was added after the run was stored is at its default."""
    settings = flattened(config.document())
    for section, registry in REGISTRIES.items():
        if entry := registry.get(settings[dotted(section, registry.key)]):
            for key, (_, default) in entry.code.keys.items():
                settings.setdefault(dotted(section, key), default)
    for key, default in placement_defaults(config.model.backbone, settings.get("model.weights")).items():
        settings[f"attention.{key}"] = settings.get(f"attention.{key}") or default
    return settings
