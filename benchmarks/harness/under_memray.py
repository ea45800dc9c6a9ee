"""`python under_memray.py CAPTURE -m MODULE ARGUMENTS`.

`memray run` finishes its capture when the module returns, which the server never does: it only
runs its exit handlers.
"""

import atexit
import runpy
import sys

import memray

if __name__ == "__main__":
    _, capture, _, module, *arguments = sys.argv
    tracker = memray.Tracker(
        capture,
        native_traces=True,
        trace_python_allocators=True,
        file_format=memray.FileFormat.AGGREGATED_ALLOCATIONS,
    )
    tracker.__enter__()
    atexit.register(tracker.__exit__, None, None, None)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)
