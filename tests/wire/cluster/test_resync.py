from tests.real_ray.harness import wait_until
from tests.wire.cluster.members import with_server
from tests.wire.test_pubsub import CONTROL, JOBS, Subscriber, publish


@with_server(settings={"SUBSCRIBER_BACKLOG": "1MiB"})
def test_a_worker_that_loses_control_messages_is_told_to_fetch_again(client, members, peer):
    Subscriber(client, CONTROL, JOBS, owner=members.worker(members.node()))

    for number in range(70):
        publish(client, JOBS, b"%d" % number, 100_000)

    wait_until(lambda: peer.requests["NotifyGCSRestart"], "its raylet is told")
