"""Work that yields wherever other calls may run, and returns a result."""

import heapq
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Sliced = Generator[None, None, T]

_BATCH_ITEMS = 256


def run_to_end(work: Sliced[T]) -> T:
    """Where nobody else is waiting."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result


def for_as_long_as(holds: Callable[[], bool], work: Sliced[T]) -> Sliced[T | None]:
    """None if the work was abandoned, as its subject changed while it paused."""
    try:
        while True:
            next(work)
            yield
            if not holds():
                return None
    except StopIteration as end:
        result: T = end.value
        return result


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """For items that are too cheap to pause after each."""
    for start in range(0, len(items), _BATCH_ITEMS):
        yield items[start : start + _BATCH_ITEMS]


def sort(items: Sequence[T], key: Callable[[T], Any]) -> Sliced[list[T]]:
    if len(items) <= _BATCH_ITEMS:
        return sorted(items, key=key)
    runs, merged = [], []
    for batch in batches(items):
        runs.append(sorted(batch, key=key))
        yield
    for item in heapq.merge(*runs, key=key):
        merged.append(item)
        yield
    return merged


def first_true(count: int, holds_at: Callable[[int], Sliced[bool]]) -> Sliced[int]:
    """By bisection, for a test that holds from some index on. `count` if it never does."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if (yield from holds_at(middle)) else (middle + 1, high)
    return low


def emptying(records: list[T]) -> Iterator[T]:
    """In order. For work that ends them: a list would keep them all in memory until the last."""
    records.reverse()
    while records:
        yield records.pop()
