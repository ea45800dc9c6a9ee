"""Why a placement group is not placed, in plain words. It changes nothing."""

import functools
from collections.abc import Iterator
from operator import attrgetter

from gcs.base.sliced import Sliced, for_as_long_as
from gcs.cluster.groups.record import CREATED, REMOVED, Group
from gcs.cluster.groups.scheduler import GroupScheduler
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.cluster.quotas.gate import ResourceGate
from gcs.diagnostics.why.explanation import quota_wait
from gcs.diagnostics.why.resource_holders import ResourceHolders
from gcs.placement.attempt import AS_THINGS_ARE
from gcs.placement.deadlock import deadlocked, rivals_on
from gcs.placement.demand import Demand
from gcs.placement.feasibility import could_host, is_feasible
from gcs.placement.holds import Claims, Room
from gcs.placement.node_resources import NodeResources
from gcs.placement.reasons import (
    MAX_NAMED,
    Bundles,
    describe_bundles,
    describe_lack,
    describe_rule,
    list_some,
    why_infeasible,
    without_host,
)
from gcs.placement.search import Effort
from gcs.placement.shapes import Need
from gcs.placement.strategies import place
from gcs.settings.definition import Settings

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

    def explain(self, group: Group) -> Sliced[list[str]]:
        """Whole sentences, the main reason first. Empty for a group that is placed or removed."""
        if group.state in (CREATED, REMOVED):
            return []
        if shortage := self._gate.why_waiting(group):
            return quota_wait(shortage)
        if group.id in self._scheduler.placing:
            return ["Its nodes are chosen, and it waits for their raylets to answer."]
        waiting = self._scheduler.waiting
        if (wait := waiting.get(group)) is None:
            return ["It was evicted, and queues again once its raylets have let go of its bundles."]
        lines = yield from for_as_long_as(lambda: waiting.get(group) is wait, self._reasons(group))
        return (
            ["It moved on while this was being worked out. Ask again."] if lines is None else lines
        )

    def _reasons(self, group: Group) -> Sliced[list[str]]:
        demand = yield from group.demand()
        nodes, lines = (yield from self._view.schedulable()), list[str]()
        unusable = len(self._view.by_node) - len(nodes)
        if not (yield from is_feasible(group, demand, nodes)):
            lines += yield from why_infeasible(demand, nodes)
        else:
            wanted = yield from _usable(demand.bundles, nodes)
            kept, lacking = self._kept_from(group, wanted), _Wanted()
            if any(group.node_ids):
                stuck = yield from deadlocked(self._scheduler.waiting, nodes)
                lines += yield from self._deadlock(group, demand, nodes, stuck)
            effort, free = Effort(), attrgetter("free")
            if not (yield from place(demand, nodes, free, obstacles=AS_THINGS_ARE, effort=effort)):
                if effort.is_spent:
                    lines.append("It may just fit, but the search for a placement gave up.")
                else:
                    short = yield from without_host(demand, nodes, free)
                    lacking = (yield from _missing(short, nodes)) if short else wanted
                    lines += _why_no_room(demand, nodes, short)
                    lines += yield from self._who_has_the_room(group, lacking)
            elif self._scheduler.waiting[group].is_backing_off:
                lines.append(
                    "A raylet refused its bundles although they seem to fit. It will try again."
                )
            else:
                lines += yield from _why_not_given(demand, nodes, kept)
            lines += _describe_queue((yield from self._rivals_ahead(group, wanted)), kept)
            lines += yield from self._holders.describe(lacking)
        lines += self._priority_and_evictions(group)
        if any(group.node_ids):
            lines.append(f"It lost bundles, and keeps its other {sum(map(bool, group.node_ids))}.")
        if unusable:
            lines.append(
                f"Nodes left out, as they drain or have not answered since our restart: {unusable}."
            )
        return lines

    def _who_has_the_room(self, group: Group, wanted: _Wanted) -> Sliced[list[str]]:
        holder_ids: dict[bytes, None] = {}
        is_used_outside = False
        for node, names in wanted.items():
            for (holder_id, _), (shape, _) in node.bundles.items():
                if holder_id != group.id and any(name in names for name, _ in shape):
                    holder_ids[holder_id] = None
            is_used_outside = is_used_outside or _is_used_outside_groups(node, names)
            yield
        holders = list(filter(None, map(self._groups.by_id.get, holder_ids)))
        lines = [f"Groups that hold what it needs: {_names(holders)}."] if holders else []
        if is_used_outside:
            lines.append("Tasks or actors outside any group use what it needs.")
        return lines or [
            "What it needs was let go just now, and the raylets have yet to report that."
        ]

    def _deadlock(
        self, group: Group, demand: Demand, nodes: list[NodeResources], stuck: list[Group]
    ) -> Sliced[list[str]]:
        if group not in stuck:
            return []
        rival_ids: set[bytes] = set()
        for node in nodes:
            rival_ids.update(rivals_on(node, demand))
            yield
        rivals = [each for each in stuck if each.id in rival_ids and each is not group]
        way_out = (
            ", unless the oldest can evict the others."
            if self._settings.preemption
            else ". With the setting PREEMPTION on, the oldest would evict the others."
        )
        cause = "each has lost a bundle, and waits for room that another holds"
        return [
            f"It is in a deadlock with {_names(rivals)}: {cause}.",
            f"Remove one of them or add a node{way_out}",
        ]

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

    def _rivals_ahead(self, group: Group, wanted: _Wanted) -> Sliced[list[Group]]:
        @functools.cache  # A long queue has few kinds of bundle.
        def competes(need: Need) -> bool:
            return any(
                any(name in names for name, _ in need.shape) and could_host(node, need)
                for node, names in wanted.items()
            )

        ahead = []
        for each in self._before(group):
            if not (wait := self._scheduler.waiting.get(each)) or not wait.feasibility.is_feasible:
                continue
            yield from wait.read(each)
            for need, _ in wait.demand.bundles:
                yield
                if competes(need):
                    ahead.append(each)
                    break
        return ahead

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


