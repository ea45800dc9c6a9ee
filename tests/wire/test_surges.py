"""Many clients at once, on the real process. The `stampede` benchmark has them at full size."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import hpack
import pytest

from tests.real_ray.harness.waiting import wait_until
from tests.wire.ballast import Ballast, stampede
from tests.wire.server import JEMALLOC, path_of

HEALTH = "/grpc.health.v1.Health/Check"
BUDGET = 128 << 20
LARGEST = BUDGET // 16


def until_served(client, method, **fields):
    """As Ray's clients do."""
    while True:
        try:
            return client.call(method, timeout_s=120, **fields)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def bare_connection(server):
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0) + frame(4, 1, 0))
    return connection


def headers_of_calls(count):
    """After the first, each takes 15 bytes."""
    encoder = hpack.Encoder()
    headers = {":method": "POST", ":scheme": "http", ":path": HEALTH, ":authority": "gcs"}
    headers |= {"content-type": "application/grpc", "te": "trailers"}
    return b"".join(frame(1, 4, 2 * n + 1, encoder.encode(headers)) for n in range(count))


@pytest.fixture(params=["empty", "full"])
def small_server(request, new_server):
    server = new_server(settings={"MEMORY_BUDGET": BUDGET}).start()
    if request.param == "full":
        Ballast(server.connect()).fill()
    yield server
    assert server.peak_rss < BUDGET + LARGEST


def test_bursts_that_add_up_to_more_than_the_budget_wait_in_the_kernel(small_server):
    clients = [small_server.connect() for _ in range(24)]

    assert stampede(small_server.process, clients) == {"OK"}
    assert clients[0].status()["memory"]["surges"]["pauses_in_reading"]
    wait_until(lambda: "pauses in reading" in small_server.log, "the log says so")


def test_the_shortest_calls_that_never_send_a_request_do_not_pass_the_budget(small_server):
    with ExitStack() as stack:
        connections = [stack.enter_context(bare_connection(small_server)) for _ in range(40)]
        small_server.process.send_signal(signal.SIGSTOP)
        for connection in connections:
            connection.sendall(headers_of_calls(400))
        small_server.process.send_signal(signal.SIGCONT)
        time.sleep(3)  # Unchecked, core would take in 160 MiB in a tenth of that.

    assert until_served(small_server.connect(), "GetClusterId").cluster_id


def test_large_requests_to_a_method_that_expects_small_ones_do_not_either(small_server):
    clients = [small_server.connect() for _ in range(30)]

    calls = [client.start("InternalKVExists", key=bytes(LARGEST - 1000)) for client in clients]

    assert {call.code().name for call in calls} <= {"OK", "UNAVAILABLE"}
    assert clients[0].status()["memory"]["surges"]["requests_cancelled"]


def test_nor_do_large_messages_on_streams(small_server):
    def start_stream(client):
        metadata = [*client.metadata, ("node_id", os.urandom(28).hex())]
        start = client.channel.stream_stream("/ray.rpc.syncer.RaySyncer/StartSync")
        return start(iter([bytes(LARGEST - 1000)]), metadata=metadata, timeout=120)

    streams = [start_stream(small_server.connect()) for _ in range(24)]

    assert any("one large request only" in details for details in [s.details() for s in streams])


def test_a_compressed_request_is_refused_unopened(client):
    put = client.channel.unary_unary(path_of("InternalKVPut"))

    with pytest.raises(grpc.RpcError, match="'gzip' is disabled"):
        put(bytes(1 << 20), metadata=client.metadata, compression=grpc.Compression.Gzip)


def test_large_uploads_at_a_full_server_all_get_their_refusal(new_server):
    server = new_server(settings={"MEMORY_BUDGET": "128MiB"}).start()
    Ballast(server.connect()).fill()

    def upload(client):
        return until_served(client, "InternalKVPut", key=b"k", value=bytes(7 << 20)).status.message

    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(upload, [server.connect() for _ in range(6)]))

    assert all("refuses new work" in answer for answer in answers)


@pytest.mark.parametrize("preload", [JEMALLOC, ""], ids=["jemalloc", "glibc"])
def test_connections_keep_little_of_the_large_requests_that_they_carried(new_server, preload):
    environment = {"LD_PRELOAD": preload, "MALLOC_CONF": "narenas:1"}
    server = new_server(environment=environment).start()
    clients, before = [server.connect() for _ in range(100)], server.rss

    for _ in range(4):
        for client in clients:
            client.call("InternalKVPut", key=b"k", value=bytes(1 << 20))

    wait_until(lambda: server.rss - before < len(clients) * (200 << 10), "they hold little", 10)
