"""Things that end with their owner."""

from collections.abc import Iterator
from typing import Protocol


class Owned(Protocol):
    def owner_ended(self) -> None: ...


class OwnerScope:
    """What a node or another owner holds. A thing that ends earlier takes itself out."""

    __slots__ = ("_things",)

    def __init__(self) -> None:
        self._things: dict[Owned, None] = {}

    def add(self, thing: Owned) -> None:
        self._things[thing] = None

    def discard(self, thing: Owned) -> None:
        self._things.pop(thing, None)

    def end(self) -> Iterator[None]:
        """Yields after each thing."""
        while self._things:
            self._things.popitem()[0].owner_ended()
            yield
