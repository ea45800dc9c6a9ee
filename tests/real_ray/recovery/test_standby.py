"""Two heads, a worker node, Redis and HAProxy, each on a host of its own."""

import contextlib
import importlib.util
import json
import shutil
import threading
import time
import urllib.request

import psutil
import pytest
import ray
from ray._private.node import Node
from ray._private.parameter import RayParams

from tests.real_ray.actors import Counter
from tests.real_ray.harness import Cluster, RemotePython, Sandbox, kept, wait_until
from tests.real_ray.harness.network import Network, python_with_own_network
from tests.real_ray.harness.sandbox import REPOSITORY

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.skipif(not shutil.which("haproxy"), reason="needs HAProxy"),
    pytest.mark.skipif(
        not importlib.util.find_spec("fastapi"), reason="needs the `libraries` extra; see BUILD.md"
    ),
]
_NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_STORE_BYTES = 100 << 20


@pytest.mark.parametrize("fault", ["kill", "cut_off"])
def test_the_cluster_outlives_its_leading_host(sandbox, fault):
    with python_with_own_network(sandbox) as python:
        print(python.call(lose_the_leading_host, fault, timeout_s=550))


def lose_the_leading_host(fault):
    with Sandbox() as sandbox:
        site = Site(sandbox)
        first, second, worker = (site.hosts[name] for name in ("head1", "head2", "worker"))
        site.start_head(first)
        site.start_head(second)
        assert [site.gcs("leader", each).returncode for each in (first, second)] == [0, 1]
        site.start_balancer()
        driver = site.start_worker_and_driver(worker)
        driver.call(start_work)
        nodes = driver.call(live_nodes)
        assert nodes.keys() == {first.ip, worker.ip}

        with asking(f"http://{worker.ip}:8000/") as answers:
            wait_until(lambda: len(set(answers)) == 2, "both replicas have answered")
            replicas, struck = set(answers), time.monotonic()
            getattr(first, fault)()

            driver.call(start_an_actor, timeout_s=60)
            seconds = {"a new actor ran": time.monotonic() - struck}
            assert site.gcs("leader", second).returncode == 0
            site.run_a_job(second)
            seconds["a new job had run"] = time.monotonic() - struck
            assert driver.call(serve_controllers_address) == second.ip
            wait_until(site.autoscaler_sees(second), "the new head's autoscaler reports")
            assert driver.call(live_nodes).keys() == {second.ip, worker.ip}
            if fault == "cut_off":
                first.heal()
                wait_until(
                    lambda: not programs_on(first) & {"raylet", "gcs_server"}, "it has ended"
                )
            answered = len(answers)
            wait_until(lambda: len(answers) > answered + 20, "Serve still answers")
        assert set(answers) == replicas, set(answers)

        worker.cut_off()
        time.sleep(8)
        worker.heal()
        driver.call(start_an_actor, timeout_s=60)
        assert driver.call(live_nodes)[worker.ip] == nodes[worker.ip]
        calls = driver.call(end_work)
        assert calls == list(range(1, len(calls) + 1))
        return f"{fault}: {seconds}; Serve gave {len(answers)} answers, and no error"


