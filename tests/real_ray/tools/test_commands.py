"""Ray's own commands, run as an operator would."""

import json
import sys
from pathlib import Path

import pytest
import ray
import yaml
from ray.util import state
from ray.util.placement_group import placement_group, remove_placement_group

from tests.real_ray.actors import Counter
from tests.real_ray.harness import RemotePython, kept, wait_until
from tests.real_ray.test_ray_start import free_ports


def run_ray(cluster, *arguments):
    return cluster.sandbox.run("ray", *arguments).stdout


def listed(cluster, kind, *options):
    output = run_ray(cluster, "list", kind, "--format=json", *options)
    return next((json.loads(line) for line in output.splitlines() if line.startswith("[{")), [])


def node_record(node_id):
    return next(node for node in ray.nodes() if node["NodeID"] == node_id)


def test_list_get_summary_logs_and_timeline(cluster, driver):
    def work():
        kept().actor = Counter.options(name="speaker").remote()
        ray.get(kept().actor.call.remote(lambda: print("a line for the log")))
        kept().group = placement_group([{"CPU": 1}], name="seat")
        assert kept().group.wait(60)
        filters = [("name", "=", "Counter.call"), ("state", "=", "FINISHED")]
        wait_until(lambda: state.list_tasks(filters=filters), "the call is listed")
        return kept().actor._actor_id.hex()

    def timeline():
        path = run_ray(cluster, "timeline").partition("written to ")[2].split()[0]
        return {span["cat"] for span in json.loads(Path(path).read_text())}

    with cluster.serving("GetAllActorInfo", "GetAllPlacementGroup", "GetTaskEvents"):
        actor_id = driver.call(work)
        [group] = listed(cluster, "placement-groups", "--filter=name=seat")
        assert group["state"] == "CREATED"
        [actor] = yaml.safe_load(run_ray(cluster, "get", "actors", actor_id))
        assert (actor["name"], actor["state"]) == ("speaker", "ALIVE")
        assert "Counter.call" in run_ray(cluster, "summary", "tasks")
        assert "a line for the log" in run_ray(cluster, "logs", "actor", f"--id={actor_id}")
        wait_until(lambda: "task::Counter.call" in timeline(), "the timeline has the call")
    driver.call(lambda: (ray.kill(kept().actor), remove_placement_group(kept().group)))


@pytest.mark.slow
def test_a_submitted_job_runs_with_its_working_directory(cluster, driver, tmp_path):
    (tmp_path / "job.py").write_text(
        "import ray\nprint('the answer is', ray.get(ray.remote(lambda: 6 * 7).remote()))\n"
    )
    with cluster.serving("PinRuntimeEnvURI", "AddJob", "GetAllJobInfo"):
        options = ["--submission-id=answer", f"--working-dir={tmp_path}"]
        output = run_ray(cluster, "job", "submit", *options, "--", "python", "job.py")
        job = driver.call(lambda: state.get_job("answer"))
    assert "the answer is 42" in output
    assert (job.status, job.entrypoint) == ("SUCCEEDED", "python job.py")
    assert job.job_id, "The submission is not linked to its driver"


@pytest.mark.slow
def test_drain_node_is_refused_by_a_busy_node_unless_it_is_preempted(cluster, driver):
    node = cluster.add_node(num_cpus=1, resources={"leaving": 1})

    def occupy():
        kept().actor = Counter.options(resources={"leaving": 1}).remote()
        ray.get(kept().actor.pid.remote())

    def drain(reason):
        options = [f"--node-id={node.id}", f"--reason=DRAIN_NODE_REASON_{reason}"]
        command = ["ray", "drain-node", *options, "--reason-message=spot market"]
        return cluster.sandbox.run(*command, check=False)

    driver.call(occupy)
    with cluster.serving("DrainNode", "UnregisterNode"):
        refused = drain("IDLE_TERMINATION")
        assert refused.returncode != 0
        assert "no longer idle" in refused.stdout
        assert drain("PREEMPTION").returncode == 0
        assert driver.call(node_record, node.id)["Alive"]
        driver.call(lambda: ray.kill(kept().actor))
        wait_until(lambda: not driver.call(node_record, node.id)["Alive"], "the node has left")
    assert driver.call(node_record, node.id)["DeathReasonMessage"] == "spot market"


def test_ray_client_runs_tasks_and_actors(cluster):
    [port] = free_ports(1)
    options = [f"--address={cluster.address}", "--host=127.0.0.1", f"--port={port}"]
    proxy = cluster.sandbox.start(sys.executable, "-m", "ray.util.client.server", *options)

    def use():
        ray.init(f"ray://127.0.0.1:{port}")
        counter = Counter.options(name="remote-control").remote(40)
        ray.get(counter.increment.remote())
        value = ray.get_actor("remote-control").increment.remote()
        result = ray.get(ray.remote(lambda number: -number).remote(value))
        ray.shutdown()
        return result

    wait_until(lambda: "Starting Ray Client server" in proxy.output.read_text(), "it starts")
    with cluster.serving("AddJob", "CreateActor"), RemotePython(cluster.sandbox) as client:
        assert client.call(use) == -42
    proxy.kill()


@pytest.mark.slow
def test_a_running_task_is_found_behind_many_finished_ones(cluster, driver):
    finished = 12_000

    def work():
        @ray.remote(num_cpus=0)
        def straggler():
            wait_until(lambda: False, "it is cancelled", timeout_s=600)

        @ray.remote
        class Quick:
            async def step(self):
                pass

        def is_running():
            filters = [("name", "=", "straggler"), ("state", "=", "RUNNING")]
            return state.list_tasks(filters=filters)

        kept().straggler = straggler.options(name="straggler").remote()
        wait_until(is_running, "the straggler runs")
        kept().quick = Quick.remote()
        ray.get([kept().quick.step.remote() for _ in range(finished)])

    def all_have_arrived():
        return cluster.status()["accounts"]["task_events"]["entries"] > finished

    driver.call(work)
    wait_until(all_have_arrived, "the events of all tasks have arrived")
    # Ray's dashboard applies this filter itself, to the first 10,000 rows that it gets.
    [task] = listed(cluster, "tasks", "--filter=func_or_class_name=straggler")
    assert task["state"] == "RUNNING"
    driver.call(lambda: (ray.cancel(kept().straggler, force=True), ray.kill(kept().quick)))
