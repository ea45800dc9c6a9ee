"""Who leads after each fault, and that the new leader has everything."""

import signal
import time
from contextlib import closing

import grpc
import pytest

from benchmarks.fleet import records
from gcs.storage.redis.change_log import RING_BYTES
from tests.real_ray.harness import wait_until
from tests.server.test_restart import install_first_release, start_from
from tests.storage import state
from tests.storage.test_redis import KEY, KV, wait_for_outage
from tests.storage.test_redis_fence import setup  # noqa: F401
from tests.wire.heads import MARK, Heads, await_promotion, http_get, leadership
from tests.wire.link import Link
from tests.wire.members import Members


def await_copy(standby, key, value=b"value"):
    client = standby.connect()
    wait_until(lambda: state.get(client, key) == value, "the standby has followed")


def through(link):
    return ["--redis_address=127.0.0.1", f"--redis_port={link.port}"]


def test_a_standby_follows_every_change_and_loads_nothing_again(new_server, setup):  # noqa: F811
    entrance, _ = setup
    leader, standby = Heads(new_server, entrance).start_pair()
    client = leader.connect()
    state.populate(client)
    state.put(client, b"large", bytes(3 << 20))
    state.put(client, b"gone")
    await_copy(standby, b"gone")
    client.call("InternalKVDel", namespace=b"tests", key=b"gone")
    before, history = state.describe(client), client.status()["store"]["history"]

    leader.kill()
    client = await_promotion(standby)

    assert state.describe(client) == before
    assert client.status()["store"]["history"] == history
    assert state.get(client, b"gone") is None
    assert client.call("GetNextJobID").job_id == 3
    assert standby.log.count("Loaded") == 1
    assert "Writing all of it" not in standby.log


@pytest.mark.slow
def test_a_standby_that_the_log_has_left_behind_loads_all(heads):
    leader, standby = heads.start_pair()
    client, keys = leader.connect(), [bytes([n]) * (1 << 20) for n in range((RING_BYTES >> 20) + 1)]
    standby.process.send_signal(signal.SIGSTOP)
    for key in keys:
        state.put(client, key)
    standby.process.send_signal(signal.SIGCONT)
    state.put(client, b"last")
    await_copy(standby, b"last")

    leader.process.terminate()
    client = await_promotion(standby)

    assert [state.get(client, key) for key in keys] == [b"value"] * len(keys)
    assert standby.log.count("Loaded") == 2


def test_a_frozen_leader_acknowledges_nothing_and_commands_nobody(heads, raylet):
    leader, standby = heads.start_pair()
    members = Members(leader.connect(), raylet)
    node_id = members.node(resources_total={"CPU": 8})
    job_id = members.job(node_id)
    leader.process.send_signal(signal.SIGSTOP)
    late = [
        state.start_put(members.client, b"key", b"old"),
        members.client.start(
            "NodeInfoGcsService/DrainNode", drain_node_data=[{"node_id": node_id}]
        ),
        members.client.start(
            "CreatePlacementGroup", placement_group_spec=records.group_spec(job_id, 1, "PACK")
        ),
    ]
    state.put(client := await_promotion(standby), b"key", b"new")

    leader.process.send_signal(signal.SIGCONT)

    assert leader.process.wait(30) == -signal.SIGALRM
    leader.try_start(as_restart=True)
    assert leader.process.wait(30) == 75
    assert all(call.exception() for call in late)
    assert not raylet.requests
    assert state.get(client, b"key") == b"new"


def test_a_command_that_follows_no_write_waits_for_the_lease_too(heads, redis, raylet):
    leader = heads.start()
    members = Members(leader.connect(), raylet)
    node_id = members.node()
    raylet.answers["ShutdownRaylet"] = grpc.StatusCode.UNAVAILABLE  # So it is sent again and again.
    members.client.call("NodeInfoGcsService/DrainNode", drain_node_data=[{"node_id": node_id}])
    sent = raylet.requests["ShutdownRaylet"]

    redis.freeze()
    wait_until(lambda: not leadership(leader)["holds_lease"], "the lease lapses")
    time.sleep(0.1)
    count = len(sent)
    time.sleep(2.2)  # Longer than any pause between two tries.

    assert len(sent) == count
    with pytest.raises(grpc.RpcError, match="may have taken over"):
        members.client.call("CheckAlive", node_ids=[records.new_id()])
    redis.thaw()
    wait_until(lambda: len(sent) > count, "it commands again")


