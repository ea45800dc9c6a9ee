"""An operator's hunt among three jobs, with no address given to any command."""

import os
import re
import sys

import psutil
import pytest
import ray

from tests.real_ray.harness import RayCluster, Sandbox, isolated_python, kept, wait_until

EXPORTER = """
import os, time, ray
ray.init(address="auto")
for number in range(1000):
    weights = os.urandom(400_000)
    @ray.remote(num_cpus=0)
    def score():
        return len(weights)
    ray.get(score.remote())
    print("exported", number, "in job", ray.get_runtime_context().get_job_id())
    time.sleep(0.1)
"""


def start_waiting_work():
    @ray.remote
    class Model:
        def __init__(self, fails=False):
            if fails:
                raise ValueError("no such checkpoint")

    kept().first = Model.options(name="first", num_cpus=1).remote()
    ray.get(kept().first.__ray_ready__.remote())
    kept().second = Model.options(name="second", num_cpus=1).remote()
    kept().broken = Model.options(num_cpus=0).remote(fails=True)
    kept().group = ray.util.placement_group([{"CPU": 1}, {"GPU": 1}], name="trainers")
    return kept().broken._actor_id.hex()


def hunt():
    assert psutil.pids() == [1, os.getpid()], "The commands could find other people's clusters"
    with Sandbox() as sandbox:
        cluster = RayCluster(sandbox, num_cpus=1)
        server = cluster.server()
        (sandbox.home / "exporter.py").write_text(EXPORTER)
        exporter = sandbox.start(sys.executable, "exporter.py")
        drivers = [cluster.driver(), cluster.driver()]  # A job ends once its driver is let go.
        broken_id = drivers[0].call(start_waiting_work)
        log = exporter.output
        job = wait_until(lambda: re.search(r"exported 20 in job (\w+)", log.read_text()), "exports")

        def gcs(*words):
            return " ".join(sandbox.run("gcs", *words).stdout.split())

        assert re.search(
            rf"Largest job {job[1]} \(.*exporter.py, pid {exporter.pid} on 127.0.0.1\) "
            r"holds [\d.]+ MiB in kv/functions, on disk .* RemoteFunction __main__.score",
            gcs("memory"),
        )
        assert "Live 1 nodes, 3 jobs" in gcs("status")
        assert "No node has any CPU free" in gcs("why", "second")
        assert re.search("Bundle 1 .* GPU", gcs("why", "trainers"))
        wait_until(lambda: "ValueError: no such checkpoint" in gcs("why", broken_id), "it died")
        assert "1 CreateActor an actor to start job 0" in gcs("profile", "tasks")

        assert cluster.status()["memory"]["allocator"] == "jemalloc"
        sites = gcs("profile", "memory", "--seconds", 2)
        assert f"of process {server.pid}." in sites
        assert " gcs/" in sites
        assert "uvloop/loop.c" in (sandbox.home / "gcs-memory.html").read_text()

        def sample():
            text = gcs("profile", "cpu", "--seconds", 3, "--rate", 500)
            assert f"of process {server.pid}." in text
            return (sandbox.home / "gcs-cpu.svg").read_text()

        # The server is mostly idle, so on a busy machine few samples catch it at work.
        wait_until(lambda: "gcs/transport/" in sample(), "a sample shows a call being served")
        assert cluster.server() == server
        assert exporter.poll() is None
        assert (sandbox.logs / "gcs_server.err").read_text() == ""


@pytest.mark.slow
def test_the_commands_find_the_job_that_keeps_exporting_functions(sandbox):
    with isolated_python(sandbox) as python:
        python.call(hunt, timeout_s=170)
