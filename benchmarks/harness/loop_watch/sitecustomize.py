"""Notes for how long the server's loop is held. Python loads this from the server's PYTHONPATH.

A hold is the CPU time of the loop's thread between two runs of a quick timer. Time on the clock
would mostly show who else uses the cores.
"""

import os
import sys
import time

_PERIOD_S = 0.005
_NOTABLE_S = 0.005


def _watch_new_loops() -> None:
    import uvloop

    new_loop = uvloop.new_event_loop
    holds = os.open(os.environ["LOOP_HOLDS_FILE"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def look(loop: uvloop.Loop, before_s: float | None) -> None:
        now_s = time.thread_time()
        if before_s and now_s - before_s > _NOTABLE_S:
            os.write(holds, b"%f %f\n" % (time.perf_counter(), now_s - before_s))
        loop.call_later(_PERIOD_S, look, loop, now_s)

    def new_watched_loop() -> uvloop.Loop:
        loop = new_loop()
        loop.call_later(_PERIOD_S, look, loop, None)
        return loop

    uvloop.new_event_loop = new_watched_loop


if "gcs.server" in sys.orig_argv:
    _watch_new_loops()
