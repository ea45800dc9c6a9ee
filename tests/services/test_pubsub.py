import os

import grpc
import pytest

from tests.real_ray.harness.waiting import wait_until
from tests.wire.members import with_server

CONTROL, LOGS = "ControlPlanePubSubGcsService", "ObservabilityPubSubService"
JOBS, LOG_LINES, ERRORS = "GCS_JOB_CHANNEL", "RAY_LOG_CHANNEL", "RAY_ERROR_INFO_CHANNEL"


class Subscriber:
    def __init__(self, client, service, channel, key=b"", owner=b""):
        self.client, self.service, self.id = client, service, os.urandom(28)
        self.position = {}
        self.command(channel, key, owner=owner)

    def command(self, channel, *keys, kind="subscribe_message", owner=b""):
        commands = [{"channel_type": channel, "key_id": key, kind: {}} for key in keys]
        method = f"{self.service}/GcsSubscriberCommandBatch"
        self.client.call(method, subscriber_id=self.id, commands=commands, sender_id=owner)

    def start_poll(self):
        method = f"{self.service}/GcsSubscriberPoll"
        return self.client.start(method, subscriber_id=self.id, **self.position)

    def take(self):
        """The next messages. The poll after this one acknowledges them."""
        reply = self.start_poll().result()
        last = reply.pub_messages[-1].sequence_id
        self.position = {"publisher_id": reply.publisher_id, "max_processed_sequence_id": last}
        return list(reply.pub_messages)

    def take_until(self, last_key):
        messages = self.take()
        while messages[-1].key_id != last_key:
            messages += self.take()
        return messages


def publish(client, channel, key, size=1):
    service, payload = {
        JOBS: (CONTROL, {"job_message": {"entrypoint": "x" * size}}),
        LOG_LINES: (LOGS, {"log_batch_message": {"lines": ["x" * size]}}),
        ERRORS: (LOGS, {"error_info_message": {"error_message": "x" * size}}),
    }[channel]
    message = {"channel_type": channel, "key_id": key, **payload}
    client.call(f"{service}/GcsPublish", pub_messages=[message])


def keys_of(messages):
    return [message.key_id for message in messages]


def test_a_long_batch_of_commands_is_applied_whole_or_not_at_all(client):
    subscriber, keys = Subscriber(client, CONTROL, JOBS, b"last"), [b"%d" % n for n in range(5000)]

    with pytest.raises(grpc.RpcError):
        subscriber.command(JOBS, b"refused", *keys, bytes(300))
    subscriber.command(JOBS, *keys)
    for key in (b"refused", b"0", b"4999", b"last"):
        publish(client, JOBS, key)

    assert keys_of(subscriber.take_until(b"last")) == [b"0", b"4999", b"last"]


def test_a_message_is_kept_until_a_later_poll_acknowledges_it(client):
    subscriber = Subscriber(client, CONTROL, JOBS)
    publish(client, JOBS, b"1")

    unacknowledged = subscriber.start_poll().result()
    assert subscriber.take() == list(unacknowledged.pub_messages)
    publish(client, JOBS, b"2")

    (second,) = subscriber.take()
    assert second.key_id == b"2"
    assert second.sequence_id > unacknowledged.pub_messages[0].sequence_id > 0
    assert len(unacknowledged.publisher_id) == 28


def test_a_key_gets_only_its_own_messages_and_each_once(client):
    subscriber = Subscriber(client, CONTROL, JOBS, b"mine")
    publish(client, JOBS, b"other")
    subscriber.command(JOBS, b"")
    publish(client, JOBS, b"mine")
    subscriber.command(JOBS, b"", kind="unsubscribe_message")
    publish(client, JOBS, b"other")

    assert keys_of(subscriber.take()) == [b"mine"]


def test_a_crowd_gets_every_message_in_order(client):
    crowd = [Subscriber(client, CONTROL, JOBS) for _ in range(80)]
    first_polls = [each.start_poll() for each in crowd[:40]]
    keys = [b"%d" % number for number in range(30)]

    for key in keys:
        publish(client, JOBS, key)

    assert {poll.result().pub_messages[0].key_id for poll in first_polls} == {keys[0]}
    assert [keys_of(each.take_until(keys[-1])) for each in crowd] == [keys] * len(crowd)


def test_a_second_poll_ends_the_first_empty(client):
    subscriber = Subscriber(client, CONTROL, JOBS)
    first = subscriber.start_poll()
    wait_until(lambda: client.status()["slots"]["parked"], "it is parked")

    second = subscriber.start_poll()

    assert (len(first.result().pub_messages), len(first.result().publisher_id)) == (0, 28)
    publish(client, JOBS, b"1")
    assert keys_of(second.result().pub_messages) == [b"1"]


def test_a_channel_of_the_other_service_is_refused_as_ray_refuses_it(client):
    with pytest.raises(grpc.RpcError) as refusal:
        Subscriber(client, CONTROL, LOG_LINES)

    assert (refusal.value.code().name, refusal.value.details()) == ("ABORTED", "InvalidArgument")


