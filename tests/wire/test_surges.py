"""Many clients at once, on the real process. The `stampede` benchmark has them at full size."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.real_ray.harness.waiting import wait_until
from tests.wire.ballast import Ballast, stampede
from tests.wire.server import JEMALLOC


def until_served(client, method, **fields):
    """As Ray's clients do."""
    while True:
        try:
            return client.call(method, timeout_s=120, **fields)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise


def test_bursts_that_add_up_to_more_than_the_budget_wait_in_the_kernel(new_server):
    budget = 192 << 20
    server = new_server(settings={"MEMORY_BUDGET": budget}).start()
    clients = [server.connect() for _ in range(24)]

    assert stampede(server.process, clients) <= {"OK", "UNAVAILABLE"}
    assert all(until_served(client, "GetClusterId").cluster_id for client in clients)
    assert clients[0].status()["memory"]["surges"]["pauses_in_reading"]
    wait_until(lambda: "pauses in reading" in server.log, "the log says so")
    assert server.peak_rss < budget + budget // 16  # And one largest message.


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
        time.sleep(1.1)  # The server looks at what it cannot explain once a second.

    assert server.rss - before < len(clients) * (400 << 10)
