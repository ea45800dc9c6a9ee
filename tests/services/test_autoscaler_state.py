"""What the autoscalers and Serve read about resources and demand, and what they may ask for."""

import os

import grpc
import pytest
from ray.core.generated import autoscaler_pb2, node_manager_pb2

from tests.real_ray.harness import wait_until
from tests.wire.members import with_server

ALWAYS_FRESH = {"gcs_pull_resource_loads_period_milliseconds": 0}
DRAIN = "AutoscalerStateService/DrainNode"


def load(*demands, **fields):
    queues = {"resource_load_by_shape": {"resource_demands": demands}}
    return node_manager_pb2.GetResourceLoadReply(resources=queues | fields)


def state(client, **request):
    return client.call("GetClusterResourceState", **request).cluster_resource_state


def pending(client):
    requests = state(client).pending_resource_requests
    return {tuple(each.request.resources_bundle): each.count for each in requests}


def refusal(client, method, **request):
    with pytest.raises(grpc.RpcError) as error:
        client.call(method, **request)
    return error.value.code(), error.value.details()


def test_totals_cover_live_nodes_without_zeros(client, members):
    node = members.node(resources_total={"CPU": 2.5, "GPU": 0})
    members.remove_node(members.node(resources_total={"CPU": 64}))
    [total] = client.call("GetAllTotalResources").resources_list
    [free] = client.call("GetAllAvailableResources").resources_list
    assert (total.node_id, dict(total.resources_total)) == (node, {"CPU": 2.5})
    assert (free.node_id, dict(free.resources_available)) == (node, {"CPU": 2.5})


@with_server(ray_config=ALWAYS_FRESH)
def test_queued_demand_is_summed_over_live_nodes_and_polled_only_for_readers(client, members, peer):
    peer.answers["GetResourceLoad"] = load(
        {"shape": {"CPU": 1}, "num_ready_requests_queued": 1, "backlog_size": 4},
        {"shape": {"GPU": 1}, "num_infeasible_requests_queued": 2},
    )
    first, _ = members.node(), members.node()
    assert not peer.requests["GetResourceLoad"]
    wait_until(lambda: pending(client) == {("CPU",): 10, ("GPU",): 4}, "both nodes have answered")
    usage = client.call("GetAllResourceUsage").resource_usage_data
    assert len(usage.batch) == 2
    assert [each.backlog_size for each in usage.resource_load_by_shape.resource_demands] == [8, 0]
    members.remove_node(first)
    assert pending(client) == {("CPU",): 5, ("GPU",): 2}


@with_server(ray_config=ALWAYS_FRESH)
def test_a_node_is_running_idle_draining_and_dead(client, members, peer):
    def node_state():
        [only] = state(client).node_states
        return only

    peer.answers["GetResourceLoad"] = grpc.StatusCode.UNAVAILABLE
    node = members.node(resources_total={"CPU": 4}, instance_id="i-1", labels={"zone": "a"})
    silent = node_state()
    assert (silent.status, dict(silent.total_resources)) == (autoscaler_pb2.RUNNING, {"CPU": 4})
    assert (silent.instance_id, dict(silent.labels)) == ("i-1", {"zone": "a"})

    peer.answers["GetResourceLoad"] = load(idle_duration_ms=5000)
    wait_until(lambda: node_state().status == autoscaler_pb2.IDLE, "it is idle")
    assert node_state().idle_duration_ms >= 5000

    peer.answers["DrainRaylet"] = node_manager_pb2.DrainRayletReply(is_accepted=True)
    assert client.call(DRAIN, node_id=node, deadline_timestamp_ms=123).is_accepted
    assert node_state().status == autoscaler_pb2.DRAINING
    [draining] = client.call("GetDrainingNodes").draining_nodes
    assert (draining.node_id, draining.draining_deadline_timestamp_ms) == (node, 123)

    members.remove_node(node)
    assert (node_state().status, node_state().instance_id) == (autoscaler_pb2.DEAD, "i-1")


