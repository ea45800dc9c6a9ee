"""The server on a real Redis: the layout, whose state wins, and outages."""

import re
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.protobuf.json_format import MessageToDict
from ray.core.generated import common_pb2, gcs_pb2

from benchmarks.fleet import records
from gcs.protos.own_pb2 import GroupRow
from tests.real_ray.harness import wait_until
from tests.storage import state
from tests.wire.members import Members

KV = "RAYdefault@KV"
KEY = b"@namespace_tests:key"


@pytest.fixture
def server(new_server, redis):
    return new_server(flags=redis.flags).start()


def new_head(new_server, redis, **options):
    """A client of a server that has only Redis to go by."""
    return new_server(flags=redis.flags, **options).start().connect()


def wait_for_outage(server):
    wait_until(lambda: "Writes wait for Redis" in server.log, "the outage is noticed")


def test_rows_are_where_rays_server_keeps_them(new_server, redis):
    client = new_head(new_server, redis, ray_config={"external_storage_namespace": "one"})
    state.populate(client)
    expected = state.describe(client)

    def table(name, message):
        rows = redis.client.hgetall(f"RAYone@{name}")
        return {key: message.FromString(row) for key, row in rows.items()}

    assert table("NODE", gcs_pb2.GcsNodeInfo).keys() == expected["nodes"].keys()
    assert table("JOB", gcs_pb2.JobTableData).keys() == expected["jobs"].keys()
    assert table("WORKERS", gcs_pb2.WorkerTableData).keys() == expected["workers"].keys()
    assert table("ACTOR", gcs_pb2.ActorTableData).keys() == expected["actors"].keys()
    groups = table("PLACEMENT_GROUP", gcs_pb2.PlacementGroupTableData)
    assert groups.keys() == expected["groups"].keys()
    [spec] = table("ACTOR_TASK_SPEC", common_pb2.TaskSpec).values()
    assert spec.actor_creation_task_spec.name == "named"
    assert redis.client.get("RAYone@JobCounter") == b"2"
    assert redis.client.hget("RAYone@KV", KEY) == b"value"
    assert all(key.startswith(b"RAYone@") for key in redis.client.scan_iter())


def test_a_new_head_finds_everything_and_tells_history_from_what_is_live(new_server, redis, server):
    client = server.connect()
    job = state.populate(client)
    for _ in range(300):
        state.kill_actor(client, state.add_actor(client, job))
    state.put(client, b"large", bytes(range(256)) * 20_000)
    before, history = state.describe(client), state.history_counts(client)
    server.kill()

    client = new_head(new_server, redis)

    assert state.describe(client) == before
    assert state.history_counts(client) == history
    assert client.call("GetNextJobID").job_id == 3
    actor_id = state.add_actor(client, job)
    assert actor_id in [each.key_id for each in state.start_poll(client).result().pub_messages]


