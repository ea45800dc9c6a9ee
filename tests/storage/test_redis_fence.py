"""Redis keeps what it acknowledged: a replaced head, a refill, full memory and few rights."""

import signal

import grpc
import pytest

from tests.real_ray.harness import wait_until
from tests.storage import state
from tests.storage.test_redis import KEY, KV, new_head, wait_for_outage
from tests.storage.test_redis_setups import PASSWORD, check_round_trip, new_cluster, refusal

MARK = "RAYdefault@LEAN_GCS"
MANY = 60_000


@pytest.fixture(params=["standalone", "sentinel", "cluster"])
def setup(request, new_redis):
    """The Redis that heads are pointed at, and the one that holds the data."""
    if request.param == "cluster":
        (primary,) = new_cluster(new_redis, (0, 16383))
        return primary, primary
    primary = new_redis()
    if request.param == "standalone":
        return primary, primary
    return new_redis(f"sentinel monitor ray 127.0.0.1 {primary.port} 1", sentinel=True), primary


def thaw_and_see_it_stop(old):
    old.process.send_signal(signal.SIGCONT)
    assert old.process.wait(30) == 75
    assert "Another server has taken over" in old.errors


def test_the_late_write_of_a_replaced_head_is_refused(new_server, setup):
    entrance, primary = setup
    old = new_server(flags=entrance.flags).start()
    old_client = old.connect()
    assert old_client.call("GetNextJobID").job_id == 1
    old.process.send_signal(signal.SIGSTOP)
    late = [state.start_put(old_client, b"key", b"old"), old_client.start("GetNextJobID")]
    new = new_server(flags=entrance.flags).start()
    client = new.connect()
    state.put(client, b"key", b"new")
    assert [client.call("GetNextJobID").job_id for _ in range(2)] == [2, 3]
    new.kill()  # So that nobody mends it.

    thaw_and_see_it_stop(old)

    assert all(call.exception() for call in late)
    assert primary.client.hget(KV, KEY) == b"new"
    assert new_head(new_server, entrance).call("GetNextJobID").job_id == 4


def frozen_in_a_refill(new_server, entrance, primary):
    primary.client.hset(KV, mapping={b"@namespace_many:%d" % n: bytes(100) for n in range(MANY)})
    server = new_server(flags=entrance.flags).start()
    state.put(server.connect(), b"key")
    primary.client.flushall()
    while not primary.client.hlen(KV):
        assert server.process.poll() is None
    server.process.send_signal(signal.SIGSTOP)
    assert primary.client.hlen(KV) < MANY
    return server


def test_part_of_a_refill_is_refused_and_a_thawed_refill_harms_no_later_head(new_server, setup):
    entrance, primary = setup
    old = frozen_in_a_refill(new_server, entrance, primary)

    line = refusal(new_server(flags=entrance.flags))
    assert "it has only part of the cluster" in line
    assert f"HDEL {MARK} partial" in line

    primary.client.hdel(MARK, "partial")
    client = new_head(new_server, entrance)
    for number in range(100):
        state.put(client, b"%d" % number)
    before = primary.client.hgetall(KV)
    thaw_and_see_it_stop(old)
    assert primary.client.hgetall(KV) == before


def test_a_server_that_is_restarted_finishes_its_refill(new_server, redis):
    server = frozen_in_a_refill(new_server, redis, redis)
    server.kill()

    assert server.try_start(as_restart=True)
    state.put(server.connect(), b"other")

    server.kill()
    keys = new_head(new_server, redis).call("InternalKVKeys", namespace=b"many").results
    assert len(keys) == MANY


def test_a_restarted_server_marks_a_redis_that_has_gone_back_as_partial(new_server, redis):
    server = new_server(flags=redis.flags).start()
    state.put(client := server.connect(), b"early")
    redis.client.save()
    state.put(client, b"key")
    position = [(redis.client.hget(MARK, "position"),)]
    sql = "SELECT row FROM meta WHERE key = CAST('redis_position' AS BLOB)"
    wait_until(
        lambda: state.query(state.store_file(server), sql) == position, "the count is in the file"
    )
    server.kill()
    redis.close()
    redis.start()

    with redis.client.monitor() as monitor:
        assert server.try_start(as_restart=True)
        commands = (each["command"] for each in monitor.listen())
        first_mark = next(each for each in commands if each.startswith(f"HSET {MARK} partial"))

    assert first_mark.startswith(f"HSET {MARK} partial 1 ")
    wait_until(lambda: redis.client.hexists(KV, KEY), "Redis has the lost write again")


def delete(client, prefix):
    request = {"namespace": b"tests", "key": prefix, "del_by_prefix": True}
    return client.call("InternalKVDel", **request).deleted_num


def test_an_upload_that_redis_has_no_room_for_is_refused_and_blocks_nothing(new_server, new_redis):
    redis = new_redis("maxmemory 30mb")
    client = new_head(new_server, redis)
    while redis.client.info("memory")["used_memory"] < 25_000_000:
        state.put(client, b"old/%d" % redis.client.hlen(KV), bytes(500_000))

    refused = state.start_put(client, b"upload", bytes(8 << 20)).result().status

    assert "The Redis of the Ray control store is full" in refused.message
    state.put(client, b"small")
    assert delete(client, b"old/") > 10
    state.put(client, b"upload", bytes(8 << 20))


def put_until_one_is_held(client):
    for number in range(1000):
        try:
            state.start_put(client, b"old/%d" % number, bytes(60_000)).result(timeout=2)
        except grpc.FutureTimeoutError:
            return number
    raise AssertionError("Redis never filled up")


@pytest.mark.parametrize("restart", [None, "server", "head"])
def test_a_redis_that_small_writes_have_filled_is_freed_by_a_delete(new_server, new_redis, restart):
    redis = new_redis("maxmemory 12mb")
    server = new_server(flags=redis.flags).start()
    client = server.connect()
    number = put_until_one_is_held(client)
    wait_for_outage(server)
    if restart:
        server.kill()
        assert server.try_start(as_restart=restart == "server")

    assert delete(server.connect(), b"old/") >= number

    state.put(server.connect(), b"key")
    assert redis.client.hget(KV, KEY) == b"value"
    assert redis.client.info("memory")["used_memory"] < 6 << 20


def as_user(new_redis, rights):
    redis = new_redis(f"user ray on >{PASSWORD} ~* {rights}", password="another")
    return [*redis.flags, "--redis_username=ray", f"--redis_password={PASSWORD}"]


def test_a_user_without_transactions_is_told_what_is_missing(new_server, new_redis):
    flags = as_user(new_redis, "+@read +@write +@connection +info")
    assert "does not let this user run EXEC, MULTI, WATCH" in refusal(new_server(flags=flags))


def test_the_commands_that_the_manual_lists_are_enough(new_server, new_redis):
    commands = "info get set hget hmget hlen hscan hset hdel hincrby watch multi exec"
    flags = as_user(new_redis, " ".join(f"+{name}" for name in commands.split()))
    check_round_trip(new_server, flags)
    assert new_server(flags=flags).start().connect().status()["store"]["redis"]["is_fenced"]


def test_a_user_without_watch_goes_on_working_and_is_warned(new_server, new_redis):
    flags = as_user(new_redis, "+@all -watch")
    check_round_trip(new_server, flags)
    server = new_server(flags=flags).start()
    state.put(server.connect(), b"key")
    assert "does not let this user run WATCH" in server.log
