"""Makes room for a group that cannot fit, by evicting others."""

import logging
from collections.abc import Callable, Collection, Container
from typing import Protocol

from gcs.base import ids
from gcs.base.sliced import Sliced
from gcs.cluster.groups.nominations import Nominations
from gcs.cluster.groups.record import REMOVED, Group
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.placement import shapes
from gcs.placement.attempt import AS_THINGS_ARE
from gcs.placement.deadlock import deadlocked, rivals_on
from gcs.placement.demand import Demand
from gcs.placement.holds import Claims, Room, claims_of
from gcs.placement.strategies import place
from gcs.placement.victims import Eviction, VictimSearch
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps

log = logging.getLogger(__name__)


class Queue(Protocol):
    @property
    def waiting(self) -> Collection[Group]: ...
    @property
    def placing(self) -> Container[bytes]: ...
    def evict(self, group: Group, why: str, ending_actors: Steps) -> Steps: ...


class Preemptor:
    def __init__(
        self,
        env: Environment,
        table: GroupTable,
        view: ResourceView,
        nominations: Nominations,
        queue: Queue,
        warn_driver: Callable[[str, str, bytes], object],
        evict_actors: Callable[[Group, str], Steps],
    ) -> None:
        """`evict_actors` is told that a group is about to lose all its bundles, and why."""
        self._env = env
        self._table = table
        self._view = view
        self._nominations = nominations
        self._queue = queue
        self._warn_driver = warn_driver
        self._deadlocked: list[Group] | None = None
        self._evict_actors = evict_actors

    def make_room(self, group: Group, demand: Demand, room: Room) -> Steps:
        """Call when the group did not fit in `room`, which must not count its own nomination."""
        nomination = self._nominations.by_group.get(group)
        if nomination and self._env.clock.monotonic() < nomination.grace_until:
            return
        serial = self._view.serial
        if not (eviction := (yield from self._choose(group, demand, room))):
            return
        claims = yield from claims_of(demand, eviction.assignment)
        if self._view.gained_since(serial, demand.resource_names()):
            free = yield from room.free_after_removals()  # The search may have paused for long.
            if (yield from place(demand, list(free), free.__getitem__, obstacles=AS_THINGS_ARE)):
                return
        if self._is_outdated(eviction) or self._is_view_incomplete(demand, eviction):
            return
        self._nominations.nominate(group, eviction.assignment, claims)
        self._env.counters["preemptions"] += 1
        titles = ", ".join(victim.title for victim in eviction.victims[:5])
        self._env.journal.note(group.id, f"evicts {titles}")
        for victim in eviction.victims:
            if victim.state != REMOVED:  # An actor of an earlier victim may have created it.
                self._env.resumable.run(self._evict(victim, group))

    def begin_pass(self) -> None:
        self._deadlocked = None

    def _choose(self, group: Group, demand: Demand, room: Room) -> Sliced[Eviction[Group] | None]:
        rivals = yield from self._younger_in_deadlock(group, room)
        if not rivals and min(self._table.priorities) >= group.priority:
            return None
        holdings: dict[Group, Claims] = {}
        free = yield from room.free_after_removals()
        for node in free:
            yield
            useful = rivals_on(node, demand)
            for bundle_id, (shape, _) in node.bundles.items():
                other = self._table.by_id.get(bundle_id[0])
                if (
                    other
                    and other.id in useful
                    and bundle_id not in node.returning
                    and (other.priority < group.priority or other in rivals)
                    and other.evictions < self._env.settings.max_evictions
                ):
                    shapes.add(holdings.setdefault(other, {}).setdefault(node, {}), shape)
        if not holdings:
            return None
        return (yield from VictimSearch(demand, free, holdings).cheapest())

    def _younger_in_deadlock(self, group: Group, room: Room) -> Sliced[set[Group]]:
        if not any(group.node_ids):
            return set()
        if self._deadlocked is None:
            self._deadlocked = yield from deadlocked(self._queue.waiting, room.nodes)
        if group not in (stuck := self._deadlocked):
            return set()
        return {g for g in stuck if g.priority == group.priority and g.arrival > group.arrival}

    def _is_outdated(self, eviction: Eviction[Group]) -> bool:
        """The search pauses. Whatever changed meanwhile also brings another try."""
        return (
            not self._env.settings.preemption
            or not self._view.are_usable(set(eviction.assignment.values()))
            or any(each.state == REMOVED or not each.takes_actors for each in eviction.victims)
        )

    def _is_view_incomplete(self, demand: Demand, eviction: Eviction[Group]) -> bool:
        """An eviction cannot be undone, so it waits until we know the nodes' true state."""
        names = demand.resource_names()
        return (
            any(victim.id in self._queue.placing for victim in eviction.victims)
            or not all(each.is_reconciled for each in self._view.by_node.values())
            or any(
                name in names
                for node in set(eviction.assignment.values())
                for bundle_id in node.unreported
                for name, _ in node.bundles[bundle_id][0]
            )
        )

    def _evict(self, victim: Group, preemptor: Group) -> Steps:
        if victim.priority < preemptor.priority:
            reason = f"has priority {preemptor.priority:g} against its {victim.priority:g}"
        else:
            reason = "is older, and was in a deadlock with it"
        why = f"Placement group {victim.title} was evicted for {preemptor.title}, which {reason}."
        self._deadlocked = None
        yield from self._queue.evict(victim, why, self._evict_actors(victim, why))
        if victim.state == REMOVED:
            return
        self._env.counters["groups_evicted"] += 1
        log.info("%s", why)
        self._warn_driver(
            "placement_group_evicted",
            f"{why} It is queued again. Its actors restart when it returns, except those with "
            "max_restarts=0, which are dead. Tasks that ran in it may fail.",
            ids.job_of(victim.id),
        )
