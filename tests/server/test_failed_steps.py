"""A step that fails commits nothing, and its cause ends a few servers at most."""

import grpc
import pytest

from tests.real_ray.harness import wait_until
from tests.storage import state
from tests.wire.members import Members

POISONOUS_PUT = """
from gcs.cluster.kv.key_values import KeyValues

def put(self, namespace, key, value, put=KeyValues.put, **options):
    added = put(self, namespace, key, value, **options)
    assert key != b"poison"
    return added

KeyValues.put = put
"""
POISONOUS_ACTOR = """
from gcs.cluster.actors.lifecycle import Lifecycle

def destroy(self, actor, *arguments, destroy=Lifecycle.destroy, **options):
    destroy(self, actor, *arguments, **options)
    assert "poison" not in actor.name

Lifecycle.destroy = destroy
"""
FAILING_SWEEP = """
from gcs.cluster.usage_tags import UsageTags

UsageTags.save = lambda self: 1 / 0
"""
FAILING_READ = """
from gcs.cluster.kv.key_values import KeyValues

KeyValues.key_pages = KeyValues.size = lambda *arguments: 1 / 0
"""
DAMAGED_PAGES = """
import sqlite3
from gcs.storage.sqlite_store import SqliteStore

def apply(self, change, apply=SqliteStore._apply):
    if change.key.endswith(b"poison") or (change.table == "nodes" and change.row is None):
        raise sqlite3.DatabaseError("database disk image is malformed")
    apply(self, change)

SqliteStore._apply = apply
"""
FLAKY_DISK = """
import os, sqlite3
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.history.retention import Retention
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.usage_tags import UsageTags

def fail_once_armed(owner, name):
    def method(*arguments, method=getattr(owner, name), **options):
        if os.path.exists(armed := os.path.expanduser(f"~/{name}")):
            os.unlink(armed)
            raise sqlite3.OperationalError("disk I/O error")
        return method(*arguments, **options)

    setattr(owner, name, method)

fail_once_armed(ActorTable, "new_record")
fail_once_armed(KeyValues, "put")
fail_once_armed(UsageTags, "save")
fail_once_armed(Retention, "_expire_some")
"""
UNREADABLE_GROUPS = """
import os, sqlite3
from gcs.storage.sqlite_store import SqliteStore

def get(self, table, key, get=SqliteStore.get):
    if table == "placement_groups" and os.path.exists(armed := os.path.expanduser("~/armed")):
        os.unlink(armed)
        raise sqlite3.OperationalError("disk I/O error")
    return get(self, table, key)

SqliteStore.get = get
"""


@pytest.fixture
def faulty(new_server):
    def make(source, **options):
        server = new_server(ray_config=state.NO_HEALTH_CHECKS, **options).inject(source)
        server.may_log_tracebacks = True
        return server.start()

    return make


def stops_and_is_restarted(server):
    assert server.process.wait(30) == 1
    assert server.try_start(as_restart=True)
    return server.connect()


def test_a_request_that_fails_halfway_commits_nothing_and_is_refused_after_three_times(faulty):
    server = faulty(POISONOUS_PUT)
    client = server.connect()
    for _ in range(3):
        assert state.start_put(client, b"poison").exception().code().name == "UNAVAILABLE"
        client = stops_and_is_restarted(server)
        assert state.get(client, b"poison") is None

    refusal = state.start_put(client, b"poison").exception()

    assert (refusal.code().name, "fail three times" in refusal.details()) == ("INTERNAL", True)
    assert "none of it is committed" in server.errors
    state.put(client, b"other")


def test_a_record_that_fails_twice_is_set_aside_and_the_rest_go_on(faulty):
    server = faulty(POISONOUS_ACTOR)
    client = server.connect()
    job = state.add_job(client, node_id := state.add_node(client))
    actors = [state.add_actor(client, job, name) for name in ("first", "poison", "last")]

    for _ in range(2):
        assert client.start("UnregisterNode", node_id=node_id).exception()
        client = stops_and_is_restarted(server)
        assert state.describe(client)["nodes"] == {node_id: "ALIVE"}
    client.call("UnregisterNode", node_id=node_id)

    assert state.describe(client)["actors"] == {actors[0]: "DEAD", actors[2]: "DEAD"}
    assert client.status()["store"]["records_set_aside"] == 1
    row = client.call("GetActorInfo", actor_id=actors[1]).actor_table_data
    assert row.state == row.DEAD, "Its callers would wait for ever"


def test_a_sweep_that_fails_three_times_is_left_out(faulty):
    server = faulty(FAILING_SWEEP, settings={"SWEEP_INTERVAL": "200ms"})
    for _ in range(3):
        client = stops_and_is_restarted(server)

    wait_until(lambda: client.status()["uptime_seconds"] > 1, "some sweeps have passed")

    assert "Leaving out the sweep of usage tags" in server.log