def test_a_nomination_survives_in_redis_alone_and_clients_pass_over_it(new_server, redis, raylet):
    options = {
        "settings": {"PREEMPTION": "true", "SWEEP_INTERVAL": "50ms"},
        "ray_config": {"ray_syncer_message_refresh_interval_ms": 1},  # This raylet never reports.
    }
    server = new_server(flags=redis.flags, **options).start()
    client = server.connect()
    members = Members(client, raylet)
    node_id = members.node(resources_total={"CPU": 1})

    def add_group(name, priority):
        job_id = members.job(node_id, config={"metadata": {"gcs.priority": priority}})
        spec = records.group_spec(job_id, 1, "PACK")
        spec.name = name
        client.call("CreatePlacementGroup", placement_group_spec=spec)
        return spec.placement_group_id

    def preemption_state(group_id):
        row = redis.client.hget("RAYdefault@PLACEMENT_GROUP", group_id)
        return GroupRow.FromString(row).preemption_state

    victim = add_group("victim", "1")
    client.call("WaitPlacementGroupUntilReady", placement_group_id=victim)
    for method in ("RemovePlacementGroupBundles", "ReleaseUnusedBundles"):
        raylet.answers[method] = grpc.StatusCode.UNAVAILABLE
    urgent = add_group("urgent", "5")
    wait_until(
        lambda: preemption_state(urgent).nominated_node_ids == [node_id], "Redis has the claim"
    )
    server.kill()

    client = new_head(new_server, redis, **options)

    why = str(client.admin("Why", subject=urgent.hex()))
    assert f"kept for it on node {node_id.hex()}" in why
    assert "Times evicted: 1" in str(client.admin("Why", subject=victim.hex()))
    listed = client.call("GetAllPlacementGroup").placement_group_table_data
    by_name = {row.name: row for row in listed}
    for request in ({"placement_group_id": urgent}, {"name": "urgent"}):
        method = "GetNamedPlacementGroup" if "name" in request else "GetPlacementGroup"
        row = client.call(method, **request).placement_group_table_data
        assert GroupRow.FromString(row.SerializeToString()).preemption_state.priority == 5
        shown = MessageToDict(row)
        row.DiscardUnknownFields()
        assert shown == MessageToDict(row) == MessageToDict(by_name["urgent"])
    assert GroupRow.PREEMPTION_STATE_FIELD_NUMBER not in row.DESCRIPTOR.fields_by_number

    del raylet.answers["ReleaseUnusedBundles"]
    Members(client, raylet).node(node_id=node_id, resources_total={"CPU": 1})  # It connects.
    client.call("WaitPlacementGroupUntilReady", placement_group_id=urgent)
    wait_until(lambda: not preemption_state(urgent).nominated_node_ids, "the claim has left Redis")
    assert (preemption_state(urgent).priority, preemption_state(victim).evictions) == (5, 1)
    assert state.describe(client)["groups"] == {urgent: "CREATED", victim: "RESCHEDULING"}


def test_quotas_and_what_counts_for_them_reach_a_new_head(new_server, redis, server):
    client = server.connect()
    job = state.add_job(client, state.add_node(client))
    state.put(client, b"key", bytes(500))
    client.admin("SetQuota", job=job.job_id.hex(), bytes=1000)
    before = client.admin("GetQuotas")
    server.kill()

    assert new_head(new_server, redis).admin("GetQuotas") == before
    assert before["use"][0]["used"] == len(KEY) + 500
    assert not [key for key in redis.client.hkeys("RAYdefault@LEAN_GCS_META") if b"local/" in key]


def test_expired_history_leaves_redis_too(new_server, redis):
    client = new_head(new_server, redis, settings={"HISTORY_AGE": "1ms", "SWEEP_INTERVAL": "50ms"})
    state.populate(client)
    for name in ("NODE", "JOB", "WORKERS", "ACTOR", "PLACEMENT_GROUP"):
        wait_until(lambda n=name: redis.client.hlen(f"RAYdefault@{n}") == 1, f"{name} has shrunk")


def test_redis_overrules_a_stale_file(new_server, redis, server):
    state.populate(server.connect())
    server.kill()
    other = new_server(flags=redis.flags).start()
    client = other.connect()
    state.put(client, b"key", b"newer")
    client.call("InternalKVDel", namespace=b"tests", key=b"empty")
    state.add_node(client)
    newer = state.describe(client)
    other.kill()

    assert state.describe(server.start().connect()) == newer

    server.kill()
    redis.client.flushall()
    after_cleanup = state.describe(server.start().connect())
    assert after_cleanup.pop("cluster") != newer["cluster"]
    assert not any(after_cleanup.values())


def test_redis_replaces_a_damaged_file_which_is_kept(server):
    state.put(server.connect(), b"key")
    server.kill()
    path = state.store_file(server)
    path.with_name("gcs.sqlite3-wal").unlink()
    path.write_bytes(b"torn" * 1000)

    assert state.get(server.start().connect(), b"key") == b"value"
    assert path.with_name("gcs.sqlite3.damaged").read_bytes() == b"torn" * 1000


def test_redis_replaces_a_file_that_is_gone_from_beside_its_log(server):
    state.put(server.connect(), b"key")
    server.kill()
    state.store_file(server).unlink()

    assert server.try_start(as_restart=True)

    assert state.get(server.connect(), b"key") == b"value"