class Site:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.hosts = Network("head1", "head2", "worker", "redis", "proxy").hosts
        self.address = f"{self.hosts['proxy'].ip}:6379"
        redis = self.hosts["redis"]
        sandbox.start(*redis.launcher, "redis-server", "--protected-mode", "no", "--save", "")

    def start_head(self, host):
        variables = (
            "RAY_ENABLE_GCS_LEADER_ELECTION=1",
            f"RAY_REDIS_ADDRESS={self.hosts['redis'].ip}:6379",
            "GCS_SERVER_METRICS_HOST=0.0.0.0",
            "GCS_SERVER_METRICS_PORT=9466",
        )
        self.sandbox.run(
            *(*host.launcher, "env", *variables, "gcs", "run", "--", "ray", "start", "--head"),
            *(f"--node-ip-address={host.ip}", f"--temp-dir={self.sandbox.home / host.name}"),
            *("--dashboard-host=0.0.0.0", "--num-cpus=0", f"--object-store-memory={_STORE_BYTES}"),
        )

    def start_balancer(self):
        heads = (f"HEAD_{number}={self.hosts[f'head{number}'].ip}" for number in (1, 2))
        command = ("env", *heads, "haproxy", "-db", "-f", REPOSITORY / "deploy/haproxy.cfg")
        process = self.sandbox.start(*self.hosts["proxy"].launcher, *command)
        wait_until(lambda: "head-2 is DOWN" in process.output.read_text(), "it knows the standby")

    def start_worker_and_driver(self, host):
        folder = str(self.sandbox.home / host.name)
        self._node = RemotePython(self.sandbox, host.launcher)
        self._node.call(join, self.address, host.ip, folder)
        driver = RemotePython(self.sandbox, host.launcher)
        driver.call(connect, self.address, host.ip)
        return driver

    def gcs(self, command, host):
        return self.sandbox.run("gcs", command, "--address", f"{host.ip}:6379", check=False)

    def run_a_job(self, head):
        program = (
            f"import ray; ray.init(_node_ip_address='{head.ip}'); "
            "assert ray.get(ray.remote(lambda: 42).remote()) == 42"
        )
        job = {"entrypoint": f'python -c "{program}"', "submission_id": "after"}
        wait_until(lambda: self._ask_dashboard("jobs/", job), "the dashboard takes a job")

        def ending():
            found = self._ask_dashboard("jobs/after") or {}
            return found.get("status") in ("SUCCEEDED", "FAILED") and found

        assert (ended := wait_until(ending, "the job ends"))["status"] == "SUCCEEDED", ended

    def autoscaler_sees(self, head):
        cluster = Cluster(self.sandbox, self.address)
        return lambda: cluster.kv_get(b"AutoscalerMetricsAddress").startswith(head.ip.encode())

    def _ask_dashboard(self, path, body=None):
        request = urllib.request.Request(
            f"http://{self.hosts['proxy'].ip}:8265/api/{path}",
            json.dumps(body).encode() if body else None,
            {"Authorization": f"Bearer {self.sandbox.token}", "Content-Type": "application/json"},
        )
        with contextlib.suppress(OSError), _NO_PROXY.open(request, timeout=60) as reply:
            return json.load(reply)
        return None


@contextlib.contextmanager
def asking(url):
    """Yields the answers so far. An error counts as one."""
    answers, stop = [], threading.Event()

    def ask():
        while not stop.wait(0.05):
            try:
                with _NO_PROXY.open(url, timeout=10) as reply:
                    answers.append(reply.read().decode())
            except OSError as error:
                answers.append(repr(error))

    (thread := threading.Thread(target=ask)).start()
    try:
        yield answers
    finally:
        stop.set()
        thread.join()


def programs_on(host):
    with contextlib.suppress(psutil.NoSuchProcess):
        return {psutil.Process(pid).name() for pid in host.pids()}
    return programs_on(host)


def join(address, ip, folder):
    options = RayParams(
        gcs_address=address,
        node_ip_address=ip,
        temp_dir=folder,
        num_cpus=6,
        object_store_memory=_STORE_BYTES,
        node_manager_port=0,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
    )
    kept().node = Node(options, head=False)


def connect(address, ip):
    ray.init(address=address, _node_ip_address=ip)


def start_work():
    import os

    from ray import serve

    @serve.deployment(num_replicas=2)
    class Replica:
        def __call__(self, request):
            return str(os.getpid())

    serve.start(http_options={"host": "0.0.0.0", "port": 8000}, proxy_location="EveryNode")
    serve.run(Replica.bind())
    counter, kept().calls, kept().stop = Counter.options(num_cpus=1).remote(), [], threading.Event()

    def count():
        while not kept().stop.wait(0.05):
            kept().calls.append(ray.get(counter.increment.remote()))

    kept().job = threading.Thread(target=count)
    kept().job.start()
    wait_until(lambda: kept().calls, "the job runs")


def end_work():
    assert kept().job.is_alive()
    kept().stop.set()
    kept().job.join()
    return kept().calls


def start_an_actor():
    assert ray.get(Counter.options(num_cpus=1).remote().increment.remote()) == 1


def live_nodes():
    return {node["NodeManagerAddress"]: node["NodeID"] for node in ray.nodes() if node["Alive"]}


def serve_controllers_address():
    from ray import serve

    def is_running():
        with contextlib.suppress(ray.exceptions.RayError):
            return serve.status().applications["default"].status == "RUNNING"
        return False

    wait_until(is_running, "Serve's controller is back", 120)
    actors = ray._private.state.actors().values()
    [controller] = [each for each in actors if each["Name"] == "SERVE_CONTROLLER_ACTOR"]
    return controller["Address"]["IPAddress"]
