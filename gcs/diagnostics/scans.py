"""Long reads for an operator, a slice at a time. They change nothing, so they may fail alone."""

import asyncio
import time
from collections.abc import Callable

from gcs.base.json_types import Json
from gcs.base.sliced import Sliced

Scan = Sliced[Json]

_SLICE_SECONDS = 0.001


def run_in_slices(
    steps: Scan, done: Callable[[Json], object], failed: Callable[[Exception], object]
) -> None:
    """Closing `steps` abandons the work, and neither function is called."""
    deadline = time.monotonic() + _SLICE_SECONDS
    try:
        while time.monotonic() < deadline:
            next(steps)
    except StopIteration as end:
        if end.value is not None:
            done(end.value)
    except Exception as error:
        failed(error)
    else:
        # A call takes several turns of the loop, and with a pause they need not each wait a slice.
        asyncio.get_running_loop().call_later(_SLICE_SECONDS, run_in_slices, steps, done, failed)
