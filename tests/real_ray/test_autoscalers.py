"""Both of Ray's autoscalers, with machines from `local_provider`."""

import json

import pytest
import ray
from ray.util.placement_group import placement_group, remove_placement_group

from tests.real_ray.actors import Counter
from tests.real_ray.harness import Cluster, kept, wait_until
from tests.real_ray.local_provider import HEAD_ID, HEAD_TYPE, identity, provider_config
from tests.real_ray.test_ray_start import free_ports

# Each kind of demand fits only its own kind of machine, so each must be seen for itself.
KINDS = ("for_task", "for_actor", "for_group")
ANY_PORTS = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]


def start_head(sandbox, version):
    port, client_port = free_ports(2)
    address = f"127.0.0.1:{port}"
    node_types = {
        kind: {"resources": {"CPU": 1, kind: 1}, "node_config": {}, "max_workers": 1}
        for kind in KINDS
    }
    node_types[HEAD_TYPE] = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
    config = {
        "cluster_name": "local",
        "provider": provider_config(address),
        "available_node_types": node_types,
        "head_node_type": HEAD_TYPE,
        "max_workers": len(KINDS),
        "idle_timeout_minutes": 0.05,
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{
            f"{step}_commands": []
            for step in ("initialization", "setup", "head_setup", "worker_setup")
        },
        "head_start_ray_commands": [],
        "worker_start_ray_commands": [],
    }
    (sandbox.home / "autoscaling.json").write_text(json.dumps(config))
    # In Ray 2.59 and 2.60, a token file makes `ray start` want it, but not a driver.
    sandbox.environment["RAY_AUTH_MODE"] = "token"
    sandbox.environment["AUTOSCALER_UPDATE_INTERVAL_S"] = "1"
    sandbox.environment["RAY_enable_autoscaler_v2"] = str(int(version == "v2"))
    sandbox.run(
        *("env", *map("=".join, identity(HEAD_ID, HEAD_TYPE).items())),
        *("gcs", "run", "--", "ray", "start", "--head", f"--port={port}", "--num-cpus=0"),
        *("--include-dashboard=false", f"--ray-client-server-port={client_port}", *ANY_PORTS),
        f"--autoscaling-config={sandbox.home / 'autoscaling.json'}",
    )
    return Cluster(sandbox, address)


def make_demands():
    task = ray.remote(resources={"for_task": 1})(lambda: "done").remote()
    kept().actor = Counter.options(resources={"for_actor": 1}).remote()
    kept().group = placement_group([{"for_group": 1}])
    assert ray.get([task, kept().actor.increment.remote()], timeout=60) == ["done", 1]
    assert kept().group.wait(60)


def live_kinds():
    return {kind for kind in KINDS if kind in ray.cluster_resources()}


@pytest.mark.parametrize(
    ("version", "its_calls"),
    [
        ("v1", []),
        ("v2", ["ReportAutoscalingState", "GetClusterStatus"]),
    ],
    ids=["v1", "v2"],
)
@pytest.mark.slow
def test_it_adds_nodes_for_demand_and_drains_only_idle_ones(sandbox, version, its_calls):
    cluster = start_head(sandbox, version)
    calls = ["GetClusterResourceState", "DrainNode", "UnregisterNode", *its_calls]
    with cluster.serving(*calls), cluster.driver() as driver:
        driver.call(make_demands)
        busy = {"for_actor", "for_group"}
        wait_until(lambda: driver.call(live_kinds) == busy, "the task's node is drained")
        assert "1 for_actor" in sandbox.run("ray", "status", "--address", cluster.address).stdout
        assert driver.call(lambda: ray.get(kept().actor.increment.remote())) == 2

        driver.call(lambda: (ray.kill(kept().actor), remove_placement_group(kept().group)))
        wait_until(lambda: not driver.call(live_kinds), "the other nodes are drained")
    assert cluster.status()["counters"].get("node_failures", 0) == 0
