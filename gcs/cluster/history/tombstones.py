"""The ids of actors and groups whose history has expired while their job goes on.

A handle to one may still be used, and its holder would wait for ever for an id that we do not know.
Once the job has ended too, that alone tells.
"""

from collections.abc import Callable

from gcs.base import ids
from gcs.ports.resumable import Steps
from gcs.ports.store import Store, Table

_PREFIX = b"ended/"
# In the order in which they make room.
_UNREFERENCED, _MAY_HAVE_HANDLES = _KINDS = (_PREFIX + b"0", _PREFIX + b"1")
_MAX_TOMBSTONES = 100_000
_PAGE_KEYS = 100


class Tombstones:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._count = store.count(Table.META, _PREFIX)

    def has_ended(self, table: Table, key: bytes) -> bool:
        """For a record that is not live. One in quarantine has ended too."""
        size = self._store.size
        return (
            size(table, key) is not None
            or size(Table.QUARANTINE, table.encode() + b"/" + key) is not None
            or (self._count > 0 and any(size(Table.META, _key(kind, key)) == 0 for kind in _KINDS))
        )

    def add(self, key: bytes, *, may_have_handles: bool) -> None:
        if self._count >= _MAX_TOMBSTONES:
            self._delete(self._store.keys(Table.META, _PREFIX, limit=1))
        kind = _MAY_HAVE_HANDLES if may_have_handles else _UNREFERENCED
        self._count += self._store.insert(Table.META, _key(kind, key), b"")

    def sweep(self, is_job_gone: Callable[[bytes], bool]) -> Steps:
        """One look-up for each job that goes on."""
        for kind in _KINDS:
            start = kind
            while self._count and (first := self._store.keys(Table.META, kind, start, limit=1)):
                of_job = first[0][: len(kind) + ids.JOB]
                if is_job_gone(of_job[len(kind) :]):
                    self._delete(self._store.keys(Table.META, of_job, limit=_PAGE_KEYS))
                else:
                    start = of_job + ids.nil(ids.GROUP + 1)
                yield

    def _delete(self, keys: list[bytes]) -> None:
        self._count -= sum(self._store.delete(Table.META, key) for key in keys)


def _key(kind: bytes, key: bytes) -> bytes:
    return kind + ids.job_of(key) + key
