"""What to say of a key that is not a setting."""

import difflib
from collections.abc import Collection

OTHER_NAMES = {"lr": "learning_rate", "dataset": "data.name", "filters": "width", "channels": "width"}
LEAST_LIKENESS = 0.75  # a slip of a letter or two; `pretrained` and `train_size` score 0.6


def suggestion(key: str, known: Collection[str]) -> str:
    section, _, field = key.lower().rpartition(".")
    meant = OTHER_NAMES.get(field, key.lower())
    field = meant.rpartition(".")[2]

    def likeness(other: str) -> tuple[float, float]:
        other_field = other.rpartition(".")[2]
        least = LEAST_LIKENESS if field in other_field.split("_") else 0
        return max(least, _ratio(field, other_field)), _ratio(meant, other)

    closest = max(sorted(known), key=likeness)
    if likeness(closest)[0] >= LEAST_LIKENESS:
        return f"Did you mean {closest}?"
    if neighbours := [each.rpartition(".")[2] for each in known if each.startswith(f"{section}.")]:
        return f"The keys of {section} are {', '.join(neighbours)}"
    return f"A config has {', '.join(dict.fromkeys(each.partition('.')[0] for each in known))}"


def _ratio(first: str, second: str) -> float:
    return difflib.SequenceMatcher(None, first[:100], second).ratio()
