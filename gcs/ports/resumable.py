"""Work whose size has no bound, done a slice at a time so that calls are served in between.

Each slice commits and sends like any other step. So the work must check again whatever it read
before a `yield`, and a start must be able to finish it from the store alone.
"""

from collections import deque
from collections.abc import Callable, Iterator

Steps = Iterator[None]
"""Work that yields wherever its slice may end."""

_SLICE_SECONDS = 0.005
_FIRST_SLICE_SECONDS_WHEN_BUSY = 0.0002  # Or each call of a burst would take a whole slice.
_SLICE_ITEMS = 2000


class ResumableWork:
    def __init__(
        self,
        monotonic: Callable[[], float],
        call_later: Callable[[float, Callable[[], object]], object],
    ) -> None:
        self._monotonic = monotonic
        self._call_later = call_later
        self._unfinished: deque[Steps] = deque()

    def __len__(self) -> int:
        return len(self._unfinished)

    def run(self, steps: Steps) -> bool:
        """The first slice is part of the caller's step. True if that finished the work."""
        seconds = _FIRST_SLICE_SECONDS_WHEN_BUSY if self._unfinished else _SLICE_SECONDS
        if self._run_slice(steps, seconds):
            return True
        if not self._unfinished:
            self._call_later(0, self._run_next_slice)
        self._unfinished.append(steps)
        return False

    def _run_next_slice(self) -> None:
        if self._run_slice(self._unfinished[0], _SLICE_SECONDS):
            self._unfinished.popleft()
        else:
            self._unfinished.rotate(-1)
        if self._unfinished:
            self._call_later(0, self._run_next_slice)

    def _run_slice(self, steps: Steps, seconds: float) -> bool:
        deadline = self._monotonic() + seconds
        for count, _ in enumerate(steps, 1):
            if count >= _SLICE_ITEMS or self._monotonic() > deadline:
                return False
        return True
