"""A latency histogram of fixed size."""

import math
from bisect import bisect_left
from collections.abc import Sequence

BOUNDS_SECONDS = [50e-6 * 2 ** (step / 2) for step in range(42)]


class Latency:
    __slots__ = ("counts", "total_seconds")

    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS_SECONDS) + 1)
        self.total_seconds = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS_SECONDS, seconds)] += 1
        self.total_seconds += seconds

    def counts_up_to(self, bounds: Sequence[float]) -> list[int]:
        """For a histogram with fewer buckets. Each of ours goes where its middle lies."""
        counts = [0] * (len(bounds) + 1)
        for upper, count in zip([*BOUNDS_SECONDS, math.inf], self.counts, strict=True):
            counts[bisect_left(bounds, upper / 2**0.25)] += count
        return counts

    def percentile(self, percent: float) -> float:
        """The upper bound of the bucket that holds it: at most 42% above the true figure."""
        remaining = sum(self.counts) * percent / 100
        if not remaining:
            return 0.0
        for bound, count in zip(BOUNDS_SECONDS, self.counts, strict=False):
            remaining -= count
            if remaining <= 0:
                return bound
        return BOUNDS_SECONDS[-1]
