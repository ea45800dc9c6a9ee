"""Bounds the history on disk by age, by bytes and by Ray's counts. It never sees a live row."""

from google.protobuf.message import DecodeError

from gcs.base import ids
from gcs.base.errors import blaming
from gcs.cluster.history.tombstones import Tombstones
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.jobs.namespaces import keep_namespace
from gcs.cluster.kv.runtime_envs import RuntimeEnvs
from gcs.ports.environment import Environment
from gcs.ports.store import HISTORY_TABLES, Table
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.common_pb2 import ActorDiedErrorContext

_SUBJECT = "sweep of history"
_ROWS_PER_STEP = 100
_BYTES_PER_STEP = 8 << 20
# A handle that subscribes just after its actor's death must still find the record.
_GRACE_MS = 60_000
_MAX_UNUSED_PACKAGES = 5000


class Retention:
    def __init__(
        self, env: Environment, jobs: Jobs, tombstones: Tombstones, packages: RuntimeEnvs
    ) -> None:
        self._packages = packages
        self._env = env
        self._jobs = jobs
        self._tombstones = tombstones
        self._max_counts = {
            Table.NODES: env.ray.maximum_gcs_dead_node_cached_count,
            Table.WORKERS: env.ray.maximum_gcs_dead_worker_cached_count,
            Table.ACTORS: env.ray.maximum_gcs_destroyed_actor_cached_count,
        }
        self._running = False

    def sweep(self) -> None:
        if not self._running:
            self._step()

    def _step(self) -> None:
        """Remove a bounded amount, and come back soon if there is more."""
        if _SUBJECT in self._env.quarantined:
            return
        with blaming(_SUBJECT):
            removed = self._expire_some()
        if self._env.succeeded:
            self._env.succeeded(_SUBJECT)
        self._env.counters["history_expired"] += removed
        self._running = removed > 0
        if self._running:
            self._env.clock.call_later(0.005, self._step)

    def _expire_some(self) -> int:
        store = self._env.store
        age_ms = 1000 * self._env.settings.history_age
        cutoff = self._env.clock.now_ms() - (
            min(age_ms, _GRACE_MS) if store.is_disk_full else age_ms
        )
        by_table = {table: store.oldest(table, _ROWS_PER_STEP) for table in HISTORY_TABLES}
        by_table[Table.KV] = self._packages.oldest_unused(_ROWS_PER_STEP)
        oldest = sorted(
            (ended_ms, position, table, key)
            for table, rows in by_table.items()
            for position, (key, ended_ms) in enumerate(rows)
        )
        removed, size = 0, self._size()
        least_size = size - _BYTES_PER_STEP
        for ended_ms, _, table, key in oldest:
            if (
                ended_ms < cutoff
                or size > self._env.settings.history_size
                or self._has_too_many(table)
            ):
                self._expire(table, key)
                removed, size = removed + 1, self._size()
                if removed == _ROWS_PER_STEP or size < least_size:
                    break
        return removed

    def _has_too_many(self, table: Table) -> bool:
        if table is not Table.KV:
            count = self._env.store.history_usage(table).entries
            return count > self._max_counts.get(table, float("inf"))
        # Packages are large, so they leave new work as much room as they take themselves.
        count, size = self._packages.unused
        return count > _MAX_UNUSED_PACKAGES or self._env.admission.check_storage(size) is not None

    def _expire(self, table: Table, key: bytes) -> None:
        store = self._env.store
        if table is Table.KV:
            self._packages.expire(key)
            return
        if table in (Table.ACTORS, Table.GROUPS) and not self._jobs.is_gone(ids.job_of(key)):
            is_dropped = table is Table.ACTORS and _had_no_handles(store.get(table, key) or b"")
            self._tombstones.add(key, may_have_handles=not is_dropped)
        elif table is Table.JOBS:
            keep_namespace(self._env, key)
        store.delete(table, key)

    def _size(self) -> int:
        rows = sum(self._env.store.history_usage(table).bytes for table in HISTORY_TABLES)
        return rows + self._packages.unused.bytes


def _had_no_handles(row: bytes) -> bool:
    try:
        reason = ActorTableData.FromString(row).death_cause.actor_died_error_context.reason
    except DecodeError:
        return False
    return reason in (ActorDiedErrorContext.OUT_OF_SCOPE, ActorDiedErrorContext.REF_DELETED)
