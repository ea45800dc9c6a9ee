"""What careless drivers cost the server, and what its refusals look like to Ray's users."""

import os
import re
import signal
import threading
import time
import traceback
from pathlib import Path

import pytest
import ray
from ray._private.runtime_env.working_dir import upload_working_dir_if_needed
from ray.util.placement_group import placement_group

from tests.real_ray.actors import Counter
from tests.real_ray.harness import RayCluster, kept, sandbox_for, wait_until
from tests.wire.ballast import Ballast, stampede
from tests.wire.server import Client

MIB = 1 << 20


class Growth:
    """From now on, by the kernel's high-water mark."""

    def __init__(self, cluster):
        self._folder = Path(f"/proc/{cluster.server().pid}")
        (self._folder / "clear_refs").write_text("5")
        self._start = self._read("VmRSS")

    def peak(self):
        return self._read("VmHWM") - self._start

    def _read(self, name):
        return int(re.search(name + r":\s+(\d+)", (self._folder / "status").read_text())[1]) << 10


class TestWithDefaultSettings:
    @pytest.fixture(scope="class")
    @staticmethod
    def cluster(request):
        return RayCluster(sandbox_for(request), num_cpus=1)

    @pytest.mark.slow
    def test_a_thousand_large_functions_cost_little_and_the_first_still_runs(self, cluster):
        def export():
            def make(number, ballast):
                return ray.remote(resources={"absent": 1})(lambda: (number, len(ballast)))

            kept().functions = [make(number, os.urandom(400_000)) for number in range(1000)]
            for function in kept().functions:
                ray.cancel(function.remote())

        def call_first():
            return ray.get(kept().functions[0].options(resources={}).remote())

        with cluster.serving("InternalKVPut"), cluster.driver() as driver:
            growth = Growth(cluster)
            driver.call(export)

            assert cluster.status()["store"]["disk_bytes"] > 1000 * 400_000
            assert driver.call(call_first) == (0, 400_000)
            print(f"The server grew by {growth.peak() / MIB:.1f} MiB.")
            assert growth.peak() <= 64 * MIB

    @pytest.mark.slow
    def test_a_frozen_driver_costs_little_and_works_on_when_thawed(self, cluster):
        done = cluster.sandbox.home / "printed"

        def print_150_megabytes():
            started = time.monotonic()
            for tenth in range(150):
                print("\n".join(f"{tenth} {line} " + "x" * 10_000 for line in range(100)))
                time.sleep(max(0, started + (tenth + 1) / 10 - time.monotonic()))
            done.touch()

        def start():
            kept().actor = Counter.remote()
            ray.get(kept().actor.value.remote())
            kept().printing = kept().actor.call.remote(print_150_megabytes)

        def go_on():
            ray.get(kept().actor.call.remote(lambda: print("after the thaw")))
            return ray.get(Counter.remote(41).increment.remote())

        with cluster.serving("GcsPublish"), cluster.driver() as driver:
            growth = Growth(cluster)
            driver.call(start)
            driver.process.send_signal(signal.SIGSTOP)
            try:
                wait_until(done.exists, "the actor has printed")
                wait_until(lambda: cluster.status()["drops"]["log_messages"], "logs are dropped")
            finally:
                driver.process.send_signal(signal.SIGCONT)

            assert driver.call(go_on) == 42
            wait_until(lambda: "after the thaw" in driver.output, "new lines arrive")
            print(f"The server grew by {growth.peak() / MIB:.1f} MiB.")
            assert growth.peak() <= 64 * MIB


