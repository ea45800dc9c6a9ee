"""Decides which waiting placement group goes where, and in what order."""

from collections.abc import Callable

from gcs.memory.ledger import Usage
from gcs.protos.groups_pb2 import PlacementGroupStats as Stats
from gcs.scheduling import shapes
from gcs.scheduling.deadlock import is_feasible
from gcs.scheduling.holds import Claims, Hold, Room
from gcs.scheduling.nominations import Nominations
from gcs.scheduling.preemption import Preemptor
from gcs.scheduling.resource_view import NodeResources, ResourceView
from gcs.scheduling.strategies import Assignment, place
from gcs.scheduling.two_phase import Placement, remove_bundles
from gcs.scheduling.work_queue import Work, WorkQueue
from gcs.tables.groups.record import PREPARED, REMOVED, RESCHEDULING, Group
from gcs.tables.groups.table import GroupTable
from gcs.tables.nodes import Nodes
from gcs.tables.ports import Cancellable, Environment

_SECONDS_PER_PASS = 0.01
_REST_PER_SECOND_OF_WORK = 3
_WAIT_BYTES = 1600


class Wait:
    """A group's place in the queue."""

    __slots__ = (
        "avoid",
        "demand",
        "feasible",
        "hold",
        "kind",
        "names",
        "resting",
        "tried_at",
        "tried_when",
    )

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
        """The view's serial at its last try."""
        self.tried_when = 0.0
        self.feasible = True
        self.resting = False
        """A raylet refused it, and it is backing off."""
        self.avoid: set[bytes] = set()


