"""The packages that nothing holds. They stay in the key-value table, and expire as history."""

from itertools import islice
from typing import NamedTuple

from gcs.base.ledger import Usage
from gcs.ports.environment import Environment
from gcs.ports.store import Table

_PREFIX = b"unused_package/"
_ENTRY_BYTES = 250


class _Unused(NamedTuple):
    since_ms: int
    size: int
    was_held: bool


class UnusedPackages:
    def __init__(self, env: Environment) -> None:
        self._store = env.store
        self._clock = env.clock
        self._by_key: dict[bytes, _Unused] = {}
        """Oldest first."""
        self._stored_bytes = self._key_bytes = 0
        env.ledger.open("unused_packages", self._usage)

    def __contains__(self, key: bytes) -> bool:
        return key in self._by_key

    @property
    def stored(self) -> Usage:
        return Usage(len(self._by_key), self._stored_bytes)

    def resume(self) -> None:
        found = []
        for name, row in self._store.items(Table.META, _PREFIX):
            size = self._store.size(Table.KV, key := name.removeprefix(_PREFIX))
            since, _, was_held = row.partition(b" ")
            if size is not None and since.isdigit() and len(since) < 19:
                found.append((_Unused(int(since), size, was_held == b"1"), key))
            else:
                self._store.delete(Table.META, name)
        for unused, key in sorted(found):
            self._remember(key, unused)

    def is_hidden(self, key: bytes) -> bool:
        """Ray's server would have deleted it, so only a download finds it. An uploader must not:
        a wheel's name says nothing of its content, and the old copy may expire at any moment."""
        return key in self._by_key and self._by_key[key].was_held

    def oldest(self, limit: int) -> list[tuple[bytes, int]]:
        """Each key, with the time since which it is unused."""
        return [(key, each.since_ms) for key, each in islice(self._by_key.items(), limit)]

    def add(self, key: bytes, size: int, *, was_held: bool) -> None:
        self._forget(key)
        self._remember(key, unused := _Unused(self._clock.now_ms(), size, was_held))
        self._store.put(Table.META, _PREFIX + key, b"%d %d" % (unused.since_ms, was_held))

    def discard(self, key: bytes) -> None:
        if self._forget(key):
            self._store.delete(Table.META, _PREFIX + key)

    def _remember(self, key: bytes, unused: _Unused) -> None:
        self._by_key[key] = unused
        self._stored_bytes += unused.size
        self._key_bytes += len(key)

    def _forget(self, key: bytes) -> bool:
        if (unused := self._by_key.pop(key, None)) is None:
            return False
        self._stored_bytes -= unused.size
        self._key_bytes -= len(key)
        return True

    def _usage(self) -> Usage:
        return Usage(len(self._by_key), len(self._by_key) * _ENTRY_BYTES + self._key_bytes)
