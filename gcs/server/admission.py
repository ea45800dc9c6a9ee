"""Decides whether there is room for more work: in memory, on disk and in Redis."""

from collections import Counter
from typing import Protocol

from gcs.memory.governor import Governor


class StorageLimits(Protocol):
    def refusal(self, size: int) -> str | None: ...
    def write_delay(self, *, only_deletes: bool) -> str | None: ...


class AdmissionControl:
    def __init__(self, governor: Governor, storage: StorageLimits, counters: Counter[str]) -> None:
        self._governor = governor
        self._storage = storage
        self._counters = counters

    def check(self, size: int, job_id: bytes) -> str | None:
        return self._governor.refusal(size, job_id) or self._storage.refusal(size)

    def check_storage(self, size: int) -> str | None:
        return self._storage.refusal(size)

    def check_write(self, *, only_deletes: bool) -> str | None:
        if reason := self._storage.write_delay(only_deletes=only_deletes):
            self._counters["writes_deferred_for_redis"] += 1
        return reason
