"""A queue that takes from each client in turn."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class FairQueue(Generic[T]):
    __slots__ = ("_by_client",)

    def __init__(self) -> None:
        self._by_client: dict[bytes, deque[T]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_client)

    def push(self, client: bytes, item: T) -> None:
        if (items := self._by_client.get(client)) is None:
            items = self._by_client[client] = deque()
        items.append(item)

    def clients(self) -> Iterator[bytes]:
        """In the order of their turns."""
        return iter(self._by_client)

    def pop(self, client: bytes | None = None) -> T:
        """The next item of `client` or, by default, of whoever's turn it is."""
        client = next(self.clients()) if client is None else client
        items = self._by_client.pop(client)
        item = items.popleft()
        if items:
            self._by_client[client] = items
        return item

    def pop_from_longest(self, client: bytes) -> T | None:
        """The newest item of whoever has more waiting than `client` would."""
        longest = max(self._by_client.values(), key=len, default=None)
        if longest is None or len(longest) <= len(self._by_client.get(client, ())) + 1:
            return None
        return longest.pop()
