"""The store's tables, and how the cluster reads and writes them."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Protocol

from gcs.base.ledger import Usage


class Table(StrEnum):
    NODES = "nodes"
    JOBS = "jobs"
    WORKERS = "workers"
    ACTORS = "actors"
    GROUPS = "placement_groups"
    TASK_EVENTS = "task_events"
    ACTOR_SPECS = "actor_specs"
    KV = "kv"
    META = "meta"
    LEASES = "leases"
    PINS = "pins"
    SUBSCRIBERS = "subscribers"
    BACKLOG = "backlog"
    QUARANTINE = "set_aside"
    """Rows that could not be read, or that made the server fail."""


HISTORY_TABLES = (
    Table.NODES,
    Table.JOBS,
    Table.WORKERS,
    Table.ACTORS,
    Table.GROUPS,
    Table.TASK_EVENTS,
)
"""Their rows are live until they are put with `ended_ms`, and history from then on."""


class Store(Protocol):
    """Keyed rows. A read sees every earlier write, committed or not."""

    @property
    def is_disk_full(self) -> bool: ...
    def get(self, table: Table, key: bytes) -> bytes | None: ...
    def get_if_small(self, table: Table, key: bytes, max_bytes: int) -> bytes | int | None:
        """The row or, if it is larger than `max_bytes`, its size."""

    def get_many(self, table: Table, keys: list[bytes]) -> list[bytes]: ...
    def size(self, table: Table, key: bytes) -> int | None: ...
    def put(
        self, table: Table, key: bytes, row: bytes | memoryview, ended_ms: int | None = None
    ) -> None: ...
    def insert(self, table: Table, key: bytes, row: bytes | memoryview) -> bool:
        """Put a row unless its key is taken."""

    def delete(self, table: Table, key: bytes) -> bool: ...
    def count(self, table: Table, prefix: bytes) -> int: ...
    def keys(
        self, table: Table, prefix: bytes = b"", start: bytes = b"", limit: int = -1
    ) -> list[bytes]:
        """The keys that begin with `prefix`, in order, from `start` on."""

    def items(
        self, table: Table, prefix: bytes, start: bytes = b"", limit: int = -1
    ) -> list[tuple[bytes, bytes]]:
        """As `keys`, with their rows."""

    def sizes_without(self, table: Table, part: bytes) -> dict[bytes, int]:
        """By key, of the rows that do not contain `part`."""

    def live(self, table: Table) -> Iterator[tuple[bytes, bytes]]: ...
    def history(
        self, table: Table, job_id: bytes | None = None, since_ms: int = 0
    ) -> Iterator[list[bytes]]:
        """Pages of the rows that had ended at this call, newest first. Writes may interleave."""

    def history_usage(self, table: Table) -> Usage: ...
    def history_count(self, table: Table, job_id: bytes | None = None) -> int: ...
    def oldest(self, table: Table, limit: int) -> list[tuple[bytes, int]]:
        """The keys of the oldest history, each with the time at which it ended."""


class Spool(Protocol):
    """Room on disk for bytes that a crash may lose."""

    def write(self, offset: int, data: bytes) -> bool: ...
    def read(self, offset: int, size: int) -> bytes | None: ...
    def clear(self) -> None: ...
