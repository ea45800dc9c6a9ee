"""Records that wait for their step's commit, and then for a reader that may be slow."""

from collections import deque
from functools import partial
from itertools import islice
from typing import NamedTuple

from gcs.base.ledger import ALLOCATOR_ROUNDING, Usage
from gcs.ports.environment import Environment

_RECORD_BYTES = 50
_BUDGET_SHARE = 64
_BATCH_BYTES = 256 << 10


class Batch(NamedTuple):
    records: list[bytes]
    end: int
    is_full: bool


class ExportQueue:
    """Past its caps it drops the oldest. Positions count every record that was ever added."""

    def __init__(self, env: Environment, name: str, max_records: float = float("inf")) -> None:
        self._env = env
        self._max_records = max_records
        self._records: deque[bytes] = deque()
        self._bytes = self._start = self._committed = self._taken = 0
        self._overtaken = 0
        """Of the batch that is under way, those that have had to make room."""
        self.dropped = 0
        env.ledger.open(name, self._usage)

    def add(self, record: bytes) -> None:
        max_bytes = self._env.settings.memory_budget // _BUDGET_SHARE
        if len(record) > max_bytes // 2:  # It would push out too many others.
            self.dropped += 1
            return
        self._records.append(record)
        self._bytes += len(record)
        self._env.outbox.after_commit(partial(self._commit, self._start + len(self._records)))
        while len(self._records) > self._max_records or self._usage().bytes > max_bytes:
            if self._start < self._taken:
                self._overtaken += 1
            else:
                self.dropped += 1
            self._remove_oldest()

    def take(self) -> Batch | None:
        """One at a time. Its records stay until `finish`."""
        records, size = [], 0
        for record in islice(self._records, max(0, self._committed - self._start)):
            records.append(record)
            if (size := size + len(record)) > _BATCH_BYTES:
                break
        self._taken = self._start + len(records)
        return Batch(records, self._taken, size > _BATCH_BYTES) if records else None

    def finish(self, batch: Batch, *, try_again: bool = False) -> None:
        if try_again:
            self.dropped += self._overtaken
        while not try_again and self._start < batch.end:
            self._remove_oldest()
        self._taken = self._overtaken = 0

    def _commit(self, position: int) -> None:
        self._committed = position

    def _remove_oldest(self) -> None:
        self._bytes -= len(self._records.popleft())
        self._start += 1

    def _usage(self) -> Usage:
        count = len(self._records)
        return Usage(count, int(self._bytes * ALLOCATOR_ROUNDING) + count * _RECORD_BYTES)
