"""How much more a Redis with `maxmemory` takes, and a reserve for when it takes nothing.

A full Redis refuses every transaction, even one that only deletes. The reserve is lent to those,
and taken back before anything else can use its room.
"""

import contextlib
import math
import re
import time
from collections.abc import Iterator

from gcs.storage.redis.link import Link

RESERVE_BYTES = 1 << 20
# Redis counts a request while it reads it, so the reserve would not fit back in one piece.
_PIECES = range(16)
_AMPLE_BYTES = 64 << 20
_MEASURE_SECONDS = 1.0


class Capacity:
    def __init__(self, link: Link, reserve_key: str) -> None:
        self._link = link
        self._reserve_key = reserve_key
        self.has_reserve = False
        self._measured_at = -math.inf
        self.free_bytes = math.inf
        self.is_full = False
        """Redis has refused the last write for want of memory."""

    def update(self, written_bytes: int) -> None:
        """With ample room an estimate will do, which spares a write its second round trip."""
        self.free_bytes -= written_bytes
        is_recent = time.monotonic() - self._measured_at < _MEASURE_SECONDS
        if is_recent and self.free_bytes > _AMPLE_BYTES:
            return
        self.free_bytes, self._measured_at = self._measure(), time.monotonic()
        if not self.has_reserve and 3 * RESERVE_BYTES < self.free_bytes < math.inf:
            self._store_reserve()
            self.free_bytes -= RESERVE_BYTES

    @contextlib.contextmanager
    def lending_reserve(self) -> Iterator[None]:
        """Raises Redis's refusal if the writes within have not left room for all of it."""
        if not self.is_full:
            yield
            return
        self.release_reserve()
        yield
        self._store_reserve()

    def release_reserve(self) -> None:
        self._link.call("HDEL", self._reserve_key, *_PIECES)
        self.has_reserve, self.free_bytes = False, 0

    def _store_reserve(self) -> None:
        for piece in _PIECES:
            self._link.call("HSET", self._reserve_key, piece, bytes(RESERVE_BYTES // len(_PIECES)))
        self.has_reserve = True

    def _measure(self) -> float:
        memory, keyspace = self._link.call_all([("INFO", "MEMORY"), ("INFO", "KEYSPACE")])
        info = dict(re.findall(r"(\w+):(\S+)", memory.decode(errors="replace")))
        policy = info.get("maxmemory_policy", "noeviction")
        evicts = policy.startswith("allkeys") or (
            policy.startswith("volatile") and re.search(rb"expires=[1-9]", keyspace)
        )
        if evicts or not (limit := int(info.get("maxmemory", 0))):
            return math.inf
        return (
            limit - int(info.get("used_memory", 0)) + int(info.get("mem_not_counted_for_evict", 0))
        )
