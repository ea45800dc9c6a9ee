"""Hands commits to a thread that writes them to Redis, for however long that takes."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Any

from redis.exceptions import OutOfMemoryError

from gcs.base.ledger import Usage
from gcs.base.quantities import format_size
from gcs.ports.store import Store, Table
from gcs.settings.definition import Settings
from gcs.settings.ray_config import RayConfig
from gcs.settings.ray_flags import RayFlags
from gcs.storage.errors import StoreError
from gcs.storage.folder import Location
from gcs.storage.lease import RENEWALS_PER_LEASE, Lease
from gcs.storage.redis.capacity import RESERVE_BYTES, Capacity
from gcs.storage.redis.fence import MarkChangedError
from gcs.storage.redis.layout import EPOCH_KEY, POSITION_KEY, Layout, is_mirrored
from gcs.storage.redis.link import FAILURES, Link
from gcs.storage.redis.loading import stored_number, take_over
from gcs.storage.redis.writer import Writer
from gcs.storage.sqlite_store import Change

log = logging.getLogger(__name__)

_ROW_BYTES = 250
_ALLOCATED_PER_BYTE = 1.25
_IDLE_CHECK_SECONDS = 1.0
_RETRY_SECONDS = 0.2
_LATE_SECONDS = 1.0
_HANDOVER_POLL_SECONDS = 0.02


class _Batch:
    """Commits folded into one: only a key's newest row is written."""

    def __init__(self) -> None:
        self.rows: dict[tuple[Table, bytes], bytes | memoryview | None] = {}
        self.size = 0
        self.saved: list[Callable[[], None]] = []
        self.since = 0.0
        self.has_gap = False
        """Rows were dropped from before these. They are in the file."""

    def drop_rows(self) -> None:
        self.rows, self.size, self.has_gap = {}, 0, True

    def put(self, key: tuple[Table, bytes], row: bytes | memoryview | None) -> None:
        if key in self.rows:
            self.size -= len(self.rows[key] or b"")
        else:
            self.size += _ROW_BYTES + len(key[1])
        self.rows[key] = row
        self.size += len(row or b"")

    def absorb(self, later: "_Batch") -> None:
        if later.has_gap:
            self.drop_rows()  # Ours are older than some that were dropped.
        for key, row in later.rows.items():
            self.put(key, row)
        self.saved += later.saved


