"""Prose with citations, as plain text and as LaTeX, and the BibTeX entries that it cites."""

import re
from functools import cache
from pathlib import Path

from cbam_cli.text.latex import escaped

MARK = "\0"  # around a key; no name or setting can hold it


def cite(key: str | None) -> str:
    """To follow a word."""
    return f"{MARK}{key}{MARK}" if key else ""


def in_plain(prose: str) -> str:
    return re.sub(f"{MARK}(.*?){MARK}", lambda match: f" ({_author_and_year(match[1])})", prose)


def in_latex(prose: str) -> str:
    parts = prose.split(MARK)
    return "".join(rf"~\cite{{{part}}}" if index % 2 else escaped(part) for index, part in enumerate(parts))


def bibtex(prose: str) -> str:
    return "\n\n".join(_entries()[key] for key in sorted(set(prose.split(MARK)[1::2]))) + "\n"


def _author_and_year(key: str) -> str:
    fields = dict(re.findall(r"(\w+) = \{(.*)\}", _entries()[key]))
    names = [author.partition(",")[0] for author in fields["author"].split(" and ")]
    authors = " and ".join(names) if len(names) < 3 else f"{names[0]} et al."
    return f"{authors}, {fields['year']}"


@cache
def _entries() -> dict[str, str]:
    entries = Path(__file__).with_name("references.bib").read_text("utf-8").strip().split("\n\n")
    return {entry.partition("{")[2].partition(",")[0]: entry for entry in entries}
