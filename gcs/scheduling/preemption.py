"""Makes room for a group that cannot fit, by evicting others."""

import logging
from collections.abc import Callable, Collection, Container
from typing import Protocol

from gcs import ids
from gcs.scheduling import shapes
from gcs.scheduling.deadlock import deadlocked, rivals_on
from gcs.scheduling.holds import Claims, Room
from gcs.scheduling.nominations import Nominations
from gcs.scheduling.resource_view import ResourceView
from gcs.scheduling.strategies import Demand
from gcs.scheduling.victims import Eviction, VictimSearch
from gcs.tables.groups.record import REMOVED, Group
from gcs.tables.groups.table import GroupTable
from gcs.tables.ports import Environment
from gcs.tables.resumable import Steps

log = logging.getLogger(__name__)


class Queue(Protocol):
    @property
    def waiting(self) -> Collection[Group]: ...
    @property
    def placing(self) -> Container[bytes]: ...
    def send_back(self, group: Group, why: str, ending_actors: Steps) -> Steps: ...


class Preemptor:
    def __init__(
        self,
        env: Environment,
        table: GroupTable,
        view: ResourceView,
        nominations: Nominations,
        queue: Queue,
        warn_driver: Callable[[str, str, bytes], object],
    ) -> None:
        self._env = env
        self._table = table
        self._view = view
        self._nominations = nominations
        self._queue = queue
        self._warn_driver = warn_driver
        self._deadlocked: list[Group] | None = None
        self.on_evict: list[Callable[[Group, str], Steps]] = []
        """A group is about to lose all its bundles, and why."""

    def make_room(self, group: Group, demand: Demand, room: Room) -> None:
        """Call when the group did not fit in `room`, which must not count its own nomination."""
        nomination = self._nominations.by_group.get(group)
        if nomination and self._env.clock.monotonic() < nomination.patient_until:
            return
        eviction = self._choose(group, demand, room)
        if eviction is None or self._is_premature(demand, eviction):
            return
        self._nominations.nominate(group, eviction.assignment)
        self._env.counters["preemptions"] += 1
        titles = ", ".join(victim.title for victim in eviction.victims[:5])
        self._env.journal.note(group.id, self._env.clock.now_ms(), f"evicts {titles}")
        for victim in eviction.victims:
            if victim.state != REMOVED:  # An actor of an earlier victim may have created it.
                self._env.resumable.run(self._evict(victim, group))

    def begin_pass(self) -> None:
        self._deadlocked = None

    def _choose(self, group: Group, demand: Demand, room: Room) -> Eviction | None:
        rivals = self._younger_in_its_deadlock(group, room)
        if not rivals and min(self._table.priorities) >= group.priority:
            return None
        holdings: dict[Group, Claims] = {}
        for node in room.nodes:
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
        free = {node: room.less_claims(node, node.free_once_settled()) for node in room.nodes}
        return VictimSearch(demand, free, holdings).cheapest()

    def _younger_in_its_deadlock(self, group: Group, room: Room) -> set[Group]:
        if not any(group.node_ids):
            return set()
        if self._deadlocked is None:
            self._deadlocked = deadlocked(self._queue.waiting, room.nodes)
        if group not in (stuck := self._deadlocked):
            return set()
        return {g for g in stuck if g.priority == group.priority and g.arrival > group.arrival}

    def _is_premature(self, demand: Demand, eviction: Eviction) -> bool:
        """An eviction cannot be undone, so it waits until we know the nodes' true state."""
        names = demand.resource_names()
        return (
            any(victim.id in self._queue.placing for victim in eviction.victims)
            or not all(each.node.settled for each in self._view.by_node.values())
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
        ending_actors = (step for listener in self.on_evict for step in listener(victim, why))
        yield from self._queue.send_back(victim, why, ending_actors)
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
