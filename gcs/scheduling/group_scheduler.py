"""Decides which waiting placement group goes where, and in what order."""

from gcs.protos.groups_pb2 import PlacementGroupStats as Stats
from gcs.scheduling.holds import Hold, Room, capacity_for
from gcs.scheduling.resource_view import ResourceView
from gcs.scheduling.strategies import Assignment, Demand, place
from gcs.scheduling.two_phase import Placement, remove_bundles
from gcs.scheduling.work_queue import Work, WorkQueue
from gcs.tables.groups.record import PREPARED, REMOVED, RESCHEDULING, Group
from gcs.tables.groups.table import GroupTable
from gcs.tables.nodes import Nodes
from gcs.tables.ports import Cancellable, Environment

_SECONDS_PER_PASS = 0.01
_REST_PER_SECOND_OF_WORK = 3


class Wait:
    """A group's place in the queue."""

    __slots__ = ("avoid", "demand", "feasible", "hold", "kind", "names", "resting", "tried_at")

    def __init__(self, group: Group, patience: float) -> None:
        demand = self.demand = group.demand()
        self.names = demand.resource_names()
        counts = tuple((need, len(indexes)) for need, indexes in demand.bundles)
        self.kind = (
            (demand.strategy, counts, demand.topology_label, demand.topology_value),
            group.id if demand.used_node_ids else None,
        )
        """Groups of one kind fit, or do not fit, alike."""
        self.hold = Hold(patience)
        self.tried_at = -1
        self.feasible = True
        self.resting = False
        """A raylet refused it, and it is backing off."""
        self.avoid: set[bytes] = set()


