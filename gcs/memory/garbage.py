"""Runs the garbage collector on the loop alone.

Left to itself it runs on whichever thread allocates, and freeing a call on one of gRPC's threads
could wait for a lock that the same thread holds.
"""

import gc

_ALLOCATIONS_PER_COLLECTION = 20_000
_COLLECTIONS_PER_OLDER_ONE = 10


def collect_if_due() -> None:
    allocations, young, middle = gc.get_count()
    if allocations < _ALLOCATIONS_PER_COLLECTION:
        return
    if middle >= _COLLECTIONS_PER_OLDER_ONE:
        gc.collect(2)
    else:
        gc.collect(1 if young >= _COLLECTIONS_PER_OLDER_ONE else 0)