def test_each_refusal_reaches_the_user_and_the_cluster_recovers(sandbox):
    cluster = RayCluster(sandbox, settings={"MEMORY_BUDGET": "128MiB"}, num_cpus=2)
    package = sandbox.home / "package"
    package.mkdir()
    (package / "module.py").write_text("")
    address, runtime_env = cluster.address, {"working_dir": str(package)}
    ballast = Ballast(Client(address, sandbox.token))

    def prepare():
        kept().exported = Counter  # Any other copy of the class would be refused as an upload.
        kept().actor = Counter.remote()
        kept().takes_arguments = ray.remote(type("Any", (), {"__init__": lambda _, *a: None}))
        ray.get(kept().takes_arguments.remote().__ray_ready__.remote())
        return ray.get(kept().actor.increment.remote())

    def error_of(attempt):
        with pytest.raises(ray.exceptions.RayError) as error:
            attempt()
        shown = "".join(traceback.format_exception(error.value))
        assert re.search(r"MEMORY_BUDGET of 128 MiB.*holder is actors", shown), shown
        return type(error.value).__name__

    refused = {
        "group": lambda: placement_group([{"CPU": 1}]),
        "named actor": lambda: kept().exported.options(name="late").remote(),
        "other actor": lambda: ray.get(kept().exported.remote().value.remote(), timeout=60),
        "large actor": lambda: ray.get(
            kept().takes_arguments.remote(*[bytes(90_000)] * 50).__ray_ready__.remote(), timeout=60
        ),
        "function": lambda: ray.remote(lambda: 1).remote(),
        "package": lambda: upload_working_dir_if_needed(dict(runtime_env), include_gitignore=False),
    }
    with cluster.serving("RegisterActor", "AddJob"), cluster.driver() as driver:
        assert driver.call(prepare) == 1
        errors = {}
        ballast.job_id = bytes.fromhex(driver.call(lambda: ray.get_runtime_context().get_job_id()))
        for kind, attempt in refused.items():
            ballast.fill()
            errors[kind] = driver.call(error_of, attempt)
        assert errors == dict.fromkeys(refused, "RaySystemError") | {
            "other actor": "ActorUnschedulableError",
            "large actor": "ActorUnschedulableError",
            "package": "RuntimeEnvSetupError",
        }
        assert driver.call(lambda: ray.get(kept().actor.increment.remote())) == 2
        with cluster.driver(runtime_env=runtime_env) as small_job:
            assert small_job.call(lambda: ray.get(Counter.remote().increment.remote())) == 1

        ballast.drop()

        wait_until(lambda: not cluster.status()["memory"]["is_refusing"], "it recovers")
        for kind in ("group", "named actor", "function"):
            driver.call(lambda attempt=refused[kind]: bool(attempt()))
        assert driver.call(refused["other actor"]) == 0


@pytest.mark.slow
def test_a_cluster_works_through_a_stampede_of_other_clients(sandbox):
    cluster = RayCluster(sandbox, settings={"MEMORY_BUDGET": "192MiB"}, num_cpus=2)
    clients = [Client(cluster.address, sandbox.token) for _ in range(24)]

    def start_working():
        def one_round():
            group = placement_group([{"CPU": 1}])
            ray.get(group.ready())
            ray.util.remove_placement_group(group)
            ballast = os.urandom(200_000)
            ray.get(ray.remote(lambda: len(ballast)).remote())

        def work():
            while not kept().stop.is_set():
                try:
                    one_round()
                except ray.exceptions.RaySystemError as error:  # A burst counts while it lasts.
                    assert "MEMORY_BUDGET" in str(error)
            one_round()
            return ray.get(Counter.remote(41).increment.remote())

        kept().stop, kept().result = threading.Event(), []
        kept().thread = threading.Thread(target=lambda: kept().result.append(work()))
        kept().thread.start()

    def finish():
        kept().stop.set()
        kept().thread.join()
        return kept().result, [node["Alive"] for node in ray.nodes()]

    with cluster.serving("CreatePlacementGroup"), cluster.driver() as driver:
        driver.call(start_working)
        assert stampede(cluster.server(), clients) == {"OK"}
        wait_until(lambda: not cluster.status()["memory"]["is_refusing"], "the burst is gone")
        assert driver.call(finish) == ([42], [True])
