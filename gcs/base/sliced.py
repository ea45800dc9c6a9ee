"""Work that yields wherever other calls may run, and returns a result."""

from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

T = TypeVar("T")
Sliced = Generator[None, None, T]


def run_to_end(work: Sliced[T]) -> T:
    """Where nobody else is waiting."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result


def for_as_long_as(holds: Callable[[], bool], work: Iterator[None]) -> Sliced[bool]:
    """False if the work was abandoned, as its subject changed while it paused."""
    for _ in work:
        yield
        if not holds():
            return False
    return True


def first_true(count: int, holds_at: Callable[[int], Sliced[bool]]) -> Sliced[int]:
    """By bisection, for a test that holds from some index on. `count` if it never does."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if (yield from holds_at(middle)) else (middle + 1, high)
    return low
