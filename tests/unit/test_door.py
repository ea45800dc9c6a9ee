"""The door lays out two of gRPC core's C structures, so this fails if they change."""

import grpc
import pytest

from gcs.rpc.door import Door
from tests.real_ray.harness.waiting import wait_until

_DOORS = []  # Core keeps using one while its server shuts down.


@pytest.fixture
def door():
    _DOORS.append(Door())
    yield _DOORS[-1]
    _DOORS[-1].allow(None)


@pytest.fixture
def connect(door):
    server = grpc.server(None, options=list(door.option().items()))
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    channels = []

    def connect():
        channels.append(grpc.insecure_channel(f"127.0.0.1:{port}", options))
        return grpc.channel_ready_future(channels[-1])

    yield connect
    door.allow(None)
    server.stop(0).wait()


def test_an_open_door_lets_everyone_in_uncounted(door, connect):
    for _ in range(3):
        connect().result(30)

    assert door.take_counts() == (0, False)


def test_past_the_allowance_a_client_waits_and_then_gets_in(door, connect):
    door.allow(1)
    connect().result(30)

    second = connect()
    wait_until(lambda: door.take_counts()[1], "it waits at the door")
    assert not second.done()
    door.allow(1)

    second.result(30)
