import sys

import pytest

from gcs.cluster.tasks.query import list_attempts
from gcs.protos import common_pb2
from gcs.protos import tasks_pb2 as pb
from tests.simulation.world import World

JOB = b"\1\0\0\0"


def part(number, state, *, defines=True):
    event = pb.TaskEvents(task_id=number.to_bytes(20) + JOB, job_id=JOB)
    event.state_updates.state_ts_ns[state] = 1
    if defines:
        event.task_info.name = "f"
    return event, event.SerializeToString()


@pytest.mark.parametrize("meanwhile", ["defined", "evicted"])
def test_a_listing_shows_no_attempt_that_was_undefined_when_it_began(meanwhile):
    cluster = World().cluster
    buffer = cluster.tasks
    buffer.add([part(1, common_pb2.RUNNING), part(2, common_pb2.FINISHED, defines=False)])
    pieces = list_attempts(buffer, cluster.task_archive, pb.GetTaskEventsRequest(), 1 << 20)
    first = next(pieces)

    if meanwhile == "defined":
        buffer.add([part(2, common_pb2.FINISHED)])
    else:
        buffer.shrink(0)

    reply = pb.GetTaskEventsReply.FromString(b"".join([first, *pieces]))
    assert len(reply.events_by_task) == 1


def test_the_caps_hold_within_one_huge_report():
    buffer = World(task_event_buffer="1MiB").cluster.tasks
    sizes = []

    def report():
        for number in range(60_000):
            if not number % 1000:
                sizes.append(buffer.usage().bytes)
            yield part(number, common_pb2.FINISHED)

    buffer.add(report())

    assert max(sizes) < 4 << 20
    assert buffer.usage().entries + buffer.attempts_dropped == buffer.reported == 60_000


def test_attempts_that_were_shed_leave_no_empty_tables_behind():
    world = World()
    buffer = world.cluster.tasks
    buffer.add(part(number, common_pb2.RUNNING, defines=False) for number in range(30_000))

    buffer.shed(1 << 30)
    world.env.ledger.compact()

    assert sum(map(sys.getsizeof, (*buffer.stages, buffer.undefined))) < 10_000
