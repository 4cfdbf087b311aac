"""Brings a stored document to today's format. Files stay as they were written."""

from collections.abc import Callable
from typing import Any

from cbam_cli.runs.records import FORMAT

Document = dict[str, Any]
STEPS: dict[int, Callable[[Document], None]] = {}  # from each released format to the next


def migrated(document: Document) -> Document:
    if document["format"] < 1:
        raise ValueError(f"there is no format {document['format']}")
    for version in range(document["format"], FORMAT):
        STEPS[version](document)
    return document
