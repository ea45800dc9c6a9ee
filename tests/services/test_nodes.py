import json
import os

import grpc
import pytest
from ray.core.generated.common_pb2 import NodeDeathInfo
from ray.core.generated.gcs_pb2 import GcsNodeInfo
from ray.core.generated.node_manager_pb2 import ShutdownRayletRequest

from tests.real_ray.harness import wait_until
from tests.wire.members import with_server

QUICK_CHECKS = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 20,
    "health_check_failure_threshold": 2,
}


def test_listings_select_filter_and_count(client, members):
    head = members.node(is_head_node=True, node_name="head", labels={"zone": "a"})
    worker, gone = members.node(node_name="worker"), members.node(node_name="gone")
    members.remove_node(gone)

    assert list(members.nodes()) == [head, worker, gone]
    assert dict(members.nodes()[head].labels) == {"zone": "a"}
    assert list(members.nodes(state_filter="ALIVE")) == [head, worker]
    assert list(members.nodes(state_filter="DEAD")) == [gone]
    assert list(members.nodes(node_selectors=[{"is_head_node": False}])) == [worker, gone]
    either = [{"node_name": "head"}, {"node_id": gone}]
    assert list(members.nodes(node_selectors=either)) == [head, gone]
    assert not members.nodes(node_selectors=[{"node_id": gone}], state_filter="ALIVE")
    assert not members.nodes(node_selectors=[{}])
    cut = client.call("GetAllNodeInfo", limit=1)
    assert (len(cut.node_info_list), cut.total, cut.num_filtered) == (1, 3, 2)
    addresses = client.call("GetAllNodeAddressAndLiveness", node_ids=[gone, head]).node_info_list
    assert [(each.node_id, each.state) for each in addresses] == [(gone, 1), (head, 0)]
    alive = client.call("CheckAlive", node_ids=[gone, head, os.urandom(28)]).raylet_alive
    assert alive == [False, True, False]


def test_a_dead_node_stays_dead_with_its_first_reason(server, members):
    node = members.node()
    members.remove_node(node, message="first")
    members.remove_node(node, message="second")
    members.node(node_id=node)
    server.kill()
    server.start()
    members.client = server.connect()
    [record] = members.client.call("GetAllNodeInfo").node_info_list
    assert (record.state, record.death_info.reason_message) == (GcsNodeInfo.DEAD, "first")


def test_a_new_head_replaces_the_old_one_but_a_repeat_does_not(members):
    old = members.node(is_head_node=True)
    members.node(node_id=old, is_head_node=True)
    assert list(members.nodes(state_filter="ALIVE")) == [old]
    new = members.node(is_head_node=True)
    assert list(members.nodes(state_filter="ALIVE")) == [new]


@with_server(ray_config=QUICK_CHECKS)
def test_only_an_unexpected_death_is_an_event(server, members, peer):
    members.remove_node(members.node())
    node = members.node()
    peer.answers["Check"] = grpc.StatusCode.NOT_FOUND
    wait_until(lambda: node in members.nodes(state_filter="DEAD"), "the node is dead")
    assert members.nodes()[node].death_info.reason == NodeDeathInfo.UNEXPECTED_TERMINATION
    lines = (server.folder / "logs/events/event_GCS.log").read_text().splitlines()
    [event] = map(json.loads, lines)
    assert (event["label"], event["custom_fields"]["node_id"]) == ("RAY_NODE_REMOVED", node.hex())


@with_server(ray_config=QUICK_CHECKS)
def test_a_node_that_vanishes_after_its_preemption_deadline_was_preempted(client, members, peer):
    peer.answers["DrainRaylet"] = b"\x08\x01"
    node = members.node()
    drain = {"reason": "DRAIN_NODE_REASON_PREEMPTION", "reason_message": "spot"}
    client.call("AutoscalerStateService/DrainNode", node_id=node, deadline_timestamp_ms=1, **drain)
    peer.answers["Check"] = grpc.StatusCode.NOT_FOUND
    wait_until(lambda: members.nodes(state_filter="DEAD"), "the node is dead")
    death = members.nodes()[node].death_info
    assert (death.reason, death.reason_message) == (death.AUTOSCALER_DRAIN_PREEMPTED, "spot")


def test_a_drain_shuts_the_raylet_down_and_echoes_every_id(client, members, peer):
    targets = [members.node(), os.urandom(28)]
    data = [{"node_id": each} for each in targets]
    reply = client.call("NodeInfoGcsService/DrainNode", drain_node_data=data)
    assert [each.node_id for each in reply.drain_node_status] == targets
    [request] = wait_until(lambda: peer.requests["ShutdownRaylet"], "the raylet is told")
    assert ShutdownRayletRequest.FromString(request).graceful
    assert list(members.nodes(state_filter="ALIVE")) == targets[:1]


def test_a_node_with_a_short_id_is_refused(members):
    with pytest.raises(grpc.RpcError) as refusal:
        members.node(node_id=b"short")
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert not members.nodes()


@with_server(
    settings={"SWEEP_INTERVAL": "50ms"}, ray_config={"maximum_gcs_dead_node_cached_count": 1}
)
def test_the_list_of_addresses_follows_deaths_and_expiries(client, members):
    def states():
        listing = client.call("GetAllNodeAddressAndLiveness").node_info_list
        return {node.node_id: node.state for node in listing}

    first, second = members.node(), members.node()
    assert states() == {first: 0, second: 0}
    members.remove_node(first)
    assert states() == {first: 1, second: 0}
    members.remove_node(second)
    wait_until(lambda: states() == {second: 1}, "the first has expired")
