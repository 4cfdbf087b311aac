"""A cache of one entry, for things too large to hold two of."""

from collections.abc import Callable, Hashable


class Latest[Value]:
    def __init__(self) -> None:
        self._entry: dict[Hashable, Value] = {}

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._entry:
            self._entry.clear()  # before the next is made
            self._entry[key] = make()
        return self._entry[key]
