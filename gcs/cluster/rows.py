"""Reading stored rows, and taking those that make no sense out of the way."""

import logging
from collections.abc import Callable
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from gcs.base.errors import CallError, blame
from gcs.ports.environment import Environment
from gcs.ports.store import Store, Table

log = logging.getLogger(__name__)

M = TypeVar("M", bound=Message)

BAD_ROW_ERRORS = (DecodeError, CallError, ValueError)


class RowLoader:
    """Reads the live rows at a start. It writes nothing until `repair`."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._bad: dict[tuple[Table, bytes], str] = {}
        self._ended: dict[tuple[Table, bytes], int] = {}

    def read(self, table: Table, row_type: type[M], load_row: Callable[[bytes, M], object]) -> None:
        """Hand each row to `load_row`, which must raise for a bad one before any change."""
        for key, row in self._env.store.live(table):
            if record_name(table, key) in self._env.quarantined:
                self.note_bad(table, key, "working on it has made the server fail twice")
                continue
            try:
                load_row(key, row_type.FromString(row))
            except BAD_ROW_ERRORS as error:
                self.note_bad(table, key, str(error))
            except Exception as error:
                blame(error, record_name(table, key))
                raise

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
    env.store.put(Table.QUARANTINE, table.encode() + b"/" + key, env.store.get(table, key) or b"")
    env.store.delete(table, key)
    env.counters["records_set_aside"] += 1


def require_key(key: bytes, own_id: bytes) -> None:
    if key != own_id:
        raise ValueError("it is stored under another record's id")


def load(store: Store, table: Table, key: bytes, row_type: type[M]) -> M | None:
    row = store.get(table, key)
    return None if row is None else row_type.FromString(row)
