"""One workload with every kind of transition, and what a cluster tells the outside about it."""

import http.server
import json
import os
import threading
import time

import ray
from ray.core.generated import autoscaler_pb2
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as NodeAffinity

from tests.real_ray.actors import Counter, actor_record
from tests.real_ray.harness import wait_until


class Receiver(http.server.ThreadingHTTPServer):
    """Takes the events that Ray's agent posts."""

    def __init__(self):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                events.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.events = events = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def settings(self):
        prefix = "RAY_DASHBOARD_AGGREGATOR_AGENT_"
        return {
            "RAY_enable_ray_event": "1",
            prefix + "EVENTS_EXPORT_ADDR": f"http://127.0.0.1:{self.server_port}",
            prefix + "EXPOSABLE_EVENT_TYPES": "ALL",
        }


def run_workload(cluster):
    """Returns a name for each id, in hex. The cluster has a head with two CPUs."""
    cluster.add_node(num_cpus=1)
    with cluster.driver(namespace="_ray_internal_tests") as hidden:
        names = hidden.call(lambda: {ray.get_runtime_context().get_job_id(): "hidden job"})
    config = ray.job_config.JobConfig(metadata={"team": "tests"})
    with cluster.driver(job_config=config, runtime_env={"env_vars": {"A": "b"}}) as driver:
        return names | driver.call(_work)


def _worker_id():
    return ray.get_runtime_context().get_worker_id()


def _work():
    context = ray.get_runtime_context()
    [other] = [node["NodeID"] for node in ray.nodes() if node["NodeID"] != context.get_node_id()]
    names = {
        context.get_job_id(): "job",
        context.get_worker_id(): "driver",
        context.get_node_id(): "head",
        other: "node",
    }

    def start(label, **options):
        actor = Counter.options(**options).remote()
        names[actor._actor_id.hex()] = label
        return note_worker(actor, label)

    def note_worker(actor, name):
        worker_id = ray.get(actor.call.remote(_worker_id))
        names[worker_id] = f"worker of {name}"
        return actor

    def await_state(actor, state, restarts=0):
        def is_there():
            record = actor_record(actor._actor_id.hex())
            return (record["State"], record["NumRestarts"]) == (state, restarts)

        wait_until(is_there, f"it is {state}")

    on_head = {"ray.io/node-id": context.get_node_id()}
    restarted = start(
        "restarted", label_selector=on_head, max_restarts=1, name="one", lifetime="detached"
    )
    os.kill(ray.get(restarted.pid.remote()), 9)
    await_state(restarted, "ALIVE", restarts=1)
    ray.kill(note_worker(restarted, "restarted, again"))
    await_state(restarted, "DEAD", restarts=1)

    group = placement_group([{"CPU": 1}], bundle_label_selector=[on_head])
    names[group.id.hex()] = "group"
    member = Counter.options(num_cpus=1, placement_group=group, _labels={"a": "b"}).remote()
    names[member._actor_id.hex()] = "member"
    note_worker(member, "member")
    remove_placement_group(group)
    await_state(member, "DEAD")

    preempted = start(
        "preempted", scheduling_strategy=NodeAffinity(other, soft=True), max_restarts=1
    )
    keeper = start("keeper", label_selector={"ray.io/node-id": other})  # An idle node would leave.
    reason = autoscaler_pb2.DRAIN_NODE_REASON_PREEMPTION
    ray._raylet.GcsClient(context.gcs_address).drain_node(other, reason, "spot", 2**62)
    wait_until(ray._private.state.state.get_draining_nodes, "the node drains")
    time.sleep(1)  # Until the head's raylet knows it too.
    os.kill(ray.get(preempted.pid.remote()), 9)
    await_state(preempted, "ALIVE", restarts=1)
    ray.kill(note_worker(preempted, "preempted, again"))
    await_state(preempted, "DEAD", restarts=1)
    ray.kill(keeper)
    wait_until(lambda: sum(node["Alive"] for node in ray.nodes()) == 1, "the node has left")
    return names
