"""Plans moves of actors between nodes. It reads the live tables, and keeps only its own changes."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from gcs.cluster.actors.movable import Movable, MoveRules
from gcs.cluster.actors.record import Actor
from gcs.placement import shapes
from gcs.placement.holds import Room
from gcs.placement.labels import Selector
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Amounts, Shape

_EPSILON = 1e-9


class Move(NamedTuple):
    actor: Actor
    shape: Shape
    source: NodeResources
    target: NodeResources


class Planner:
    """Each strategy yields wherever other work may run, so a plan can be stale when it is done."""

    def __init__(
        self, rules: MoveRules, by_node: Mapping[bytes, Iterable[Actor]], room: Room, max_moves: int
    ) -> None:
        self._rules = rules
        self._max_moves = max_moves
        self._room = room
        self._residents = {node_id: list(actors) for node_id, actors in by_node.items()}
        self._freed: dict[NodeResources, Amounts] = {}
        self.moves: list[Move] = []
        self.obstacles: Counter[str] = Counter()
        """Why actors or nodes that the strategy looked at stay as they are."""
        self.is_cut_short = False

    def load(self, node: NodeResources, *, planned: bool = True) -> float:
        """The share in use of the node's fullest resource."""
        return self._load_of(node, filter(_is_load, node.total), planned=planned)

    def spread(self, tolerance: float) -> Iterator[None]:
        """Move from the fullest node to the emptiest, while that narrows a gap over `tolerance`."""
        sources = [
            (-self.load(node), position, node, self._movables_on(node))
            for position, node in enumerate(self._room.nodes)
            if node.id in self._residents
        ]
        heapq.heapify(sources)
        while sources and not self.is_cut_short:
            _, position, source, movables = heapq.heappop(sources)
            without_target: set[tuple[Shape, Selector]] = set()
            for movable in movables:
                yield
                if movable is None or (movable.shape, movable.selector) in without_target:
                    continue
                if target := self._emptier_node(movable, source, tolerance):
                    self._add(movable, source, target)
                    heapq.heappush(sources, (-self.load(source), position, source, movables))
                    break
                without_target.add((movable.shape, movable.selector))

    def compact(self, below: float) -> Iterator[None]:
        """Empty whole nodes whose load is under `below`, lightest first, onto the fullest."""
        with_drivers = self._rules.nodes_with_drivers()
        lightest_first = sorted(self._room.nodes, key=self._weight)
        # To fill an idle node would only trade one node for another.
        targets = [n for n in reversed(lightest_first) if any(self._weight(n)) or n.node.is_head]
        for source in lightest_first:
            if (
                source.id not in self._residents
                or source.node.is_head
                or source in self._freed  # It takes actors from others.
                or self.load(source) >= below
            ):
                continue
            if source.bundles or self._room.is_claimed(source):
                self.obstacles["A node stays because it has, or is kept for, placement groups"] += 1
            elif source.id in with_drivers:
                self.obstacles["A node stays because a driver runs on it"] += 1
            else:
                yield from self._empty(source, targets)
            if self.is_cut_short:
                return

    def _empty(self, source: NodeResources, targets: list[NodeResources]) -> Iterator[None]:
        movables = []
        for movable in self._movables_on(source):
            yield
            if movable is None:
                return
            if movable.wants_spreading:
                self.obstacles["An actor stays because it asks to be spread"] += 1
                return
            movables.append(movable)
        first_move, touched = len(self.moves), set(self._freed)
        for movable in sorted(
            movables, key=lambda m: shapes.scarcity(shapes.Need(m.shape, m.selector))
        ):
            yield
            fitting = (n for n in targets if n is not source and movable.suits(n, self._free(n)))
            if target := next(fitting, None):
                self._add(movable, source, target)
            else:
                self.obstacles["A node stays because its actors fit on no other in use"] += 1
            if not target or self.is_cut_short:
                while len(self.moves) > first_move:
                    self._count(self.moves.pop(), -1)
                self._freed = {node: each for node, each in self._freed.items() if node in touched}
                return
        targets.remove(source)

    def _movables_on(self, node: NodeResources) -> Iterator[Movable | None]:
        """None for each actor that must stay."""
        for actor in self._residents[node.id]:
            found = self._rules.examine(actor)
            if isinstance(found, str):
                self.obstacles[f"An actor stays because {found}"] += 1
            yield None if isinstance(found, str) else found

    def _emptier_node(
        self, movable: Movable, source: NodeResources, tolerance: float
    ) -> NodeResources | None:
        shape = tuple(item for item in movable.shape if _is_load(item[0]))
        names = [name for name, _ in shape]
        source_before = self._load_of(source, names)
        best, best_after = None, self._load_of(source, names, shape, -1) + _EPSILON
        for node in self._room.nodes:
            if (
                source_before - self._load_of(node, names) > tolerance + _EPSILON
                and movable.suits(node, self._free(node))
                and (after := self._load_of(node, names, shape)) < best_after
            ):
                best, best_after = node, after
        return best

    def _add(self, movable: Movable, source: NodeResources, target: NodeResources) -> None:
        if len(self.moves) == self._max_moves:
            self.is_cut_short = True
        else:
            self.moves.append(Move(movable.actor, movable.shape, source, target))
            self._count(self.moves[-1], 1)

    def _count(self, move: Move, times: int) -> None:
        shapes.add(self._freed.setdefault(move.source, {}), move.shape, times)
        shapes.add(self._freed.setdefault(move.target, {}), move.shape, -times)

    def _free(self, node: NodeResources) -> Amounts:
        """Room that a move frees is not counted: its actor may leave after the next has come."""
        free = self._room.free(node)
        if taken := [item for item in self._freed.get(node, {}).items() if item[1] < 0]:
            free = dict(free)
            shapes.add(free, taken)
        return free

    def _weight(self, node: NodeResources) -> tuple[float, int]:
        return self.load(node), len(self._residents.get(node.id, ()))

    def _load_of(
        self,
        node: NodeResources,
        names: Iterable[str],
        extra: Shape = (),
        times: int = 1,
        *,
        planned: bool = True,
    ) -> float:
        free, freed = node.free, self._freed.get(node, {}) if planned else {}
        load = 0.0
        for name in names:
            if total := node.total.get(name):
                used = total - free.get(name, 0) - freed.get(name, 0)
                if extra:
                    used += times * dict(extra)[name]
                load = max(load, used / total)
        return load


def _is_load(name: str) -> bool:
    return name != "object_store_memory" and not name.startswith(("node:", "accelerator_type:"))