class GroupScheduler:
    def __init__(
        self,
        env: Environment,
        table: GroupTable,
        nodes: Nodes,
        view: ResourceView,
        warn_driver: Callable[[str, str, bytes], object],
    ) -> None:
        self._env = env
        self._table = table
        self._nodes = nodes
        self._view = view
        self.waiting: dict[Group, Wait] = {}
        self.placing: dict[bytes, tuple[Placement, Wait | None]] = {}
        self.nominations = Nominations(env, table, view, self.placing)
        self.preemptor = Preemptor(env, table, view, self.nominations, self, warn_driver)
        self._layout_serial_seen = -1
        self._unfinished: list[NodeResources] | None = None
        """The nodes of a pass that ran out of time."""
        self._has_news = False
        self._pass_requested = False
        self._next_pass = 0.0
        self._lapse_timer: Cancellable | None = None
        backoff = (
            env.ray.gcs_create_placement_group_retry_min_interval_ms / 1000,
            env.ray.gcs_create_placement_group_retry_max_interval_ms / 1000,
        )
        self.queue = WorkQueue(env, "groups", env.settings.group_concurrency, self._work, backoff)
        view.on_change = self._view_changed
        nodes.on_death.append(lambda node, death: self.nominations.end_unusable())
        env.ledger.open(
            "waiting_groups", lambda: Usage(len(self.waiting), len(self.waiting) * _WAIT_BYTES)
        )
        env.ledger.keep_compact(self.waiting)

    def in_order(self) -> list[Group]:
        return sorted(self.waiting, key=Group.rank)

    def unclaimed_room(self) -> Room:
        """What is free beyond every hold and nomination."""
        room = Room(self._view.schedulable())
        for wait in self.waiting.values():
            room.claim(wait.hold.claims)
        for nomination in self.nominations.by_group.values():
            room.claim(nomination.claims)
        return room

    def submit(self, group: Group) -> None:
        """The group is new, reloaded, or has lost bundles."""
        if group.id in self.placing:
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
        self.nominations.end(group)
        if group.id not in self.placing:
            self.queue.forget(group.id)
            remove_bundles(self._env, self._nodes, self._view, group, group.placed())

    def send_back(self, group: Group, why: str) -> None:
        """Take all of a group's bundles. It queues again once its raylets have let go of them,
        since a removal that came later would take its new bundles too."""
        self._leave_queue(group)
        self.nominations.end(group)
        bundles = group.placed()
        group.vacate_all()
        self._table.move(group, RESCHEDULING, why)

        def removed() -> None:
            if group.state != REMOVED:
                self.submit(group)

        remove_bundles(self._env, self._nodes, self._view, group, bundles, removed)

    def request_pass(self) -> None:
        if self.waiting and not self._pass_requested:
            self._pass_requested = True
            self._env.clock.call_later(self._next_pass - self._env.clock.monotonic(), self._pass)

    def _view_changed(self) -> None:
        self._has_news = True
        self.request_pass()

    def _pass(self) -> None:
        clock, view = self._env.clock, self._view
        started = clock.monotonic()
        is_resumed = self._unfinished is not None
        room = Room(self._nodes_for_pass())
        self._has_news &= is_resumed
        if view.layout_serial > self._layout_serial_seen:
            self._layout_serial_seen = view.layout_serial
            self.nominations.end_unusable()
        self.preemptor.begin_pass()
        self._pass_requested = False
        trying_seconds = 0.0
        blocked: dict[object, Wait] = {}
        nominees = sorted(self.nominations.by_group, key=lambda each: each.priority)
        for group in self.in_order():
            if (wait := self.waiting.get(group)) is None:
                continue  # It was evicted in this pass.
            while nominees and nominees[-1].priority >= group.priority:
                room.claim(self._nominated_room(nominees.pop()))
            if not group.nominated and (ahead := blocked.get(wait.kind)):
                wait.feasible, wait.tried_at = ahead.feasible, -1
                self._drop_hold(wait)
            elif self._is_worth_trying(group, wait, started, is_resumed=is_resumed):
                trying_seconds -= clock.monotonic()
                room.claim(self._nominated_room(group), -1)
                self._try(group, wait, room, started)
                room.claim(self._nominated_room(group))
                trying_seconds += clock.monotonic()
                if trying_seconds > _SECONDS_PER_PASS and self.waiting:
                    if group in self.waiting:
                        self._note_waiting(group, wait)
                    self._unfinished = room.nodes
                    self.request_pass()
                    return
                if group not in self.waiting:
                    continue
            if not group.nominated:
                blocked.setdefault(wait.kind, wait)
            room.claim(wait.hold.claims)
            self._note_waiting(group, wait)
        if self.waiting:
            now = clock.monotonic()
            self._next_pass = now + _REST_PER_SECOND_OF_WORK * (now - started)
        if is_resumed and self._has_news:  # It may have left reports unread.
            self.request_pass()
        self._wake_for_next_lapse(started)

    def _nodes_for_pass(self) -> list[NodeResources]:
        """A pass that goes on reads no new reports. On a busy cluster they would send it back to
        the head of the queue each time, and it would never reach the end."""
        nodes, self._unfinished = self._unfinished, None
        if nodes is None or self._view.layout_serial > self._layout_serial_seen:
            return self._view.schedulable()
        return [each for each in nodes if not each.is_leaving]

    def _nominated_room(self, group: Group) -> Claims:
        nomination = self.nominations.by_group.get(group)
        return nomination.claims if nomination else {}

    def _is_worth_trying(self, group: Group, wait: Wait, now: float, *, is_resumed: bool) -> bool:
        if not is_resumed and self.nominations.is_spoilt(group):
            return True
        if not wait.feasible:
            return self._view.layout_serial > wait.tried_at
        if nomination := self.nominations.by_group.get(group):
            lapsing = wait.tried_when < nomination.patient_until <= now
        else:
            lapsing = bool(wait.hold.claims) and now >= wait.hold.deadline
        return lapsing or self._view.gained_since(wait.tried_at, wait.names)

    def _try(self, group: Group, wait: Wait, room: Room, now: float) -> None:
        view, demand = self._view, wait.demand
        if not wait.resting and (assignment := self._choose(group, wait, room)):
            self._leave_queue(group)
            self._start(group, assignment, wait)
            return
        if view.layout_serial > wait.tried_at:
            wait.feasible = is_feasible(group, demand, room.nodes)
        if self._env.settings.preemption and wait.feasible and not wait.resting:
            self.preemptor.make_room(group, demand, room)
        self.nominations.end_if_futile(group, demand, room)
        if wait.feasible and not group.nominated:
            before = wait.hold.claims
            wait.hold.update(group.id, demand, room, now, view.serial, view.layout_serial)
            if before and before is not wait.hold.claims:
                view.gained(wait.names)
        else:
            self._drop_hold(wait)
        wait.tried_at, wait.tried_when = view.serial, now

    def _drop_hold(self, wait: Wait) -> None:
        if wait.hold.claims:
            wait.hold = Hold(self._env.settings.group_hold)
            self._view.gained(wait.names)

    def _choose(self, group: Group, wait: Wait, room: Room) -> Assignment | None:
        nomination = self.nominations.by_group.get(group)
        if (
            nomination
            and not wait.avoid
            and len(nomination.assignment) == group.node_ids.count(b"")
            and all(
                node.node.settled and shapes.fits(tuple(amounts.items()), room.free(node))
                for node, amounts in nomination.claims.items()
            )
        ):
            return nomination.assignment
        # A node can refuse what seems to fit, as when its GPUs are each partly taken.
        if wait.avoid:
            others = [each for each in room.nodes if each.node.id not in wait.avoid]
            if assignment := place(wait.demand, others, room.free):
                return assignment
            wait.avoid = set()
        return place(wait.demand, room.nodes, room.free)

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
        self.placing[group.id] = placement, wait
        self.queue.add(group.id)

    def _work(self, work: Work) -> None:
        if work.key in self.placing:
            placement, _ = self.placing[work.key]
            if not placement.started:
                placement.run(lambda: self._placement_ended(work))
                return
        elif (group := self._table.by_id.get(work.key)) and (wait := self.waiting.get(group)):
            wait.resting, wait.tried_at = False, -1
            self.request_pass()
        work.finish(keep_backoff=work.key in self._table.by_id)

    def _placement_ended(self, work: Work) -> None:
        placement, wait = self.placing.pop(work.key)
        group = placement.group
        if self._env.settings.preemption and self.waiting:  # It can be evicted from now on.
            self._view.gained({name for need in set(group.needs) for name, _ in need.shape})
        if group.state == REMOVED:
            work.finish()
            self.withdraw(group)
        elif group.is_whole:
            work.finish()
            self.nominations.end(group)
        else:
            if any(group.node_ids[index] for index in group.nominated):
                self.nominations.end(group)  # It has taken part of that room.
            self.nominations.end_if_refused(group, placement.lacked_room)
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

    def _wake_for_next_lapse(self, pass_started: float) -> None:
        if self._lapse_timer:
            self._lapse_timer.cancel()
        now = self._env.clock.monotonic()
        deadlines = [wait.hold.deadline for wait in self.waiting.values() if wait.hold.claims]
        for nomination in self.nominations.by_group.values():
            if nomination.patient_until > pass_started:
                deadlines.append(nomination.patient_until)
        self._lapse_timer = None
        if deadlines:
            delay = max(0.002, min(deadlines) - now + 0.002)
            self._lapse_timer = self._env.clock.call_later(delay, self.request_pass)
