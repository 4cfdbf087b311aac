"""Numbers and names inside sentences."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any


def percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.2f}"


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else ending}"


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def dimensions(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def quoted(argument: object) -> str:
    """For advice that is meant to be pasted into a shell."""
    return shlex.quote(str(argument))


def printable(text: str) -> str:
    """Without control characters, which could break a row or drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def encodable(text: str) -> str:
    """With the bytes of a file name that is not UTF-8 written out, as in `caf\\xe9`."""
    if text.isascii():
        return text
    return re.sub(r"[\ud800-\udfff]", lambda match: f"\\x{ord(match[0]) % 256:02x}", text)


def screenful(lines: Sequence[str]) -> str:
    """The end of a message: a line for each, up to as many as a screen shows."""
    shown = [*map(printable, lines[:20]), *([f"and {len(lines) - 20:,} more"] if len(lines) > 20 else [])]
    return "".join(f"\n  {line}" for line in shown)


def value_text(value: Any) -> str:
    """As it would be typed after `--set`."""
    if isinstance(value, list):
        return ",".join(map(value_text, value))
    if isinstance(value, dict):
        return ",".join(key.rpartition(".")[2] for key in value)
    return value if isinstance(value, str) else json.dumps(value)


def setting_text(key: str, value: Any) -> str:
    return f"{key}={value_text(value)}"
