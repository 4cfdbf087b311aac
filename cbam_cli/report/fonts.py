"""Finds fonts for the scripts that Matplotlib's own lacks, such as Chinese."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

OWN = "DejaVu Sans"


def add_fallbacks(figure: Figure) -> bool:
    """Returns whether any text needed one."""
    texts = [each for each in figure.findobj(Text) if not each.get_text().isascii()]
    wanted = {ord(character) for text in texts for character in text.get_text() if character.isprintable()}
    families = _families_for(frozenset(wanted - _characters(font_manager.findfont(OWN))))
    for text in texts:
        text.set_fontfamily([OWN, *families])
    return bool(families)


@cache
def _families_for(missing: frozenset[int]) -> list[str]:
    """Asks the system, since Matplotlib's list lacks whatever was installed after its first use."""
    families = []
    while missing:
        paths = sorted(
            font_manager.findSystemFonts(), key=lambda path: ("Bold" in path, "Sans" not in path, path)
        )
        best = max(paths, key=lambda path: len(missing & _characters(path)), default="")
        if not (best and missing & _characters(best)):
            break
        font_manager.fontManager.addfont(best)
        families.append(FT2Font(best).family_name)
        missing -= _characters(best)
    return families


@cache
def _characters(path: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):  # a damaged font
        font = FT2Font(path)
        if font.scalable and "Last Resort" not in font.family_name.replace("LastResort", "Last Resort"):
            return frozenset(font.get_charmap())
    return frozenset()
