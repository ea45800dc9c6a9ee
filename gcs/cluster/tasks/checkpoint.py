"""What a crash must not take from the task buffer: long attempts, and the count of the others."""

from collections.abc import Iterator

from gcs.base import ids
from gcs.ports.environment import Environment
from gcs.ports.store import Table

_TABLE = Table.TASK_EVENTS
_PREFIX = _LOSSES_KEY = ids.nil(ids.TASK)  # No task has this id, so the archive is apart.
_LARGEST_ROW_BYTES = 64 << 10


def _stored_key(key: bytes) -> bytes:
    return _PREFIX + key + key[ids.TASK - ids.JOB : ids.TASK]


class TaskCheckpoint:
    def __init__(self, env: Environment) -> None:
        self._store = env.store
        self.saved: set[bytes] = set()
        self._losses = 0
        env.ledger.keep_compact(self.saved)

    def save(self, key: bytes, row: bytes) -> None:
        if len(row) > _LARGEST_ROW_BYTES or self._store.is_disk_full:
            self.discard(key)  # Better counted as lost than brought back as it once was.
        else:
            self.saved.add(key)
            self._store.put(_TABLE, _stored_key(key), row)

    def discard(self, key: bytes) -> None:
        self.saved.discard(key)
        self._store.delete(_TABLE, _stored_key(key))

    def rows(self) -> Iterator[tuple[bytes, bytes]]:
        for stored, row in self._store.live(_TABLE):
            if stored != _LOSSES_KEY:
                yield stored[len(_PREFIX) : -ids.JOB], row

    def losses(self) -> int:
        """How many attempts the servers before this one have lost."""
        self._losses = int.from_bytes((self._store.get(_TABLE, _LOSSES_KEY) or b"")[:6])
        return self._losses

    def note_losses(self, count: int) -> None:
        """How many attempts would be lost by now, if the server crashed."""
        if count != self._losses and not self._store.is_disk_full:
            self._losses = count
            self._store.put(_TABLE, _LOSSES_KEY, min(count, 1 << 47).to_bytes(6))
