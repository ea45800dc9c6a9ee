"""A thread that sees what the event loop is running while it stalls."""

import sys
import threading
import time
import traceback
from collections.abc import Callable

_DEEPEST_STACK = 40


class Watchdog:
    def __init__(self, threshold: float, stalled: Callable[[float, list[str]], object]) -> None:
        """`stalled` gets the seconds so far and the loop's stack, on this thread, once a stall."""
        self._threshold = threshold
        self._stalled = stalled
        self._loop_thread = threading.get_ident()
        self._last_beat = time.monotonic()

    def start(self) -> None:
        self.beat()
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    def _watch(self) -> None:
        reported_beat = None
        while True:
            beat = self._last_beat
            silence = time.monotonic() - beat
            if silence < self._threshold:
                time.sleep(min(self._threshold - silence, 3600))
            elif beat == reported_beat:
                time.sleep(min(self._threshold, 3600))
            else:
                reported_beat = beat
                self._stalled(silence, self._loop_stack())

    def _loop_stack(self) -> list[str]:
        """Innermost first. It reads no source file: the disk may be what is stuck."""
        frames = traceback.walk_stack(sys._current_frames()[self._loop_thread])
        return [
            f"{frame.f_code.co_qualname} ({frame.f_code.co_filename}:{line})"
            for frame, line in frames
        ][:_DEEPEST_STACK]
