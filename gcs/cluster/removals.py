"""Ends actors and groups, and deletes KV entries, on an operator's word.

Each works in slices, and without `apply` only counts. One that a crash cuts short can be repeated.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass

from gcs.base.holdings import KV_ACCOUNTS
from gcs.base.json_types import Json
from gcs.base.sliced import emptying
from gcs.cluster.actors import causes
from gcs.cluster.actors.lifecycle import Lifecycle
from gcs.cluster.actors.record import Actor
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.groups import Groups
from gcs.cluster.groups.record import Group
from gcs.cluster.inventory import Inventory, KeyFilter, RecordFilter
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.kv.owners import FUNCTION_NAMESPACE, RAYS_NAMESPACES, Entry, read_entry
from gcs.cluster.kv.runtime_envs import RuntimeEnvs
from gcs.cluster.pubsub.publishers import Publishers
from gcs.ports.environment import Environment
from gcs.ports.keys import split_key
from gcs.ports.resumable import Steps

Removal = Generator[None, None, Json]

_VITAL_NAMESPACES = (b"cluster", b"session")
_NEEDED_BY_ACTORS = (FUNCTION_NAMESPACE, b"serve")
_REMOVED = "an operator removed it with `gcs remove`"
_MAX_NAMESPACES_NAMED = 20


@dataclass(frozen=True, slots=True)
class Removals:
    _env: Environment
    _inventory: Inventory
    _publishers: Publishers
    _jobs: Jobs
    _kv: KeyValues
    _runtime_envs: RuntimeEnvs
    _groups: Groups
    _actor_table: ActorTable
    _lifecycle: Lifecycle

    def actors(self, wanted: RecordFilter, *, apply: bool) -> Removal:
        found = yield from self._inventory.actors(wanted)
        count = len(found)
        if apply:
            yield from self._end_actors(found, _REMOVED)
        return {"actors": count}

    def groups(self, wanted: RecordFilter, *, apply: bool) -> Removal:
        found = yield from self._inventory.groups(wanted)
        count = len(found)
        if apply:
            yield from self._end_groups(found, _REMOVED)
        return {"groups": count}

    def entries(self, wanted: KeyFilter, *, apply: bool) -> Removal:
        """Ray's own namespaces are spared, unless one is named."""
        spared = _VITAL_NAMESPACES if wanted.namespace else (*RAYS_NAMESPACES, *_NEEDED_BY_ACTORS)
        return self._delete(wanted, lambda namespace: namespace in spared, apply=apply)

    def evict(self, job_id: bytes, *, detached: bool, apply: bool) -> Removal:
        actors = yield from self._inventory.actors(RecordFilter(job_id))
        groups = yield from self._inventory.groups(RecordFilter(job_id))
        kept = set() if detached else (yield from self._with_what_they_own(actors))
        in_use = {each.group_id for each in kept}
        ending_actors = [each for each in actors if each not in kept]
        ending_groups = [g for g in groups if detached or not (g.detached or g.id in in_use)]
        hosted = (self._actor_table.by_group.get(group.id, ()) for group in ending_groups)
        guests = sum(not each.id.endswith(job_id) for members in hosted for each in members)

        def is_spared(namespace: bytes) -> bool:
            return bool(kept) and namespace in _NEEDED_BY_ACTORS

        wanted = KeyFilter(job_id)
        stored = yield from self._delete(wanted, is_spared, apply=False)
        counts = {
            "actors": len(ending_actors),
            "groups": len(ending_groups),
            "detached_actors_kept": len(kept),
            "actors_of_other_jobs": guests,
            "detached_groups_kept": len(groups) - len(ending_groups),
        }
        del actors, groups  # Or they would keep in memory what is ended.
        if apply:
            why = f"an operator evicted its job {job_id.hex()} with `gcs evict`"
            message = "An operator has evicted this job with `gcs evict`."
            self._publishers.warn_drivers("job_evicted", message, job_id)
            yield from self._end_actors(ending_actors, why)
            yield from self._end_groups(ending_groups, why)
            yield from self._delete(wanted, is_spared, apply=True)
        is_running = self._jobs.is_live(job_id) and not self._jobs.is_finished(job_id)
        return stored | counts | {"is_running": is_running}

    def _with_what_they_own(self, actors: list[Actor]) -> Generator[None, None, set[Actor]]:
        """The detached ones, and the actors that those have created, however indirectly."""
        of_job, found = set(actors), set[Actor]()
        unvisited = [each for each in actors if each.detached]
        while unvisited:
            if (actor := unvisited.pop()) in of_job and actor not in found:
                found.add(actor)
                unvisited += self._actor_table.by_owner.get(actor.worker_id, ())
            yield
        return found

    def _end_actors(self, actors: list[Actor], why: str) -> Steps:
        for actor in emptying(actors):
            if self._actor_table.by_id.get(actor.id) is actor:
                self._lifecycle.destroy(actor, causes.removed_by_operator(why))
            yield

    def _end_groups(self, groups: list[Group], why: str) -> Steps:
        for group in emptying(groups):
            self._groups.remove(group.id, why)
            yield

    def _delete(
        self, wanted: KeyFilter, is_spared: Callable[[bytes], bool], *, apply: bool
    ) -> Removal:
        count = size = kept = 0
        by_namespace: dict[str, int] = {}
        for page in self._inventory.entries(wanted) if self._may_match(wanted) else ():
            for entry in page:
                namespace = split_key(entry.key)[0]
                if is_spared(namespace) or self._is_package_in_use(entry):
                    kept += 1
                    continue
                count, size = count + 1, size + entry.size
                name = namespace[:100].decode(errors="backslashreplace")
                if name in by_namespace or len(by_namespace) < _MAX_NAMESPACES_NAMED:
                    by_namespace[name] = by_namespace.get(name, 0) + entry.size
                if apply and read_entry(self._env.store, entry.key) == entry:  # Not written since.
                    self._kv.delete_flat(entry.key)
                    yield
            yield
        return {
            "kv_entries": count,
            "kv_bytes": size,
            "kv_bytes_by_namespace": by_namespace,
            "kv_entries_kept": kept,
        }

    def _may_match(self, wanted: KeyFilter) -> bool:
        holder = self._env.holdings.of_job(wanted.job_id)
        return not wanted.job_id or holder.sum_of(*KV_ACCOUNTS).entries > 0

    def _is_package_in_use(self, entry: Entry) -> bool:
        return entry.key.startswith(b"gcs://") and self._runtime_envs.is_in_use(entry.key)