def test_a_leader_that_is_cut_off_from_redis_is_told_and_stops(heads, redis):
    with closing(Link(redis.port)) as link:
        leader, standby = heads.start(through(link)), heads.start()

        link.close()

        await_promotion(standby)
        assert leader.process.wait(30) == 75


@pytest.mark.slow
def test_a_leader_that_hears_neither_redis_nor_its_standby_lets_its_clients_go(heads, redis):
    leader, standby = heads.start_pair()
    standby.process.send_signal(signal.SIGSTOP)
    redis.freeze()

    assert leader.process.wait(30) == 76
    assert leader.try_start(as_restart=True)
    assert http_get(leader, "/leader")[0] == 503

    redis.thaw()
    wait_until(lambda: http_get(leader, "/leader")[0] == 200, "it leads again")


@pytest.mark.parametrize("outage", ["frozen", "restarted"])
def test_nobody_is_promoted_when_redis_is_away_from_everyone(heads, redis, outage):
    leader, standby = heads.start_pair()
    client, epoch = leader.connect(), leadership(leader)["epoch"]

    redis.freeze() if outage == "frozen" else redis.stop()
    waiting = state.start_put(client, b"key")
    wait_for_outage(leader)
    wait_until(lambda: not leadership(leader)["holds_lease"], "the lease lapses")
    time.sleep(2)
    assert not waiting.done()
    assert [http_get(each, "/leader")[0] for each in (leader, standby)] == [200, 503]
    redis.thaw() if outage == "frozen" else redis.start()

    assert not waiting.result().status.code
    await_copy(standby, b"key")
    assert (leadership(leader)["epoch"], leadership(standby)["role"]) == (epoch, "standby")


def test_a_crash_of_the_leaders_process_is_no_failover(heads):
    leader = heads.new(lease="10s").start_supervised()
    standby, epoch = heads.start(), leadership(leader)["epoch"]

    leader.serving(life=1).kill()
    leader.serving(life=2)

    state.put(leader.connect(), b"key")
    await_copy(standby, b"key")
    assert (leadership(leader)["epoch"], leadership(standby)["role"]) == (epoch, "standby")


@pytest.mark.slow
def test_a_leader_whose_loop_hangs_is_restarted(heads):
    hang = "import signal, time; signal.signal(signal.SIGUSR1, lambda *_: time.sleep(60))"
    leader = heads.new().inject(hang).start_supervised()

    leader.serving(life=1).send_signal(signal.SIGUSR1)

    leader.serving(life=2)
    assert "did not run for as long as its lease" in leader.log
    state.put(leader.connect(), b"key")


def test_the_standbys_copy_outlives_the_loss_of_both_the_leader_and_redis(heads, redis):
    leader, standby = heads.start_pair()
    state.populate(client := leader.connect())
    state.put(client, b"last")
    before = state.describe(client)
    await_copy(standby, b"last")

    leader.kill()
    redis.client.flushall()
    state.put(client := await_promotion(standby), b"last")

    assert state.describe(client) == before
    assert redis.client.hget(KV, KEY) == b"value"
    assert redis.client.hget(MARK, "partial") == b"0"


@pytest.mark.slow
def test_of_two_standbys_one_is_elected_and_the_other_follows_it(heads):
    first, *others = [heads.start() for _ in range(3)]

    first.kill()

    [leader] = wait_until(
        lambda: [each for each in others if leadership(each).get("holds_lease")], "one leads"
    )
    state.put(leader.connect(), b"key")
    [standby] = [each for each in others if each is not leader]
    await_copy(standby, b"key")
    wait_until(lambda: leadership(leader)["standbys"], "it reports to the new leader")


@pytest.mark.slow
def test_election_can_be_turned_on_and_off_again(new_server, heads, redis):
    old = new_server(flags=redis.flags).start()
    state.populate(client := old.connect())
    before = state.describe(client)

    leader, standby = heads.start_pair()
    assert old.process.wait(30) == 75
    assert state.describe(leader.connect()) == before

    assert state.describe(new_server(flags=redis.flags).start().connect()) == before
    assert leader.process.wait(30) == 75
    time.sleep(2.5)
    assert leadership(standby)["role"] == "standby"


