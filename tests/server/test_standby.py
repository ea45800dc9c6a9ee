"""A standby, as its own head, its leader and an operator see it."""

import base64
import json
import signal
import subprocess

import grpc
import pytest
from ray._private.services import GCS_SERVER_EXECUTABLE
from ray.core.generated import node_manager_pb2, pubsub_pb2
from ray.core.generated.gcs_pb2 import GcsNodeInfo

from benchmarks.harness.redis_server import free_port
from gcs.base.errors import StartupError
from gcs.protos.nodes_pb2 import CheckAliveRequest
from gcs.server.succession import tell_of_promotion_late
from gcs.services.catalog import cluster_routes
from gcs.settings.ray_config import load_ray_config
from tests.cli.commands import SERVER_SCRIPT, run
from tests.real_ray.harness import wait_until
from tests.real_ray.harness.sandbox import LOOPBACK_SETTINGS
from tests.simulation.world import World
from tests.storage import state
from tests.storage.test_redis_setups import PASSWORD, refusal
from tests.wire.heads import ELECTION, await_promotion, http_get, leadership
from tests.wire.members import Members, Peer
from tests.wire.server import RAY_METHODS, Client

GCS_PASSIVE = 38
ANSWERED = [
    "GetClusterId",
    "CheckAlive",
    "GetAllNodeInfo",
    "GetAllNodeAddressAndLiveness",
    "InternalKVGet",
    "GetInternalConfig",
    "GcsSubscriberPoll",
    "GcsSubscriberCommandBatch",
]


def gcs(server, *words):
    command = [SERVER_SCRIPT.with_name("gcs"), *words, "--address", server.address]
    return run(*command, env=server.environment | {"COLUMNS": "200"})


def test_it_answers_its_own_head_refuses_the_rest_and_changes_nothing(heads, redis, raylet):
    leader = heads.start()
    members = Members(leader.connect(), raylet)
    worker_node, dead_node = members.node(), members.node()
    members.remove_node(dead_node)
    state.put(members.client, b"key")
    redis.client.execute_command("ACL SETUSER reader on nopass ~* +@all")
    flags = [*redis.flags, "--redis_username=reader", "--redis_password=any"]
    with redis.client.monitor() as monitor:
        client = heads.start(flags).connect()
        own_head = Members(client, raylet).node(is_head_node=True)

        assert client.call("GetClusterId") == members.client.call("GetClusterId")
        assert state.get(client, b"key") == b"value"
        assert client.call("InternalKVGet", key=b"absent").status.code == 17
        alive = client.call("CheckAlive", node_ids=[own_head, worker_node, dead_node])
        assert (alive.raylet_alive, alive.is_leader) == ([True, True, False], False)
        assert list(Members(client, raylet).nodes()) == [own_head]
        [address] = client.call("GetAllNodeAddressAndLiveness").node_info_list
        assert (address.node_id, address.node_manager_port) == (own_head, raylet.port)
        for path, method in RAY_METHODS.items():
            if method.name not in ANSWERED:
                assert outcome(client, path, method) in (GCS_PASSIVE, "GcsPassive"), path
        with pytest.raises(grpc.RpcError, match="InvalidAuthToken"):
            client.raw("/ray.rpc.NodeInfoGcsService/CheckAlive", metadata=())

        ports = {each["addr"] for each in redis.client.client_list() if each["user"] == "reader"}
        redis.client.echo("end")
        seen = iter(monitor.next_command, None)
        ran = set()
        while (each := next(seen))["command"] != "ECHO end":
            if f"{each['client_address']}:{each['client_port']}" in ports:
                ran.add(each["command"].split()[0])
    assert {"HMGET", "HSCAN"} <= ran
    assert ran <= {"AUTH", "CLIENT", "GET", "GETRANGE", "HGET", "HLEN", "HMGET", "HSCAN", "HSTRLEN"}
    assert own_head not in members.nodes()
    assert not raylet.requests


@pytest.mark.slow
def test_each_method_ends_as_on_rays_own_passive_server(heads, redis, tmp_path):
    def outcomes(client):
        found = {}
        for path, method in RAY_METHODS.items():
            if method.name not in ("GcsSubscriberPoll", "GcsSubscriberCommandBatch"):
                reply = method.output_type._concrete_class
                try:
                    status = getattr(
                        reply.FromString(client.raw(path, timeout_s=5)), "status", None
                    )
                    found[path] = getattr(status, "code", None)
                except grpc.RpcError as error:
                    found[path] = error.code().name, error.details()
        return found | {"is_leader": client.call("CheckAlive").is_leader}

    leader, standby = heads.start_pair()
    port = free_port()
    command = [GCS_SERVER_EXECUTABLE, *leader.flags, f"--gcs_server_port={port}"]
    environment = leader.environment | LOOPBACK_SETTINGS | {"RAY_AUTH_MODE": "token"}
    with subprocess.Popen([*command, f"--node-id={'ab' * 28}"], env=environment) as rays:
        try:
            client = Client(f"127.0.0.1:{port}", leader.token)
            grpc.channel_ready_future(client.channel).result(30)
            assert outcomes(standby.connect()) == outcomes(client)
        finally:
            rays.kill()


def outcome(client, path, method):
    try:
        return method.output_type._concrete_class.FromString(client.raw(path)).status.code
    except grpc.RpcError as error:
        assert error.code() is grpc.StatusCode.ABORTED
        return error.details()


