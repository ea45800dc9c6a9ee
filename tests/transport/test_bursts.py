"""Many clients at once, on the real process. The `stampede` benchmark has them at full size."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import grpc
import pytest
from packaging.version import Version

from benchmarks.budgets import promised_peak
from tests.real_ray.harness.waiting import wait_until
from tests.wire.ballast import JOB_ID, Ballast, stampede
from tests.wire.link import Link
from tests.wire.raw_http2 import greeting, silent_connection, unfinished_calls
from tests.wire.server import JEMALLOC, Client, path_of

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


@pytest.fixture(params=["empty", "full"])
def small_server(request, new_server):
    server = new_server(settings={"MEMORY_BUDGET": BUDGET}).start()
    if request.param == "full":
        Ballast(server.connect()).fill()
    return server


def test_a_burst_is_served_whole_and_costs_what_the_docs_say(small_server):
    clients = [small_server.connect() for _ in range(24)]

    assert stampede(small_server.process, clients) == {"OK"}
    assert small_server.peak_rss < promised_peak(BUDGET, connections=24, calls=24 * 600)
    wait_until(lambda: small_server.rss < BUDGET, "the burst's memory is handed back")


def test_so_do_calls_that_never_send_a_request(small_server):
    with ExitStack() as stack:
        connections = [stack.enter_context(silent_connection(small_server)) for _ in range(40)]
        small_server.process.send_signal(signal.SIGSTOP)
        for connection in connections:
            connection.sendall(greeting() + unfinished_calls(small_server, HEALTH, 400))
        small_server.process.send_signal(signal.SIGCONT)

        assert until_served(small_server.connect(), "GetClusterId").cluster_id

    assert small_server.peak_rss < promised_peak(BUDGET, connections=40, calls=40 * 400)


def test_and_large_requests_to_a_method_that_expects_small_ones(small_server):
    clients = [small_server.connect() for _ in range(30)]

    calls = [client.start("InternalKVExists", key=bytes(LARGEST - 1000)) for client in clients]

    assert {call.code().name for call in calls} <= {"OK", "UNAVAILABLE"}
    assert small_server.peak_rss < promised_peak(BUDGET, 30, 30, [LARGEST] * 30)


def test_1500_clients_that_connect_at_once_are_all_served(small_server):
    clients = [small_server.connect() for _ in range(1500)]

    calls = [client.start("GetClusterId", timeout_s=120) for client in clients]

    assert {call.code().name for call in calls} == {"OK"}
    assert small_server.peak_rss < promised_peak(BUDGET, connections=1500, calls=1500)


def test_slow_uploads_that_pile_up_past_the_budget_are_sent_again(new_server):
    server = new_server(settings={"MEMORY_BUDGET": BUDGET}).start()
    value = bytes(7 << 20)

    def upload(client):
        reply = until_served(client, "InternalKVPut", key=os.urandom(8), value=value)
        return reply.added or "refuses new work" in reply.status.message

    with closing(Link(server.port, upload_bytes_per_s=4e6)) as link, ThreadPoolExecutor(30) as pool:
        assert all(pool.map(upload, [Client(link.address, server.token) for _ in range(30)]))

    assert server.connect().status()["memory"]["surges"]["requests_cancelled"]
    assert server.peak_rss < BUDGET + 20 * len(value)


def test_a_compressed_request_is_refused_unopened(client):
    put = client.channel.unary_unary(path_of("InternalKVPut"))

    with pytest.raises(grpc.RpcError, match="'gzip' is disabled"):
        put(bytes(1 << 20), metadata=client.metadata, compression=grpc.Compression.Gzip)


def test_large_uploads_at_a_full_server_all_get_their_refusal(new_server):
    server = new_server(settings={"MEMORY_BUDGET": "128MiB"}).start()
    Ballast(server.connect()).fill()

    def upload(client):
        of_large_job = {"namespace": b"fun", "key": b"RemoteFunction:%s:" % JOB_ID.hex().encode()}
        reply = until_served(client, "InternalKVPut", **of_large_job, value=bytes(7 << 20))
        return reply.status.message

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

    documented = 200 << 10 if Version(grpc.__version__) >= Version("1.84") else 1500 << 10
    wait_until(lambda: server.rss - before < len(clients) * documented, "they hold little", 10)


@pytest.mark.skipif(Version(grpc.__version__) < Version("1.84"), reason="it has no such limit")
def test_the_reports_of_a_nodes_agent_leave_its_connection_small(new_server):
    server = new_server(environment={"LD_PRELOAD": JEMALLOC}).start()
    agents = [server.connect() for _ in range(200)]
    for agent in agents:
        agent.call("GetClusterId")
    before = server.rss

    for _ in range(6):
        for agent in agents:
            agent.call("InternalKVPut", key=b"k", value=bytes(25_000))

    wait_until(lambda: server.rss - before < len(agents) * (40 << 10), "they hold little", 10)
