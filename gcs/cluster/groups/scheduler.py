"""Decides which waiting placement group goes where, and in what order."""

from collections import Counter
from collections.abc import Callable

from gcs.base.sliced import Sliced, for_as_long_as, run_to_end
from gcs.cluster.groups.nominations import Nominations
from gcs.cluster.groups.preemption import Preemptor
from gcs.cluster.groups.queue import GroupQueue, QueueEntry
from gcs.cluster.groups.record import CREATED, PREPARED, REMOVED, RESCHEDULING, Group
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.groups.two_phase import Placement, remove_bundles
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.placement import shapes
from gcs.placement.attempt import AS_THINGS_ARE, Assignment
from gcs.placement.feasibility import check_feasibility
from gcs.placement.holds import Claims, Hold, Room
from gcs.placement.strategies import in_order_of_reserving, place
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.ports.work_queue import Work, WorkQueue

_SECONDS_PER_PASS = 0.005
_PAUSE_PER_SECOND_OF_WORK = 3
_LONGEST_PAUSE_SECONDS = 0.25


class _Pass:
    """One walk through the queue, over as many steps as it takes. It reads no new reports and sees
    no new nodes: on a busy cluster they would send it back to the head of the queue each time."""

    def __init__(self, room: Room, started: float, walk: Callable[["_Pass"], Steps]) -> None:
        self.room = room
        self.started = started
        self.steps = walk(self)
        self.seconds_worked = 0.0
        self.last_serial: int | None = None
        self.stale_since: int | None = None
        """The view's serial when it first changed between two steps."""