@pytest.mark.slow
def test_the_first_releases_data_is_taken_over_whole(new_server, heads, redis, tmp_path):
    install_first_release(tmp_path)
    old = start_from(tmp_path, new_server, flags=redis.flags)
    state.populate(client := old.connect())
    before = state.describe(client)
    old.process.terminate()
    old.process.wait(30)

    leader, standby = heads.start_pair()
    leader.kill()

    assert state.describe(await_promotion(standby)) == before


def test_a_write_is_acknowledged_once_a_replica_has_it(heads, redis, new_redis):
    replica = new_redis(f"replicaof 127.0.0.1 {redis.port}")
    leader = heads.start(lease="15s")
    client = leader.connect()

    def waits_for_replica():
        state.put(client, b"other")
        return client.status()["store"]["redis"]["waits_for_replica"]

    wait_until(waits_for_replica, "the replica is found")
    replica.freeze()
    waiting = state.start_put(client, b"key")
    wait_until(lambda: redis.client.hget(KV, KEY), "the primary has it")
    time.sleep(0.2)
    assert not waiting.done()

    assert not waiting.result().status.code  # A replica that is stuck does not stop the cluster.
    assert "No replica of Redis has confirmed" in leader.log


@pytest.mark.slow
def test_a_full_redis_causes_no_failover(new_server, new_redis):
    redis = new_redis("maxmemory 24mb")
    leader, standby = Heads(new_server, redis).start_pair()
    client, epoch = leader.connect(), leadership(leader)["epoch"]
    state.put(client, b"large", bytes(4 << 20))
    used = redis.client.info("memory")["used_memory"]

    redis.client.config_set("maxmemory", used - (400 << 10))
    time.sleep(3)
    client.call("InternalKVDel", namespace=b"tests", key=b"large")

    state.put(client, b"key")
    assert (leadership(leader)["epoch"], leadership(standby)["role"]) == (epoch, "standby")


@pytest.mark.slow
def test_a_standby_that_restarts_beside_an_emptied_redis_wipes_nothing(heads, redis):
    leader, standby = heads.start_pair()
    state.put(leader.connect(), b"key")
    time.sleep(0.3)
    leader.kill(), standby.kill()
    redis.client.flushall()

    assert standby.try_start(as_restart=True)

    assert state.get(await_promotion(standby), b"key") == b"value"
    wait_until(lambda: redis.client.hget(KV, KEY), "Redis has it again")


@pytest.mark.slow
def test_a_redis_that_refuses_all_writes_causes_no_failover(heads, redis):
    leader, standby = heads.start_pair()
    redis.client.config_set("min-replicas-to-write", 1)
    time.sleep(5)
    redis.client.config_set("min-replicas-to-write", 0)

    state.put(leader.connect(), b"key")

    assert leader.process.poll() is None
    assert leadership(standby)["role"] == "standby"


@pytest.mark.slow
def test_a_cut_off_leader_is_told_by_a_head_that_never_saw_it_write(heads, redis):
    with closing(Link(redis.port)) as link:
        leader = heads.start(through(link))
        state.put(leader.connect(), b"key")
        link.stall()

        await_promotion(heads.start())

        assert leader.process.wait(30) == 75


@pytest.mark.slow
def test_the_copy_beats_an_older_snapshot_from_before_the_leaders_restart(heads, redis):
    leader, standby = heads.start_pair(lease="3s")
    redis.client.save()
    leader.kill()
    assert leader.try_start(as_restart=True)
    state.put(leader.connect(), b"key")
    time.sleep(0.5)

    leader.kill()
    redis.close()
    redis.start()

    assert state.get(await_promotion(standby), b"key") == b"value"


@pytest.mark.slow
def test_a_copy_that_fell_behind_does_not_replace_a_partial_redis(heads, redis):
    leader, standby = heads.start_pair()
    standby.process.send_signal(signal.SIGSTOP)
    client = leader.connect()
    for number in range(250):
        state.put(client, b"%d" % number)
    leader.kill()
    redis.client.hset(
        MARK, mapping={"partial": 1, "refill_from": redis.client.hget(MARK, "position")}
    )

    standby.process.send_signal(signal.SIGCONT)

    assert standby.process.wait(30) == 1
    assert "only part of the cluster" in standby.errors
