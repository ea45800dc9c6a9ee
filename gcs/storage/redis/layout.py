"""Where each row lives in Redis. Ray's server reads and writes the same keys."""

from collections.abc import Iterator, Mapping
from itertools import chain

from gcs.base.errors import StartupError
from gcs.ports.keys import JOB_COUNTER_KEY, LOCAL_PREFIX, PID_KEY
from gcs.ports.store import Table

Command = tuple[bytes | memoryview | str | int, ...]
Rows = Mapping[tuple[Table, bytes], bytes | memoryview | None]
"""The newest row of each key. None deletes."""

EPOCH_KEY = b"redis_epoch"
"""In the local table of metadata: the epoch under which this file was loaded from Redis."""
POSITION_KEY = b"redis_position"
"""Beside it: a count of writes that Redis has confirmed under that epoch."""

_RAY_NAMES = {
    Table.ACTOR_SPECS: "ACTOR_TASK_SPEC",
    Table.NODES: "NODE",
    Table.JOBS: "JOB",
    Table.WORKERS: "WORKERS",
    Table.GROUPS: "PLACEMENT_GROUP",
    Table.ACTORS: "ACTOR",
    Table.KV: "KV",
}
_LOCAL_TABLES = (Table.BACKLOG, Table.TASK_EVENTS)
MIRRORED = (*_RAY_NAMES, *(t for t in Table if t not in _RAY_NAMES and t not in _LOCAL_TABLES))
"""Specs come first: Ray's server aborts on an actor that has none."""
DELETED_FREELY = (Table.KV, Table.ACTORS, Table.GROUPS, Table.WORKERS, Table.JOBS, Table.NODES)
"""No other row depends on what is deleted from these: values, and history that has expired."""

_FIELDS_PER_COMMAND = 50_000


def is_mirrored(table: Table, key: bytes) -> bool:
    if table is Table.META:
        return not key.startswith((EPOCH_KEY, POSITION_KEY, LOCAL_PREFIX))
    return table not in _LOCAL_TABLES


class Layout:
    def __init__(self, namespace: str) -> None:
        if "@" in namespace:
            raise StartupError("Ray's setting external_storage_namespace must not contain @.")
        # Ours share Ray's prefix, so that its `cleanup_redis_storage` removes them too.
        self.prefix = prefix = f"RAY{namespace}@"
        self.hashes = {
            table: prefix + _RAY_NAMES.get(table, f"LEAN_GCS_{table.upper()}") for table in MIRRORED
        }
        self.job_counter = prefix + "JobCounter"
        self.mark = prefix + "LEAN_GCS"
        self.reserve = prefix + "LEAN_GCS_RESERVE"
        self.change_log = prefix + "LEAN_GCS_CHANGES"
        self.probe = prefix + "LEAN_GCS_PROBE"

    def commands(self, rows: Rows) -> list[Command]:
        """Commands in an order that leaves Redis usable wherever it is cut short."""
        puts: dict[Table, list[Command]] = {table: [] for table in MIRRORED}
        deletes: dict[Table, list[Command]] = {table: [] for table in MIRRORED}
        first: list[Command] = []
        for (table, key), row in rows.items():
            if table is Table.META and key == JOB_COUNTER_KEY:
                first.append(("SET", self.job_counter, row or b"0"))
            elif row is None:
                deletes[table].append((key,))
            else:
                puts[table].append((key, row))
                if table is Table.KV and key == PID_KEY:
                    first.append(("HSET", self.mark, "pid", row))
        return [
            *first,
            *self._commands("HSET", puts, MIRRORED),
            *self._commands("HDEL", deletes, MIRRORED[::-1]),
        ]

    def _commands(
        self, verb: str, fields: dict[Table, list[Command]], tables: tuple[Table, ...]
    ) -> Iterator[Command]:
        for table in tables:
            for start in range(0, len(fields[table]), _FIELDS_PER_COMMAND):
                some = fields[table][start : start + _FIELDS_PER_COMMAND]
                yield (verb, self.hashes[table], *chain.from_iterable(some))
