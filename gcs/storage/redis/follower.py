"""A standby's work on Redis: keep the local file a copy, and take over once the lease lapses.

Until then it only reads. It all runs on one thread, and others may read the public attributes.
"""

import contextlib
import json
import logging
import sqlite3
import struct
import time
from collections.abc import Iterator

import redis

from gcs.base.errors import StartupError
from gcs.ports.keys import LOCAL_PREFIX
from gcs.ports.store import Table
from gcs.settings.ray_config import RayConfig
from gcs.settings.ray_flags import RayFlags
from gcs.storage.lease import RENEWALS_PER_LEASE, now
from gcs.storage.redis import change_log, loading
from gcs.storage.redis.capacity import Capacity
from gcs.storage.redis.copying import Copy
from gcs.storage.redis.election import LeaderWatch
from gcs.storage.redis.fence import Fence, Mark, MarkChangedError, lease_fields
from gcs.storage.redis.layout import EPOCH_KEY, POSITION_KEY, Layout
from gcs.storage.redis.link import FAILURES, Link, UnsuitableError
from gcs.storage.redis.replicas import Replicas
from gcs.storage.schema import FORMAT_VERSION

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_RETRY_SECONDS = 0.2
_COPIED_KEY = LOCAL_PREFIX + b"copied_mark"
_WRITES_A_FRESH_COPY_MAY_LACK = 200
_FIRST_LEASE_FACTOR = 3  # It must last until the new leader has opened its store.


