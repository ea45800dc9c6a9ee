"""The ended attempts of finished jobs. They are history, so they live in the store."""

from collections.abc import Iterator

from gcs.base import ids
from gcs.ports.environment import Environment
from gcs.ports.store import Table

_TABLE = Table.TASK_EVENTS


def _stored_key(key: bytes) -> bytes:
    """It begins with the task's id and ends with the job's, so that either finds it."""
    return key + key[ids.TASK - ids.JOB : ids.TASK]


class TaskArchive:
    def __init__(self, env: Environment) -> None:
        self._store = env.store
        self._clock = env.clock

    def count(self, job_id: bytes | None = None) -> int:
        return self._store.history_count(_TABLE, job_id)

    def put(self, key: bytes, row: bytes) -> None:
        self._store.put(_TABLE, _stored_key(key), row, self._clock.now_ms())

    def take(self, key: bytes) -> bytes | None:
        row = self._store.get(_TABLE, _stored_key(key))
        if row is not None:
            self._store.delete(_TABLE, _stored_key(key))
        return row

    def drop_oldest(self, count: int) -> int:
        oldest = self._store.oldest(_TABLE, count)
        return sum(self._store.delete(_TABLE, key) for key, _ in oldest)

    def of_task(self, task_id: bytes) -> list[bytes]:
        if len(task_id) != ids.TASK or ids.is_nil(task_id):
            return []
        return self._store.get_many(_TABLE, self._store.keys(_TABLE, task_id))

    def pages(self, job_id: bytes | None) -> Iterator[list[bytes]]:
        return self._store.history(_TABLE, job_id)
