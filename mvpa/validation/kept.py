"""Work that ignores the targets, kept from one scramble of a fold to the next."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any


class Kept:
    """Keeps values until they fill `room` bytes; those that come later are computed each time."""

    def __init__(self, room: int = 0) -> None:
        self.room = room
        self._values: dict[Hashable, Any] = {}

    def affords(self, key: Hashable, size: int) -> bool:
        """Whether a value is kept, or would be."""
        return key in self._values or size < self.room

    def each[Value](
        self, key: Hashable, make: Callable[[], Iterable[Value]], size: int
    ) -> Iterable[Value]:
        """Return the items for `key`; those that cannot be kept are made one at a time."""
        return self.get(key, lambda: list(make()), size) if self.affords(key, size) else make()

    def get[Value](self, key: Hashable, compute: Callable[[], Value], size: int = 0) -> Value:
        """Return the value for `key`, which takes about `size` bytes."""
        return self.measured(key, compute, lambda _: size)

    def measured[Value](
        self, key: Hashable, compute: Callable[[], Value], size: Callable[[Value], int]
    ) -> Value:
        """Return the value for `key`, whose size is known only once it is made."""
        if key not in self._values:
            value = compute()
            if size(value) >= self.room:
                return value
            self.room -= size(value)
            self._values[key] = value
        kept: Value = self._values[key]
        return kept