class Follower:
    def __init__(self, flags: RayFlags, ray: RayConfig, lease_seconds: float, address: str) -> None:
        self._layout = layout = Layout(ray.external_storage_namespace)
        self._link = link = Link(flags, ray, layout.probe, lease_seconds)
        self._fence = Fence(link, layout.mark)
        self._retries = loading.Retries(link, ray)
        self._ray_version = ray.version
        self._lease_seconds = lease_seconds
        self._address = address
        self._copied: Mark | None = None
        """The file has every write up to this mark."""
        self._reading = Mark()
        self._own_epoch = self._tried_epoch = 0
        self._renewed_at = 0.0
        self.watch = LeaderWatch(lease_seconds)
        self.complete_at: float | None = None
        """When Redis last had no write that the file lacks."""

    @property
    def redis_address(self) -> str:
        return self._link.address

    @property
    def problem(self) -> str:
        return self._retries.problem

    def never_give_up(self) -> None:
        """Call once others rely on this process. From then on it sits out any trouble of Redis."""
        self._retries.never_give_up(_RETRY_SECONDS)

    def follow_until_elected(self, database: sqlite3.Connection, *, is_restart: bool) -> None:
        """Then the file is that of a leader, under a new epoch."""
        self._database = database
        self._copy = Copy(self._link, self._layout, database, self._after_page)
        if is_restart and (saved := self._copy.get(Table.META, _COPIED_KEY)):
            # Or it would take a Redis that has lost its data for that of a new cluster.
            fields = json.loads(saved)
            self._copied = Mark(**{name: fields[name] for name in Mark._fields if name in fields})
            self.watch.recall(self._copied)
            self.complete_at = now() - self._lease_seconds
        with contextlib.closing(self._link):
            while True:
                try:
                    self._link.connect()
                    while not self._step():
                        self._retries.problem = ""
                        time.sleep(_POLL_SECONDS)
                    return
                except FAILURES as error:
                    if self._own_epoch and self._is_refusal(error):
                        self.watch.note_outage(now())
                    self._retries.pause_or_raise(error)

    def _is_refusal(self, error: Exception) -> bool:
        """Then Redis refuses the leader's writes too. A full one has its reserve to give first."""
        is_newly_full = (
            isinstance(error, redis.exceptions.OutOfMemoryError) and not self._retries.is_full
        )
        return isinstance(error, redis.ResponseError) and not is_newly_full

    def _step(self) -> bool:
        self._own_epoch = 0
        try:
            asked_at, mark = now(), self._look()
            if self._is_own(mark) or self.watch.has_lapsed(now()):
                return self._take_over(mark)
            if mark.is_elected and mark.log_id and not self._has_lost_data(mark):
                with self._transaction():
                    self._catch_up(mark)
                    if mark != self._copied:
                        saved = json.dumps(mark._asdict()).encode()
                        self._copy.put(Table.META, [(_COPIED_KEY, saved)])
                self._copied, self.complete_at = mark, asked_at
        except MarkChangedError:
            pass
        return False

    def _look(self) -> Mark:
        if not self._is_own(mark := self._fence.peek()):
            self.watch.note(mark, now())
        return mark

    def _is_own(self, mark: Mark) -> bool:
        """Our takeover was cut short."""
        return mark.epoch == self._tried_epoch != 0 and mark.leader == self._address

    def _has_lost_data(self, mark: Mark) -> bool:
        """Then we hold on to our copy. The leader refills Redis, or else we do."""
        had = self._copied or mark
        return (
            bool(mark.partial)
            or (mark.epoch, mark.position) < (had.epoch, had.position)
            or (mark.log_id == had.log_id and mark.log_end < had.log_done)
        )

    def _is_copy_newer(self, mark: Mark) -> bool:
        """A copy that had fallen behind must not replace even a part of Redis."""
        if (copied := self._copied) is None or not self._has_lost_data(mark):
            return False
        missed = mark.refill_from - copied.position if mark.epoch == copied.epoch else 0
        return not mark.partial or missed <= _WRITES_A_FRESH_COPY_MAY_LACK

    def _catch_up(self, mark: Mark) -> None:
        self._reading = mark
        if (changed := self._changes_until(mark)) is not None:
            self._copy.refresh(changed)
            return
        loading.require_usable(self._link, self._layout, mark, self._ray_version)
        count = self._copy.load_all()
        log.info("Loaded %d records from Redis at %s.", count, self._link.address)

    def _changes_until(self, mark: Mark) -> list[tuple[Table, bytes]] | None:
        """None if the log cannot tell."""
        if (copied := self._copied) is None or not change_log.reaches_back(mark, copied):
            return None
        if not (reads := change_log.read(self._layout.change_log, copied.log_done, mark.log_end)):
            return []
        entries = b"".join(self._link.call_all(reads))
        is_intact = change_log.reaches_back(self._after_page(), copied)
        if not is_intact or len(entries) != mark.log_end - copied.log_done:
            return None
        try:
            return list(change_log.parse(entries))
        except (ValueError, struct.error):  # The ring was deleted, and writes made a new one.
            return None

    def _after_page(self) -> Mark:
        """A row that is missing from a Redis that has just lost its data was not deleted."""
        if self._own_epoch:
            if now() - self._renewed_at > self._lease_seconds / RENEWALS_PER_LEASE:
                self._write_mark()
            return self._fence.mark
        mark, before = self._look(), self._reading
        if mark.log_id != before.log_id or mark.log_end < before.log_end or mark.partial:
            raise MarkChangedError
        return mark

    def _take_over(self, mark: Mark) -> bool:
        link, layout, copied = self._link, self._layout, self._copied
        if self._fence.read() != mark:
            return False
        is_copy_newer = self._is_copy_newer(mark)
        self._require_usable(mark._replace(partial=0) if is_copy_newer else mark)
        if self._retries.is_full:
            Capacity(link, layout.reserve).release_reserve()
        epoch = loading.epoch_after(max(mark.epoch, (copied or mark).epoch))
        self._own_epoch = self._tried_epoch = epoch
        # A partial Redis is refilled from the file before anything is acknowledged.
        self._write_mark(
            format=FORMAT_VERSION,
            epoch=epoch,
            position=0,
            partial=int(is_copy_newer),
            log_id=mark.log_id if mark.is_elected else 0,
        )
        Replicas(link, self._lease_seconds / RENEWALS_PER_LEASE).wait()
        with self._transaction():
            if not is_copy_newer:
                if loading.drop_outdated_tables(link, layout, self._fence):
                    self._copied = None
                self._catch_up(self._fence.mark)
            self._write_mark()  # It fails if Redis has lost what we were reading.
            position = self._fence.mark.position
            self._copy.put(
                Table.META, [(EPOCH_KEY, b"%d" % epoch), (POSITION_KEY, b"%d" % position)]
            )
        log.info("This server is elected, with epoch %d.", epoch)
        return True

    def _require_usable(self, mark: Mark) -> None:
        try:
            loading.require_usable(self._link, self._layout, mark, self._ray_version)
        except UnsuitableError as error:
            raise StartupError(f"Cannot use Redis at {self._link.address}: {error}.") from None

    def _write_mark(self, **fields: int) -> None:
        self._renewed_at = now()
        seconds = _FIRST_LEASE_FACTOR * self._lease_seconds
        self._fence.write([], **fields, **lease_fields(self._own_epoch, seconds, self._address))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._database:
            self._database.execute("BEGIN")
            yield
