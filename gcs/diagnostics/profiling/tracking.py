"""Tracks this process's allocations with memray. Only this module imports it, and only on use."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import IO


class Capture:
    def __init__(self, *, every_object: bool) -> None:
        """Starts tracking. Without `every_object`, small Python objects show as their pools."""
        import memray

        self.every_object = every_object
        # It has no name, so not even a crash leaves it behind.
        self.file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `discard`)
        self._started = time.monotonic()
        self._ended: float | None = None
        self.cut_short = ""
        """Why tracking ended before it was meant to."""
        # memray copies the command line into its reports, and ours may hold Redis's password.
        arguments, sys.argv = sys.argv, ["gcs_server"]
        try:
            self._tracker = memray.Tracker(
                destination=memray.FileDestination(
                    f"/proc/self/fd/{self.file.fileno()}", overwrite=True, compress_on_exit=False
                ),
                native_traces=True,
                trace_python_allocators=every_object,
                memory_interval_ms=250,
                # Its size follows the number of call sites, and not of allocations.
                file_format=memray.FileFormat.AGGREGATED_ALLOCATIONS,
            )
            # From the stacks of the thread that starts it, memray cuts as many frames as that
            # thread had then. The loop's thread would lose most of its own.
            with ThreadPoolExecutor(1) as other_thread:
                other_thread.submit(self._tracker.__enter__).result()
        except BaseException:
            self.file.close()
            raise
        finally:
            sys.argv = arguments

    @property
    def is_tracking(self) -> bool:
        return self._ended is None

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    def stop(self, cut_short: str = "") -> None:
        if self.is_tracking:
            self._ended, self.cut_short = time.monotonic(), cut_short
            self._tracker.__exit__(None, None, None)
            del self._tracker

    def discard(self) -> None:
        self.stop()
        self.file.close()
