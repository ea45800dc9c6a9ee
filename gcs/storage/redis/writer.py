"""Writes batches to Redis, and notices when Redis no longer holds what it was sent."""

import contextlib
import logging
import sqlite3
from collections.abc import Iterable

from gcs.ports.keys import CLUSTER_ID_KEY, PID_KEY
from gcs.ports.store import Table
from gcs.storage.errors import ReplacedError
from gcs.storage.lease import RENEWALS_PER_LEASE, Lease, now
from gcs.storage.redis import change_log
from gcs.storage.redis.capacity import Capacity
from gcs.storage.redis.fence import Fence, Fields, Mark, lease_fields
from gcs.storage.redis.layout import DELETED_FREELY, MIRRORED, Command, Layout, Rows, is_mirrored
from gcs.storage.redis.link import Link
from gcs.storage.redis.replicas import Replicas
from gcs.storage.schema import FORMAT_VERSION, open_snapshot

log = logging.getLogger(__name__)

_BATCH_BYTES = 1 << 20
_BATCH_ROWS = 1000


class Writer:
    """Every write raises a count in Redis. If that count is not ours, Redis came back empty, or
    failed over to a replica that lagged; then it is made equal to the file again."""

    def __init__(
        self,
        link: Link,
        layout: Layout,
        capacity: Capacity,
        path: str,
        epoch: int,
        position: int,
        lease: Lease | None,
        *,
        is_restart: bool,
    ) -> None:
        """After a restart Redis may be past `position`, and the file may have more than Redis."""
        self._link = link
        self._fence = Fence(link, layout.mark)
        self._layout = layout
        self._capacity = capacity
        self._path = path
        self._epoch = epoch
        self.position = position
        self._has_gap = self._may_be_behind = is_restart
        self._has_lost_data = self._unanswered = False
        self._lease = lease
        self._needs_new_log = True
        self.replicas = Replicas(link, lease.seconds / RENEWALS_PER_LEASE) if lease else None
        self.refills = 0

    def skip_ahead(self) -> None:
        """Some commits will come in no batch, so the next `catch_up` takes them from the file."""
        self._has_gap = True

    def catch_up(self) -> None:
        """Afterwards Redis has every batch that `write` has confirmed."""
        mark = self.read_mark()
        if self._may_be_behind:
            self.position = max(self.position, mark.position)
        elif self._unanswered and mark.position == self.position + 1:
            self.position = mark.position  # If only the answer was lost, a repeat does no harm.
        self._may_be_behind = self._unanswered = False
        if (mark.epoch, mark.position) != (self._epoch, self.position) or mark.partial:
            self._has_lost_data = True
        if self._has_lost_data or self._has_gap:
            with contextlib.closing(open_snapshot(self._path)) as snapshot:
                self._refill(snapshot)
            self._has_lost_data = self._has_gap = False

    def read_mark(self) -> Mark:
        if (mark := self._fence.read()).epoch > self._epoch:
            raise ReplacedError
        return mark

    def write(self, rows: Rows, **mark: int | str) -> None:
        """Under election, each write also logs its keys and renews the lease."""
        commands = self._layout.commands(rows)
        if not (self._lease and self.replicas):
            self._transact(commands, mark)
            return
        sent_at, name = now(), self._layout.change_log
        mark = lease_fields(self._epoch, self._lease.seconds, self._lease.holder) | mark
        if self._needs_new_log:
            ring, fields = change_log.begin(name)
            self._transact(ring, mark | fields)
            self._needs_new_log = False
            mark.pop("position", None)
        entry, end = change_log.append(name, self._fence.mark.log_end, rows)
        if rows and self._link.is_cluster:  # Then no row changes without a standby's knowing.
            self._transact(entry, {"log_end": end})
            entry = []
        self._transact(entry + commands, mark | {"log_end": end, "log_done": end})
        self.replicas.wait()
        self._lease.renewed(sent_at)

    def renew_lease_if_due(self) -> None:
        if self._lease and self._lease.is_due:
            self.write({})

    def release_lease(self) -> None:
        self._transact([], {"lease_ms": 0})

    def _transact(self, commands: list[Command], mark: Fields) -> None:
        self._unanswered = True
        self._fence.write(commands, **mark)
        self._unanswered, self.position = False, self._fence.mark.position

    def delete_ahead(self, rows: Rows) -> None:
        """For a full Redis: of a batch that does not fit, the deletes that make room for it."""
        if keys := [key for key, row in rows.items() if row is None and key[0] in DELETED_FREELY]:
            with self._capacity.lending_reserve():
                self._delete(keys)

    def _refill(self, snapshot: sqlite3.Connection) -> None:
        """Only what differs is written, so it works on a Redis that is nearly full."""
        if self._fence.mark.epoch != self._epoch:
            theirs = self._link.call("HGET", self._layout.hashes[Table.KV], CLUSTER_ID_KEY)
            sql = f"SELECT 1 FROM {Table.KV} WHERE key = ? AND row = ?"
            if theirs and not snapshot.execute(sql, (CLUSTER_ID_KEY, theirs)).fetchone():
                raise ReplacedError
        log.warning("Redis may lack some of the local store. Writing all of it there.")
        self.refills += 1
        self._needs_new_log = True
        with self._capacity.lending_reserve():
            if self._has_lost_data:
                last = max(self.position, self._fence.mark.position)
                ours = {"format": FORMAT_VERSION, "epoch": self._epoch, "position": last}
                self.write({}, partial=1, refill_from=last, **ours)
            self._delete_stale(snapshot, DELETED_FREELY)
        for table in MIRRORED:
            self._send_table(snapshot, table)
        self._delete_stale(snapshot, (t for t in reversed(MIRRORED) if t not in DELETED_FREELY))
        self.write({}, partial=0)

    def _delete_stale(self, snapshot: sqlite3.Connection, tables: Iterable[Table]) -> None:
        for table in tables:
            exists = f"SELECT 1 FROM {table} WHERE key = ?"
            for page in self._link.scan(self._layout.hashes[table]):
                gone = [key for key, _ in page if not snapshot.execute(exists, (key,)).fetchone()]
                self._delete([(table, key) for key in gone])
                self.renew_lease_if_due()

    def _delete(self, keys: list[tuple[Table, bytes]]) -> None:
        for start in range(0, len(keys), _BATCH_ROWS):
            self.write(dict.fromkeys(keys[start : start + _BATCH_ROWS]))

    def _send_table(self, snapshot: sqlite3.Connection, table: Table) -> None:
        rows, size = {}, 0
        for key, row in snapshot.execute(f"SELECT key, row FROM {table}"):
            if is_mirrored(table, key):
                rows[key] = row
                size += len(row)
            if size > _BATCH_BYTES or len(rows) == _BATCH_ROWS:
                self._send_differing(table, rows)
                rows, size = {}, 0
        if rows:
            self._send_differing(table, rows)

    def _send_differing(self, table: Table, rows: dict[bytes, bytes]) -> None:
        held = self._link.call("HMGET", self._layout.hashes[table], *rows)
        pairs = zip(rows.items(), held, strict=True)
        # The mark takes our pid from its key.
        if news := {(table, key): row for (key, row), old in pairs if row != old or key == PID_KEY}:
            self.write(news)
        self.renew_lease_if_due()
