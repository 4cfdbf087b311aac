"""Waits that Ctrl-C can interrupt. On Windows before Python 3.14, a wait without a timeout ignores it."""

import queue
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")
WAKE_SECONDS = 0.2


def next_item(items: queue.SimpleQueue[Item]) -> Item:
    while True:
        with suppress(queue.Empty):
            return items.get(timeout=WAKE_SECONDS)
