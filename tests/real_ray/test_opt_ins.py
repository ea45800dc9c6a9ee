"""Settings of Ray's that are off by default: TLS, and task events through the aggregator."""

import grpc
import pytest
import ray
from ray._common.tls_utils import generate_self_signed_tls_certs
from ray.cluster_utils import Cluster as RayNodes
from ray.util import state
from ray.util.placement_group import placement_group

from gcs.admin_client import fetch_status
from tests.real_ray.actors import Counter, in_bundle
from tests.real_ray.harness import RayCluster, RemotePython, kept, wait_until
from tests.real_ray.tools.test_dashboard import head_metrics_url, sum_by_state


def launcher(sandbox):
    return RemotePython(sandbox, launcher=("gcs", "run", "--"))


def use_two_nodes(token):
    kept().nodes = nodes = RayNodes()
    options = {"include_dashboard": False, "dashboard_port": 0, "dashboard_agent_listen_port": 0}
    nodes.add_node(num_cpus=0, _system_config={"metrics_report_interval_ms": 1000}, **options)
    second = nodes.add_node(num_cpus=1)
    ray.init(address=nodes.address)
    # Placing these takes calls from the server to a raylet and to a worker.
    group = placement_group([{"CPU": 1}])
    actor = Counter.options(num_cpus=1, scheduling_strategy=in_bundle(group, 0)).remote()
    assert ray.get(actor.node_id.remote(), timeout=60) == second.node_id
    assert fetch_status(nodes.address)["calls"]["CreateActor"] == 1
    url = head_metrics_url()
    wait_until(lambda: sum_by_state(url, token, "ray_actors", Source="gcs"), "metrics arrive")
    return nodes.address


def test_a_cluster_runs_under_mutual_tls(sandbox):
    with RemotePython(sandbox) as python:
        certificate, key = python.call(generate_self_signed_tls_certs)
    for name, text in {
        "SERVER_CERT": certificate,
        "CA_CERT": certificate,
        "SERVER_KEY": key,
    }.items():
        (sandbox.home / name).write_text(text)
        sandbox.environment[f"RAY_TLS_{name}"] = str(sandbox.home / name)
    sandbox.environment["RAY_USE_TLS"] = "1"
    address = launcher(sandbox).call(use_two_nodes, sandbox.token)

    with (
        grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as plain,
        pytest.raises(grpc.RpcError) as refusal,
    ):
        plain.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=30)
    assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
    assert (sandbox.logs / "gcs_server.err").read_text() == ""


TO_THE_SERVER = {"RAY_DASHBOARD_AGGREGATOR_AGENT_PUBLISH_EVENTS_TO_GCS": "1"}
RECORDER = {"RAY_enable_ray_task_event_recorder": "1"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "route",
    [TO_THE_SERVER, TO_THE_SERVER | RECORDER, {"RAY_enable_task_events_to_dashboard_head": "1"}],
    ids=["server", "recorder", "dashboard"],
)
def test_task_events_arrive_through_the_aggregator(sandbox, route):
    def run_and_list():
        ray.get(ray.remote(lambda: None).options(name="relayed").remote())
        counter = Counter.remote()  # If it died now, its call could be marked failed first.
        pid = ray.get(counter.pid.remote())

        def finished():
            tasks = state.list_tasks(filters=[("state", "=", "FINISHED")], detail=True)
            return {task.name: task for task in tasks}

        wait_until(lambda: finished().keys() >= {"relayed", "Counter.pid"}, "both are listed")
        wait_until(lambda: finished()["Counter.pid"].worker_pid, "the actor has reported too")
        call = finished()["Counter.pid"]
        assert (call.type, call.func_or_class_name, call.worker_pid) == (
            "ACTOR_TASK",
            "Counter.pid",
            pid,
        )

    sandbox.environment |= {
        "RAY_enable_core_worker_task_event_to_gcs": "0",
        "RAY_enable_core_worker_ray_event_to_aggregator": "1",
        **route,
    }
    cluster = RayCluster(sandbox, num_cpus=1, include_dashboard=True)
    served = "AddEvents" if route.keys() >= TO_THE_SERVER.keys() else "CreateActor"
    with cluster.serving(served), cluster.driver() as driver:
        driver.call(run_and_list)
    assert cluster.status()["calls"]["AddTaskEventData"] == 0
