"""The latest things that happened to actors, groups and nodes."""

from collections import deque
from collections.abc import Callable

from gcs.base.ledger import Usage

_CAPACITY = 4096
_ENTRY_BYTES = 170
_TEXT_LIMIT = 300


class Journal:
    def __init__(self, now_ms: Callable[[], int]) -> None:
        self._now_ms = now_ms
        self._entries: deque[tuple[bytes, int, str]] = deque(maxlen=_CAPACITY)

    def note(self, subject_id: bytes, text: str) -> None:
        self._entries.append((subject_id, self._now_ms(), text[:_TEXT_LIMIT]))

    def about(self, subject_id: bytes) -> list[tuple[int, str]]:
        return [(time_ms, text) for key, time_ms, text in self._entries if key == subject_id]

    def usage(self) -> Usage:
        return Usage(len(self._entries), len(self._entries) * _ENTRY_BYTES)