def test_half_written_records_in_redis_never_stop_a_start(new_server, redis, server):
    client = server.connect()
    job = state.populate(client)
    without_spec, dying = (state.add_actor(client, job, name) for name in ("no spec", "dying"))
    spec = redis.client.hget("RAYdefault@ACTOR_TASK_SPEC", dying)
    state.kill_actor(client, dying)
    server.kill()
    redis.client.hdel("RAYdefault@ACTOR_TASK_SPEC", without_spec)
    redis.client.hset("RAYdefault@ACTOR_TASK_SPEC", mapping={dying: spec, b"no actor": spec})
    redis.client.hset("RAYdefault@NODE", b"junk", b"\xff\xff")

    client = new_head(new_server, redis)
    state.put(client, b"flush")

    found = state.describe(client)
    assert found["actors"][without_spec] == found["actors"][dying] == "DEAD"
    assert found["names"] == ["named"]
    assert redis.client.hlen("RAYdefault@ACTOR_TASK_SPEC") == 1
    assert not redis.client.hexists("RAYdefault@NODE", b"junk")
    assert redis.client.hgetall("RAYdefault@LEAN_GCS_SET_ASIDE") == {b"nodes/junk": b"\xff\xff"}


@pytest.mark.parametrize("rays_server_ran", [False, True])
def test_our_own_tables_are_dropped_once_rays_server_has_outdated_them(
    new_server, redis, server, rays_server_ran
):
    client = server.connect()
    state.populate(client)
    request = {"resource_requests": [{"request": {"resources_bundle": {"CPU": 1}}, "count": 5}]}
    client.call("RequestClusterResourceConstraint", cluster_resource_constraint=request)
    server.kill()
    if rays_server_ran:
        redis.client.hset(KV, "gcs_pid", "0")

    client = new_head(new_server, redis)

    resources = client.call("GetClusterResourceState").cluster_resource_state
    assert bool(resources.cluster_resource_constraints) != rays_server_ran
    assert redis.client.exists("RAYdefault@LEAN_GCS_PINS") != rays_server_ran
    assert redis.client.exists("RAYdefault@LEAN_GCS_SUBSCRIBERS")


def test_in_an_outage_reads_go_on_and_nothing_is_acknowledged_or_published(redis, server):
    client = server.connect()
    job = state.populate(client)
    redis.stop()
    poll, put = state.start_poll(client), state.start_put(client, b"key", b"held")
    spec = records.actor_spec(job, 0, "held", is_detached=True)
    registration = client.start("RegisterActor", task_spec=spec)
    wait_for_outage(server)

    wait_until(lambda: "held" in state.describe(client)["names"], "the server has the actor")
    assert client.raw("/grpc.health.v1.Health/Check") == b"\x08\x01"
    assert not any(call.done() for call in (poll, put, registration))

    redis.start()
    put.result()
    assert redis.client.hget(KV, KEY) == b"held"
    assert not registration.result().status.code
    assert [each.actor_message.name for each in poll.result().pub_messages] == ["held"]
    assert "Writing all of it" not in server.log


@pytest.mark.parametrize("size", [10, 100_000], ids=["many calls", "many bytes"])
def test_held_writes_are_bounded_and_the_rest_are_told_to_try_again(new_server, redis, size):
    server = new_server(flags=redis.flags, settings={"REDIS_BUFFER": "256KiB"}).start()
    client = server.connect()
    state.put(client, b"key")
    redis.stop()
    calls = []

    def one_is_turned_away():
        calls.append(state.start_put(client, b"%d" % len(calls), bytes(size)))
        return any(call.done() for call in calls)

    wait_until(one_is_turned_away, "the buffer is full")
    held = client.status()["accounts"]["redis_buffer"]["bytes"]
    for _ in range(20):
        error = state.start_put(client, b"more", bytes(size)).exception()
        assert error.code() == grpc.StatusCode.UNAVAILABLE
        assert "REDIS_BUFFER" in error.details()
    assert 256 << 10 <= held == client.status()["accounts"]["redis_buffer"]["bytes"]
    assert state.get(client, b"key") == b"value"

    redis.start()
    for number, call in enumerate(calls):
        refused = call.exception() is not None
        assert redis.client.hexists(KV, b"@namespace_tests:%d" % number) != refused
    state.put(client, b"more")


