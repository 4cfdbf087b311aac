"""Names a table's rows from their settings, so that no difference between two rows goes unshown."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from cbam_cli.store.records import Record

POOLINGS = ["none", "max", "avg", "combination"]
IMPLIED = {"attention.block", "attention.pooling", "attention.spatial", "data.name"}


def labels(headings: Sequence[Record], names: Sequence[str | None]) -> list[tuple[str, str]]:
    """Each row's label, and for a named row the settings that its label does not show."""
    differing = _differing(headings)
    namesakes: dict[str | None, list[Record]] = {}
    for heading, name in zip(headings, names, strict=True):
        namesakes.setdefault(name, []).append(heading)
    apart = {name: _differing(each) for name, each in namesakes.items() if name}

    found = []
    for heading, name in zip(headings, names, strict=True):
        implied = IMPLIED
        if heading["block_label"] == "CBAM":
            implied = IMPLIED | {key for key in differing if key.startswith("attention.")} - {
                "attention.stages"
            }
        described = " ".join([heading["block_label"], *_terms(heading, differing - implied)])
        if name:
            found.append(
                (
                    " ".join([name, *_terms(heading, apart[name])]),
                    "" if described.lower() == name.lower() else described,
                )
            )
        else:
            found.append((described, ""))
    # Equal settings are still different runs after a plug-in is edited.
    counts = Counter(label for label, _ in found)
    return [
        (f"{label} ({heading['id']})" if counts[label] > 1 else label, details)
        for (label, details), heading in zip(found, headings, strict=True)
    ]


def shared_settings(headings: Sequence[Record]) -> list[str]:
    """What all rows have in common that is not the default, and that no label shows."""
    return _terms(headings[0], headings[0]["settings"].keys() - _differing(headings) - IMPLIED)


def natural_order(heading: Record) -> tuple[Any, ...]:
    """For stored runs, which come in no order of their own: the plainest first."""
    attention = heading["config"]["attention"]
    pooling = attention.get("pooling")
    others = [
        (key, value, "") if isinstance(value, int | float) else (key, 0, str(value))
        for key, value in sorted(heading["settings"].items())
        if key not in IMPLIED
    ]
    block = (attention.get("block") != "cbam", str(attention.get("block")), attention.get("spatial") is True)
    rank = POOLINGS.index(pooling) if pooling in POOLINGS else 0
    return heading["source"]["name"] != "mnist", block, rank, others, heading["id"], heading["seed"]


def _differing(headings: Sequence[Record]) -> set[str]:
    keys = {key for heading in headings for key in heading["settings"]}
    return {
        key
        for key in keys
        if any(each["settings"].get(key) != headings[0]["settings"].get(key) for each in headings)
    }


def _terms(heading: Record, keys: set[str]) -> list[str]:
    """`key=value` for those of `keys` that are not at their default."""
    fields = Counter(key.rpartition(".")[2] for key in keys)
    terms = []
    for key, value in heading["settings"].items():
        if key in keys:
            field = key.rpartition(".")[2]
            terms.append(f"{field if fields[field] == 1 else key}={_text(value)}")
    return terms


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value)
