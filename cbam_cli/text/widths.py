"""How much room text takes in print, where no font is at hand to ask. It errs on the wide side."""

import re
import unicodedata
from functools import cache

from cbam_cli.text.words import encodable, printable

BREAKS = r"(?<=[ _/\\=,+-])"  # after these


def ems(text: str) -> float:
    """In Computer Modern, whose digits are half an em wide."""
    return sum(map(_width, text))


def wrapped(text: str, width: int, lines: int = 2) -> str:
    """`width` counts digits. Any excess is cut from the middle, since names often differ at the end."""
    text, room = " ".join(encodable(printable(text)).split()), width / 2
    found = _lines(room, re.split(BREAKS, text))
    if len(found) > lines:
        found = _lines(room, list(text))
    if len(found) > lines:
        rest = "".join(found[lines - 1 :])
        end = _lines(room - 1 if lines > 1 else room / 3, list(reversed(rest)))[0][::-1]
        start = "" if lines > 1 else _lines(room - 1 - ems(end), list(rest))[0]
        found[lines - 1 :] = [f"{start}…{end}"]
    return "\n".join(line.strip() for line in found)


def _lines(room: float, words: list[str]) -> list[str]:
    found = [""]
    for word in words:
        for piece in [word] if ems(word.rstrip()) <= room else word:
            if found[-1] and ems((found[-1] + piece).rstrip()) > room:
                found.append("")
            found[-1] += piece
    return found


def screen_width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + _is_wide(character) for character in text)


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


@cache
def _width(character: str) -> float:
    if character in "MW…" or _is_wide(character):
        return 1.03
    if character in " .,:;!'|iljftr()[]-":
        return 0.39 if character in "tr()" else 0.34
    if character.isdigit() or character in "acegoszJI_/":
        return 0.5
    return 0.56 if character in "bdhknpquvxy" else 0.84
