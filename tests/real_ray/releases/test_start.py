"""How a start goes beside this release of Ray."""

import grpc
import pytest
import ray
from ray.core.generated import autoscaler_pb2, gcs_service_pb2

from benchmarks.harness.redis_server import free_port
from tests.real_ray.harness import Cluster, StartedCluster
from tests.real_ray.recovery import steps

RELEASE = tuple(map(int, ray.__version__.split(".")[:2]))
RAY_START = ("gcs", "run", "--", "ray", "start", "--head", "--include-dashboard=false")


def code_of(address, path, token=None):
    metadata = [("authorization", f"Bearer {token}")] if token else []
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        return channel.unary_unary(path).future(b"", metadata=metadata, timeout=5).code()


@pytest.mark.slow
def test_with_rays_defaults_a_head_starts_and_survives_a_crash(sandbox):
    wants_token = RELEASE >= (2, 61)
    if not wants_token:
        (sandbox.home / ".ray/auth_token").unlink()
    assert f"Ray: {ray.__version__}" in sandbox.run("gcs", "doctor").stdout
    cluster = StartedCluster(sandbox)
    cluster.start_head("--num-cpus=1")

    code = code_of(cluster.address, "/ray.rpc.NodeInfoGcsService/GetClusterId")
    assert code == (grpc.StatusCode.UNAUTHENTICATED if wants_token else grpc.StatusCode.OK)
    with cluster.driver() as driver:
        before = driver.call(steps.leave_detached_work)
        cluster.crash_server()
        driver.call(steps.use_a_new_actor)
        assert driver.call(steps.describe_detached_work) == before
    sandbox.run("gcs", "status", f"--address={cluster.address}")


def test_gcs_serve_answers_every_method_of_this_release_and_checks_tokens(sandbox):
    sandbox.environment["RAY_AUTH_MODE"] = "token"
    server = Cluster(sandbox, f"127.0.0.1:{(port := free_port())}")
    options = (f"--port={port}", f"--storage-path={sandbox.home / 'store'}")
    sandbox.start("gcs", "serve", f"--ray-version={ray.__version__}", *options)
    paths = [
        f"/{service.full_name}/{method.name}"
        for module in (gcs_service_pb2, autoscaler_pb2)
        for service in module.DESCRIPTOR.services_by_name.values()
        for method in service.methods
    ]
    with server.serving():
        codes = {path: code_of(server.address, path, sandbox.token) for path in paths}
        assert [path for path in paths if codes[path] == grpc.StatusCode.UNIMPLEMENTED] == []
        assert code_of(server.address, paths[0], "wrong") == grpc.StatusCode.UNAUTHENTICATED


def test_a_failed_start_shows_its_cause_before_ray_calls_the_server(sandbox):
    sandbox.environment["GCS_SERVER_MEMORY_BUDGET"] = "plenty"
    result = sandbox.run(*RAY_START, f"--port={free_port()}", check=False)
    assert result.returncode != 0
    assert "lean-gcs did not start" in result.stdout
    assert "plenty" in result.stdout
    assert "Failed to connect to GCS" not in result.stdout


@pytest.mark.skipif(RELEASE >= (2, 57), reason="This release finds its session in a folder")
def test_a_durable_folder_is_refused_with_what_to_use_instead(sandbox):
    sandbox.environment["RAY_gcs_storage_path"] = str(sandbox.home / "volume")
    result = sandbox.run(*RAY_START, f"--port={free_port()}", check=False)
    assert result.returncode != 0
    assert "set RAY_REDIS_ADDRESS" in result.stdout