def test_a_request_whose_write_fails_three_times_is_refused(faulty):
    server = faulty(DAMAGED_PAGES)
    client = server.connect()
    for _ in range(3):
        assert state.start_put(client, b"poison").exception().code().name == "UNAVAILABLE"
        client = stops_and_is_restarted(server)

    assert state.start_put(client, b"poison").exception().code().name == "INTERNAL"
    state.put(client, b"other")


def test_history_that_cannot_be_deleted_is_left_after_three_times(faulty):
    server = faulty(DAMAGED_PAGES, settings={"SWEEP_INTERVAL": "300ms", "HISTORY_AGE": "1s"})
    client = server.connect()
    client.call("UnregisterNode", node_id=state.add_node(client))
    for _ in range(3):
        client = stops_and_is_restarted(server)

    wait_until(lambda: client.status()["uptime_seconds"] > 1, "some sweeps have passed")

    assert "Leaving out the sweep of history" in server.log


def test_disk_errors_count_against_a_request_only_until_it_succeeds(faulty):
    server = faulty(FLAKY_DISK)
    client = server.connect()

    def fail():
        (server.folder / "put").touch()
        assert state.start_put(client, b"key").exception().code().name == "UNAVAILABLE"
        return stops_and_is_restarted(server)

    for failures_in_a_row in (2, 1):
        for _ in range(failures_in_a_row):
            client = fail()
        assert state.start_put(client, b"key").exception() is None

    for _ in range(3):
        client = fail()
    assert state.start_put(client, b"key").exception().code().name == "INTERNAL"


@pytest.mark.parametrize("step", ["save", "_expire_some"])
def test_disk_errors_count_against_a_sweep_only_until_it_succeeds(faulty, step):
    server = faulty(FLAKY_DISK, settings={"SWEEP_INTERVAL": "100ms"})
    for _ in range(3):
        (server.folder / step).touch()
        client = stops_and_is_restarted(server)
        wait_until(lambda c=client: c.status()["uptime_seconds"] > 0.6, "some sweeps have passed")

    assert "Leaving out" not in server.log


def test_disk_errors_count_against_a_record_only_until_it_loads(faulty):
    server = faulty(FLAKY_DISK)
    client = server.connect()
    actor_id = state.add_actor(client, state.add_job(client, state.add_node(client)), "healthy")
    for _ in range(2):
        server.kill()
        (server.folder / "new_record").touch()
        assert not server.try_start(as_restart=True)
        assert server.try_start(as_restart=True)

    client = server.connect()
    assert client.status()["store"]["records_set_aside"] == 0
    assert state.describe(client)["actors"].keys() == {actor_id}


def test_a_failure_in_a_method_that_only_reads_ends_only_its_call(faulty):
    client = faulty(FAILING_READ).connect()

    for method in ("InternalKVKeys", "InternalKVExists"):
        with pytest.raises(grpc.RpcError, match="INTERNAL"):
            client.call(method)

    state.put(client, b"key")


def test_a_read_error_in_a_nodes_death_leaves_no_group_on_the_dead_node(faulty, raylet):
    server = faulty(UNREADABLE_GROUPS)
    members = Members(client := server.connect(), raylet)
    node_id = members.node(resources_total={"CPU": 1})
    group_id = state.add_group(client, state.add_job(client, members.node()))
    client.call("WaitPlacementGroupUntilReady", placement_group_id=group_id)
    (server.folder / "armed").touch()

    assert client.start("UnregisterNode", node_id=node_id).exception()
    client = stops_and_is_restarted(server)

    assert "Cannot use the store" in server.errors
    found = state.describe(client)
    assert (found["nodes"][node_id], found["groups"][group_id]) == ("ALIVE", "CREATED")
    client.call("UnregisterNode", node_id=node_id)
    assert state.describe(client)["groups"][group_id] == "RESCHEDULING"


@pytest.mark.parametrize("table", ["nodes", "jobs"])
def test_what_a_node_or_job_owned_ends_when_its_record_is_set_aside(new_server, table):
    server = new_server(ray_config=state.NO_HEALTH_CHECKS).start()
    client = server.connect()
    job = state.add_job(client, state.add_node(client))
    group_id = state.add_group(client, job)
    server.kill()
    state.query(state.store_file(server), f"UPDATE {table} SET row = x'ffff'")

    client = server.start().connect()

    wait_until(lambda: state.describe(client)["groups"] == {group_id: "REMOVED"}, "the group goes")
    assert [each.is_dead for each in client.call("GetAllJobInfo").job_info_list] == [True]
    assert state.query(state.store_file(server), "SELECT row FROM set_aside") == [(b"\xff\xff",)]