def test_promotion_registers_its_head_and_ends_the_old_one_even_after_a_crash(heads, raylet):
    leader, standby = heads.start_pair()
    old_raylet = Peer()
    old_head = Members(leader.connect(), old_raylet).node(is_head_node=True)
    new_head = Members(client := standby.connect(), raylet).node(is_head_node=True)
    command = {"channel_type": pubsub_pb2.RAY_LOG_CHANNEL, "subscribe_message": {}}
    logs = "ObservabilityPubSubService/"
    client.call(
        logs + "GcsSubscriberCommandBatch", subscriber_id=state.SUBSCRIBER, commands=[command]
    )
    standby.kill()
    assert standby.try_start(as_restart=True)

    leader.kill()
    client = await_promotion(standby)

    nodes = Members(client, raylet).nodes()
    states = {key: node.state for key, node in nodes.items()}
    assert states == {old_head: GcsNodeInfo.DEAD, new_head: GcsNodeInfo.ALIVE}
    wait_until(lambda: client.call("CheckAlive").is_leader, "its head is told that it leads")
    wait_until(lambda: raylet.requests["NotifyGCSRestart"], "its raylet is told to fetch")
    [order] = wait_until(lambda: old_raylet.requests["ShutdownRaylet"], "the old raylet is ended")
    assert not node_manager_pb2.ShutdownRayletRequest.FromString(order).graceful
    old_raylet.close()
    line = {"channel_type": pubsub_pb2.RAY_LOG_CHANNEL, "log_batch_message": {"lines": ["hi"]}}
    client.call(logs + "GcsPublish", pub_messages=[line])
    [message] = client.call(logs + "GcsSubscriberPoll", subscriber_id=state.SUBSCRIBER).pub_messages
    assert message.log_batch_message.lines == ["hi"]


def test_an_operator_sees_the_roles_and_hands_over(heads):
    leader = heads.start(lease="10s")
    assert "No standby is up to date" in gcs(leader, "failover").stderr
    standby = heads.start()
    wait_until(lambda: leadership(leader)["standbys"], "the standby has reported")
    epoch = leadership(leader)["epoch"]

    assert [gcs(each, "leader").returncode for each in (leader, standby)] == [0, 1]
    assert [http_get(each, "/leader")[0] for each in (leader, standby)] == [200, 503]
    assert f"{standby.address} (its copy is " in gcs(leader, "status").stdout
    assert f"standby for {leader.address}, epoch {epoch}" in gcs(standby, "status").stdout
    assert "lean_gcs_standbys 1.0" in http_get(leader, "/metrics")[1]
    assert "lean_gcs_leader 0.0" in http_get(standby, "/metrics")[1]
    assert f"--address {leader.address}" in gcs(standby, "memory").stderr

    handed = json.loads(gcs(leader, "failover", "--json").stdout)

    assert handed["leader"] == standby.address
    assert handed["epoch"] > epoch
    assert leader.process.wait(30) == 75
    assert http_get(standby, "/leader")[0] == 200


def test_a_handover_that_no_standby_takes_is_undone(heads):
    leader, standby = heads.start_pair()
    client = leader.connect()
    standby.kill()

    client.admin("Failover")

    wait_until(lambda: "goes on leading" in leader.log, "it has waited")
    state.put(client, b"key")
    assert leadership(leader)["holds_lease"]


def test_a_leader_that_is_stopped_resigns(heads, redis):
    leader = heads.start(lease="15s")

    leader.process.send_signal(signal.SIGTERM)

    assert leader.process.wait(30) == 0
    assert redis.client.hget("RAYdefault@LEAN_GCS", "lease_ms") == b"0"


def test_a_head_without_election_is_the_leader_and_has_no_standby(server):
    assert gcs(server, "leader").returncode == 0
    assert "runs without RAY_ENABLE_GCS_LEADER_ELECTION" in gcs(server, "failover").stderr


def test_election_is_refused_without_what_it_needs(new_server, new_redis):
    assert "RAY_REDIS_ADDRESS is not set" in refusal(new_server(environment=ELECTION))

    redis = new_redis(f"user ray on >{PASSWORD} ~* +@all -watch -wait -setrange")
    flags = [*redis.flags, "--redis_username=ray", f"--redis_password={PASSWORD}"]
    assert "run SETRANGE, WAIT, WATCH on" in refusal(new_server(flags=flags, environment=ELECTION))

    with pytest.raises(StartupError, match=r"a head of Ray 2\.60\.1 cannot stand by"):
        load_ray_config("", ELECTION, "2.60.1")
    only_in_config = base64.b64encode(b'{"ENABLE_GCS_LEADER_ELECTION": true}').decode()
    with pytest.raises(StartupError, match="Set RAY_ENABLE_GCS_LEADER_ELECTION=1"):
        load_ray_config(only_in_config, {})


def test_a_head_is_told_of_its_promotion_only_once_its_channels_have_reconnected():
    world, path = World(), "/ray.rpc.NodeInfoGcsService/CheckAlive"
    routes = cluster_routes(world.env, world.cluster, world.server.governor, "session")
    tell_of_promotion_late(world.env.clock, routes)

    answers = []
    for _ in range(2):
        world.run(1.2)
        reply = routes[path].handler(CheckAliveRequest(), None)
        answers.append((reply.HasField("is_leader"), reply.is_leader))

    assert answers == [(True, False), (True, True)]
