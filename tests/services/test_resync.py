import queue

import pytest

from tests.real_ray.harness import wait_until
from tests.services.test_pubsub import CONTROL, JOBS, Subscriber, publish
from tests.wire.members import with_server


@with_server(settings={"SUBSCRIBER_BACKLOG": "1MiB"})
def test_a_worker_that_loses_control_messages_is_told_to_fetch_again(client, members, peer):
    Subscriber(client, CONTROL, JOBS, owner=members.worker(members.node()))

    for number in range(70):
        publish(client, JOBS, b"%d" % number, 100_000)

    wait_until(lambda: peer.requests["NotifyGCSRestart"], "its raylet is told")


@with_server(settings={"SUBSCRIBER_BACKLOG": "1MiB"})
@pytest.mark.parametrize("cause", ["restart", "reconnection"])
def test_a_raylet_on_a_new_connection_is_told_to_fetch_again_too(server, members, peer, cause):
    node_id = members.node()
    if cause == "restart":
        server.kill()
        server.start()
    raylet, outbox = server.connect(), queue.SimpleQueue()
    stream = raylet.channel.stream_stream("/ray.rpc.syncer.RaySyncer/StartSync")(
        iter(outbox.get, None), metadata=[("node_id", node_id.hex()), *raylet.metadata]
    )
    stream.initial_metadata()
    notices = int(cause == "restart")
    wait_until(lambda: len(peer.requests["NotifyGCSRestart"]) == notices, "it has caught up")
    Subscriber(raylet, CONTROL, JOBS)

    for number in range(70):
        publish(server.connect(), JOBS, b"%d" % number, 100_000)

    wait_until(lambda: len(peer.requests["NotifyGCSRestart"]) > notices, "it is told")
    outbox.put(None)


def test_a_workers_death_that_a_crash_kept_from_a_raylet_is_published_again(
    server, client, members
):
    raylet = Subscriber(client, CONTROL, "GCS_WORKER_DELTA_CHANNEL")
    worker_id = members.worker(members.node())
    members.end_worker(worker_id)

    server.kill()
    raylet.client = server.start().connect()

    assert [message.worker_delta_message.worker_id for message in raylet.take()] == [worker_id]
