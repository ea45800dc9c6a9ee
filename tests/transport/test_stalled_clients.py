"""Clients that stop halfway. The `stalled_clients` benchmark times what they cost the others."""

import os
from contextlib import ExitStack

import pytest

from tests.real_ray.harness.waiting import wait_until
from tests.wire.ballast import Ballast, actor_spec
from tests.wire.raw_http2 import greeting, silent_connection, unfinished_calls
from tests.wire.server import path_of

PUT, GET = path_of("InternalKVPut"), path_of("InternalKVGet")
STALLS = {
    "before the greeting": lambda server: b"",
    "inside the headers": lambda server: greeting() + unfinished_calls(server, PUT)[:20],
    "before a small request": lambda server: greeting() + unfinished_calls(server, GET),
    "before many requests": lambda server: greeting() + unfinished_calls(server, GET, 20),
    "inside an upload": lambda server: greeting() + unfinished_calls(server, PUT, 1, 8000),
    "inside many uploads": lambda server: greeting() + unfinished_calls(server, PUT, 6, 8000),
}


@pytest.fixture
def stall():
    with ExitStack() as stack:

        def start(server, count, data):
            for _ in range(count):
                stack.enter_context(silent_connection(server)).sendall(data)

        yield start


@pytest.mark.parametrize("where", STALLS)
def test_200_stalled_clients_keep_nobody_from_being_served(new_server, stall, where):
    server = new_server(settings={"MEMORY_BUDGET": "4GiB"}).start()
    stall(server, 200, STALLS[where](server))
    client, value = server.connect(), os.urandom(1 << 20)

    assert client.call("InternalKVPut", key=b"k", value=value).added
    assert client.call("InternalKVGet", key=b"k").value == value
    assert not client.call("RegisterActor", task_spec=actor_spec(os.urandom(28))).status.code
    # They were served past the stalled ones, and not after those were given up.
    assert client.status()["memory"]["surges"]["requests_cancelled"] == 0


def test_nor_at_a_full_server(new_server, stall):
    server = new_server(settings={"MEMORY_BUDGET": "128MiB"}).start()
    client = server.connect()
    Ballast(client).fill()

    stall(server, 200, STALLS["inside an upload"](server))

    assert client.call("InternalKVPut", key=b"bookkeeping", value=b"small").added
    refusal = client.call("InternalKVPut", key=b"k", value=bytes(1 << 20)).status
    assert "refuses new work" in refusal.message


def test_a_stalled_client_that_leaves_takes_its_requests_along(server, client):
    with silent_connection(server) as connection:
        connection.sendall(STALLS["inside many uploads"](server))
        wait_until(lambda: client.status()["slots"]["slow"] == 4, "they miss the deadline")
        assert client.status()["slots"]["waiting"] == 2

    wait_until(lambda: client.status()["accounts"]["incoming_calls"]["entries"] == 1, "they go")


def test_connections_that_say_nothing_lose_their_places(new_server, stall):
    server = new_server(settings={"MAX_CONNECTIONS": 4}).start()
    stall(server, 4, b"")
    client = server.connect()
    assert client.start("GetClusterId").code().name == "UNAVAILABLE"

    wait_until(lambda: not client.start("GetClusterId").exception(), "the client is served", 60)
