"""Why a placement group is not placed, in plain words. It changes nothing."""

import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from operator import attrgetter

from gcs.cluster.groups.record import CREATED, REMOVED, Group
from gcs.cluster.groups.scheduler import GroupScheduler
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.cluster.quotas.gate import ResourceGate
from gcs.diagnostics.why.explanation import quota_wait
from gcs.diagnostics.why.resource_holders import ResourceHolders
from gcs.placement import shapes
from gcs.placement.attempt import AS_THINGS_ARE, Demand
from gcs.placement.deadlock import deadlocked, rivals_on
from gcs.placement.feasibility import could_host, is_feasible
from gcs.placement.holds import Claims, Room
from gcs.placement.node_resources import NodeResources
from gcs.placement.reasons import (
    MAX_NAMED,
    describe_bundles,
    describe_lack,
    describe_rule,
    list_some,
    why_infeasible,
)
from gcs.placement.search import Effort
from gcs.placement.shapes import Need
from gcs.placement.strategies import place
from gcs.settings.definition import Settings

_Bundles = Sequence[tuple[Need, Sequence[int]]]
_Wanted = dict[NodeResources, set[str]]
"""The names of resources, on each node."""


class GroupWaits:
    def __init__(
        self,
        settings: Settings,
        view: ResourceView,
        groups: GroupTable,
        scheduler: GroupScheduler,
        gate: ResourceGate,
        holders: ResourceHolders,
    ) -> None:
        self._gate = gate
        self._holders = holders
        self._settings = settings
        self._view = view
        self._groups = groups
        self._scheduler = scheduler

    def explain(self, group: Group) -> list[str]:
        """Whole sentences, the main reason first. Empty for a group that is placed or removed."""
        if group.state in (CREATED, REMOVED):
            return []
        if shortage := self._gate.why_waiting(group):
            return quota_wait(shortage)
        if group.id in self._scheduler.placing:
            return ["Its nodes are chosen, and it waits for their raylets to answer."]
        if group not in self._scheduler.waiting:
            return ["It was evicted, and queues again once its raylets have let go of its bundles."]
        return list(self._reasons(group))

    def _reasons(self, group: Group) -> Iterator[str]:
        nodes, demand = self._view.schedulable(), group.demand()
        if not is_feasible(group, demand, nodes):
            yield from why_infeasible(demand, nodes)
        else:
            wanted = _usable(demand.bundles, nodes)
            kept, lacking = self._kept_from(group, wanted), _Wanted()
            yield from self._deadlock(group, demand, nodes)
            effort, free = Effort(), attrgetter("free")
            if not place(demand, nodes, free, obstacles=AS_THINGS_ARE, effort=effort):
                if effort.is_spent:
                    yield "It may just fit, but the search for a placement gave up."
                else:
                    lacking = yield from self._why_no_room(group, demand, nodes)
            elif self._scheduler.waiting[group].is_backing_off:
                yield "A raylet refused its bundles although they seem to fit. It will try again."
            else:
                yield from _why_not_given(demand, nodes, kept)
            yield from self._queue(group, wanted, kept)
            yield from self._holders.describe(lacking)
        yield from self._priority_and_evictions(group)
        if any(group.node_ids):
            yield f"It lost bundles, and keeps its other {sum(map(bool, group.node_ids))}."
        if unusable := len(self._view.by_node) - len(nodes):
            yield (
                f"Nodes left out, as they drain or have not answered since our restart: {unusable}."
            )

    def _why_no_room(
        self, group: Group, demand: Demand, nodes: list[NodeResources]
    ) -> Generator[str, None, _Wanted]:
        """Returns what it lacks."""
        short = _short(demand, nodes, lambda node: node.free)
        for need, indexes in short[:MAX_NAMED]:
            free = [node.free for node in nodes if could_host(node, need)]
            yield f"{describe_bundles(need, indexes)}, but {describe_lack(need, free, 'free')}."
        if not short:
            rule = describe_rule(demand)
            yield f"Each bundle fits somewhere now, but there is no room for {rule}."
            yield from (f"{describe_bundles(*each)}." for each in demand.bundles[:MAX_NAMED])
        wanted = _missing(short, nodes) if short else _usable(demand.bundles, nodes)
        holder_ids = {
            holder_id: None
            for node, names in wanted.items()
            for (holder_id, _), (shape, _) in node.bundles.items()
            if holder_id != group.id and any(name in names for name, _ in shape)
        }
        if holders := list(filter(None, map(self._groups.by_id.get, holder_ids))):
            yield f"Groups that hold what it needs: {_names(holders)}."
        if any(_is_used_outside_groups(node, names) for node, names in wanted.items()):
            yield "Tasks or actors outside any group use what it needs."
        elif not holders:
            yield "What it needs was let go just now, and the raylets have yet to report that."
        return wanted

    def _deadlock(self, group: Group, demand: Demand, nodes: list[NodeResources]) -> Iterator[str]:
        if not any(group.node_ids):
            return
        stuck = deadlocked(self._scheduler.waiting, nodes)
        if group not in stuck:
            return
        rival_ids = {each for node in nodes for each in rivals_on(node, demand)}
        rivals = [each for each in stuck if each.id in rival_ids and each is not group]
        yield (
            f"It is in a deadlock with {_names(rivals)}: each has lost a bundle, and waits for "
            "room that another holds."
        )
        way_out = "Remove one of them or add a node"
        if self._settings.preemption:
            yield f"{way_out}, unless the oldest can evict the others."
        else:
            yield f"{way_out}. With the setting PREEMPTION on, the oldest would evict the others."

    def _before(self, group: Group) -> list[Group]:
        order = self._scheduler.in_order()
        return order[: order.index(group)]

    def _kept_from(self, group: Group, wanted: _Wanted) -> dict[Group, Claims]:
        """The holds and nominations that it must respect, as far as it could use that room."""
        scheduler = self._scheduler
        claims = {each: scheduler.waiting[each].hold.claims for each in self._before(group)}
        for each, nominated in scheduler.nominated_claims().items():
            if each is not group and each.priority >= group.priority:
                claims[each] = nominated
        kept: dict[Group, Claims] = {}
        for each, by_node in claims.items():
            for node, amounts in by_node.items():
                if names := amounts.keys() & wanted.get(node, ()):
                    kept.setdefault(each, {})[node] = {name: amounts[name] for name in names}
        return kept

    def _queue(self, group: Group, wanted: _Wanted, kept: dict[Group, Claims]) -> Iterator[str]:
        @functools.cache  # A long queue has few kinds of bundle.
        def competes(need: Need) -> bool:
            return any(
                any(name in names for name, _ in need.shape) and could_host(node, need)
                for node, names in wanted.items()
            )

        waiting = self._scheduler.waiting
        ahead = [
            each
            for each in self._before(group)
            if waiting[each].feasibility.is_feasible
            and any(competes(n) for n, _ in waiting[each].demand.bundles)
        ]
        if ahead:
            yield f"Ahead of it in the queue for the same resources: {_names(ahead)}."
        else:
            yield "No group is ahead of it in the queue for the same resources."
        if holding := [each for each in kept if not each.nominated]:
            yield f"Room is being kept for {_names(holding)}."
        if nominees := [each for each in kept if each.nominated]:
            yield f"Room that evictions freed is kept for {_names(nominees)}."

    def _priority_and_evictions(self, group: Group) -> Iterator[str]:
        settings = self._settings
        if group.nominated:
            nodes = list_some(sorted({node_id.hex() for node_id in group.nominated.values()}))
            yield f"It has evicted others, and their room is kept for it on node {nodes}."
        elif min(self._groups.priorities) < group.priority:
            outcome = (
                "it evicts groups of lower priority only if that makes it fit"
                if settings.preemption
                else "with the setting PREEMPTION off it evicts nobody"
            )
            yield f"It has priority {group.priority:g}, but {outcome}."
        elif group.priority:
            yield f"It has priority {group.priority:g}."
        if group.evictions:
            yield f"Times evicted: {group.evictions} of at most {settings.max_evictions}."