class GroupScheduler:
    def __init__(
        self,
        env: Environment,
        table: GroupTable,
        nodes: Nodes,
        view: ResourceView,
        warn_driver: Callable[[str, str, bytes], object],
        evict_actors: Callable[[Group, str], Steps],
    ) -> None:
        self._env = env
        self._table = table
        self._nodes = nodes
        self._view = view
        self._groups = GroupQueue(env, table, view, self.request_pass, warn_driver)
        self.waiting = self._groups.waiting
        self.placing: dict[bytes, tuple[Placement, QueueEntry | None]] = {}
        self._nominations = Nominations(env, table, view, self.placing)
        self._preemptor = Preemptor(
            env, table, view, self._nominations, self, warn_driver, evict_actors
        )
        self._layout_serial_seen = -1
        self._pass: _Pass | None = None
        self._pass_requested = False
        self._next_pass = 0.0
        self._expiry_timer: Cancellable | None = None
        backoff = (
            env.ray.gcs_create_placement_group_retry_min_interval_ms / 1000,
            env.ray.gcs_create_placement_group_retry_max_interval_ms / 1000,
            env.ray.gcs_create_placement_group_retry_multiplier,
        )
        self.queue = WorkQueue(
            env, "groups", lambda: env.settings.group_concurrency, self._work, backoff
        )

    def in_order(self) -> list[Group]:
        return sorted(self.waiting, key=Group.rank)

    def unclaimed_room(self) -> Sliced[Room]:
        """What is free beyond every hold and nomination."""
        room = Room((yield from self._view.schedulable()))
        for wait in self._groups.active.values():
            room.claim(wait.hold.claims)
        for nomination in self._nominations.by_group.values():
            room.claim(nomination.claims)
        return room

    def nominated_claims(self) -> dict[Group, Claims]:
        return {group: each.claims for group, each in self._nominations.by_group.items()}

    def end_unusable_nominations(self) -> None:
        self._nominations.end_unusable()

    def resume(self, group: Group) -> None:
        if group.state == CREATED:
            self._nominations.end(group)
        else:
            self._nominations.restore(group)
            self.submit(group)

    def submit(self, group: Group) -> None:
        """The group is new, reloaded, or has lost bundles."""
        if group.id in self.placing or group.is_being_evicted:
            return  # It is looked at again when that ends.
        self._leave_queue(group)
        if group.state == PREPARED:
            run_to_end(self._start(group, {}, None))
        else:
            self._groups.add(group)
            self.request_pass()

    def withdraw(self, group: Group) -> None:
        """The group is removed. A placement in flight frees its bundles itself, when it ends."""
        self._leave_queue(group)
        self._nominations.end(group)
        if group.id not in self.placing:
            self.queue.forget(group.id)
            remove_bundles(self._env, self._nodes, self._view, group, group.placed())

    def evict(self, group: Group, why: str, ending_actors: Steps) -> Steps:
        """Take all of a group's bundles. It queues again once its raylets have let go of them,
        since a removal that came later would take its new bundles too."""
        self._leave_queue(group)
        self._nominations.end(group)
        group.is_being_evicted = True
        for node_id, indexes in group.placed().items():
            self._view.start_return(node_id, group.id, indexes)
        yield from ending_actors
        group.is_being_evicted = False
        if group.state == REMOVED:  # An evicted actor may have created it.
            return
        bundles = group.placed()
        group.vacate_all()
        group.evictions += 1
        self._table.move(group, RESCHEDULING, why)

        def removed() -> None:
            if group.state != REMOVED:
                self.submit(group)

        remove_bundles(self._env, self._nodes, self._view, group, bundles, removed)

    def request_pass(self) -> None:
        if self.waiting and not self._pass_requested:
            self._pass_requested = True
            if self._pass is None:
                self._plan_pass()

    def _plan_pass(self) -> None:
        delay = self._next_pass - self._env.clock.monotonic()
        self._env.clock.call_later(delay, lambda: self._env.resumable.run(self._begin_pass()))

    def _begin_pass(self) -> Steps:
        view = self._view
        yield from view.read_reports()
        room = Room(view.not_draining())
        self._pass = _Pass(room, self._env.clock.monotonic(), self._walk)
        if view.layout_serial > self._layout_serial_seen:
            self._layout_serial_seen = view.layout_serial
            self._nominations.end_unusable()
        self._groups.recheck_infeasible()
        self._pass_requested = bool(self.waiting) and view.has_unread_reports
        self._continue_pass(self._pass)

    def _continue_pass(self, walk: _Pass) -> None:
        clock, view = self._env.clock, self._view
        if walk.last_serial not in (None, view.serial):
            walk.stale_since = walk.last_serial if walk.stale_since is None else walk.stale_since
            if view.layout_serial > walk.last_serial:
                nodes = (each for each in walk.room.nodes if view.by_node.get(each.id) is each)
                walk.room.nodes = [each for each in nodes if not each.is_draining]
        self._preemptor.begin_pass()
        started = clock.monotonic()
        for _ in walk.steps:
            if clock.monotonic() - started > _SECONDS_PER_PASS:
                walk.last_serial = view.serial
                walk.seconds_worked += clock.monotonic() - started
                clock.call_later(0, lambda: self._continue_pass(walk))
                return
        self._pass = None
        if self.waiting:
            now = clock.monotonic()
            pause = _PAUSE_PER_SECOND_OF_WORK * (walk.seconds_worked + now - started)
            self._next_pass = now + min(pause, _LONGEST_PAUSE_SECONDS)
        if self._pass_requested:
            self._plan_pass()
        self._wake_for_next_expiry(walk.started)

    def _walk(self, walk: _Pass) -> Steps:
        room, active = walk.room, self._groups.active
        blocked: dict[object, QueueEntry] = {}
        nominees = sorted(self._nominations.by_group, key=lambda each: each.priority)
        for group in sorted(active, key=Group.rank):
            yield
            while (wait := active.get(group)) and not wait.is_read:
                yield from wait.read(group)
            if wait is None:
                continue
            while nominees and nominees[-1].priority >= group.priority:
                room.claim(self._nominated_room(nominees.pop()))
            if not group.nominated and (ahead := blocked.get(wait.kind)):
                wait.feasibility = ahead.feasibility
                wait.tried_at = -1 if ahead.feasibility.is_feasible else ahead.tried_at
                self._drop_hold(wait)
            elif self._is_worth_trying(group, wait, walk.started):
                was_backing_off = wait.is_backing_off
                room.claim(self._nominated_room(group), -1)
                assignment = yield from self._try_while_it_waits(group, wait, room, walk.started)
                room.claim(self._nominated_room(group))
                if assignment:
                    self._leave_queue(group)
                    yield from self._start(group, assignment, wait)
                if active.get(group) is not wait:
                    continue
                wait.tried_at = self._view.serial if walk.stale_since is None else walk.stale_since
                if was_backing_off and not wait.is_backing_off:  # It has yet to be tried in full.
                    wait.tried_at = -1
                wait.tried_when = walk.started
            if not group.nominated:
                blocked.setdefault(wait.kind, wait)
            room.claim(wait.hold.claims)
            self._groups.note_waiting(group, wait)

    def _nominated_room(self, group: Group) -> Claims:
        nomination = self._nominations.by_group.get(group)
        return nomination.claims if nomination else {}

    def _is_worth_trying(self, group: Group, wait: QueueEntry, now: float) -> bool:
        if self._nominations.is_stale(group):
            return True
        if not wait.feasibility.is_feasible:
            return self._view.layout_serial > wait.tried_at
        if nomination := self._nominations.by_group.get(group):
            is_expiring = wait.tried_when < nomination.grace_until <= now
        else:
            is_expiring = bool(wait.hold.claims) and now >= wait.hold.deadline
        return is_expiring or self._view.gained_since(wait.tried_at, wait.names)

    def _try_while_it_waits(
        self, group: Group, wait: QueueEntry, room: Room, now: float
    ) -> Sliced[Assignment | None]:
        active = self._groups.active
        return for_as_long_as(lambda: active.get(group) is wait, self._try(group, wait, room, now))

    def _try(
        self, group: Group, wait: QueueEntry, room: Room, now: float
    ) -> Sliced[Assignment | None]:
        view, demand = self._view, wait.demand
        if not wait.is_backing_off and (assignment := (yield from self._choose(group, wait, room))):
            assignment = yield from in_order_of_reserving(demand, assignment)
            # If a node is no longer usable, that change brings another try.
            return assignment if view.are_usable(set(assignment.values())) else None
        if view.layout_serial > wait.tried_at:
            wait.feasibility = yield from check_feasibility(group, demand, room.nodes)
        if (
            self._env.settings.preemption
            and wait.feasibility.is_feasible
            and not wait.is_backing_off
        ):
            yield from self._preemptor.make_room(group, demand, room)
        yield from self._nominations.end_if_unplaceable(group, demand, room)
        if wait.feasibility.is_feasible and not group.nominated:
            had_claims = bool(wait.hold.claims)
            wait.hold.review(room, now, view.serial, view.layout_serial)
            if not wait.hold.claims:
                if had_claims:
                    view.gained(wait.names)
                yield from wait.hold.renew(group.id, demand, room, now)
        else:
            self._drop_hold(wait)
        return None

    def _drop_hold(self, wait: QueueEntry) -> None:
        if wait.hold.claims:
            wait.hold = Hold(self._env.settings.group_hold)
            self._view.gained(wait.names)

    def _choose(self, group: Group, wait: QueueEntry, room: Room) -> Sliced[Assignment | None]:
        nomination = self._nominations.by_group.get(group)
        if (
            nomination
            and not wait.refusals
            and len(nomination.assignment) == group.node_ids.count(b"")
            and all(
                shapes.fits(tuple(amounts.items()), room.free(node))
                for node, amounts in nomination.claims.items()
            )
        ):
            return nomination.assignment
        # A node can refuse what seems to fit, as when tasks hold part of each of its GPUs. Others
        # are tried first, then less on that node, and then it may well have room again.
        if wait.refusals:
            others = [each for each in room.nodes if each.id not in wait.refusals]
            obstacles = AS_THINGS_ARE._replace(refusals=wait.refusals)
            for nodes in (others, room.nodes):
                if found := (yield from place(wait.demand, nodes, room.free, obstacles=obstacles)):
                    return found
            self._groups.set_refusals(wait, {})
        return (yield from place(wait.demand, room.nodes, room.free, obstacles=AS_THINGS_ARE))

    def _leave_queue(self, group: Group) -> None:
        if wait := self._groups.remove(group):
            if wait.hold.claims:
                self._view.gained(wait.names)
            self.request_pass()  # Another of its kind may be next.

    def _start(self, group: Group, assignment: Assignment, wait: QueueEntry | None) -> Sliced[None]:
        placement = Placement(self._env, self._table, self._nodes, self._view, group)
        self.placing[group.id] = placement, wait
        yield from placement.hold(assignment)
        self.queue.add(group.id)

    def _work(self, work: Work) -> None:
        if work.key in self.placing:
            placement, _ = self.placing[work.key]
            if placement.is_ready_to_run:
                placement.run(lambda: self._placement_ended(work))
                return
        elif (group := self._table.by_id.get(work.key)) and (wait := self.waiting.get(group)):
            wait.is_backing_off, wait.tried_at = False, -1
            self.request_pass()
        work.finish(keep_backoff=work.key in self._table.by_id)

    def _placement_ended(self, work: Work) -> None:
        placement, wait = self.placing.pop(work.key)
        group = placement.group
        if self._env.settings.preemption and self.waiting:  # It can be evicted from now on.
            self._view.gained(name for name, _ in group.shape)
        if group.state == REMOVED:
            work.finish()
            self.withdraw(group)
        elif group.is_whole:
            work.finish()
            self._nominations.end(group)
        else:
            if any(group.node_ids[index] for index in group.nominated):
                self._nominations.end(group)  # It has taken part of that room.
            self._nominations.end_if_refused(group, placement.lacked_room)
            self.submit(group)
            again = self.waiting[group]
            if wait:
                again.carry_on_from(wait, group)
            if placement.refused_by:
                again.is_backing_off = True
                refusals = dict(wait.refusals) if wait else {}
                for node_id in placement.refused_by:
                    refused = placement.lacked_room.get(node_id, Counter())
                    refusals[node_id] = [*refusals.get(node_id, ()), refused]
                self._groups.set_refusals(again, refusals)
                work.retry()
            else:
                work.finish()

    def _wake_for_next_expiry(self, pass_started: float) -> None:
        if self._expiry_timer:
            self._expiry_timer.cancel()
        now = self._env.clock.monotonic()
        deadlines = [
            wait.hold.deadline for wait in self._groups.active.values() if wait.hold.claims
        ]
        for nomination in self._nominations.by_group.values():
            if nomination.grace_until > pass_started:
                deadlines.append(nomination.grace_until)
        self._expiry_timer = None
        if deadlines:
            delay = max(0.002, min(deadlines) - now + 0.002)
            self._expiry_timer = self._env.clock.call_later(delay, self.request_pass)
