"""What one raylet has been told of the others, and where it therefore spills."""

import asyncio
import random
from collections.abc import Callable

from benchmarks.fleet import protos
from benchmarks.fleet.ledger import Resources

_FORGET_OWN_CHANGES_S = 3


class Views:
    """As a real raylet does, it subtracts what it spills until the node's next view arrives."""

    def __init__(self, is_alive: Callable[[bytes], bool], on_news: Callable[[], None]) -> None:
        self._is_alive = is_alive
        self._on_news = on_news
        self._sent: dict[bytes, bytes] = {}
        self._available: dict[bytes, dict[str, float]] = {}
        self._last_chosen = b""

    def receive(self, node_id: bytes, view: bytes) -> None:
        self._sent[node_id] = view
        self._trust_last_view(node_id)

    def choose(self, demand: Resources) -> bytes | None:
        """It fills one node, and then another that it picks at random."""
        if not self._has_room(self._last_chosen, demand):
            node_ids, start = list(self._sent), random.randrange(len(self._sent) or 1)
            in_turn = node_ids[start:] + node_ids[:start]
            self._last_chosen = next((n for n in in_turn if self._has_room(n, demand)), b"")
        if node_id := self._last_chosen:
            for name, amount in demand.items():
                self._available[node_id][name] -= amount
            loop, view = asyncio.get_running_loop(), self._sent[node_id]
            loop.call_later(_FORGET_OWN_CHANGES_S, self._forget_changes, node_id, view)
        return node_id or None

    def _has_room(self, node_id: bytes, demand: Resources) -> bool:
        if node_id not in self._sent or not self._is_alive(node_id):
            return False
        if (available := self._available.get(node_id)) is None:
            entries = protos.ResourceView.FromString(self._sent[node_id]).resources_available
            available = self._available[node_id] = {each.key: each.value for each in entries}
        return all(name in available and available[name] >= each for name, each in demand.items())

    def _forget_changes(self, node_id: bytes, view: bytes) -> None:
        if self._sent[node_id] is view:
            self._trust_last_view(node_id)

    def _trust_last_view(self, node_id: bytes) -> None:
        self._available.pop(node_id, None)
        self._on_news()
