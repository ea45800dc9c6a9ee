"""Reading stored rows, and taking those that make no sense out of the way."""

import logging
from collections.abc import Callable
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from gcs.base import ids
from gcs.base.errors import CallError, blame
from gcs.ports.environment import Environment
from gcs.ports.store import Store, Table
from gcs.protos.common_pb2 import NodeDeathInfo
from gcs.protos.jobs_pb2 import JobTableData
from gcs.protos.nodes_pb2 import GcsNodeInfo

log = logging.getLogger(__name__)

M = TypeVar("M", bound=Message)

BAD_ROW_ERRORS = (DecodeError, CallError, ValueError)
_SET_ASIDE = "the control store could not use its record, and has set it aside"


class RowLoader:
    """Reads the live rows at a start. It writes nothing until `repair`."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._bad: dict[tuple[Table, bytes], str] = {}
        self._ended: dict[tuple[Table, bytes], int] = {}

    def read(self, table: Table, row_type: type[M], load_row: Callable[[bytes, M], object]) -> None:
        """Hand each row to `load_row`, which must raise for a bad one before any change."""
        quarantined, succeeded = self._env.quarantined, self._env.succeeded
        for key, row in self._env.store.live(table):
            if quarantined and record_name(table, key) in quarantined:
                self.note_bad(table, key, "working on it has made the server fail twice")
                continue
            try:
                load_row(key, row_type.FromString(row))
            except BAD_ROW_ERRORS as error:
                self.note_bad(table, key, str(error))
            except Exception as error:
                blame(error, record_name(table, key))
                raise
            if succeeded:
                succeeded(record_name(table, key))

    def note_bad(self, table: Table, key: bytes, reason: str) -> None:
        self._bad[table, key] = reason

    def note_ended(self, table: Table, key: bytes, ended_ms: int) -> None:
        """It is stored as live, but belongs to the history."""
        self._ended[table, key] = ended_ms

    def repair(self) -> None:
        store = self._env.store
        for (table, key), reason in self._bad.items():
            quarantine(self._env, table, key, reason)
        for (table, key), ended_ms in self._ended.items():
            store.put(table, key, store.get(table, key) or b"", ended_ms)
        self._bad, self._ended = {}, {}


def record_name(table: Table, key: bytes) -> str:
    return f"record {table}/{key.hex()}"


def quarantine(env: Environment, table: Table, key: bytes, reason: str) -> None:
    log.warning("Set aside record %s of table %s: %s", key.hex(), table, reason)
    store, now_ms = env.store, env.clock.now_ms()
    store.insert(Table.QUARANTINE, table.encode() + b"/" + key, store.get(table, key) or b"")
    if stand_in := _ended_stand_in(table, key, now_ms):
        store.put(table, key, stand_in.SerializeToString(), now_ms)
    else:
        store.delete(table, key)
    env.counters["records_set_aside"] += 1


def _ended_stand_in(table: Table, key: bytes, now_ms: int) -> Message | None:
    """What a node or a job owns goes only once its record says that it has ended."""
    if table is Table.NODES and len(key) == ids.NODE:
        death = NodeDeathInfo(
            reason=NodeDeathInfo.UNEXPECTED_TERMINATION, reason_message=_SET_ASIDE
        )
        return GcsNodeInfo(node_id=key, state="DEAD", end_time_ms=now_ms, death_info=death)
    if table is Table.JOBS and len(key) == ids.JOB:
        return JobTableData(job_id=key, is_dead=True, end_time=now_ms, timestamp=now_ms)
    return None


def require_key(key: bytes, own_id: bytes) -> None:
    if key != own_id:
        raise ValueError("it is stored under another record's id")


def load(store: Store, table: Table, key: bytes, row_type: type[M]) -> M | None:
    row = store.get(table, key)
    return None if row is None else row_type.FromString(row)
