"""What clients ask of placement groups, and what the end of a node or a creator means for them."""

from collections.abc import Callable
from functools import partial

from gcs.base import ids
from gcs.base.errors import RayCode, RayStatusError
from gcs.base.sliced import Sliced, batches, emptying
from gcs.cluster import rows
from gcs.cluster.groups import bundles
from gcs.cluster.groups.record import CREATED, PENDING, PREPARED, REMOVED, RESCHEDULING, Group
from gcs.cluster.groups.scheduler import GroupScheduler
from gcs.cluster.groups.table import GROUP_REMOVED, GroupTable
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.cluster.quotas.gate import ResourceGate
from gcs.cluster.quotas.intake import Intake
from gcs.cluster.rows import RowLoader
from gcs.placement import shapes
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.ports.resumable import Steps
from gcs.ports.store import Table
from gcs.protos.groups_pb2 import PlacementGroupSpec, PlacementGroupTableData
from gcs.protos.own_pb2 import GroupRow, PreemptionState
from gcs.releases.adapters import add_implied_topology

_MAX_IMPLICIT_NAMES = 256


class Groups:
    def __init__(
        self,
        env: Environment,
        table: GroupTable,
        scheduler: GroupScheduler,
        nodes: Nodes,
        view: ResourceView,
        jobs: Jobs,
        intake: Intake,
        gate: ResourceGate,
        is_actor_dead: Callable[[bytes], bool],
    ) -> None:
        self._intake = intake
        self._gate = gate
        self._env = env
        self._table = table
        self._scheduler = scheduler
        self._nodes = nodes
        self._view = view
        self._jobs = jobs
        self._is_actor_dead = is_actor_dead
        self._early_waiters: dict[bytes, list[Reply]] = {}
        self._last_arrival = 0

    def load(self, loader: RowLoader) -> None:
        loader.read(Table.GROUPS, PlacementGroupTableData, partial(self._load_row, loader))

    def resume(self) -> None:
        for group in self._table.by_id.values():
            if group.state == CREATED and not group.is_whole:
                self._table.move(group, RESCHEDULING, "a node died while the server was down")
            elif group.state == RESCHEDULING and group.is_whole:
                self._table.move(group, PREPARED)
            if self._gate.enter(group, self._scheduler.submit):
                self._scheduler.resume(group)

    def create(self, spec: PlacementGroupSpec) -> Sliced[None]:
        """It pauses only before it has changed anything."""
        if self._is_repeat(group_id := spec.placement_group_id):
            return
        if len(spec.bundles) > (limit := self._env.settings.max_bundles_per_group):
            raise RayStatusError(
                RayCode.Invalid,
                f"The placement group has {len(spec.bundles)} bundles, but "
                f"MAX_BUNDLES_PER_GROUP is {limit}.",
            )
        row = yield from self._first_row(spec)
        contents = yield from bundles.read(row.bundles)
        priority = self._jobs.priority_of(spec.creator_job_id)
        group = Group(row, PreemptionState(priority=priority), contents)
        stored = row.SerializeToString()
        yield
        if not self._is_repeat(group_id):
            self._add(group, stored)

    def _is_repeat(self, group_id: bytes) -> bool:
        return group_id in self._table.by_id or self._table.is_removed(group_id)

    def _add(self, group: Group, row: bytes) -> None:
        group_id = group.id
        if group.name and group.name in self._table.by_name:
            raise RayStatusError(
                RayCode.Invalid,
                f"A placement group with the name '{group.name[1]}' already exists in the "
                "namespace.",
            )
        if refusal := self._intake.refusal(ids.job_of(group_id), group.memory_bytes, groups=1):
            raise RayStatusError(RayCode.Invalid, refusal)
        if len(implicit := self._implicit_names_with(group)) > _MAX_IMPLICIT_NAMES:
            raise RayStatusError(
                RayCode.Invalid,
                f"Placement groups may ask for {_MAX_IMPLICIT_NAMES} different implicit resources "
                "at a time, and this one would pass that.",
            )
        self._view.offer_implicit(implicit)
        self._table.create(group, row)
        self._env.journal.note(group_id, "PENDING")
        self._env.counters["groups_created"] += 1
        for waiter in self._early_waiters.pop(group_id, ()):
            self.wait_until_ready(group_id, waiter)
        if self._gate.enter(group, self._scheduler.submit):
            self._scheduler.submit(group)
        self._check_creators(group)

    def remove(self, group_id: bytes, why: str = "asked for by a client") -> None:
        if group := self._table.by_id.get(group_id):
            self._gate.leave(group)
            self._table.move(group, REMOVED, why)
            self._scheduler.withdraw(group)

    def wait_until_ready(self, group_id: bytes, call: Reply) -> None:
        group = self._table.by_id.get(ids.require(group_id, ids.GROUP, "placement_group_id"))
        if group and group.state == CREATED:
            call.send()
        elif group:
            call.park(lambda: _stop_waiting(group, call))
            group.waiters += (call,)
        elif self._table.is_removed(group_id) or self._jobs.is_gone(ids.job_of(group_id)):
            call.send(GROUP_REMOVED)
        else:  # Its creation may be on its way.
            call.park(lambda: self._stop_waiting_early(group_id, call))
            self._early_waiters.setdefault(group_id, []).append(call)

    def creator_ended(self, creator_id: bytes) -> None:
        """A job finished, or an actor's process is gone."""
        if creator_id in self._table.by_creator:
            self._env.resumable.run(self._orphan(creator_id))

    def node_died(self, node: Node, group_ids: list[bytes]) -> Steps:
        for group_id in group_ids:
            group = self._table.by_id.get(group_id)
            # A PREPARED one is in flight, and sees the gap at its end.
            if group and group.vacate(node.id) and group.state != PREPARED:
                self._table.move(group, RESCHEDULING, f"node {node.id.hex()} died")
                self._scheduler.submit(group)
            yield

    def sweep(self) -> Steps:
        for creator_id in list(self._table.by_creator):
            if self._has_ended(creator_id):
                yield from self._orphan(creator_id)
            yield
        if self._view.implicit_names:
            asked = {name for group in self._table.by_id.values() for name, _ in group.shape}
            self._view.offer_implicit(shapes.implicit_names(asked))

    def _implicit_names_with(self, group: Group) -> frozenset[str]:
        return self._view.implicit_names | shapes.implicit_names(name for name, _ in group.shape)

    def _orphan(self, creator_id: bytes) -> Steps:
        created = self._table.by_creator.get(creator_id, {})
        for group in emptying(list(created)):
            if group in created:
                self._mark_creator_dead(group, creator_id)
            yield

    def _first_row(self, spec: PlacementGroupSpec) -> Sliced[PlacementGroupTableData]:
        job = self._jobs.live.get(spec.creator_job_id)
        now_ms = self._env.clock.now_ms()
        self._last_arrival = max(self._last_arrival + 1, now_ms * 1_000_000)
        row = PlacementGroupTableData(
            placement_group_id=spec.placement_group_id,
            name=spec.name,
            strategy=spec.strategy,
            state=PENDING,
            creator_job_id=spec.creator_job_id,
            creator_actor_id=spec.creator_actor_id,
            creator_job_dead=spec.creator_job_dead,
            creator_actor_dead=spec.creator_actor_dead,
            is_detached=spec.is_detached,
            ray_namespace=job.namespace if job else "",
            soft_target_node_id=spec.soft_target_node_id,
            placement_group_creation_timestamp_ms=now_ms,
        )
        if spec.topology_strategy:
            row.topology_strategy.update(spec.topology_strategy)
        row.stats.creation_request_received_ns = self._last_arrival
        group_id = spec.placement_group_id
        for indexes in batches(range(len(spec.bundles))):
            row.bundles.extend(spec.bundles[indexes[0] : indexes[-1] + 1])
            for index in indexes:
                bundle = row.bundles[index]
                bundle_id = bundle.bundle_id
                bundle_id.placement_group_id, bundle_id.bundle_index = group_id, index
                bundle.node_id = b""
            yield
        add_implied_topology(self._env.ray.profile, row)
        return row

    def _load_row(self, loader: RowLoader, key: bytes, row: PlacementGroupTableData) -> None:
        rows.require_key(key, row.placement_group_id)
        if row.state == REMOVED:
            loader.note_ended(Table.GROUPS, key, 0)
            return
        group = Group(row, GroupRow.FromString(row.SerializeToString()).preemption_state)
        if group.name in self._table.by_name:
            raise ValueError("another placement group has its name")
        self._view.offer_implicit(self._implicit_names_with(group))
        self._table.add(group)
        if group.state != PENDING or group.nominated:
            self._gate.hold(group)
        self._last_arrival = max(self._last_arrival, group.arrival)
        if group.state == PENDING:
            group.vacate_all()
        elif dead := {each for each in group.placed() if each not in self._nodes.alive}:
            group.vacate_each(dead)
        for node_id, indexes in group.placed().items():
            self._view.hold(node_id, group, indexes)
            self._view.committed(node_id, key, indexes)

    def _has_ended(self, creator_id: bytes) -> bool:
        if len(creator_id) == ids.JOB:
            return self._jobs.is_finished(creator_id)
        return self._is_actor_dead(creator_id)

    def _check_creators(self, group: Group) -> None:
        for creator_id in (group.creator_job_id, group.creator_actor_id):
            if group in self._table.by_creator.get(creator_id, ()) and self._has_ended(creator_id):
                self._mark_creator_dead(group, creator_id)

    def _mark_creator_dead(self, group: Group, creator_id: bytes) -> None:
        if self._outlasts_driver(group, creator_id):
            return
        before = (group.creator_job_dead, group.creator_actor_dead)
        group.creator_job_dead |= creator_id == group.creator_job_id
        group.creator_actor_dead |= creator_id == group.creator_actor_id
        if group.has_outlived_creator:
            self.remove(group.id, "its creator is gone")
        elif before != (group.creator_job_dead, group.creator_actor_dead):
            self._table.save(group)

    def _outlasts_driver(self, group: Group, creator_id: bytes) -> bool:
        """A task of a detached actor may create a group after the job has ended. Ray keeps that
        for ever; here it lasts until the job's last actor has gone."""
        job = self._jobs.live.get(creator_id)
        return (
            job is not None
            and ids.is_nil(group.creator_actor_id)
            and group.arrival // 1_000_000 > job.finished_ms
        )

    def _stop_waiting_early(self, group_id: bytes, call: Reply) -> None:
        self._early_waiters[group_id].remove(call)
        if not self._early_waiters[group_id]:
            del self._early_waiters[group_id]


def _stop_waiting(group: Group, call: Reply) -> None:
    group.waiters = tuple(waiter for waiter in group.waiters if waiter is not call)
