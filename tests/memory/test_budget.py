"""The memory budget, on the real process."""

import os
import re
import signal
from contextlib import closing

import pytest

from tests.real_ray.harness.waiting import wait_until
from tests.wire.ballast import JOB_ID, Ballast, actor_spec, end_worker
from tests.wire.link import Link
from tests.wire.server import Client

BUDGET = 128 << 20
CONTROL = "ControlPlanePubSubGcsService/GcsSubscriberCommandBatch"


@pytest.fixture
def server(new_server):
    server = new_server(settings={"MEMORY_BUDGET": BUDGET}).start()
    yield server
    assert server.peak_rss < BUDGET


def put_function(client):
    return client.call("InternalKVPut", namespace=b"fun", key=os.urandom(8), value=b"code").status


def test_it_refuses_new_work_serves_the_rest_and_recovers(client):
    ballast, idle_bytes = Ballast(client), client.status()["memory"]["rss_bytes"]

    reason = ballast.fill()

    assert "MEMORY_BUDGET of 128 MiB" in reason
    assert re.search(f"holder is actors .* job {JOB_ID.hex()}", reason)
    assert "MEMORY_BUDGET" in put_function(client).message
    node = {"node_id": os.urandom(28), "node_manager_address": "127.0.0.1"}
    for method, request in {
        "RegisterNode": {"node_info": node},
        "AddJob": {"data": {"job_id": b"\1\0\0\0"}},
        "InternalKVPut": {"key": b"bookkeeping", "value": b"small"},
        "GetAllJobInfo": {"skip_is_running_tasks_field": True},
        "MarkJobFinished": {"job_id": b"\1\0\0\0"},
    }.items():
        assert client.call(method, **request).status.code == 0, method

    ballast.drop()

    wait_until(lambda: put_function(client).code == 0, "it takes new work again")
    wait_until(
        lambda: client.status()["memory"]["rss_bytes"] < idle_bytes + (24 << 20),
        "the freed memory is back with the operating system",
    )


def test_a_burst_at_a_full_server_waits_in_its_client(server, client):
    Ballast(client).fill()

    server.process.send_signal(signal.SIGSTOP)  # So that all of them arrive at the same moment.
    calls = [client.start("InternalKVExists", key=b"k", timeout_s=120) for _ in range(10_000)]
    server.process.send_signal(signal.SIGCONT)

    assert [call.exception() for call in calls] == [None] * len(calls)


def test_at_the_ceiling_a_subscriber_gets_the_whole_channel_in_place_of_more_keys(client):
    for _ in range(60):
        keys = (os.urandom(16) for _ in range(5000))
        commands = [
            {"channel_type": "GCS_ACTOR_CHANNEL", "key_id": key, "subscribe_message": {}}
            for key in keys
        ]
        client.call(CONTROL, subscriber_id=os.urandom(28), commands=commands)

    assert client.status()["counters"]["subscriptions_widened"]


def test_live_rows_that_dwarf_the_budget_stay_on_disk_and_are_listed_in_parts(server, client):
    owner_id = os.urandom(28)
    for _ in range(400):
        spec = actor_spec(owner_id, runtime_env_info={"serialized_runtime_env": "x" * 400_000})
        assert client.call("RegisterActor", task_spec=spec).status.code == 0

    cut = client.call("GetAllActorInfo")

    assert 40 <= len(cut.actor_table_data) < cut.total == 400
    assert "A listing of actors would take over half the MEMORY_BUDGET" in server.log
    assert len(client.call("GetAllActorInfo", limit=10).actor_table_data) == 10
    end_worker(client, owner_id)
    history = client.call("GetAllActorInfo")
    assert 0 < len(history.actor_table_data) < history.total == 400


def test_many_large_values_at_once_are_taken_and_sent_a_few_at_a_time(server):
    clients, value = [server.connect() for _ in range(8)], os.urandom(4 << 20)
    keys = [b"%d" % number for number in range(48)]

    puts = [clients[int(key) % 8].start("InternalKVPut", key=key, value=value) for key in keys]
    assert all(put.result().added for put in puts)
    gets = [clients[int(key) % 8].start("InternalKVGet", key=key) for key in keys]
    assert all(get.result().value == value for get in gets)


def test_a_reader_that_stalls_holds_up_nobody_elses_listing_or_download(server, client):
    client.call("InternalKVPut", key=b"package", value=bytes(7 << 20))
    with closing(Link(server.port)) as link:
        frozen = Client(link.address, server.token)
        frozen.call("GetClusterId")
        link.stall_downloads()
        stalled = [frozen.start("InternalKVGet", key=b"package") for _ in range(3)]
        wait_until(lambda: client.status()["accounts"]["replies"]["entries"], "a reply is stuck")

        assert client.call("GetAllNodeInfo").total == 0
        assert len(client.call("InternalKVGet", key=b"package").value) == 7 << 20

        assert client.status()["calls"]["InternalKVGet"] == len(stalled) + 1
        assert client.status()["slots"]["parked"] == 2, "Its first reply is still stuck"
