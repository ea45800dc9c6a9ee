"""The server's start and end, as Ray and an operator see them."""

import base64
import json
import re
import signal
import socket
import subprocess
import sys

import grpc
import psutil
import pytest

from tests.real_ray.harness.waiting import wait_until
from tests.wire.server import REPOSITORY, Client

LOG_LINE = (
    r"\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} [IWEC] \d+ \d+\] \(gcs_server\) \w+\.py:\d+: .+\n"
)


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        ({"environment": {"RAY_AUTH_TOKEN": ""}}, ["no token", "ray get-auth-token"]),
        ({"environment": {"RAY_AUTH_MODE": "tokens"}}, ["RAY_AUTH_MODE", "'tokens'"]),
        ({"environment": {"RAY_AUTH_MODE": "k8s"}}, ["KUBERNETES_SERVICE_HOST is not set"]),
        ({"environment": {"RAY_USE_TLS": "1"}}, ["RAY_TLS_SERVER_KEY"]),
        ({"settings": {"MEMORY_BUDGET": "lots"}}, ["GCS_SERVER_MEMORY_BUDGET", "'lots'", "256MiB"]),
        ({"settings": {"MEMORY_BUDGIT": "1GiB"}}, ["BUDGIT", "GCS_SERVER_MEMORY_BUDGET?"]),
        ({"flags": ["--config_list=%%%"]}, ["--config_list"]),
        ({"flags": ["--colour=red"]}, ["Unknown flag --colour"]),
        ({"ray_config": {"health_check_period_ms": "soon"}}, ["health_check_period_ms"]),
        (
            {"ray_config": {"ENABLE_K8S_TOKEN_AUTH": True, "AUTH_MODE": "disabled"}},
            ["RAY_AUTH_MODE=token"],
        ),
    ],
)
def test_a_start_that_cannot_work_gets_one_line(new_server, options, fragments):
    server = new_server(**options)

    assert not server.try_start()

    assert server.process.returncode == 1
    assert re.fullmatch(LOG_LINE, server.errors)
    assert all(fragment in server.errors for fragment in fragments), server.errors
    assert not (server.folder / "lean_gcs").exists()


@pytest.mark.parametrize(
    "change",
    ["del cygrpc.SendMessageOperation", "cygrpc.Server = lambda: None", "cygrpc.Call = object"],
)
def test_a_grpcio_that_lacks_what_we_use_gets_one_line(new_server, tmp_path, change):
    (tmp_path / "sitecustomize.py").write_text(f"from grpc._cython import cygrpc\n{change}\n")
    server = new_server(environment={"PYTHONPATH": f"{REPOSITORY}:{tmp_path}"})

    assert not server.try_start()

    assert re.fullmatch(LOG_LINE, server.errors)
    assert f"grpcio {grpc.__version__} lacks" in server.errors
    assert "'grpcio>=1.66," in server.errors


def test_packages_on_the_users_pythonpath_do_not_replace_ours(new_server, tmp_path):
    for name in ("grpc", "uvloop"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('built for another Python')")
    server = new_server(environment={"PYTHONPATH": f"{tmp_path}:{REPOSITORY}"}).start()

    assert server.connect().call("GetClusterId").cluster_id


def test_a_port_in_use_gets_one_line(new_server):
    server = new_server()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server.port = taken.getsockname()[1]
        assert not server.try_start()

    assert re.fullmatch(LOG_LINE, server.errors)
    assert f"port {server.port} is in use" in server.errors


def test_a_started_server_leaves_what_ray_looks_for(new_server):
    config = {"a_raylets_key": 1, "enable_autoscaler_v2": True}
    server = new_server(ray_config=config, flags=["--node-id=" + "ab" * 28]).start()
    client, process = server.connect(), psutil.Process(server.process.pid)

    def stored(namespace, key):
        return client.call("InternalKVGet", namespace=namespace, key=key).value

    assert (server.folder / f"gcs_server_port_{'ab' * 28}").read_text() == str(server.port)
    assert json.loads(client.call("GetInternalConfig").config) == config
    assert stored(b"", b"gcs_pid") == b"%d" % process.pid
    assert stored(b"cluster", b"ray_cluster_id") == client.call("GetClusterId").cluster_id
    assert stored(b"__autoscaler", b"__autoscaler_v2_enabled") == b"1"
    assert (server.folder / "logs/events/event_GCS.log").exists()
    assert process.name() == "gcs_server"
    assert all("127.0.0.1" in c.laddr.ip for c in process.net_connections())
    assert re.fullmatch(f"({LOG_LINE})+", server.log)
    assert server.errors == ""


def test_sigterm_ends_it_cleanly_with_calls_open(server, client):
    poll = client.start("ControlPlanePubSubGcsService/GcsSubscriberPoll", subscriber_id=bytes(28))
    wait_until(lambda: client.status()["slots"]["parked"], "the poll is parked")

    server.process.send_signal(signal.SIGTERM)

    assert server.process.wait(30) == 0
    assert poll.code().name == "UNAVAILABLE"
    assert server.errors == ""


def test_serving_imports_no_command_line_profiler_or_ray(new_server):
    server = new_server(environment={"PYTHONPROFILEIMPORTTIME": "1"}).start()

    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in server.errors.splitlines()
    }

    assert "uvloop" in imported
    assert not imported & {"ray", "click", "rich", "memray", "redis", "prometheus_client"}


def test_gcs_serve_takes_settings_from_flags_over_variables_over_the_file(new_server, tmp_path):
    environment = new_server(
        settings={"MEMORY_BUDGET": "300MiB", "MAX_CONCURRENT_CALLS": 5}
    ).environment
    (tmp_path / "gcs.toml").write_text('memory_budget = "1GiB"\nactor_concurrency = 3\n')
    no_config = "--config_list=" + base64.b64encode(b"{}").decode()
    command = [sys.executable, "-c", "from gcs.cli.main import main; main()", "serve", "--port=0"]
    command += ["--storage-path", tmp_path / "store", "--config", tmp_path / "gcs.toml"]
    command += ["--max-concurrent-calls", "9", "--", no_config]

    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r"port (\d+)", process.stdout.readline())[1]
            status = Client(f"127.0.0.1:{port}", environment["RAY_AUTH_TOKEN"]).status()
        finally:
            process.terminate()

    assert status["slots"]["total"] == 9
    assert status["memory"]["budget_bytes"] == 300 << 20
    assert status["queues"]["actors"]["concurrency"] == 3
    assert process.returncode == 0
