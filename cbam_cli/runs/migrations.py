"""Brings a stored document to today's format. Files stay as they were written."""

from collections.abc import Callable
from typing import Any

from cbam_cli.data.mark_style import MNIST_STYLE
from cbam_cli.data.source import MNIST
from cbam_cli.runs.records import FORMAT
from cbam_cli.text.words import encodable

Document = dict[str, Any]


def _from_format_1(document: Document) -> None:
    if data := document.get("data"):  # an unfinished run has none
        is_mnist = document["source"]["digest"] == MNIST and data["image_shape"] == [28, 28, 1]
        data |= {"dropped": None, "pixel_range": None, "marks": MNIST_STYLE if is_mnist else None}
        document["trials"] = []
        data["classes"] = [*map(encodable, data["classes"])]
    if (
        document["config"]["model"].get("backbone") not in ("tiny", "convnet", "resnet")
        and len(document["plugins"]) == 1
    ):
        [document["backbone_plugin"]] = document["plugins"].values()
    document["source"]["name"] = encodable(document["source"]["name"])


STEPS: dict[int, Callable[[Document], None]] = {1: _from_format_1}  # from each released format to the next


def migrated(document: Document) -> Document:
    if document["format"] < 1:
        raise ValueError(f"there is no format {document['format']}")
    for version in range(document["format"], FORMAT):
        STEPS[version](document)
    return document
