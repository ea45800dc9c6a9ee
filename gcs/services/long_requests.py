"""Requests that list so many things that serving one must not take a single step."""

from gcs.base.errors import CallError, RayStatusError
from gcs.base.sliced import Sliced, run_to_end
from gcs.ports.replies import Reply
from gcs.ports.resumable import ResumableWork, Steps

ITEMS_AT_ONCE = 250


def serve_items(
    resumable: ResumableWork, call: Reply, count: int, work: Sliced[None]
) -> bytes | None:
    """For a handler whose reply is empty."""

    def work_and_answer() -> Steps:
        try:
            yield from work
        except (CallError, RayStatusError) as error:
            call.fail(error)
        else:
            call.send()

    if count <= ITEMS_AT_ONCE:
        run_to_end(work)
        return b""
    call.park()
    resumable.run(work_and_answer())
    return None
