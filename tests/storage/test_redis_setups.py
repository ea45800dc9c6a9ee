"""Each way in which Ray can be pointed at Redis: passwords, TLS, Sentinel and Cluster."""

from ray._common.tls_utils import generate_self_signed_tls_certs

from benchmarks.harness.redis_server import free_port
from tests.real_ray.harness import wait_until
from tests.storage import state

PASSWORD = "correct-horse"


def check_round_trip(new_server, flags, **options):
    server = new_server(flags=flags, **options).start()
    client = server.connect()
    state.populate(client)
    state.put(client, b"large", bytes(3 << 20))
    before = state.describe(client)
    server.kill()
    assert state.describe(new_server(flags=flags, **options).start().connect()) == before
    assert PASSWORD not in server.log + server.errors


def refusal(server):
    assert not server.try_start()
    assert "Trying again" not in server.log
    [line] = server.errors.splitlines()
    return line


def test_a_password(new_server, new_redis):
    redis = new_redis(password=PASSWORD)
    check_round_trip(new_server, redis.flags)

    assert "Cannot use Redis" in refusal(new_server(flags=redis.flags[:2]))
    line = refusal(new_server(flags=[*redis.flags, "--redis_password=wrong-pony"]))
    assert "invalid username-password pair" in line
    assert "wrong-pony" not in line


def test_a_user_who_may_touch_only_rays_keys(new_server, new_redis):
    redis = new_redis(f"user ray on >{PASSWORD} ~RAY* +@all", password="another")
    flags = [*redis.flags, "--redis_username=ray", f"--redis_password={PASSWORD}"]
    check_round_trip(new_server, flags)


def test_a_password_that_redis_quotes_is_not_logged(new_server, new_redis):
    redis = new_redis('rename-command AUTH ""')
    flags = [*redis.flags, f"--redis_password={PASSWORD}"]
    server = new_server(flags=flags, ray_config={"redis_db_connect_retries": 1})

    assert not server.try_start()

    assert "***" in server.errors
    assert PASSWORD not in server.log + server.errors


def test_tls_with_a_client_certificate(new_server, new_redis, tmp_path):
    names = [tmp_path / name for name in ("cert", "key", "other-cert")]
    texts = [*generate_self_signed_tls_certs(), generate_self_signed_tls_certs()[0]]
    for name, text in zip(names, texts, strict=True):
        name.write_text(text)
    cert, key, other_cert = map(str, names)
    port = free_port()
    new_redis(
        f"tls-port {port}",
        f"tls-cert-file {cert}",
        f"tls-key-file {key}",
        f"tls-ca-cert-file {cert}",
    )
    flags = ["--redis_address=127.0.0.1", f"--redis_port={port}", "--redis_enable_ssl=true"]
    config = {"REDIS_CA_CERT": cert, "REDIS_CLIENT_CERT": cert, "REDIS_CLIENT_KEY": key}

    check_round_trip(new_server, flags, ray_config=config | {"REDIS_SERVER_NAME": "localhost"})

    stranger = new_server(flags=flags, ray_config=config | {"REDIS_CA_CERT": other_cert})
    assert "certificate verify failed" in refusal(stranger)
    lost = new_server(flags=flags, ray_config=config | {"REDIS_CA_CERT": str(tmp_path / "none")})
    assert "REDIS_CA_CERT" in refusal(lost)


def wait_for_replication(replica):
    wait_until(
        lambda: replica.client.info("replication").get("master_link_status") == "up",
        "the replica follows",
    )


def test_sentinel_is_followed_through_a_failover(new_server, new_redis):
    primary = new_redis(password=PASSWORD)
    replica = new_redis(
        f"replicaof 127.0.0.1 {primary.port}", f"masterauth {PASSWORD}", password=PASSWORD
    )
    wait_for_replication(replica)
    sentinel = new_redis(
        f"sentinel monitor ray 127.0.0.1 {primary.port} 1",
        f"sentinel auth-pass ray {PASSWORD}",
        "sentinel down-after-milliseconds ray 1000",
        "sentinel failover-timeout ray 3000",
        password=PASSWORD,
        sentinel=True,
    )
    server = new_server(flags=sentinel.flags).start()
    client = server.connect()
    state.populate(client)
    wait_until(lambda: sentinel.client.sentinel_slaves("ray"), "Sentinel knows the replica")

    primary.close()
    state.put(client, b"after the failover")

    before = state.describe(client)
    server.kill()
    assert state.describe(new_server(flags=replica.flags).start().connect()) == before


def new_cluster(new_redis, *slot_ranges):
    """One node for each range of slots. A node with None has none."""
    nodes, first_bus = [], free_port()
    for slots in slot_ranges:
        bus = free_port() if nodes else first_bus
        nodes.append(new_redis("cluster-enabled yes", f"cluster-port {bus}"))
        if slots:
            cluster_command(nodes[-1], "ADDSLOTSRANGE", *slots)
        if bus != first_bus:
            cluster_command(nodes[-1], "MEET", "127.0.0.1", nodes[0].port, first_bus)
    for node in nodes:
        wait_until(lambda n=node: b"state:ok" in cluster_command(n, "INFO"), "the Cluster is up")
    return nodes


def cluster_command(node, *words):
    return node.client.execute_command("CLUSTER", *words)


def test_a_cluster_of_one_shard_gets_specs_first_and_last_and_is_followed_through_a_failover(
    new_server, new_redis
):
    primary, replica = new_cluster(new_redis, (0, 16383), None)
    cluster_command(replica, "REPLICATE", cluster_command(primary, "MYID"))
    wait_for_replication(replica)
    server = new_server(flags=replica.flags).start()
    client = server.connect()
    job = state.populate(client)

    with primary.client.monitor() as monitor:
        state.kill_actor(client, state.add_actor(client, job))
        seen = []
        while len(seen) < 4:
            words = monitor.connection.read_response(disable_decoding=True).split(b'"')
            if len(words) > 3 and words[3].startswith(b"RAYdefault@ACTOR"):
                seen.append(b" ".join(words[1:4:2]).decode().replace("RAYdefault@", ""))
    assert seen == ["HSET ACTOR_TASK_SPEC", "HSET ACTOR", "HSET ACTOR", "HDEL ACTOR_TASK_SPEC"]

    primary.close()
    cluster_command(replica, "FAILOVER", "TAKEOVER")
    state.put(client, b"after the failover")
    before = state.describe(client)
    server.kill()
    assert state.describe(new_server(flags=replica.flags).start().connect()) == before


def test_a_cluster_of_two_shards_is_refused(new_server, new_redis):
    first, _ = new_cluster(new_redis, (0, 8000), (8001, 16383))
    assert "must have one shard, and this has 2" in refusal(new_server(flags=first.flags))
