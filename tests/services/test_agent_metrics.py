import grpc
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.real_ray.harness import wait_until
from tests.wire.members import with_server

OFTEN = {"metrics_report_interval_ms": 100}


def points(request, name):
    [resource] = ExportMetricsServiceRequest.FromString(request).resource_metrics
    [metric] = [each for each in resource.scope_metrics[0].metrics if each.name == name]
    return getattr(metric, metric.WhichOneof("data")).data_points


@with_server(ray_config=OFTEN, flags=["--session-name=monday"])
def test_gauges_go_to_the_heads_agent_with_rays_labels(members, peer):
    members.job()
    members.node(is_head_node=True, metrics_agent_port=peer.port)
    first = wait_until(lambda: peer.requests["Export"], "metrics arrive")[0]
    [point] = points(first, "running_jobs")
    labels = {each.key: each.value.string_value for each in point.attributes}
    assert point.as_double == 1
    assert (labels["Component"], labels["SessionName"]) == ("gcs_server", "monday")


@with_server(ray_config=OFTEN)
def test_a_count_is_delivered_once_even_if_the_agent_was_down(server, client, members, peer):
    exports = peer.requests["Export"]
    peer.answers["Export"] = grpc.StatusCode.UNAVAILABLE
    client.call("MarkJobFinished", job_id=members.job())
    members.node(is_head_node=True, metrics_agent_port=peer.port)
    wait_until(lambda: "takes no metrics" in server.log, "the server has said so")
    del peer.answers["Export"]

    def deltas():
        return [points(each, "finished_jobs")[0].as_double for each in list(exports)]

    wait_until(lambda: deltas()[-2:] == [0, 0], "the count has been delivered")
    assert deltas() == sorted(deltas(), reverse=True)
    assert deltas()[5] == 1
    assert server.log.count("takes no metrics") == 1


@with_server(ray_config=OFTEN)
def test_each_call_and_write_is_in_one_histogram(members, peer):
    members.node(is_head_node=True, metrics_agent_port=peer.port)
    for _ in range(3):
        members.job()

    def total(name, *wanted):
        return sum(
            sum(point.bucket_counts)
            for export in list(peer.requests["Export"])
            for point in points(export, name)
            if {each.value.string_value for each in point.attributes} >= set(wanted)
        )

    method = "JobInfoGcsService.grpc_server.AddJob"
    wait_until(lambda: total("grpc_server_req_process_time_ms", method) >= 3, "they arrive")
    exports = len(peer.requests["Export"])
    wait_until(lambda: len(peer.requests["Export"]) > exports + 1, "more exports arrive")

    assert total("grpc_server_req_process_time_ms", method) == 3
    assert total("gcs_storage_operation_latency_ms", "Put", "JOB") == 3
    assert len(points(peer.requests["Export"][-1], "job_duration_s")) == 3
