"""Writes batches to Redis, and notices when Redis no longer holds what it was sent."""

import contextlib
import logging
import sqlite3

from gcs.storage.redis.layout import CLUSTER_ID_KEY, MIRRORED, Layout, Rows, is_mirrored
from gcs.storage.redis.link import Link
from gcs.storage.redis.loading import as_number
from gcs.storage.schema import FORMAT_VERSION, open_snapshot
from gcs.tables.ports import Table

log = logging.getLogger(__name__)

_BATCH_BYTES = 1 << 20
_BATCH_ROWS = 1000


class ReplacedError(Exception):
    """Another server has taken over this Redis."""


class Writer:
    """Every batch raises a count in Redis. If that count is not ours, Redis came back empty, or
    failed over to a replica that lagged, or took a stray write; then it gets the whole file."""

    def __init__(self, link: Link, layout: Layout, path: str, epoch: int, *, in_step: bool) -> None:
        self._link = link
        self._layout = layout
        self._path = path
        self._epoch = epoch
        self._position: int | None = 0 if in_step else None
        self._unanswered = False
        self.refills = 0

    def skip_ahead(self) -> None:
        """Some commits will come in no batch, so the next `catch_up` must send the whole file."""
        self._position = None

    def catch_up(self) -> None:
        """Afterwards Redis has every batch that `write` has confirmed."""
        epoch, position = map(
            as_number, self._link.call("HMGET", self._layout.mark, "epoch", "position")
        )
        self._require_not_replaced(epoch)
        if self._unanswered and position - 1 == self._position:
            self._position = position  # Only the answer was lost. A repeat does no harm.
        self._unanswered = False
        if (epoch, position) != (self._epoch, self._position):
            self._position = None
            with contextlib.closing(open_snapshot(self._path)) as snapshot:
                self._refill(snapshot, is_ours=epoch == self._epoch)
            self._position = 0

    def write(self, rows: Rows) -> bool:
        """False if Redis must `catch_up` first."""
        mark, stages = self._layout.mark, self._layout.stages(rows) or [[]]
        stages[-1] += [("HGET", mark, "epoch"), ("HINCRBY", mark, "position", 1)]
        self._unanswered = True
        *_, epoch, position = self._link.write(stages)
        self._unanswered = False
        in_step = (as_number(epoch), position - 1) == (self._epoch, self._position)
        self._position = position if in_step else None
        return in_step

    def _require_not_replaced(self, epoch: int) -> None:
        if epoch > self._epoch:
            raise ReplacedError

    def _refill(self, snapshot: sqlite3.Connection, *, is_ours: bool) -> None:
        link, layout = self._link, self._layout
        if not is_ours:
            theirs = link.call("HGET", layout.hashes[Table.KV], CLUSTER_ID_KEY)
            sql = f"SELECT 1 FROM {Table.KV} WHERE key = ? AND row = ?"
            if theirs and not snapshot.execute(sql, (CLUSTER_ID_KEY, theirs)).fetchone():
                raise ReplacedError
        log.warning("Redis may lack some of the local store. Writing all of it there.")
        self.refills += 1
        link.call(
            "HSET", layout.mark, "format", FORMAT_VERSION, "epoch", self._epoch, "position", 0
        )
        for table in MIRRORED:
            self._send_table(snapshot, table)
        for table in reversed(MIRRORED):
            exists = f"SELECT 1 FROM {table} WHERE key = ?"
            for page in link.scan(layout.hashes[table]):
                gone = [key for key, _ in page if not snapshot.execute(exists, (key,)).fetchone()]
                self._send({(table, key): None for key in gone})

    def _send_table(self, snapshot: sqlite3.Connection, table: Table) -> None:
        rows, size = {}, 0
        for key, row in snapshot.execute(f"SELECT key, row FROM {table}"):
            if is_mirrored(table, key):
                rows[table, key] = row
                size += len(row)
            if size > _BATCH_BYTES or len(rows) == _BATCH_ROWS:
                self._send(rows)
                rows, size = {}, 0
        self._send(rows)

    def _send(self, rows: Rows) -> None:
        for stage in self._layout.stages(rows):
            self._link.call_all(stage)
