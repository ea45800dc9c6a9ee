"""What must hold after every step, once the faults have stopped, and when all work has ended."""

from collections import Counter

from gcs.base import ids
from gcs.base.sliced import run_to_end
from gcs.cluster import rows
from gcs.cluster.actors import record as actors
from gcs.cluster.actors.specs import fill_lease
from gcs.cluster.groups import record as groups
from gcs.placement import shapes
from gcs.placement.labels import matches
from gcs.placement.strategies import place
from gcs.ports.store import Table
from gcs.protos import common_pb2
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.protos.own_pb2 import GroupRow
from gcs.protos.peers_pb2 import LeaseSpec
from tests.simulation.driver import Driver
from tests.simulation.quota_checks import QuotaChecks, waits_for_quota

_OUTLASTING = ("journal", "notes", "holdings")  # The last has the owners of the server's own keys.


class Checks:
    def __init__(self, world):
        self.world = world
        self.idle_ledger = _ledger(world)
        self.handles = {}
        self._actor_rows = {}
        self._incarnations = {}
        world.after_step.append(self._after_step)
        world.on_commit.append(self._after_commit)
        world.on_kill.append(self._before_kill)
        world.on_start.append(self._watch)
        QuotaChecks(world)
        self._watch(world.cluster)

    def _watch(self, cluster):
        hold = cluster.view.hold

        def checked_hold(node_id, group, indexes):
            hold(node_id, group, indexes)
            node = cluster.view.by_node[node_id]
            for index in indexes:
                if not group.node_ids[index]:  # Otherwise it is only being reloaded.
                    shape = group.needs[index].shape
                    self.world.observe(self._check_nothing_stolen, group, node, shape)

        cluster.view.hold = checked_hold
        preemptor = cluster.group_scheduler._preemptor
        evict_actors = preemptor._evict_actors

        def checked_eviction(victim, why):
            self._check_eviction(victim)
            yield from evict_actors(victim, why)

        preemptor._evict_actors = checked_eviction

    def _nominated_room(self, group, node):
        """What is kept from `group`, by the stored rows and not by the scheduler's own count."""
        kept = {}
        for other in self.world.cluster.group_table.by_id.values():
            if other is not group and other.priority >= group.priority:
                row = GroupRow.FromString(self.world.server.store.get(Table.GROUPS, other.id))
                for need, node_id in zip(
                    other.needs, row.preemption_state.nominated_node_ids, strict=False
                ):
                    if node_id == node.id:
                        shapes.add(kept, need.shape)
        return kept

    def _check_nothing_stolen(self, group, node, shape):
        kept = self._nominated_room(group, node)
        for name, _ in shape:
            assert node.held[name] + kept.get(name, 0) <= node.total[name], "A nomination is stolen"

    def _check_eviction(self, victim):
        self.world.note("eviction", victim.id)
        assert self.world.settings.preemption
        assert victim.evictions < self.world.settings.max_evictions
        assert any(
            nominee.priority > victim.priority
            or (nominee.priority == victim.priority and victim.state == groups.RESCHEDULING)
            for nominee in self.world.cluster.group_scheduler.nominated_claims()
        )

    def _after_step(self):
        if self.world.server is None:
            return
        cluster = self.world.cluster
        self._check_view(cluster)
        self._check_groups(cluster)
        self._check_actors(cluster)

    def _check_view(self, cluster):
        assert cluster.view.by_node.keys() == cluster.nodes.alive.keys()
        for node in cluster.view.by_node.values():
            held = {}
            for shape, _ in node.bundles.values():
                shapes.add(held, shape)
            assert held == node.held
            assert shapes.fits(held.items(), node.total), "A node is over-committed"

    def _check_groups(self, cluster):
        is_catching_up = len(self.world.env.resumable) > 0
        for group in cluster.group_table.by_id.values():
            assert group.state != groups.CREATED or group.is_whole
            assert bool(group.nominated) == (group in cluster.group_scheduler.nominated_claims())
            assert all(node_id in cluster.nodes.alive for node_id in group.nominated.values())
            for index, node_id in enumerate(group.node_ids):
                if not node_id or (is_catching_up and node_id not in cluster.nodes.alive):
                    continue
                node = cluster.view.by_node[node_id]
                assert (group.id, index) in node.bundles
                assert matches(group.needs[index].selector, node.labels)
                if group.state == groups.CREATED and (raylet := self.world.raylets.get(node_id)):
                    assert (group.id, index) in raylet.committed, "A placed bundle is missing"
            hosts = [node_id for node_id in group.node_ids if node_id in cluster.nodes.alive]
            if group.strategy == common_pb2.STRICT_SPREAD:
                assert len(set(hosts)) == len(hosts)
            elif group.strategy == common_pb2.STRICT_PACK:
                assert len(set(hosts)) <= 1
            if label := group.topology_label:
                assert len({cluster.view.by_node[each].labels[label] for each in hosts}) <= 1

    def _check_actors(self, cluster):
        table = cluster.actor_table
        everyone = table.by_id.values()
        assert table.by_worker == {each.worker_id: each for each in everyone if each.worker_id}
        assert table.by_name == {each.name: each for each in everyone if each.name}
        for actor in everyone:
            is_hosted = actor.node_id in cluster.nodes.alive or len(self.world.env.resumable) > 0
            assert actor.state != actors.ALIVE or is_hosted
            assert actor.state != actors.DEAD or not (actor.worker_id or actor.waiters)
            assert actor.state != actors.DEAD or (actor.out_of_scope and actor.may_restart)
            assert not (actor.preempted and actor.needs_worker), "A mark outlived its process"
            assert actor.depends_on_owner == (actor in table.by_owner.get(actor.owner.id, ()))
        for raylet in self.world.raylets.values():
            for worker in raylet.workers:
                if worker.attempt is not None:
                    first = self._incarnations.setdefault((worker.actor_id, worker.attempt), worker)
                    assert first is worker, "An actor was started twice"

    def _after_commit(self, changes):
        for change in changes:
            self._check_rays_server_could_load(change)
            if change.table == Table.ACTORS and change.row is not None:
                self._check_actor_history(ActorTableData.FromString(change.row))
            elif (
                change.table == Table.NODES and change.ended_ms and change.key in self.world.raylets
            ):
                # One that learns of its own death exits.
                self.world.later(0, self.world.raylets[change.key].die)

    def _check_rays_server_could_load(self, change):
        """What Ray's server asserts of the rows that it finds in Redis at its start."""
        store = self.world.server.store
        row = store.get(change.table, change.key)
        if change.table in (Table.ACTORS, Table.ACTOR_SPECS):
            actor = rows.load(store, Table.ACTORS, change.key, ActorTableData)
            if actor and (actor.state != actors.DEAD or _may_be_restarted_from_lineage(actor)):
                assert store.get(Table.ACTOR_SPECS, change.key), "A live actor has no spec"
            if actor and actor.state == actors.ALIVE:
                assert not ids.is_nil(actor.address.node_id), "A running actor has no node"
                assert not ids.is_nil(actor.address.worker_id), "A running actor has no worker"
        elif change.table == Table.GROUPS and row:
            group = PlacementGroupTableData.FromString(row)
            hosts = [bundle.node_id for bundle in group.bundles]
            assert group.state not in (groups.PREPARED, groups.CREATED) or all(hosts), "A gap"
            assert group.state != groups.PENDING or not any(hosts), "A PENDING group has bundles"
            assert group.state != groups.RESCHEDULING or not all(hosts), "Nothing to reschedule"

    def _check_actor_history(self, row):
        before = self._actor_rows.get(row.actor_id, row)
        self._actor_rows[row.actor_id] = row
        assert row.num_restarts >= before.num_restarts
        if row.state == actors.RESTARTING and before.state != actors.RESTARTING:
            assert row.num_restarts > before.num_restarts, "Clients would ignore this restart"
        if before.state == actors.DEAD and row.state != actors.DEAD:
            assert actors.went_out_of_scope(before), "Only lineage revives an actor"
        if row.max_restarts >= 0:
            assert row.num_restarts - row.num_restarts_due_to_node_preemption <= row.max_restarts
        if row.state == actors.DEAD and row.death_cause.HasField("actor_unschedulable_context"):
            is_refused = "The quota of" in row.death_cause.actor_unschedulable_context.error_message
            is_removed = self.world.cluster.group_table.is_removed(row.placement_group_id)
            assert is_refused or is_removed, "Its group still exists"

    def _before_kill(self, worker):
        """The server has a worker killed. Unless its user asked, it must not be a live actor's."""
        row = self._actor_rows.get(worker.actor_id)
        if row is None or row.state == actors.DEAD or row.address.worker_id != worker.id:
            return
        handle = self.handles[worker.actor_id]
        server, group_id = self.world.server, worker.lease.group_id
        group_ended = group_id and (not server or server.cluster.group_table.is_removed(group_id))
        assert handle.was_killed or row.preempted or group_ended, "A user's actor was killed"

    def converged(self):
        """The tables and the raylets agree, and nothing waits that could run."""
        world, cluster = self.world, self.world.cluster
        assert cluster.nodes.alive.keys() == world.raylets.keys()
        raylets = world.raylets.values()
        table = cluster.actor_table
        running = {worker.id: worker.actor_id for each in raylets for worker in each.workers}
        assert running == {
            a.worker_id: a.id for a in table.by_id.values() if a.state == actors.ALIVE
        }
        queued = Counter(lease.spec.actor_id for each in raylets for lease in each.queued.values())
        assert queued == {a.id: 1 for a in table.by_id.values() if a.launch}
        drivers = {each.id for each in world.processes.values() if isinstance(each, Driver)}
        assert table.by_owner.keys() <= drivers, "An actor outlived its owner"
        for actor in table.by_id.values():
            assert table.row(actor).state == actor.state
            assert actor.state != actors.UNREADY
            assert not self.handles[actor.id].is_forgotten, "An actor outlived its last reference"
            if actor.state in (actors.PENDING, actors.RESTARTING) and not waits_for_quota(
                world, actor
            ):
                self._check_cannot_start(actor)
        held = Counter((each.id, key) for each in raylets for key in each.bundles)
        assert held == {
            (node_id, (group.id, index)): 1
            for group in cluster.group_table.by_id.values()
            for index, node_id in enumerate(group.node_ids)
            if node_id
        }
        for group in cluster.group_table.by_id.values():
            assert GroupRow.FromString(cluster.group_table.stored(group)).state == group.state
            assert not group.nominated, "Room is kept for ever"
            if group.state != groups.CREATED and not waits_for_quota(world, group):
                self._check_cannot_be_placed(group)

    def _check_cannot_start(self, actor):
        cluster, lease = self.world.cluster, LeaseSpec()
        fill_lease(lease, cluster.actor_table.spec(actor), b"")
        assert not any(each.can_run(lease) for each in self.world.raylets.values()), "Actor starved"
        group_id = lease.scheduling_strategy.placement_group_scheduling_strategy.placement_group_id
        assert not cluster.group_table.is_removed(group_id), "It waits for a removed group"

    def _check_cannot_be_placed(self, group):
        cluster = self.world.cluster
        assert group in cluster.group_scheduler.waiting

        def really_free(node):
            return shapes.to_amounts(self.world.raylets[node.id].free.items())

        nodes = list(cluster.view.by_node.values())
        assert not run_to_end(place(run_to_end(group.demand()), nodes, really_free)), (
            "A group that fits is starved"
        )

    def nothing_leaked(self):
        """Call when every job and node has ended."""
        world = self.world
        assert _ledger(world) == self.idle_ledger
        assert not (world.env.holdings.jobs or world.env.holdings.namespaces)
        periodic = [world.cluster._sweeper.sweep, world.cluster._long_tasks.start_round]
        assert Counter(world.server_timers()) == Counter(periodic)
        assert not world.server.peer_calls
        assert not world.server.dispatcher.parked_by_method()
        assert not any(world.server.kept.values())
        assert not world.server.store.keys(Table.META, b"out_of_scope/")
        assert not world.server.store.keys(Table.META, b"borrowed_refs/")
        assert not world.server.store.keys(Table.META, b"drain/")
        for table in set(Table) - {Table.KV, Table.META}:
            assert not list(world.server.store.live(table)), f"Rows are left in {table}"


def _may_be_restarted_from_lineage(row):
    has_restarts = row.num_restarts - row.num_restarts_due_to_node_preemption < row.max_restarts
    return actors.went_out_of_scope(row) and (row.max_restarts == -1 or has_restarts)


def _ledger(world):
    return {
        name: each for name, each in world.env.ledger.usage().items() if name not in _OUTLASTING
    }
