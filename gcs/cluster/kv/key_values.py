"""The key-value store. It holds nothing in memory: SQLite's page cache is its cache."""

from collections.abc import Generator, Iterator
from itertools import filterfalse

from gcs.cluster.kv.owners import Entry, KvOwners
from gcs.cluster.kv.unused_packages import UnusedPackages
from gcs.ports.keys import flat_key, split_key
from gcs.ports.store import Store, Table

_PAGE_KEYS = 512


class KeyValues:
    def __init__(self, store: Store, owners: KvOwners, unused: UnusedPackages) -> None:
        self._store = store
        self._owners = owners
        self._unused = unused

    def get(self, namespace: bytes, key: bytes) -> bytes | None:
        return self._store.get(Table.KV, flat_key(namespace, key))

    def size(self, namespace: bytes, key: bytes) -> int | None:
        flat = flat_key(namespace, key)
        return None if self._unused.is_hidden(flat) else self._store.size(Table.KV, flat)

    def put(
        self,
        namespace: bytes,
        key: bytes,
        value: bytes | memoryview,
        *,
        overwrite: bool = True,
        owner: bytes = b"",
    ) -> bool:
        """True if the key is new."""
        flat = flat_key(namespace, key)
        if self._unused.is_hidden(flat):
            self.delete_flat(flat)
        added = self._store.insert(Table.KV, flat, value)
        if overwrite and not added:
            self._store.put(Table.KV, flat, value)
        if overwrite or added:
            self._unused.discard(flat)
            owner = owner or self._owners.choose(namespace, key)
            self._owners.record(Entry(flat, len(flat) + len(value), owner))
        return added

    def delete(self, namespace: bytes, key: bytes) -> int:
        return self.delete_flat(flat_key(namespace, key))

    def delete_flat(self, flat: bytes) -> int:
        self._owners.forget(flat)
        self._unused.discard(flat)
        return int(self._store.delete(Table.KV, flat))

    def delete_prefix(self, flat_prefix: bytes) -> Generator[None, None, int]:
        """Resumable. Returns the count."""
        start, count = b"", 0
        while page := self._store.keys(Table.KV, flat_prefix, start, _PAGE_KEYS):
            start = page[-1] + b"\0"
            for key in page:
                count += self.delete_flat(key)
                yield
        return count

    def keys(
        self, namespace: bytes, prefix: bytes, start: bytes = b"", limit: int = -1
    ) -> list[bytes]:
        found = self._store.keys(
            Table.KV, flat_key(namespace, prefix), flat_key(namespace, start), limit
        )
        return _without_namespace(namespace, found)

    def key_pages(self, namespace: bytes, prefix: bytes) -> Iterator[list[bytes]]:
        """With no namespace and no prefix this lists every namespace, as Ray's server does."""
        flat_prefix, start = flat_key(namespace, prefix), b""
        while page := self._store.keys(Table.KV, flat_prefix, start, _PAGE_KEYS):
            start = page[-1] + b"\0"
            if not namespace:
                page = list(filterfalse(self._unused.is_hidden, page))
            yield _without_namespace(namespace, page)


def _without_namespace(namespace: bytes, flat_keys: list[bytes]) -> list[bytes]:
    if namespace:
        skip = len(flat_key(namespace, b""))
        return [key[skip:] for key in flat_keys]
    return [split_key(key)[1] for key in flat_keys]
