"""A queue that takes from each client in turn."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class FairQueue(Generic[T]):
    __slots__ = ("_by_client", "_length")

    def __init__(self) -> None:
        self._by_client: OrderedDict[bytes, deque[T]] = OrderedDict()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def push(self, client: bytes, item: T) -> None:
        if (items := self._by_client.get(client)) is None:
            items = self._by_client[client] = deque()
        items.append(item)
        self._length += 1

    def clients(self) -> Iterator[bytes]:
        """In the order of their turns."""
        return iter(self._by_client)

    def pop(self, client: bytes) -> T:
        """Its oldest item. Its next turn comes after everyone else's."""
        self._by_client.move_to_end(client)
        return self._take(client, deque.popleft)

    def pop_from_longest(self) -> T:
        """The newest item of whoever has most."""
        client = max(reversed(self._by_client), key=lambda each: len(self._by_client[each]))
        return self._take(client, deque.pop)

    def _take(self, client: bytes, take: Callable[[deque[T]], T]) -> T:
        item = take(items := self._by_client[client])
        self._length -= 1
        if not items:
            del self._by_client[client]
        return item
