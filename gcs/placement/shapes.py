"""Amounts of resources, in Ray's fixed point of 1/10,000."""

import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gcs.base.errors import BadRequestError
from gcs.placement.labels import Selector

UNIT = 10_000
_LARGEST_AMOUNT = 9e14  # Beyond it the raylets' 64-bit fixed point overflows.
IMPLICIT_PREFIX = "node:__internal_implicit_resource_"
"""Every node has 1 of each resource whose name begins with this, and reports only less."""
_STANDARD = ("GPU", "object_store_memory", "memory", "CPU")

Amounts = dict[str, int]
Shape = tuple[tuple[str, int], ...]


class Need(NamedTuple):
    """What one bundle asks of a node. Bundles that ask the same share one of these."""

    shape: Shape
    selector: Selector


def require_amounts(resources: Mapping[str, float]) -> None:
    for name in resources:
        if not 0 <= (amount := resources[name]) < _LARGEST_AMOUNT:
            raise BadRequestError(f"{amount} is no amount of the resource {name[:100]!r}")


def to_amounts(resources: Iterable[tuple[str, float]]) -> Amounts:
    return {
        name: round(amount * UNIT) for name, amount in resources if 0 < amount < _LARGEST_AMOUNT
    }


def to_shape(resources: Mapping[str, float]) -> Shape:
    """Of a request. A raylet cuts it off at the unit, so six sixths of a GPU fit in one. What a
    raylet reports is whole units already, and `to_amounts` rounds it back."""
    # Protobuf's maps are slow to give their items.
    asked = [(name, resources[name]) for name in sorted(resources)]
    amounts = [(name, int(each * UNIT)) for name, each in asked if 0 < each < _LARGEST_AMOUNT]
    return tuple([item for item in amounts if item[1]])


@functools.lru_cache(256)
def shared(shape: Shape) -> Shape:
    """An equal one that is in memory already, as `sys.intern` finds for text."""
    return shape


def fits(shape: Shape, amounts: Amounts) -> bool:
    for name, amount in shape:  # noqa: SIM110 (a hot loop, so no generator)
        if amounts.get(name, 0) < amount:
            return False
    return True


def add(amounts: Amounts, shape: Iterable[tuple[str, int]], times: int = 1) -> None:
    for name, amount in shape:
        if total := amounts.get(name, 0) + times * amount:
            amounts[name] = total
        else:
            amounts.pop(name, None)


def shortfall(shape: Iterable[tuple[str, int]], amounts: Amounts) -> float:
    """How much is missing, with each resource counted as a fraction of what is asked."""
    return sum(max(0, amount - max(0, amounts.get(name, 0))) / amount for name, amount in shape)


def scarcity(need: Need) -> tuple[object, ...]:
    """Sorts bundles so that those with the fewest choices choose first."""
    amounts = dict(need.shape)
    gpu, *common = (amounts.pop(name, 0) for name in _STANDARD)
    return (not need.selector, -gpu, -sum(amounts.values()), *(-each for each in common), need)


def implicit_names(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name for name in names if name.startswith(IMPLICIT_PREFIX))
