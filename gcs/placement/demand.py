"""The unplaced part of a group, in the form that the strategies read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from gcs.base.sliced import Sliced, batches, sort
from gcs.placement import shapes
from gcs.placement.shapes import Amounts, Need, Shape

Kinds = tuple[tuple[Need, tuple[int, ...]], ...]
"""Indexes of bundles by their need."""


class Summary(NamedTuple):
    total: Shape
    smallest: Shape
    """What every bundle asks for at least. A node with less left is full."""
    fractional: tuple[str, ...]
    """The resources of which some bundle asks for part of a unit."""


@dataclass(frozen=True, slots=True)
class Demand:
    strategy: int
    bundles: Kinds
    """Scarcest first."""
    summary: Summary
    used_node_ids: frozenset[bytes]
    """Where its other bundles are."""
    preferred_node_id: bytes
    topology_label: str
    topology_value: str | None

    def resource_names(self) -> set[str]:
        return {name for name, _ in self.summary.total}


def sort_into_kinds(needs: Sequence[Need], indexes: Sequence[int]) -> Sliced[Kinds]:
    by_need: dict[Need, list[int]] = {}
    for batch in batches(indexes):
        for need, alike in groupby(batch, key=needs.__getitem__):
            by_need.setdefault(need, []).extend(alike)
        yield
    kinds: list[tuple[Need, tuple[int, ...]]] = []
    for some in batches((yield from sort(list(by_need), shapes.scarcity))):
        kinds += [(need, tuple(by_need.pop(need))) for need in some]
        yield
    return tuple(kinds)


def summarize(kinds: Kinds) -> Sliced[Summary]:
    total: Amounts = {}
    smallest = kinds[0][0].shape if kinds else ()
    fractional: set[str] = set()
    for (shape, _), indexes in kinds:
        shapes.add(total, shape, len(indexes))
        fractional.update(name for name, amount in shape if amount % shapes.UNIT)
        if not shapes.fits(smallest, asked := dict(shape)):
            smallest = tuple((name, min(least, asked.get(name, 0))) for name, least in smallest)
        yield
    return Summary(shapes.shared(tuple(sorted(total.items()))), smallest, tuple(fractional))
