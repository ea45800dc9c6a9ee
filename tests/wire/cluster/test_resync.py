from tests.real_ray.harness import wait_until
from tests.wire.cluster.members import with_server
from tests.wire.test_pubsub import CONTROL, JOBS, Subscriber, publish


@with_server(settings={"SUBSCRIBER_BACKLOG": "1MiB"})
def test_a_worker_that_loses_control_messages_is_told_to_fetch_again(client, members, peer):
    Subscriber(client, CONTROL, JOBS, owner=members.worker(members.node()))

    for number in range(70):
        publish(client, JOBS, b"%d" % number, 100_000)

    wait_until(lambda: peer.requests["NotifyGCSRestart"], "its raylet is told")


def test_a_workers_death_that_a_crash_kept_from_a_raylet_is_published_again(
    server, client, members
):
    raylet = Subscriber(client, CONTROL, "GCS_WORKER_DELTA_CHANNEL")
    worker_id = members.worker(members.node())
    members.end_worker(worker_id)

    server.kill()
    raylet.client = server.start().connect()

    assert [message.worker_delta_message.worker_id for message in raylet.take()] == [worker_id]
