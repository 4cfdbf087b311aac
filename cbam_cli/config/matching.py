"""`--where KEY=VALUE`: picks runs by their stored config, reading the value as a config would."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cbam_cli.config.checking import allowed, shown, suggestion
from cbam_cli.config.overrides import anchored, assignments, flattened
from cbam_cli.config.schema import schemas_by_key
from cbam_cli.errors import InputError


class Where:
    """Values of one key are alternatives, and every key must match."""

    def __init__(self, conditions: Sequence[str]) -> None:
        self._known = schemas_by_key()
        self._seen = set(self._known)
        self._values: dict[str, list[Any]] = {}
        for key, text in assignments("--where", conditions):
            self._values.setdefault(key, []).extend(self._readings(key, anchored({key: text}, Path())[key]))

    def __call__(self, record: dict[str, Any]) -> bool:
        if not self._values:
            return True
        settings = flattened(record["config"])
        self._seen.update(settings)
        return all(key in settings and self._matches(key, settings[key]) for key in self._values)

    def require_known_keys(self) -> None:
        """Call this last: a plug-in's keys are known only from the runs that have them."""
        for key in self._values.keys() - self._seen:
            raise InputError(f"--where: {key} is not a setting. {suggestion(key, self._seen)}")

    def _matches(self, key: str, stored: Any) -> bool:
        for value in self._values[key]:
            with suppress(ValidationError):
                if stored == (
                    value if key in self._known else TypeAdapter(type(stored)).validate_python(value)
                ):
                    return True
        return False

    def _readings(self, key: str, text: str) -> list[Any]:
        if not text.strip():
            raise InputError(f"--where: {key} is empty")
        if key not in self._known:
            return [text]
        field, readings = key.rpartition(".")[2], []
        for schema in self._known[key]:
            adapter: TypeAdapter[Any] = TypeAdapter(schema.model_fields[field].rebuild_annotation())
            with suppress(ValidationError):
                readings.append(adapter.dump_python(adapter.validate_python(text), mode="json"))
        if not readings:
            wanted = allowed(self._known[key][0].model_fields[field]) or "of another type"
            raise InputError(f"--where: {key} must be {wanted}, not {shown(text)}")
        return [*readings, text.lower()] if field in ("block", "backbone") else readings
