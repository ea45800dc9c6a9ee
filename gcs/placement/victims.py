"""Choosing the cheapest groups to evict. Pure: it changes neither the view nor a group.

Sets of victims are compared by their highest priority, then by the resources that they hold,
then by their number, and then the younger go first.
"""

from collections.abc import Callable, Collection, Iterable
from itertools import combinations
from typing import Generic, NamedTuple

from gcs.base.sliced import Sliced, first_true, run_to_end
from gcs.placement import shapes
from gcs.placement.attempt import Assignment, Obstacles, Rank, emptiest
from gcs.placement.demand import Demand
from gcs.placement.group import G, PlacedGroup
from gcs.placement.holds import Claims, claims_of
from gcs.placement.node_resources import NodeResources
from gcs.placement.search import Effort
from gcs.placement.shapes import Amounts, Shape
from gcs.placement.strategies import place

_EXHAUSTIVE_STEPS = 20_000
"""Up to this much work we try every set. Beyond it, we find one in which each victim is needed."""


class Eviction(NamedTuple, Generic[G]):
    victims: list[G]
    assignment: Assignment


class VictimSearch(Generic[G]):
    def __init__(
        self, demand: Demand, free: dict[NodeResources, Amounts], holdings: dict[G, Claims]
    ) -> None:
        """`holdings` has what each group that may be evicted holds on the nodes of `free`."""
        self._demand = demand
        self._nodes = list(free)
        self._free = free
        self._effort = Effort()
        self._holdings: dict[G, Claims] = holdings
        self._sizes: dict[G, float] = {}

    def cheapest(self) -> Sliced[Eviction[G] | None]:
        """None if the group fits with no eviction, or would not fit after any."""

        def is_enough(index: int) -> Sliced[bool]:
            return bool((yield from self._place_without(self._up_to(ceilings[index]))))

        if (yield from self._place_without(())):
            return None
        ceilings = sorted({group.priority for group in self._holdings})
        lowest = yield from first_true(len(ceilings), is_enough)
        if lowest == len(ceilings):
            return None
        pool = self._up_to(ceilings[lowest])
        yield from self._measure(pool)
        steps_per_set = len(self._nodes) + sum(len(each) for _, each in self._demand.bundles)
        if steps_per_set << len(pool) <= _EXHAUSTIVE_STEPS:
            return (yield from self._try_every_set(pool))
        return (yield from self._place_then_spare(pool))

    def _measure(self, pool: list[G]) -> Sliced[None]:
        totals: Amounts = {}
        for node in self._nodes:
            shapes.add(totals, node.total.items())
        for group in pool:
            self._sizes[group] = _size(group, totals)
            yield

    def _up_to(self, priority: float) -> list[G]:
        return [group for group in self._holdings if group.priority <= priority]

    def _capacity(self, victims: Iterable[G]) -> Sliced[Callable[[NodeResources], Amounts]]:
        raised: Claims = {}
        for group in victims:
            for node, amounts in self._holdings[group].items():
                if node not in raised:
                    raised[node] = dict(self._free[node])
                shapes.add(raised[node], amounts.items())
            yield
        return lambda node: raised[node] if node in raised else self._free[node]

    def _place_without(
        self, victims: Collection[G], rank: Rank = emptiest
    ) -> Sliced[Assignment | None]:
        gone = {group.id for group in victims}
        others = Obstacles(lambda node, each: each[0] not in gone and each not in node.returning)
        capacity = yield from self._capacity(victims)
        return (yield from place(self._demand, self._nodes, capacity, rank, others, self._effort))

    def _cost(self, victims: Collection[G]) -> tuple[float, int, int]:
        size = round(sum(self._sizes[group] for group in victims), 9)
        return size, len(victims), -sum(group.arrival for group in victims)

    def _try_every_set(self, pool: list[G]) -> Sliced[Eviction[G] | None]:
        sets = (each for count in range(len(pool)) for each in combinations(pool, count + 1))
        for victims in sorted(sets, key=self._cost):
            if assignment := (yield from self._place_without(victims)):
                return Eviction(list(victims), assignment)
        return None

    def _place_then_spare(self, pool: list[G]) -> Sliced[Eviction[G] | None]:
        costliest_first = sorted(pool, key=lambda g: (-g.priority, -self._sizes[g], g.arrival))
        residents: dict[NodeResources, list[G]] = {}
        for group in costliest_first:
            for node in self._holdings[group]:
                residents.setdefault(node, []).append(group)
            yield

        def cost_of_room(node: NodeResources, left: Amounts, shape: Shape) -> float:
            slack = {node: {name: left[name] - amount for name, amount in shape}}
            return self._cost(run_to_end(self._not_spared(residents.get(node, []), slack)))[0]

        capacity = yield from self._capacity(pool)
        assignment = yield from self._place_without(pool, cost_of_room)
        if not (assignment := assignment or (yield from self._place_without(pool))):
            return None
        claims = yield from claims_of(self._demand, assignment)
        slack = {
            node: {name: capacity(node)[name] - amount for name, amount in amounts.items()}
            for node, amounts in claims.items()
        }
        victims = yield from self._not_spared(costliest_first, slack)
        if any(node.has_shares for node in slack):  # What is left over may be on other devices.
            if (confirmed := (yield from self._place_without(victims))) is None:
                victims = [g for g in pool if not self._holdings[g].keys().isdisjoint(slack)]
            assignment = confirmed or assignment
        return Eviction(victims, assignment) if victims else None

    def _not_spared(self, costliest_first: list[G], slack: Claims) -> Sliced[list[G]]:
        """Spare each group that still fits in `slack`, which is what the newcomer leaves over."""
        victims = []
        for group in costliest_first:
            yield
            holding = self._holdings[group]
            takes = [
                (slack[node], name, amount)
                for node in min(holding, slack, key=len)
                if node in holding and node in slack
                for name, amount in holding[node].items()
                if name in slack[node]
            ]
            if all(amount <= left[name] for left, name, amount in takes):
                for left, name, amount in takes:
                    left[name] -= amount
            else:
                victims.append(group)
        return victims


def _size(group: PlacedGroup, totals: Amounts) -> float:
    """All that it holds, with each resource as a share of the cluster's."""
    return sum(
        amount / totals.get(name, amount)
        for need, node_id in zip(group.needs, group.node_ids, strict=True)
        if node_id
        for name, amount in need.shape
    )