class GroupScheduler:
    def __init__(
        self, env: Environment, table: GroupTable, nodes: Nodes, view: ResourceView
    ) -> None:
        self._env = env
        self._table = table
        self._nodes = nodes
        self._view = view
        self.waiting: dict[Group, Wait] = {}
        self._placing: dict[bytes, tuple[Placement, Wait | None]] = {}
        self._pass_requested = False
        self._next_pass = 0.0
        self._lapse_timer: Cancellable | None = None
        backoff = (
            env.ray.gcs_create_placement_group_retry_min_interval_ms / 1000,
            env.ray.gcs_create_placement_group_retry_max_interval_ms / 1000,
        )
        self.queue = WorkQueue(env, "groups", env.settings.group_concurrency, self._work, backoff)
        view.on_change = self.request_pass

    def in_order(self) -> list[Group]:
        return sorted(self.waiting, key=Group.rank)

    def submit(self, group: Group) -> None:
        """The group is new, reloaded, or has lost bundles."""
        if group.id in self._placing:
            return  # It is looked at again when that ends.
        self._leave_queue(group)
        if group.state == PREPARED:
            self._start(group, {}, None)
        else:
            self.waiting[group] = Wait(group, self._env.settings.group_hold)
            self.request_pass()

    def withdraw(self, group: Group) -> None:
        """The group is removed. A placement in flight frees its bundles itself, when it ends."""
        self._leave_queue(group)
        if group.id not in self._placing:
            self.queue.forget(group.id)
            remove_bundles(self._env, self._nodes, self._view, group, group.placed())

    def request_pass(self) -> None:
        if self.waiting and not self._pass_requested:
            self._pass_requested = True
            self._env.clock.call_later(self._next_pass - self._env.clock.monotonic(), self._pass)

    def _pass(self) -> None:
        clock, view = self._env.clock, self._view
        started = clock.monotonic()
        room = Room(view.schedulable())
        self._pass_requested = False
        blocked: dict[object, Wait] = {}
        for group in self.in_order():
            wait = self.waiting[group]
            if ahead := blocked.get(wait.kind):
                wait.feasible, wait.tried_at = ahead.feasible, -1
                self._drop_hold(wait)
            elif self._is_worth_trying(wait, started):
                if self._try(group, wait, room, started):
                    continue
                if clock.monotonic() - started > _SECONDS_PER_PASS:
                    self._note_waiting(group, wait)
                    self.request_pass()
                    return
            blocked.setdefault(wait.kind, wait)
            room.claim(wait.hold.claims)
            self._note_waiting(group, wait)
        if self.waiting:
            now = clock.monotonic()
            self._next_pass = now + _REST_PER_SECOND_OF_WORK * (now - started)
        self._wake_for_next_lapse()

    def _is_worth_trying(self, wait: Wait, now: float) -> bool:
        if not wait.feasible:
            return self._view.layout_serial > wait.tried_at
        lapsing = bool(wait.hold.claims) and now >= wait.hold.deadline
        return lapsing or self._view.gained_since(wait.tried_at, wait.names)

    def _try(self, group: Group, wait: Wait, room: Room, now: float) -> bool:
        view, demand = self._view, wait.demand
        if not wait.resting and (assignment := self._choose(wait, room)):
            self._leave_queue(group)
            self._start(group, assignment, wait)
            return True
        remap = view.layout_serial > wait.tried_at
        if remap:
            wait.feasible = self._is_feasible(group, demand, room)
        if wait.feasible:
            before = wait.hold.claims
            wait.hold.update(group.id, demand, room, now, view.serial, remap=remap)
            if before and before is not wait.hold.claims:
                view.gained(wait.names)
        else:
            self._drop_hold(wait)
        wait.tried_at = view.serial
        return False

    def _drop_hold(self, wait: Wait) -> None:
        if wait.hold.claims:
            wait.hold = Hold(self._env.settings.group_hold)
            self._view.gained(wait.names)

    def _choose(self, wait: Wait, room: Room) -> Assignment | None:
        # A node can refuse what seems to fit, as when its GPUs are each partly taken.
        if wait.avoid:
            others = [each for each in room.nodes if each.node.id not in wait.avoid]
            if assignment := place(wait.demand, others, room.free):
                return assignment
            wait.avoid = set()
        return place(wait.demand, room.nodes, room.free)

    def _is_feasible(self, group: Group, demand: Demand, room: Room) -> bool:
        return bool(place(demand, room.nodes, lambda node: capacity_for(group.id, demand, node)))

    def _note_waiting(self, group: Group, wait: Wait) -> None:
        if not wait.feasible:
            state = Stats.INFEASIBLE
        elif group.state == RESCHEDULING:
            state = Stats.FAILED_TO_COMMIT_RESOURCES
        else:
            state = Stats.NO_RESOURCES
        self._table.note_scheduling_state(group, state)

    def _leave_queue(self, group: Group) -> None:
        if wait := self.waiting.pop(group, None):
            if wait.hold.claims:
                self._view.gained(wait.names)
            self.request_pass()  # Another of its kind may be next.

    def _start(self, group: Group, assignment: Assignment, wait: Wait | None) -> None:
        placement = Placement(self._env, self._table, self._nodes, self._view, group, assignment)
        self._placing[group.id] = placement, wait
        self.queue.add(group.id)

    def _work(self, work: Work) -> None:
        if work.key in self._placing:
            placement, _ = self._placing[work.key]
            if not placement.started:
                placement.run(lambda: self._placement_ended(work))
                return
        elif (group := self._table.by_id.get(work.key)) and (wait := self.waiting.get(group)):
            wait.resting, wait.tried_at = False, -1
            self.request_pass()
        work.finish(keep_backoff=work.key in self._table.by_id)

    def _placement_ended(self, work: Work) -> None:
        placement, wait = self._placing.pop(work.key)
        group = placement.group
        if group.state == REMOVED:
            work.finish()
            self.withdraw(group)
        elif group.is_whole:
            work.finish()
        else:
            self.submit(group)
            again = self.waiting[group]
            if wait and wait.demand == again.demand:
                again.hold = wait.hold
            if placement.refused_by:
                again.resting = True
                again.avoid = placement.refused_by | (wait.avoid if wait else set())
                work.retry()
            else:
                work.finish()

    def _wake_for_next_lapse(self) -> None:
        if self._lapse_timer:
            self._lapse_timer.cancel()
        now = self._env.clock.monotonic()
        deadlines = [wait.hold.deadline for wait in self.waiting.values() if wait.hold.claims]
        self._lapse_timer = None
        if deadlines:
            delay = max(0.002, min(deadlines) - now + 0.002)
            self._lapse_timer = self._env.clock.call_later(delay, self.request_pass)
