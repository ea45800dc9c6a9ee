"""Call slots, and what a flood or a slow client can and cannot do to other callers."""

import os
import signal
import threading

import grpc
import pytest

from tests.real_ray.harness.waiting import wait_until
from tests.wire.server import path_of

HEALTH = "/grpc.health.v1.Health/Check"


def start_poll(client):
    return client.start(
        "ControlPlanePubSubGcsService/GcsSubscriberPoll", subscriber_id=os.urandom(28)
    )


@pytest.mark.parametrize("count", [4, 64])
def test_a_burst_of_5000_calls_loses_none_and_never_exceeds_the_slots(new_server, count):
    server = new_server(settings={"MAX_CONCURRENT_CALLS": count}).start()
    clients = [server.connect() for _ in range(8)]
    for client in clients:
        client.status()
    keys = [b"%d" % number for number in range(5000)]

    server.process.send_signal(signal.SIGSTOP)  # So that all of them wait at the same time.
    calls = [
        clients[number % 8].start(
            "InternalKVPut" if number % 2 else "InternalKVExists", key=key, timeout_s=120
        )
        for number, key in enumerate(keys)
    ]
    server.process.send_signal(signal.SIGCONT)

    assert [call.exception() for call in calls] == [None] * 5000
    stored = clients[0].call("InternalKVMultiGet", keys=keys).results
    assert {entry.key for entry in stored} == set(keys[1::2])
    assert 1 < clients[0].status()["slots"]["most_busy"] <= count


def test_parked_calls_give_their_slot_back(new_server):
    client = new_server(settings={"MAX_CONCURRENT_CALLS": 2}).start().connect()

    polls = [start_poll(client) for _ in range(300)]

    wait_until(lambda: client.status()["slots"]["parked"] == 300, "all polls are parked")
    assert client.call("InternalKVPut", key=b"k").added
    assert not any(poll.done() for poll in polls)
    for poll in polls:
        poll.cancel()
    wait_until(lambda: client.status()["slots"]["parked"] == 0, "no poll is left")
    assert client.status()["accounts"]["control_subscribers"] == {"entries": 0, "bytes": 0}


def test_one_method_gets_half_of_the_parked_places_and_is_then_told_the_limit(new_server):
    client = new_server(settings={"MAX_PARKED_CALLS": 6}).start().connect()
    polls = [start_poll(client) for _ in range(3)]
    wait_until(lambda: client.status()["slots"]["parked"] == 3, "the polls are parked")

    refusal = start_poll(client).exception()

    assert refusal.code() == grpc.StatusCode.UNAVAILABLE
    assert "MAX_PARKED_CALLS" in refusal.details()
    assert client.call("GetClusterResourceState").HasField("cluster_resource_state")
    assert not any(poll.done() for poll in polls)


def test_waiting_calls_leave_their_connection_room_for_others(new_server):
    client = new_server(settings={"MAX_CALLS_PER_CONNECTION": 64}).start().connect()
    client.call("GetClusterId")  # Calls made while it connects go out in any order.

    waits = [
        client.start("WaitPlacementGroupUntilReady", placement_group_id=os.urandom(18))
        for _ in range(100)
    ]

    wait_until(lambda: sum(call.done() for call in waits) == 44, "all but 56 are sent back")
    assert client.status()["slots"]["parked"] == 56
    assert waits[0].code() == grpc.StatusCode.UNAVAILABLE
    assert "MAX_CALLS_PER_CONNECTION" in waits[0].details()
    assert not waits[-1].done()


def test_a_message_past_the_limit_is_refused_with_both_sizes(new_server):
    client = new_server(settings={"MAX_MESSAGE_SIZE": "1MiB"}).start().connect()

    refusal = client.start("InternalKVPut", key=b"k", value=bytes(2 << 20)).exception()

    assert refusal.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert "larger than max" in refusal.details()
    assert str(1 << 20) in refusal.details()
    assert client.call("InternalKVPut", key=b"k", value=bytes(1 << 19)).added


@pytest.fixture
def send_only_headers():
    done = threading.Event()

    def nothing():
        done.wait()
        yield from ()

    def send(client, method, count):
        call = client.channel.stream_unary(path_of(method))
        return [call.future(nothing(), metadata=client.metadata) for _ in range(count)]

    yield send
    done.set()


@pytest.mark.parametrize(("count", "read_at_once"), [(1, 1), (8, 6), (200, 150)])
def test_the_setting_bounds_the_requests_read_at_once_and_a_later_call_is_still_served(
    new_server, send_only_headers, count, read_at_once
):
    client = new_server(settings={"MAX_CONCURRENT_CALLS": count}).start().connect()
    client.call("GetClusterId")  # Calls made while it connects go out in any order.
    stuck = send_only_headers(client, "InternalKVGet", count + 10)

    assert client.call("InternalKVPut", key=b"k").added
    wait_until(lambda: client.status()["slots"]["slow"] >= len(stuck), "all are being read")
    assert read_at_once <= client.status()["slots"]["most_busy"] <= read_at_once + 1


def test_a_client_that_sends_headers_and_then_nothing_keeps_no_slot(new_server, send_only_headers):
    server = new_server(settings={"MAX_CONCURRENT_CALLS": 8}).start()
    other = server.connect()

    stuck = send_only_headers(server.connect(), "InternalKVGet", 12)

    wait_until(lambda: other.status()["slots"]["slow"] == 12, "they count as slow")
    assert other.status()["slots"]["posted"] == 7
    assert not any(call.done() for call in stuck)


@pytest.mark.parametrize(
    "method",
    ["InternalKVPut", "AddTaskEventData", "ObservabilityPubSubService/GcsPublish", "GetAllJobInfo"],
)
def test_one_client_cannot_take_every_slot(server, send_only_headers, method):
    other = server.connect()

    stuck = send_only_headers(server.connect(), method, 100)

    def has_them_all():
        status = other.status()
        return status["calls"][method.rpartition("/")[2]] == len(stuck) and status["slots"]

    assert wait_until(has_them_all, "the calls have arrived")["most_busy"] < 56
    assert other.raw(HEALTH) == b"\x08\x01"
    assert len(other.call("GetClusterId").cluster_id) == 28


def test_when_too_many_calls_wait_it_is_the_flooder_that_is_told(new_server, send_only_headers):
    server = new_server(settings={"MAX_WAITING_CALLS": 10}).start()
    other = server.connect()
    flood = send_only_headers(server.connect(), "InternalKVPut", 60)
    refused = wait_until(lambda: [call for call in flood if call.done()], "some are refused")

    assert refused[0].code() == grpc.StatusCode.UNAVAILABLE
    assert "MAX_WAITING_CALLS" in refused[0].details()
    assert other.call("InternalKVPut", key=b"k").added


def test_past_the_limit_of_connections_a_client_waits_for_one_to_close(new_server):
    server = new_server(settings={"MAX_CONNECTIONS": 2}).start()
    first, second, third = (server.connect() for _ in range(3))
    assert first.raw(HEALTH) == second.raw(HEALTH)

    assert third.start("GetClusterId").code() == grpc.StatusCode.UNAVAILABLE

    first.channel.close()
    wait_until(lambda: not third.start("GetClusterId").exception(), "the third is served")
