"""Looks through every placement of a group, for when the first choices lead nowhere."""

from collections import Counter
from collections.abc import Generator
from typing import NamedTuple

from gcs.base.sliced import Sliced, first_true
from gcs.placement.attempt import Assignment, Attempt
from gcs.placement.labels import matches
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Amounts, Need, Shape

_STEPS = 10_000
_PLENTY = 1 << 62


class Effort:
    """What searching may still cost. Steps, not seconds, so that its result can be repeated."""

    def __init__(self) -> None:
        self._steps = _STEPS

    @property
    def is_spent(self) -> bool:
        """Then a search that found nothing has proved nothing."""
        return self._steps < 0

    def spend(self, steps: int = 1) -> bool:
        self._steps -= steps
        return self._steps >= 0


class _Cursor(NamedTuple):
    position: int = 0
    slots_passed: int = 0
    """Of the kind that is being placed, on the nodes before this one."""


_NO_CHOICE_LEFT = _Cursor(-1)


class Search:
    """Depth first, a bundle at a time. It turns back as soon as some kind of bundle has fewer
    slots than it needs, where a slot is room for one such bundle if no other kind came."""

    def __init__(self, attempt: Attempt, effort: Effort) -> None:
        self._attempt = attempt
        self._effort = effort
        self._indexes = dict(attempt.demand.bundles)
        self._names = sorted(attempt.demand.resource_names())
        self._selectors = list(dict.fromkeys(need.selector for need in self._indexes))
        self._slots_by_state: dict[object, list[int]] = {}
        self._nodes: list[NodeResources] = []
        self._spare_slots = [-len(indexes) for indexes in self._indexes.values()]

    def run(self) -> Sliced[Assignment | None]:
        if not (yield from self._has_enough_in_all()) or not (yield from self._choose_nodes()):
            return None
        tightest_first = sorted(zip(self._spare_slots, enumerate(self._indexes), strict=True))
        order = [
            (kind, need, index)
            for _, (kind, need) in tightest_first
            for index in self._indexes[need]
        ]
        stack = [self._choices(*order[0], _Cursor())]
        while stack and not self._effort.is_spent:
            if (cursor := next(stack[-1], _NO_CHOICE_LEFT)) is None:
                yield
            elif cursor is _NO_CHOICE_LEFT:
                stack.pop()
            elif (depth := len(stack)) == len(order):
                return self._attempt.assignment
            else:  # Bundles of a kind can be swapped, so only one order of theirs is tried.
                is_same_kind = order[depth][0] == order[depth - 1][0]
                stack.append(self._choices(*order[depth], cursor if is_same_kind else _Cursor()))
        return None

    def _has_enough_in_all(self) -> Sliced[bool]:
        for name, amount in self._attempt.demand.summary.total:
            yield
            if sum(max(0, each.get(name, 0)) for each in self._attempt.left.values()) < amount:
                return False
        return True

    def _choose_nodes(self) -> Sliced[bool]:
        """Of nodes that are alike, no more than there are bundles. False if they cannot do."""
        bundles, alike = sum(map(len, self._indexes.values())), Counter[object]()
        for node in self._attempt.nodes:
            yield
            alike[state := self._state(node)] += 1
            if alike[state] <= bundles and any(slots := (yield from self._slots(node))):
                self._nodes.append(node)
                self._add_slots(slots, 1)
            if self._effort.is_spent:
                return False
        return min(self._spare_slots) >= 0

    def _choices(
        self, kind: int, need: Need, index: int, start: _Cursor
    ) -> Generator[_Cursor | None, None, None]:
        """Each place at which the bundle now is, until the next is asked for. None is a pause."""
        attempt, tried, passed = self._attempt, set(), start.slots_passed
        for position in range(start.position, len(self._nodes)):
            node, cursor = self._nodes[position], _Cursor(position, passed)
            if not self._effort.spend(2) or passed > self._spare_slots[kind]:
                return
            before = yield from self._slots(node)
            passed += before[kind]
            if not before[kind] or (state := self._state(node)) in tried:
                continue
            tried.add(state)
            attempt.take(index, need, node)
            after = yield from self._slots(node)
            lost = [old - new for old, new in zip(before, after, strict=True)]
            lost[kind] -= 1
            self._add_slots(lost, -1)
            if self._effort.spend(5 + len(lost) // 4) and min(self._spare_slots) >= 0:
                yield cursor
            self._add_slots(lost, 1)
            attempt.give_back(index, need)

    def _state(self, node: NodeResources) -> object:
        left = self._attempt.left[node]
        return (
            *(left.get(name, 0) for name in self._names),
            *(matches(selector, node.labels) for selector in self._selectors),
            self._attempt.likeness(node),
        )

    def _slots(self, node: NodeResources) -> Sliced[list[int]]:
        yield
        if (slots := self._slots_by_state.get(state := self._state(node))) is None:
            self._effort.spend(len(self._indexes))
            slots = []
            for need in self._indexes:
                slots.append((yield from self._count_slots(node, need)))
            self._slots_by_state[state] = slots
        return slots

    def _count_slots(self, node: NodeResources, need: Need) -> Sliced[int]:
        def is_one_more_refused(count: int) -> Sliced[bool]:
            yield
            return not attempt.accepts(node, {need: count + 1})

        attempt = self._attempt
        yield
        if not matches(need.selector, node.labels):
            return 0
        most = min(_times_in(attempt.left[node], need.shape), len(self._indexes[need]))
        if not most or attempt.accepts(node, {need: most}):
            return most
        self._effort.spend(most.bit_length())
        return (yield from first_true(most - 1, is_one_more_refused))

    def _add_slots(self, slots: list[int], sign: int) -> None:
        pairs = zip(self._spare_slots, slots, strict=True)
        self._spare_slots = [spare + sign * more for spare, more in pairs]


def _times_in(left: Amounts, shape: Shape) -> int:
    return max(0, min((left.get(name, 0) // amount for name, amount in shape), default=_PLENTY))
