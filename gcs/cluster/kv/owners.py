"""Whose each KV entry is. Every entry has a row of metadata with its size and its owner, and the
running counts are the sums of those rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gcs.base import ids
from gcs.base.holdings import FUNCTIONS, KV_ACCOUNTS, PACKAGES, VALUES, Account
from gcs.ports.environment import Environment
from gcs.ports.keys import CLUSTER_ID_KEY, PID_KEY, WRITER_PID_KEY, flat_key, split_key
from gcs.ports.resumable import Steps
from gcs.ports.store import Store, Table

FUNCTION_NAMESPACE = b"fun"
RAYS_NAMESPACES = frozenset(
    b"autoscaler cluster dashboard healthcheck job session tracing usage_stats".split()
)
"""Ray's bookkeeping. Whoever writes there does so for the whole cluster."""

_PREFIX = b"kv_owner/"
_UNRECONCILED_KEY = b"kv_owners_unreconciled"
_FUNCTION_PREFIX = flat_key(FUNCTION_NAMESPACE, b"")
_UNOWNED_KEYS = (CLUSTER_ID_KEY, PID_KEY)  # The server writes these straight to the store.
_PAGE_ROWS = 256
_LONGEST_NAMESPACE = 100
_MAX_CLIENTS = 1000
_MAX_PAST_JOBS = 5000


class Entry(NamedTuple):
    key: bytes
    """With its namespace."""
    size: int
    owner: bytes
    """A job's id, or a client's name."""


def client_name(namespace: bytes, host: bytes = b"") -> bytes:
    return b"client " + host + b" " + namespace[:_LONGEST_NAMESPACE]


def split_client_name(name: bytes) -> tuple[bytes, bytes]:
    """The KV namespace and the host."""
    host, _, namespace = name.removeprefix(b"client ").partition(b" ")
    return namespace, host


def job_of_function_key(key: bytes) -> bytes:
    """The job in a key such as `RemoteFunction:01000000:...`, if it names one."""
    return ids.parse_job(key.partition(b":")[2].partition(b":")[0].decode(errors="replace"))


def account_of(key: bytes) -> Account:
    if key.startswith(_FUNCTION_PREFIX):
        return FUNCTIONS
    return PACKAGES if key.startswith(b"gcs://") else VALUES


def read_entry(store: Store, key: bytes) -> Entry | None:
    row = store.get(Table.META, _PREFIX + key)
    return None if row is None else _parse(key, row)


class KvOwners:
    def __init__(self, env: Environment) -> None:
        self._store = env.store
        self._holdings = env.holdings
        self._clients = env.clients
        self._loaded = 0

    def load(self) -> None:
        for page in self.pages():
            entries, sizes = Counter[tuple[bytes, Account]](), Counter[tuple[bytes, Account]]()
            for key, size, owner in page:
                entries[where := (owner, account_of(key))] += 1
                sizes[where] += size
            for where, count in entries.items():
                self._holdings.charge(*where, count, sizes[where])
            self._loaded += len(page)

    def reconcile(self) -> Steps:
        """After an earlier release, or Ray's server, has written: they keep no owners."""
        store, start = self._store, b""
        unowned = sum(store.size(Table.KV, key) is not None for key in _UNOWNED_KEYS)
        if (
            store.get(Table.KV, PID_KEY) == store.get(Table.META, WRITER_PID_KEY)
            and store.count(Table.KV, b"") == self._loaded + unowned
            and store.size(Table.META, _UNRECONCILED_KEY) is None
        ):
            return
        store.put(Table.META, _UNRECONCILED_KEY, b"")
        for page in self.pages():
            for entry in page:
                if store.size(Table.KV, entry.key) is None:
                    self.forget(entry.key)
                yield
        while keys := store.keys(Table.KV, b"", start, _PAGE_ROWS):
            start = keys[-1] + b"\0"
            for key in keys:
                if key not in _UNOWNED_KEYS and (size := store.size(Table.KV, key)) is not None:
                    old = read_entry(store, key)
                    owner = old.owner if old else self.choose(*split_key(key))
                    self.record(Entry(key, len(key) + size, owner))
                yield
        store.delete(Table.META, _UNRECONCILED_KEY)

    def choose(self, namespace: bytes, key: bytes, peer: bytes = b"") -> bytes:
        """The owner of what is written over that connection."""
        if namespace == FUNCTION_NAMESPACE and (job_id := job_of_function_key(key)):
            return job_id
        if namespace in RAYS_NAMESPACES:
            return client_name(namespace)
        if job_id := self._clients.job_of(peer):
            return job_id
        host = peer.partition(b":")[2].rpartition(b":")[0].removeprefix(b"%5B").removesuffix(b"%5D")
        name, known = client_name(namespace, host), self._holdings.clients
        return name if name in known or len(known) < _MAX_CLIENTS else client_name(b"(others)")

    def record(self, entry: Entry) -> None:
        if (old := read_entry(self._store, entry.key)) != entry:
            self._store.put(Table.META, _PREFIX + entry.key, b"%d " % entry.size + entry.owner)
            # In this order, so that a job that holds nothing else keeps its namespace.
            self._holdings.charge(entry.owner, account_of(entry.key), 1, entry.size)
            if old:
                self._uncharge(old)

    def disown(self, key: bytes) -> None:
        """It stops counting for any job, and so for any quota."""
        if entry := read_entry(self._store, key):
            self.record(entry._replace(owner=self.choose(split_key(key)[0], b"")))

    def forget(self, key: bytes) -> None:
        if old := read_entry(self._store, key):
            self._store.delete(Table.META, _PREFIX + key)
            self._uncharge(old)

    def pages(self, prefix: bytes = b"", start: bytes = b"") -> Iterator[list[Entry]]:
        start = _PREFIX + start
        while rows := self._store.items(Table.META, _PREFIX + prefix, start, _PAGE_ROWS):
            start = rows[-1][0] + b"\0"
            yield [_parse(key[len(_PREFIX) :], row) for key, row in rows]

    def sweep(self, is_live: Callable[[bytes], bool]) -> Steps:
        """Each past job that left entries costs memory. Beyond a cap, the half with the least give
        theirs to the KV namespace."""
        jobs = self._holdings.jobs
        past = [job_id for job_id in jobs if not is_live(job_id)]
        if len(past) <= _MAX_PAST_JOBS:
            return
        past.sort(key=lambda job_id: jobs[job_id].sum_of(*KV_ACCOUNTS).bytes)
        small = {job_id for job_id in past[: -(_MAX_PAST_JOBS // 2)] if jobs[job_id].stored_bytes}
        for page in self.pages() if small else ():
            for entry in page:
                if entry.owner in small:
                    self.record(entry._replace(owner=self.choose(split_key(entry.key)[0], b"")))
            yield

    def _uncharge(self, entry: Entry) -> None:
        self._holdings.charge(entry.owner, account_of(entry.key), -1, -entry.size)


def _parse(key: bytes, row: bytes) -> Entry:
    size, _, owner = row.partition(b" ")
    return Entry(key, int(size) if size.isdigit() and len(size) < 19 else 0, owner)