class RedisMirror:
    def __init__(
        self,
        flags: RayFlags,
        ray: RayConfig,
        path: str,
        database: sqlite3.Connection,
        location: Location,
        lease: Lease | None,
    ) -> None:
        """Redis overrules the file, unless the supervisor has restarted us: then the file has all
        that was ever sent to Redis, and we serve from it at once. So we do when just elected."""
        layout = Layout(ray.external_storage_namespace)
        self._link = link = Link(flags, ray, layout.probe, lease.seconds if lease else None)
        self._capacity = Capacity(link, layout.reserve)
        self._lease = lease
        self._lease_released = threading.Event()
        is_resumed = location.is_restart or location.is_promoted
        epoch = stored_number(database, EPOCH_KEY) if is_resumed else None
        position = stored_number(database, POSITION_KEY) or 0
        self._connected = epoch is None
        if epoch is None:
            mark = take_over(link, layout, ray, database, only_from=location.redis_epoch)
            epoch, position = mark.epoch, mark.position
        self.epoch = epoch
        is_restart = not (self._connected or location.is_promoted)
        self._writer = Writer(
            link, layout, self._capacity, path, epoch, position, lease, is_restart=is_restart
        )
        self._missing_commands: list[str] = []
        self._changed = threading.Condition()
        self._waiting = _Batch()
        self._sending = _Batch()
        self._problem = ""
        self._outages = 0

    @property
    def address(self) -> str:
        return self._link.address

    @property
    def is_full(self) -> bool:
        return self._capacity.is_full

    @property
    def is_late(self) -> bool:
        oldest = self._sending.since or self._waiting.since
        return bool(oldest) and time.monotonic() - oldest > _LATE_SECONDS

    @property
    def has_overflowed(self) -> bool:
        return self._waiting.has_gap or self._sending.has_gap

    def start(self, settings: Settings, stop: Callable[[Exception], object]) -> None:
        """`stop` is called on the loop if nothing can be written any more."""
        self._settings = settings
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._run, args=(stop,), name="redis", daemon=True).start()

    def submit(self, changes: list[Change], saved: Callable[[], None]) -> bool:
        if not (ours := [each for each in changes if is_mirrored(each.table, each.key)]):
            return False
        with self._changed:
            batch = self._waiting
            # Clients are held off long before this, but nothing holds off our own writes.
            if batch.size > 2 * self._settings.redis_buffer:
                batch.drop_rows()
            for table, key, row, _ in ours:
                batch.put((table, key), row)
            batch.saved.append(saved)
            batch.since = batch.since or time.monotonic()
            self._changed.notify()
        return True

    def resign(self, wait_seconds: float) -> None:
        if self._lease:
            self._lease_released.clear()
            with self._changed:
                self._lease.resign()
                self._changed.notify()
            self._lease_released.wait(wait_seconds)

    def save_position(self, store: Store) -> None:
        """By it a restarted server can tell that Redis has gone back in time."""
        if store.get(Table.META, POSITION_KEY) != (position := b"%d" % self._writer.position):
            store.put(Table.META, POSITION_KEY, position)

    def usage(self) -> Usage:
        waiting, sending = self._waiting, self._sending
        return Usage(len(waiting.rows) + len(sending.rows), waiting.size + sending.size)

    def refusal(self, size: int) -> str | None:
        """Why new work of `size` bytes cannot be stored. A write that Redis refuses holds up all
        later ones, so it must not get that far."""
        free = self._capacity.free_bytes - self.usage().bytes
        if not self.is_full and _ALLOCATED_PER_BYTE * size + RESERVE_BYTES < free:
            return None
        return (
            f"The Redis of the Ray control store is full: {format_size(max(0, free))} free at "
            f"{self.address}. End some work, or raise its maxmemory."
        )

    def status(self) -> dict[str, Any]:
        return {
            "address": self.address,
            "is_reachable": not self._problem,
            "problem": self._problem,
            "waiting_bytes": self.usage().bytes,
            "outages": self._outages,
            "refills": self._writer.refills,
            "is_fenced": self._link.can_fence,
            "waits_for_replica": bool(
                (replicas := self._writer.replicas) and replicas.is_replicated
            ),
        }

    def _run(self, stop: Callable[[Exception], object]) -> None:
        try:
            while True:
                try:
                    self._write_until_failure()
                except MarkChangedError:
                    self._connected = True
                    continue
                except FAILURES as error:
                    self._capacity.is_full = isinstance(error, OutOfMemoryError)
                    self._note_failure(self._link.describe(error))
                    self._drop_unsent_if_large()
                time.sleep(_RETRY_SECONDS)
        except (StoreError, sqlite3.Error) as error:
            self._loop.call_soon_threadsafe(stop, error)
        except Exception:
            log.exception("The Redis mirror failed.")
            failure = StoreError("Writing to Redis failed for good; see gcs_server.out.")
            self._loop.call_soon_threadsafe(stop, failure)

    def _write_until_failure(self) -> None:
        if not self._connected:
            self._link.connect()
        self._connected = False
        self._warn_if_unfenced()
        self._capacity.has_reserve = False  # Redis may have come back empty.
        self._writer.catch_up()
        self._capacity.update(0)
        while True:
            if self._lease:
                self._attend_to(self._lease)
            batch = self._take()
            if batch.has_gap:
                self._writer.skip_ahead()
                batch.has_gap = False
                self._writer.catch_up()
            elif batch.saved:
                if self.is_full:
                    self._writer.delete_ahead(batch.rows)
                self._writer.write(batch.rows)
                self._capacity.update(batch.size)
                self._sending, self._capacity.is_full = _Batch(), False
                self._loop.call_soon_threadsafe(_call_each, batch.saved)
            else:
                self._writer.catch_up()
                self._writer.renew_lease_if_due()
                self._capacity.update(0)
                self._capacity.is_full = False
            del batch  # Its rows may be large, and the next ones long in coming.
            if self._problem:
                log.info("Redis at %s takes writes again.", self.address)
                self._problem = ""

    def _attend_to(self, lease: Lease) -> None:
        if lease.is_resigned:
            lease.end()
            with self._capacity.lending_reserve():
                self._writer.release_lease()
            self._lease_released.set()
            while lease.is_resigned:
                time.sleep(_HANDOVER_POLL_SECONDS)
                self._writer.read_mark()
            log.warning("No standby has taken over, so this server goes on leading.")
            self._writer.catch_up()
        if lease.is_due:
            with self._capacity.lending_reserve():  # A full Redis is no reason for a failover.
                self._writer.renew_lease_if_due()

    def _warn_if_unfenced(self) -> None:
        missing, known = self._link.missing_commands, self._missing_commands
        if missing and missing != known:
            log.warning(
                "Redis does not let this user run %s, so it cannot refuse the late writes of a "
                "head that has been replaced. Grant +@transaction.",
                ", ".join(missing),
            )
        self._missing_commands = missing

    def _take(self) -> _Batch:
        """All that Redis has yet to confirm. It is empty after a quiet spell."""
        with self._changed:
            if not self._sending.saved:
                lease = self._lease
                self._changed.wait_for(
                    lambda: self._waiting.saved or (lease and lease.is_resigned),
                    lease.seconds / RENEWALS_PER_LEASE if lease else _IDLE_CHECK_SECONDS,
                )
                self._sending = self._waiting
            else:
                # A Redis that connects but refuses writes would let it grow for ever.
                if self._waiting.saved:
                    self._drop_unsent_if_large()
                self._sending.absorb(self._waiting)
            self._waiting = _Batch()
            return self._sending

    def _drop_unsent_if_large(self) -> None:
        with self._changed:
            if self._sending.size > 2 * self._settings.redis_buffer:
                self._sending.drop_rows()

    def _note_failure(self, problem: str) -> None:
        self._outages += not self._problem
        if problem != self._problem:
            log.warning("Writes wait for Redis at %s: %s.", self.address, problem)
        self._problem = problem


def _call_each(actions: list[Callable[[], None]]) -> None:
    for action in actions:
        action()
