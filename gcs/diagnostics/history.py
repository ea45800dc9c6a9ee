"""A small record of recent memory, which the server always keeps."""

from array import array
from collections import deque
from collections.abc import Mapping

from gcs.base.ledger import Usage

SAMPLE_SECONDS = 2
_FINE_SAMPLES = 150
_FINE_PER_COARSE = 30
_COARSE_SAMPLES = 240
LONGEST_SECONDS = SAMPLE_SECONDS * _FINE_PER_COARSE * _COARSE_SAMPLES
_SAMPLE_OVERHEAD_BYTES = 80


class History:
    """Named whole numbers: every sample of the last minutes, and one in thirty of the older."""

    def __init__(self) -> None:
        self._columns: dict[str, int] = {"time_ms": 0}
        self._fine: deque[array[int]] = deque(maxlen=_FINE_SAMPLES)
        self._coarse: deque[array[int]] = deque(maxlen=_COARSE_SAMPLES)
        self._count = 0

    def add(self, time_ms: int, figures: Mapping[str, int]) -> None:
        for name in figures:
            self._columns.setdefault(name, len(self._columns))
        sample = array("q", [figures.get(name, 0) for name in self._columns])
        sample[0] = time_ms
        self._fine.append(sample)
        if self._count % _FINE_PER_COARSE == 0:
            self._coarse.append(sample)
        self._count += 1

    def since(self, time_ms: int) -> dict[str, list[int]]:
        """Each figure's values, oldest first, beside `time_ms`. The latest is always among them."""
        older = [each for each in self._coarse if each[0] < self._fine[0][0]]
        samples = [each for each in (*older, *self._fine) if each[0] >= time_ms]
        samples = samples or list(self._fine)[-1:]
        return {
            name: [each[index] if index < len(each) else 0 for each in samples]
            for name, index in self._columns.items()
        }

    def usage(self) -> Usage:
        count = len(self._fine) + len(self._coarse)
        return Usage(count, count * (_SAMPLE_OVERHEAD_BYTES + 8 * len(self._columns)))
