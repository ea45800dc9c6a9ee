"""The key-value store. It holds nothing in memory: SQLite's page cache is its cache."""

from collections.abc import Generator, Iterator

from gcs.ports.keys import NAMESPACE_PREFIX, flat_key
from gcs.ports.store import Store, Table

_PAGE_KEYS = 512


class KeyValues:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, namespace: bytes, key: bytes) -> bytes | None:
        return self._store.get(Table.KV, flat_key(namespace, key))

    def size(self, namespace: bytes, key: bytes) -> int | None:
        return self._store.size(Table.KV, flat_key(namespace, key))

    def put(
        self, namespace: bytes, key: bytes, value: bytes | memoryview, *, overwrite: bool = True
    ) -> bool:
        """True if the key is new."""
        flat = flat_key(namespace, key)
        added = self._store.insert(Table.KV, flat, value)
        if overwrite and not added:
            self._store.put(Table.KV, flat, value)
        return added

    def delete(self, namespace: bytes, key: bytes) -> int:
        return int(self._store.delete(Table.KV, flat_key(namespace, key)))

    def delete_prefix(self, flat_prefix: bytes) -> Generator[None, None, int]:
        """Resumable. Returns the count."""
        start, count = b"", 0
        while page := self._store.keys(Table.KV, flat_prefix, start, _PAGE_KEYS):
            start = page[-1] + b"\0"
            for key in page:
                count += self._store.delete(Table.KV, key)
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
            yield _without_namespace(namespace, page)


def _without_namespace(namespace: bytes, flat_keys: list[bytes]) -> list[bytes]:
    if namespace:
        skip = len(flat_key(namespace, b""))
        return [key[skip:] for key in flat_keys]
    return [
        key.partition(b":")[2] if key.startswith(NAMESPACE_PREFIX) else key for key in flat_keys
    ]