def _why_not_given(
    demand: Demand, nodes: list[NodeResources], kept: dict[Group, Claims]
) -> Iterator[str]:
    room = Room(nodes)
    for claims in kept.values():
        room.claim(claims)
    if place(demand, nodes, room.free, obstacles=AS_THINGS_ARE):
        yield "There is room for it, which was freed just now."
    elif short := _short(demand, nodes, room.free):
        for need, indexes in short[:MAX_NAMED]:
            yield f"{describe_bundles(need, indexes)}, and what is free is kept for others."
    else:
        yield f"Beside what is kept for others, there is no room for {describe_rule(demand)}."
        yield from (f"{describe_bundles(*each)}." for each in demand.bundles[:MAX_NAMED])


def _short(
    demand: Demand, nodes: list[NodeResources], free: Callable[[NodeResources], shapes.Amounts]
) -> _Bundles:
    return [
        (need, indexes)
        for need, indexes in demand.bundles
        if not any(could_host(n, need) and shapes.fits(need.shape, free(n)) for n in nodes)
    ]


def _usable(bundles: _Bundles, nodes: list[NodeResources]) -> _Wanted:
    return {
        node: {name for need, _ in bundles if could_host(node, need) for name, _ in need.shape}
        for node in nodes
    }


def _missing(bundles: _Bundles, nodes: list[NodeResources]) -> _Wanted:
    return {
        node: {
            name
            for need, _ in bundles
            if could_host(node, need)
            for name, amount in need.shape
            if node.free.get(name, 0) < amount
        }
        for node in nodes
    }


def _is_used_outside_groups(node: NodeResources, names: set[str]) -> bool:
    if not names:
        return False
    free = node.free_after_removals()
    return any(free.get(name, 0) + node.held.get(name, 0) < node.total[name] for name in names)


def _names(groups: list[Group]) -> str:
    return list_some([group.title for group in groups])
