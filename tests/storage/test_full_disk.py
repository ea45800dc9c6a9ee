"""A disk that something else fills."""

import itertools
import os
import subprocess

import grpc
import pytest

from tests.real_ray.harness import wait_until
from tests.storage import state
from tests.storage.small_disk import fill, kept_full, small_disk
from tests.wire.server import Server

RESERVE = 8 << 20


@pytest.fixture
def on_small_disk():
    """Runs `scenario(server, disk)` where the server's store is on a disk of 48 MiB."""
    with small_disk("48m") as (python, home, disk):
        yield lambda scenario: python.call(run, scenario, home, disk)


def run(scenario, home, disk):
    settings = {"STORAGE_PATH": disk / "store", "DISK_RESERVE": RESERVE}
    server = Server(home / "server", settings, state.NO_HEALTH_CHECKS)
    try:
        scenario(server, disk)
    finally:
        server.close()
    assert "Traceback" not in server.log + server.errors, server.log + server.errors


def put_function(client):
    return client.call("InternalKVPut", namespace=b"fun", key=b"f", value=b"code").status


def lives_on_its_reserve(server, disk):
    client = server.start().connect()
    job = state.populate(client)
    for _ in range(20):
        state.kill_actor(client, state.add_actor(client, job))
    server.kill()
    path = disk / "store/gcs.sqlite3"
    state.query(path, "UPDATE actors SET ended = ended - 3600000000")  # An hour ago.
    client = server.start().connect()
    assert state.history_counts(client)["actors"] == 21
    before = state.describe(client)

    with kept_full(disk):
        written = {b"%d" % number: os.urandom(1000) for number in range(100)}
        for key, value in written.items():
            state.put(client, key, value)
        assert client.status()["store"]["disk_is_full"]
        assert "disk of the Ray control store is full" in put_function(client).message
        wait_until(lambda: not state.history_counts(client)["actors"], "history is given up")
        command = ["gcs", "backup", server.folder / "backup", f"--address={server.address}"]
        backup = subprocess.run(command, env=server.environment, capture_output=True, check=False)
        assert b"no room for a temporary copy" in backup.stderr
        server.kill()
    client = server.start().connect()
    after = state.describe(client)
    assert after["values"] == before["values"] | written
    assert after["names"] == before["names"]

    (disk / "spilled").unlink()
    wait_until(lambda: not put_function(client).code, "new work is taken again")
    assert server.errors == ""


def test_on_a_full_disk_it_refuses_new_work_gives_up_history_and_keeps_committing(on_small_disk):
    on_small_disk(lives_on_its_reserve)


def deletes_by_prefix(server, disk):
    client = server.start().connect()
    puts = [state.start_put(client, b"old/%d" % number, bytes(3000)) for number in range(3000)]
    assert all(put.result().added for put in puts)

    with kept_full(disk):
        delete = {"namespace": b"tests", "key": b"old/", "del_by_prefix": True}
        assert client.call("InternalKVDel", **delete).deleted_num == 3000

    assert (server.process.poll(), server.errors) == (None, "")
    assert not state.describe(client)["values"]


def test_the_reserve_covers_a_large_delete(on_small_disk):
    on_small_disk(deletes_by_prefix)


def outgrows_its_reserve(server, disk):
    client = server.start().connect()
    written = {}
    fill(disk)
    with pytest.raises(grpc.RpcError):
        for number in itertools.count():
            value = os.urandom(50_000)
            state.put(client, b"%d" % number, value)
            written[b"%d" % number] = value

    assert server.process.wait(30) == 1
    assert "disk is full" in server.errors
    assert sum(map(len, written.values())) > RESERVE // 2
    (disk / "spilled").unlink()
    assert state.describe(server.start().connect())["values"] == written


def test_when_the_reserve_is_gone_too_it_stops_with_nothing_acknowledged_lost(on_small_disk):
    on_small_disk(outgrows_its_reserve)
