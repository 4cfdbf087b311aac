"""`attention: cbam`, and its like: one word for a block and its own keys."""

from typing import Any

from cbam_cli.config.checking import SettingError, shown
from cbam_cli.config.schema import Settings
from cbam_cli.plugins import BLOCKS
from cbam_cli.plugins.sections import PAPER
from cbam_cli.values import word

# Each one's name in a table, and the `cbam` block's keys for it.
NAMED: dict[str, tuple[str, Settings]] = {
    "none": ("none", {"pooling": "none"}),
    "se": ("SE", {"pooling": "avg"}),
    "cbam": ("CBAM", PAPER),
}


def expanded(settings: Settings) -> Settings:
    """Keys that are spelt out beside a short form stand."""
    if "attention" not in settings:
        return settings
    chosen, others = (
        word(settings["attention"]),
        {key: each for key, each in settings.items() if key != "attention"},
    )
    if not isinstance(chosen, str) or chosen not in (*NAMED, *map(word, BLOCKS)):
        forms = ", ".join(dict.fromkeys([*NAMED, *BLOCKS]))
        hint = "; or `key: value` lines, with a space after the colon"
        raise SettingError("attention", f"must be one of {forms}{hint}; not {shown(settings['attention'])}")
    keys = {"block": "cbam", **NAMED[chosen][1]} if chosen in NAMED else {"block": chosen}
    return {f"attention.{key}": value for key, value in keys.items()} | others


def name_of(short_form: Any) -> str:
    return NAMED[word(short_form)][0] if word(short_form) in NAMED else str(word(short_form))
