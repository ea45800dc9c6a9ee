"""`ray start --head` and `ray stop`.

`ray stop` kills every Ray process that it can see, so each scenario runs in its own PID namespace.
"""

import os
import socket

import psutil
import pytest
import ray

from tests.real_ray.actors import Counter
from tests.real_ray.harness import Cluster, Sandbox, isolated_python, wait_until


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def start_use_and_stop(stop_options):
    assert psutil.pids() == [1, os.getpid()], "`ray stop` could reach other people's processes"
    port, client_port = free_ports(2)
    with Sandbox() as sandbox:
        sandbox.run(
            *("gcs", "run", "--", "ray", "start", "--head", f"--port={port}", "--num-cpus=1"),
            *("--include-dashboard=false", f"--ray-client-server-port={client_port}"),
            *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
        )
        cluster = Cluster(sandbox, f"127.0.0.1:{port}")
        with cluster.serving("CreateActor", "MarkJobFinished"), cluster.driver() as driver:
            assert driver.call(lambda: ray.get(Counter.remote().increment.remote())) == 1

        report = sandbox.run("ray", "stop", *stop_options).stdout
        assert "Stopped all" in report
        wait_until(lambda: psutil.pids() == [1, os.getpid()], "nothing is left", timeout_s=30)
        assert "restarting" not in (sandbox.logs / "gcs_server.out").read_text()
        assert (sandbox.logs / "gcs_server.err").read_text() == ""


@pytest.mark.parametrize(
    "stop_options",
    [
        pytest.param([], id="graceful"),
        pytest.param(["--force"], id="forced", marks=pytest.mark.slow),
    ],
)
def test_ray_start_serves_drivers_and_ray_stop_leaves_nothing(sandbox, stop_options):
    with isolated_python(sandbox) as python:
        python.call(start_use_and_stop, stop_options)
