import json
import os
import pty
import signal
import sqlite3
import subprocess

import psutil

from benchmarks.harness.redis_server import RedisServer
from gcs.cli import display
from gcs.cli.status import render
from tests.diagnostics.operating import Operator, add_actor, add_group
from tests.real_ray.harness import wait_until


def test_status_shows_the_servers_figures(gcs, server, client, members):
    members.node()
    for _ in range(25):
        client.call("InternalKVGet", key=b"k")

    status, text = gcs.json("status"), gcs.text("status")

    gets = status["methods"]["InternalKVGcsService/InternalKVGet"]
    assert gets["calls"] == 25
    assert 0 < gets["p50_seconds"] <= gets["p99_seconds"]
    rss = psutil.Process(server.process.pid).memory_info().rss
    assert abs(status["memory"]["rss_bytes"] - rss) < 8 << 20
    assert f"pid {server.process.pid}" in text
    assert "Live 1 nodes, 0 jobs" in text
    assert "Slots 64: 63 posted, 1 busy, 0 parked" in text
    assert "\nInternalKVGet 25 " in text


def test_status_warns_of_a_lost_redis(new_server, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        server = new_server(flags=redis.flags).start()
        gcs = Operator(server)
        assert f"Redis {redis.address}" in gcs.text("status")
        redis.stop()
        _write = server.connect().start("InternalKVPut", key=b"k", value=b"v")
        wait_until(lambda: "UNREACHABLE" in gcs.text("status"), "the loss of Redis shows")


def test_status_warns_of_records_that_were_set_aside(gcs, server, client, members):
    members.job()
    assert "Damage" not in gcs.text("status")
    store = sqlite3.connect(client.status()["store"]["path"], isolation_level=None)
    server.kill()
    store.execute("UPDATE jobs SET row = x'ff'")
    store.close()
    server.start()

    assert "Damage 1 record(s) could not be read" in gcs.text("status")


def test_a_watch_shows_only_what_happened_since_its_last_look(client):
    client.call("InternalKVGet", key=b"k")
    client.call("InternalKVExists", key=b"k")
    earlier = client.admin("GetStatus", buckets=True)
    for _ in range(3):
        client.call("InternalKVGet", key=b"k")

    console = display.console()
    with console.capture() as screen:
        console.print(render("here", client.admin("GetStatus", buckets=True), earlier))

    assert "InternalKVGet 3 " in " ".join(screen.get().split())
    assert "InternalKVExists" not in screen.get()


def test_a_watch_redraws_a_terminal_until_ctrl_c(gcs):
    ours, theirs = pty.openpty()
    # A test run in the background ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    with gcs.process("status", "--watch", "--interval", 0.1, stdout=theirs) as watch:
        os.close(theirs)
        screen = b""
        while b"methods in the last" not in screen:
            screen += os.read(ours, 1 << 16)
        watch.send_signal(signal.SIGINT)
        while b"\x1b[?25h" not in screen:  # The cursor is back.
            screen += os.read(ours, 1 << 16)
        assert watch.wait(30) == 0
    os.close(ours)
    assert b"\x1b[1A" in screen


def test_a_watch_outlasts_a_restart(gcs, server):
    words = ("status", "--watch", "--interval", 0.1, "--json")
    with gcs.process(*words, stdout=subprocess.PIPE) as watch:
        updates = map(json.loads, watch.stdout)
        assert next(updates)["pid"] == server.process.pid
        server.kill()
        assert "Cannot reach" in next(each for each in updates if "error" in each)["error"]
        server.start()
        assert next(each for each in updates if "pid" in each)["pid"] == server.process.pid


def test_waits_are_grouped_by_kind_and_owner(gcs, client, members, peer):
    peer.answers["RequestWorkerLease"] = peer.silence
    node_id, first, second = members.node(), members.job(), members.job()
    calls = [add_actor(members, job_id)[1] for job_id in (first, first, second)]
    group_id = add_group(members, second, "", {"GPU": 1})
    calls.append(client.start("WaitPlacementGroupUntilReady", placement_group_id=group_id))
    pubsub, raylet = "ControlPlanePubSubGcsService/GcsSubscriber", os.urandom(28)
    command = {"channel_type": "GCS_WORKER_DELTA_CHANNEL", "subscribe_message": {}}
    client.call(f"{pubsub}CommandBatch", subscriber_id=raylet, commands=[command])
    calls.append(client.start(f"{pubsub}Poll", subscriber_id=raylet))

    def groups():
        waits = gcs.json("profile", "tasks")
        both = waits["parked_calls"] + waits["outgoing_calls"]
        return {each["what"].rpartition("/")[2]: each["owners"] for each in both}

    node = f"node {node_id.hex()[:12]} (127.0.0.1)"
    expected = {
        "CreateActor": {"job 01000000": 2, "job 02000000": 1},
        "WaitPlacementGroupUntilReady": {"job 02000000": 1},
        "GcsSubscriberPoll": {node: 1},
        "RequestWorkerLease": {node: 3},
    }
    wait_until(lambda: expected.items() <= groups().items(), "every call is parked", 20)
    text = gcs.text("profile", "tasks")
    assert "3 CreateActor an actor to start job 01000000: 2, job 02000000: 1" in text


def test_serving_loads_no_profiler_and_no_terminal_library(new_server):
    server = new_server(environment={"PYTHONPROFILEIMPORTTIME": "1"}).start()
    client = server.connect()
    for method in ("GetStatus", "GetMemory", "GetWaits"):
        client.admin(method)

    loaded = {line.rpartition("|")[2].strip() for line in server.errors.splitlines()}

    assert "gcs.diagnostics.waits" in loaded
    assert not loaded & {"click", "rich", "memray", "prometheus_client"}
    listening = [c for c in psutil.Process(server.process.pid).net_connections() if not c.raddr]
    assert {each.laddr.port for each in listening} == {server.port}
