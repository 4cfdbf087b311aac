"""Titles that tell apart the tables of data with one name."""

from collections.abc import Sequence
from contextlib import suppress

from cbam_cli.data.source import Source
from cbam_cli.errors import InputError
from cbam_cli.runs.records import Spec


def data_titles(specs: Sequence[Spec], split: str) -> list[str]:
    """`specs` has one for each table."""
    titles = []
    for spec in specs:
        namesakes = [each for each in specs if each.source.name == spec.source.name]
        twins = [each for each in namesakes if each.source.digest == spec.source.digest]
        details = []
        if len(twins) < len(namesakes):
            details.append(
                f"{'current' if _is_current(spec) else 'earlier'} version {spec.source.digest[:6]}"
            )
        if len({each.config.data.validation for each in twins}) > 1 and split == "validation":
            details.append(f"validation={spec.config.data.validation:g}")
        if len({each.source.splits.get(split) for each in twins}) > 1:
            rows = spec.source.splits.get(split)
            plain = f"plain {split} set"
            details.append(
                "cross-validated" if spec.config.data.folds else f"{split} set {rows[:6]}" if rows else plain
            )
        titles.append(f"{spec.source.name} ({', '.join(details)})" if details else spec.source.name)
    return titles


def _is_current(spec: Spec) -> bool:
    with suppress(InputError):
        return Source.of(spec.config.data).digest() == spec.source.digest
    return False
