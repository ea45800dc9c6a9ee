"""The placement groups that are not removed: their indexes and their rows."""

from collections import Counter
from collections.abc import Callable

from gcs.base import ids
from gcs.base.errors import RayCode
from gcs.base.holdings import GROUPS
from gcs.base.ledger import Usage
from gcs.cluster.groups.record import CREATED, PREPARED, REMOVED, STATE_NAMES, Group, State
from gcs.cluster.history.tombstones import Tombstones
from gcs.ports.environment import Environment
from gcs.ports.replies import status_field
from gcs.ports.store import Table
from gcs.protos.groups_pb2 import PlacementGroupStats as Stats
from gcs.protos.own_pb2 import GroupRow

_REMOVED = "The placement group was removed"
GROUP_REMOVED = status_field(RayCode.NotFound, f"{_REMOVED}.")


class GroupTable:
    def __init__(
        self, env: Environment, tombstones: Tombstones, placed_or_removed: Callable[[Group], object]
    ) -> None:
        self._env = env
        self._tombstones = tombstones
        self.by_id: dict[bytes, Group] = {}
        self.by_name: dict[tuple[str, str], Group] = {}
        self.by_creator: dict[bytes, dict[Group, None]] = {}
        """By the id of a job, and of an actor."""
        self.priorities: Counter[float] = Counter()
        self._placed_or_removed = placed_or_removed
        self._bytes = 0
        env.ledger.open("placement_groups", lambda: Usage(len(self.by_id), self._bytes))
        env.ledger.keep_compact(self.by_id, self.by_name, self.by_creator)

    def is_removed(self, group_id: bytes) -> bool:
        return group_id not in self.by_id and self._tombstones.has_ended(Table.GROUPS, group_id)

    def create(self, group: Group, first_row: bytes) -> None:
        self.add(group)
        self._write(group, GroupRow.FromString(first_row))

    def add(self, group: Group) -> None:
        self.by_id[group.id] = group
        if group.name:
            self.by_name[group.name] = group
        for creator_id in _creators(group):
            self.by_creator.setdefault(creator_id, {})[group] = None
        self.priorities[group.priority] += 1
        self._charge(group, 1)

    def stored(self, group: Group) -> bytes:
        return self._env.store.get(Table.GROUPS, group.id) or b""

    def move(self, group: Group, target: State, why: str = "") -> None:
        group.check_move(target)
        group.state = target
        row = GroupRow.FromString(self.stored(group))
        now_ms = self._env.clock.now_ms()
        note = f"{STATE_NAMES[target]}: {why}" if why else STATE_NAMES[target]
        self._env.journal.note(group.id, note)
        stats = Stats.FromString(row.stats)
        stats.scheduling_started_time_ns = stats.scheduling_started_time_ns or now_ms * 1_000_000
        if target == CREATED:
            group.scheduling_state = Stats.FINISHED
            row.placement_group_final_bundle_placement_timestamp_ms = now_ms
            stats.scheduling_latency_us = _microseconds(stats.scheduling_started_time_ns, now_ms)
            stats.end_to_end_creation_latency_us = _microseconds(group.arrival, now_ms)
            latencies = self._env.latencies
            latencies["group_scheduling"].add(stats.scheduling_latency_us / 1e6)
            latencies["group_creation"].add(stats.end_to_end_creation_latency_us / 1e6)
            self._answer_waiters(group, b"")
        elif target == REMOVED:
            group.scheduling_state = Stats.REMOVED
            self._remove(group)
            self._answer_waiters(group, status_field(RayCode.NotFound, f"{_REMOVED}: {why}."))
        else:
            group.scheduling_state = Stats.QUEUED
        row.stats = stats.SerializeToString()
        self._write(group, row)
        if target in (CREATED, REMOVED):
            self._placed_or_removed(group)

    def note_scheduling_state(self, group: Group, state: Stats.SchedulingState) -> None:
        if state != group.scheduling_state:
            group.scheduling_state = state
            group.attempts += 1
            self.save(group)

    def save(self, group: Group) -> None:
        self._write(group, GroupRow.FromString(self.stored(group)))

    def _write(self, group: Group, row: GroupRow) -> None:
        has_same_nodes = row.state in (PREPARED, CREATED) and group.is_whole
        row.state = group.state
        row.creator_job_dead = group.creator_job_dead
        row.creator_actor_dead = group.creator_actor_dead
        stats = Stats.FromString(row.stats)
        stats.scheduling_state, stats.scheduling_attempt = group.scheduling_state, group.attempts
        row.stats = stats.SerializeToString()
        if not has_same_nodes:
            for bundle, node_id in zip(row.bundles, group.node_ids, strict=True):
                # Ray's server cannot load a PREPARED group with a gap, so a dead node stays there.
                if node_id or group.state != PREPARED:
                    bundle.node_id = node_id
        if group.topology_label:
            row.topology_assignments.clear()
            if group.topology_value is not None:
                row.topology_assignments[group.topology_label] = group.topology_value
        if group.priority or group.evictions or group.has_warned or group.nominated:
            row.preemption_state.CopyFrom(group.preemption_state())
        else:
            row.ClearField("preemption_state")
        ended_ms = self._env.clock.now_ms() if group.state == REMOVED else None
        self._env.store.put(Table.GROUPS, group.id, row.SerializeToString(), ended_ms)

    def _remove(self, group: Group) -> None:
        del self.by_id[group.id]
        if group.name:
            del self.by_name[group.name]
        for creator_id in _creators(group):
            del self.by_creator[creator_id][group]
            if not self.by_creator[creator_id]:
                del self.by_creator[creator_id]
        self.priorities[group.priority] -= 1
        if not self.priorities[group.priority]:
            del self.priorities[group.priority]
        self._charge(group, -1)
        self._env.counters["groups_removed"] += 1

    def _answer_waiters(self, group: Group, payload: bytes) -> None:
        waiters, group.waiters = group.waiters, ()
        for waiter in waiters:
            waiter.send(payload)

    def _charge(self, group: Group, sign: int) -> None:
        self._bytes += (size := sign * group.memory_bytes)
        self._env.holdings.charge(ids.job_of(group.id), GROUPS, sign, size)


def _creators(group: Group) -> list[bytes]:
    creators = () if group.detached else (group.creator_job_id, group.creator_actor_id)
    return [each for each in creators if not ids.is_nil(each)]


def _microseconds(start_ns: int, end_ms: int) -> int:
    return max(1, end_ms * 1000 - start_ns // 1000)