@pytest.mark.slow
def test_our_own_writes_in_an_outage_are_bounded_too_and_reach_redis_later(new_server, redis):
    settings = {"REDIS_BUFFER": "64KiB", "HISTORY_AGE": "2s", "SWEEP_INTERVAL": "50ms"}
    server = new_server(flags=redis.flags, settings=settings).start()
    client = server.connect()
    job = state.add_job(client, state.add_node(client))
    actors = [records.actor_spec(job, 0, "", is_detached=False) for _ in range(1500)]
    for spec in actors:
        client.call("RegisterActor", task_spec=spec)
    exit_report = records.worker_exit(job.driver_address, job.job_id, "USER_ERROR", "It crashed.")
    client.call("ReportWorkerFailure", worker_failure=exit_report)
    redis.stop()

    wait_until(lambda: not state.history_counts(client)["actors"], "the dead actors have expired")

    assert client.status()["accounts"]["redis_buffer"]["entries"] < len(actors) / 2
    redis.start()
    wait_until(lambda: not redis.client.exists("RAYdefault@ACTOR"), "Redis has caught up")
    wait_until(lambda: not state.start_put(client, b"key").exception(), "writes are taken again")
    assert "Writing all of it" in server.log


def test_writes_wait_while_redis_is_out_of_memory(redis, server):
    redis.client.config_set("maxmemory", 1)
    put = state.start_put(server.connect(), b"key")
    wait_for_outage(server)
    assert not put.done()

    redis.client.config_set("maxmemory", 0)

    put.result()
    assert redis.client.hget(KV, KEY) == b"value"


@pytest.mark.parametrize("loss", ["everything", "recent writes", "flushed while connected"])
def test_a_redis_that_has_lost_data_is_given_all_of_it_again(new_server, redis, server, loss):
    client = server.connect()
    job = state.populate(client)
    doomed = state.add_actor(client, job)
    if loss == "recent writes":
        redis.client.save()
    state.kill_actor(client, doomed)
    client.call("InternalKVDel", namespace=b"tests", key=b"empty")
    state.add_job(client, job.driver_address.node_id)
    if loss == "flushed while connected":
        redis.client.flushall()
    else:
        redis.close()
        redis.start()

    state.put(client, b"after the loss")

    before = state.describe(client)
    server.kill()
    client = new_head(new_server, redis)
    assert state.describe(client) == before
    assert client.call("GetNextJobID").job_id == 4


def test_an_idle_server_notices_a_loss_too(redis, server):
    state.put(server.connect(), b"key")
    redis.client.flushall()
    wait_until(lambda: redis.client.hexists(KV, KEY), "Redis has it again")


@pytest.fixture
def supervised(new_server, redis):
    return new_server(flags=redis.flags).start_supervised()


def test_a_server_that_crashes_during_an_outage_serves_again_at_once(redis, supervised):
    state.put(supervised.connect(), b"key")
    redis.close()

    supervised.serving(life=1).kill()

    supervised.serving(life=2)
    client = supervised.connect()
    assert state.get(client, b"key") == b"value"
    redis.start()
    state.put(client, b"other")
    assert redis.client.hget(KV, KEY) == b"value"


def test_a_server_whose_head_was_replaced_stops_for_good(new_server, redis, supervised):
    old = supervised.connect()
    state.put(old, b"key")
    client = new_head(new_server, redis)

    assert state.start_put(old, b"key", b"from the old head").exception()

    assert supervised.process.wait(30) != 0
    assert "Another server has taken over" in supervised.errors
    assert "restarting" not in supervised.log
    state.put(client, b"other")
    assert redis.client.hget(KV, KEY) == b"value"


def test_a_start_waits_for_redis_but_not_for_ever(new_server, redis):
    redis.close()
    config = {"redis_db_connect_retries": 3, "redis_db_connect_wait_milliseconds": 10}
    impatient = new_server(flags=redis.flags, ray_config=config)
    assert not impatient.try_start()
    assert re.search(f"Cannot use Redis at {redis.address}: .*refused", impatient.errors)

    patient = new_server(flags=redis.flags)
    with ThreadPoolExecutor() as pool:
        (patient.folder / "stdout").touch()
        started = pool.submit(patient.try_start)
        wait_until(lambda: "Trying again" in patient.log, "it waits")
        redis.start()
        assert started.result()


def test_a_newer_format_in_redis_is_refused_and_left_untouched(new_server, redis):
    redis.client.hset("RAYdefault@LEAN_GCS", "format", 99)
    server = new_server(flags=redis.flags)

    assert not server.try_start()

    assert "has format 99" in server.errors
    assert redis.client.hgetall("RAYdefault@LEAN_GCS") == {b"format": b"99"}