def test_a_refused_drain_is_relayed_and_leaves_the_node_alone(client, members, peer):
    peer.answers["DrainRaylet"] = node_manager_pb2.DrainRayletReply(rejection_reason_message="busy")
    node = members.node()
    reply = client.call(DRAIN, node_id=node, reason="DRAIN_NODE_REASON_IDLE_TERMINATION")
    assert (reply.is_accepted, reply.rejection_reason_message) == (False, "busy")
    assert not client.call("GetDrainingNodes").draining_nodes
    assert client.call(DRAIN, node_id=os.urandom(28)).is_accepted
    negative = refusal(client, DRAIN, node_id=node, deadline_timestamp_ms=-1)
    assert negative == (grpc.StatusCode.ABORTED, "Invalid")


def test_a_resize_is_forwarded_to_a_live_raylet(client, members, peer):
    resize = "ResizeRayletResourceInstances"
    peer.answers["ResizeLocalResourceInstances"] = (
        node_manager_pb2.ResizeLocalResourceInstancesReply(total_resources={"CPU": 8})
    )
    reply = client.call(resize, node_id=members.node(), resources={"CPU": 8})
    assert dict(reply.total_resources) == {"CPU": 8}
    assert refusal(client, resize, node_id=os.urandom(28))[1] == "NotFound"
    assert refusal(client, resize, node_id=b"short")[1] == "InvalidArgument"


def test_a_waiting_group_is_a_gang_request(client, members):
    job_id = members.job()
    group_id = os.urandom(14) + job_id
    bundles = [
        {
            "bundle_id": {"placement_group_id": group_id, "bundle_index": index},
            "unit_resources": {"GPU": 1},
        }
        for index in range(2)
    ]
    spec = {"placement_group_id": group_id, "bundles": bundles, "creator_job_id": job_id}
    client.call("CreatePlacementGroup", placement_group_spec={**spec, "strategy": "STRICT_SPREAD"})

    [gang] = state(client).pending_gang_resource_requests
    assert gang.details == f"{group_id.hex()}:STRICT_SPREAD|PENDING"
    assert [dict(each.resources_bundle) for each in gang.requests] == [{"GPU": 1}] * 2
    [constraint] = gang.requests[0].placement_constraints
    assert constraint.anti_affinity.label_name == f"_PG_{group_id.hex()}"
    client.call("RemovePlacementGroup", placement_group_id=group_id)
    assert not state(client).pending_gang_resource_requests


def test_a_stale_report_is_ignored(client):
    for version in (5, 4):
        client.call(
            "ReportAutoscalingState", autoscaling_state={"autoscaler_state_version": version}
        )
    status = client.call("GetClusterStatus")
    assert status.autoscaling_state.autoscaler_state_version == 5
    assert status.cluster_resource_state.last_seen_autoscaler_state_version == 5


def test_requested_resources_and_rising_versions_outlast_a_crash(server, client):
    wanted = {"resource_requests": [{"request": {"resources_bundle": {"CPU": 1}}, "count": 9}]}
    client.call("RequestClusterResourceConstraint", cluster_resource_constraint=wanted)
    seen = max(state(client).cluster_resource_state_version for _ in range(3))
    server.kill()
    after = state(server.start().connect(), last_seen_cluster_resource_state_version=seen)
    assert after.cluster_resource_state_version > seen
    assert after.cluster_resource_constraints[0].resource_requests[0].count == 9


@with_server(ray_config={"enable_infeasible_task_early_exit": True})
def test_infeasible_tasks_are_cancelled_if_ray_is_set_to(client, members, peer):
    shapes = [{"GPU": 1}, {"TPU": 1}]
    demands = ({"shape": shape, "num_infeasible_requests_queued": 1} for shape in shapes)
    peer.answers["GetResourceLoad"] = load(*demands)
    members.node()
    wait_until(lambda: pending(client), "the demand is seen")
    hopeless = {"infeasible_resource_requests": [{"resources_bundle": {"TPU": 1}}]}
    client.call("ReportAutoscalingState", autoscaling_state=hopeless)
    [sent] = wait_until(lambda: peer.requests["CancelLeasesWithResourceShapes"], "it is cancelled")
    request = node_manager_pb2.CancelLeasesWithResourceShapesRequest.FromString(sent)
    assert [dict(each.resource_shape) for each in request.resource_shapes] == [{"TPU": 1}]