def _describe_queue(ahead: list[Group], kept: dict[Group, Claims]) -> Iterator[str]:
    if ahead:
        yield f"Ahead of it in the queue for the same resources: {_names(ahead)}."
    else:
        yield "No group is ahead of it in the queue for the same resources."
    if holding := [each for each in kept if not each.nominated]:
        yield f"Room is being kept for {_names(holding)}."
    if nominees := [each for each in kept if each.nominated]:
        yield f"Room that evictions freed is kept for {_names(nominees)}."


def _why_not_given(
    demand: Demand, nodes: list[NodeResources], kept: dict[Group, Claims]
) -> Sliced[list[str]]:
    room = Room(nodes)
    for claims in kept.values():
        room.claim(claims)
    if (yield from place(demand, nodes, room.free, obstacles=AS_THINGS_ARE)):
        return ["There is room for it, which was freed just now."]
    if short := (yield from without_host(demand, nodes, room.free)):
        ending = ", and what is free is kept for others."
        return [describe_bundles(*each) + ending for each in short[:MAX_NAMED]]
    return [
        f"Beside what is kept for others, there is no room for {describe_rule(demand)}.",
        *(f"{describe_bundles(*each)}." for each in demand.bundles[:MAX_NAMED]),
    ]


def _why_no_room(demand: Demand, nodes: list[NodeResources], short: Bundles) -> Iterator[str]:
    for need, indexes in short[:MAX_NAMED]:
        free = [node.free for node in nodes if could_host(node, need)]
        yield f"{describe_bundles(need, indexes)}, but {describe_lack(need, free, 'free')}."
    if not short:
        yield f"Each bundle fits somewhere now, but there is no room for {describe_rule(demand)}."
        yield from (f"{describe_bundles(*each)}." for each in demand.bundles[:MAX_NAMED])


def _usable(bundles: Bundles, nodes: list[NodeResources]) -> Sliced[_Wanted]:
    wanted = {}
    for node in nodes:
        usable = (need for need, _ in bundles if could_host(node, need))
        wanted[node] = {name for need in usable for name, _ in need.shape}
        yield
    return wanted


def _missing(bundles: Bundles, nodes: list[NodeResources]) -> Sliced[_Wanted]:
    wanted = {}
    for node in nodes:
        asked = (each for need, _ in bundles if could_host(node, need) for each in need.shape)
        wanted[node] = {name for name, amount in asked if node.free.get(name, 0) < amount}
        yield
    return wanted


def _is_used_outside_groups(node: NodeResources, names: set[str]) -> bool:
    if not names:
        return False
    free = node.free_after_removals()
    return any(
        free.get(name, 0) + node.held.get(name, 0) < node.total.get(name, 0) for name in names
    )


def _names(groups: list[Group]) -> str:
    return list_some([group.title for group in groups])
