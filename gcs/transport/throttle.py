"""Bounds the clean-up calls that are open at once.

An owner's death can end thousands of actors in a moment, and an open call costs thirty times as
much memory as one that waits here.
"""

from collections import Counter
from collections.abc import Callable

from gcs.transport.fair_queue import FairQueue

_SHARE_OF_FREE_ROOM = 4  # However many raylets are frozen, they leave room for the others.
_MAX_PER_PEER = 64

Start = Callable[[], bool]
"""Opens a call. False if it is no longer wanted."""


class Throttle:
    def __init__(self, limit: int) -> None:
        self._room = limit
        self._open: Counter[bytes] = Counter()
        self._queue: FairQueue[Start] = FairQueue()

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def submit(self, peer: bytes, start: Start) -> None:
        if self._room and self._may_open(peer):
            self._start(peer, start)
        else:
            self._queue.push(peer, start)

    def ended(self, peer: bytes) -> None:
        self._room += 1
        self._open[peer] -= 1
        if not self._open[peer]:
            del self._open[peer]
        while self._room:
            if (next_peer := next(filter(self._may_open, self._queue.clients()), None)) is None:
                return
            self._start(next_peer, self._queue.pop(next_peer))

    def _may_open(self, peer: bytes) -> bool:
        return self._open[peer] <= min(_MAX_PER_PEER - 1, self._room // _SHARE_OF_FREE_ROOM)

    def _start(self, peer: bytes, start: Start) -> None:
        if start():
            self._room -= 1
            self._open[peer] += 1