def test_a_stalled_subscriber_loses_old_logs_but_not_errors_and_the_loss_is_counted(new_server):
    client = new_server(settings={"LOG_BUFFER": "1MiB"}).start().connect()
    subscriber = Subscriber(client, LOGS, LOG_LINES)
    subscriber.command(ERRORS, b"")
    publish(client, ERRORS, b"error")
    for number in range(50):
        publish(client, LOG_LINES, b"%d" % number, 100_000)
    status = client.status()

    keys = keys_of(subscriber.take_until(b"49"))

    dropped = status["drops"]["log_messages"]
    assert keys == [b"error", *(b"%d" % number for number in range(dropped, 50))]
    assert status["accounts"]["log_messages"]["bytes"] <= 1 << 20


def test_logs_wait_on_disk_for_a_stalled_subscriber(client):
    subscriber = Subscriber(client, LOGS, LOG_LINES)
    keys = [b"%d" % number for number in range(200)]
    for key in keys:
        publish(client, LOG_LINES, key, 100_000)
    status = client.status()

    assert status["accounts"]["log_messages"]["bytes"] < 3 << 20
    assert status["store"]["log_spool_bytes"] > 17_000_000
    assert keys_of(subscriber.take_until(keys[-1])) == keys
    assert client.status()["store"]["log_spool_bytes"] == 0


def test_a_stalled_subscriber_loses_no_control_message_and_costs_disk_not_memory(client):
    subscriber = Subscriber(client, CONTROL, JOBS)
    keys = [b"%d" % number for number in range(200)]
    for key in keys:
        publish(client, JOBS, key, 100_000)

    assert client.status()["accounts"]["control_messages"]["bytes"] < 5 << 20
    assert keys_of(subscriber.take_until(keys[-1])) == keys


def test_a_subscriber_that_overflows_is_named_and_goes_on_with_new_messages(new_server):
    server = new_server(settings={"SUBSCRIBER_BACKLOG": "1MiB"}).start()
    client = server.connect()
    stalled, healthy = (Subscriber(client, CONTROL, JOBS) for _ in range(2))

    for number in range(70):
        publish(client, JOBS, b"%d" % number, 100_000)
        assert keys_of(healthy.take()) == [b"%d" % number]

    assert client.status()["counters"]["subscribers_overflowed"] == 1
    assert stalled.id.hex() in server.log
    assert "SUBSCRIBER_BACKLOG" in server.log
    assert 0 < len(stalled.take_until(b"69")) < 70


def test_past_the_limit_of_subscriptions_a_subscriber_gets_the_whole_channel(new_server):
    client = new_server(settings={"MAX_SUBSCRIPTIONS": 16}).start().connect()
    subscriber = Subscriber(client, CONTROL, JOBS, b"first")

    subscriber.command(JOBS, *(b"%d" % number for number in range(1000)))

    for key in (b"first", b"other", b"999"):
        publish(client, JOBS, key)
    assert keys_of(subscriber.take_until(b"999")) == [b"first", b"other", b"999"]
    assert client.status()["accounts"]["control_subscribers"]["bytes"] < 2000


def test_a_subscriber_ends_with_its_owner(client):
    owner = os.urandom(28)
    poll = Subscriber(client, LOGS, LOG_LINES, owner=owner).start_poll()
    wait_until(lambda: client.status()["slots"]["parked"], "it is parked")

    client.call("ReportWorkerFailure", worker_failure={"worker_address": {"worker_id": owner}})

    assert not poll.result().pub_messages
    assert client.status()["accounts"]["log_subscribers"] == {"entries": 0, "bytes": 0}


def test_a_silent_subscriber_expires_and_one_that_polls_does_not(new_server):
    server = new_server(
        settings={"SWEEP_INTERVAL": "50ms"}, ray_config={"subscriber_timeout_ms": 1000}
    )
    client = server.start().connect()
    _silent, polling = (Subscriber(client, LOGS, LOG_LINES) for _ in range(2))

    while client.status()["accounts"]["log_subscribers"]["entries"] == 2:
        assert not polling.start_poll().result().pub_messages

    publish(client, LOG_LINES, b"1")
    assert keys_of(polling.take()) == [b"1"]


def test_a_raylets_subscriber_hears_of_its_nodes_death_and_then_goes(server, client):
    raylet, node_id = server.connect(), os.urandom(28)
    raylet.call("RegisterNode", node_info={"node_id": node_id, "node_manager_address": "127.0.0.1"})
    its, _others = subscribers = [
        Subscriber(each, CONTROL, "GCS_WORKER_DELTA_CHANNEL") for each in (raylet, client)
    ]
    for subscriber in subscribers:
        subscriber.command("GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL", b"")
    poll = its.start_poll()
    wait_until(lambda: client.status()["slots"]["parked"], "it is parked")

    client.call("UnregisterNode", node_id=node_id)

    assert keys_of(poll.result().pub_messages) == [node_id]
    wait_until(
        lambda: client.status()["accounts"]["control_subscribers"]["entries"] == 1, "it goes"
    )


@pytest.mark.parametrize("member", ["worker", "raylet"])
@with_server(settings={"MAX_SUBSCRIBERS": 1})
def test_a_member_of_the_cluster_subscribes_beyond_the_limit_but_not_without_end(
    server, client, members, member
):
    stranger = server.connect()
    Subscriber(stranger, CONTROL, JOBS)
    owner = members.worker() if member == "worker" else members.node()[:0]

    for _ in range(4):
        Subscriber(client, CONTROL, JOBS, owner=owner)

    for caller, its_owner in ((client, owner), (stranger, b"")):
        with pytest.raises(grpc.RpcError, match="MAX_SUBSCRIBERS"):
            Subscriber(caller, CONTROL, JOBS, owner=its_owner)
