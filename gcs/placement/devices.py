"""Resources that come as devices, such as GPUs. A share of one cannot span two of them."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gcs.placement.shapes import UNIT, Shape

_MAX_SHARES_SEARCHED = 40
_MAX_STEPS = 1000

_Packing = tuple[tuple[int, ...], ...]
"""The shares on each device."""


def fit(devices: Mapping[str, int], bundles: Sequence[tuple[Shape, int]]) -> bool:
    """`bundles` has shapes with their counts. False only if no raylet could hold them all."""
    return all(_fits(*_split(name, count, bundles)) for name, count in devices.items())


def in_order_of_reserving(devices: Mapping[str, int], bundles: Mapping[int, Shape]) -> list[int]:
    """Their indexes. A raylet takes them one by one and never moves one, so the order decides
    whether they fit. Whole devices come first, and then the shares of one device after another."""
    for name, count in devices.items():
        shares, left = _split(name, count, [(shape, 1) for shape in bundles.values()])
        if len(shares) > 1 and (packing := _pack(_largest_first(shares), left)):
            by_share: dict[int, list[int]] = {0: []}
            for index, shape in bundles.items():
                by_share.setdefault(dict(shape).get(name, 0) % UNIT, []).append(index)
            return by_share[0] + [by_share[share].pop() for each in packing for share in each]
    return list(bundles)


def _split(name: str, count: int, bundles: Iterable[tuple[Shape, int]]) -> tuple[Counter[int], int]:
    """The shares that they ask for, and how many devices they leave for those."""
    shares: Counter[int] = Counter()
    for shape, times in bundles:
        whole, share = divmod(dict(shape).get(name, 0), UNIT)
        count -= whole * times
        if share:
            shares[share] += times
    return shares, count


def _largest_first(shares: Counter[int]) -> tuple[int, ...]:
    return tuple(sorted(shares.elements(), reverse=True))


def _fits(shares: Counter[int], count: int) -> bool:
    if not shares:
        return count >= 0
    largest, in_all = max(shares), sum(share * times for share, times in shares.items())
    if len(shares) == 1:
        return shares[largest] <= count * (UNIT // largest)
    if in_all <= count * (UNIT - largest):  # Then some device always has room for the next.
        return True
    if in_all > count * UNIT:
        return False
    return shares.total() > _MAX_SHARES_SEARCHED or _pack(_largest_first(shares), count) is not None


def _pack(shares: tuple[int, ...], count: int) -> _Packing | None:
    """None if there is none. If that cannot be settled quickly, one that may not hold."""
    return (shares,) if len(shares) > _MAX_SHARES_SEARCHED else _search(shares, count)


@functools.lru_cache(256)
def _search(shares: tuple[int, ...], count: int) -> _Packing | None:
    for steps, (packing, rest) in enumerate(_packings(((),) * min(count, len(shares)), shares)):
        if not rest:
            return packing
        if steps > _MAX_STEPS:
            return (shares,)
    return None


def _packings(
    packing: _Packing, rest: tuple[int, ...]
) -> Iterator[tuple[_Packing, tuple[int, ...]]]:
    """Depth first, partial ones too. Devices that are equally full are tried once."""
    yield packing, rest
    for used, position in {sum(each): position for position, each in enumerate(packing)}.items():
        if rest and used + rest[0] <= UNIT:
            grown = (*packing[:position], (*packing[position], rest[0]), *packing[position + 1 :])
            yield from _packings(grown, rest[1:])
