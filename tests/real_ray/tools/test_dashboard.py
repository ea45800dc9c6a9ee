"""What the dashboard's pages fetch, and the metrics behind Ray's Grafana panels."""

from collections import Counter as Tally
from functools import partial

import ray
from prometheus_client.parser import text_string_to_metric_families
from ray.util.placement_group import placement_group, remove_placement_group

from tests.real_ray.actors import Counter
from tests.real_ray.harness import kept, wait_until
from tests.real_ray.tools.web import fetch, fetch_json


def head_metrics_url():
    [head] = [node for node in ray.nodes() if "node:__internal_head__" in node["Resources"]]
    return f"http://127.0.0.1:{head['MetricsExportPort']}/metrics"


def sum_by_state(url, token, metric, **wanted):
    """As the panels' `sum(metric{...}) by (State)` does. Zeros are left out."""
    totals = Tally()
    for family in text_string_to_metric_families(fetch(url, token)):
        for sample in family.samples:
            if sample.name == metric and wanted.items() <= sample.labels.items():
                totals[sample.labels.get("State")] += sample.value
    return dict(+totals)


def test_the_pages_follow_actors_jobs_and_nodes(cluster, driver):
    def start():
        kept().actor = Counter.remote()
        pid = ray.get(kept().actor.pid.remote())
        return kept().actor._actor_id.hex(), pid, ray.get_runtime_context().get_job_id()

    def actor():
        return fetch_json(cluster, "/logical/actors")["data"]["actors"].get(actor_id, {})

    def nodes():
        summary = fetch_json(cluster, "/nodes?view=summary")["data"]["summary"]
        return {node["raylet"]["nodeId"]: node["raylet"]["state"] for node in summary}

    actor_id, pid, job_id = driver.call(start)
    wait_until(lambda: actor().get("state") == "ALIVE", "the actor is shown")
    assert (actor()["className"], actor()["pid"]) == ("Counter", pid)
    # The dashboard lays its worker's last statistics over it, which may be from before the job.
    wait_until(lambda: actor()["jobId"] == job_id, "the actor's job is shown")
    assert fetch_json(cluster, f"/api/jobs/{job_id}")["status"] == "RUNNING"
    wait_until(lambda: nodes().get(cluster.head.id) == "ALIVE", "the head is shown")
    driver.call(lambda: ray.kill(kept().actor))
    wait_until(lambda: actor()["state"] == "DEAD", "the actor's death is shown")


def test_the_metrics_agent_serves_the_actor_and_group_panels(cluster, driver):
    def start():
        @ray.remote
        class Measured:
            def ready(self):
                pass

        kept().actors = [Measured.remote(), Measured.options(resources={"absent": 1}).remote()]
        kept().group = placement_group([{"absent": 1}])
        ray.get(kept().actors[0].ready.remote())
        return ray._private.worker.global_worker.node.session_name, actor_class(kept().actors[0])

    def actor_class(actor):
        return ray._private.state.actors(actor._actor_id.hex())["ActorClassName"]

    def stop():
        for actor in kept().actors:
            ray.kill(actor)
        remove_placement_group(kept().group)

    def actors():
        return scrape("ray_actors", Source="gcs", SessionName=session, Name=name)

    def groups():
        return scrape("ray_placement_groups", SessionName=session)

    scrape = partial(sum_by_state, driver.call(head_metrics_url), cluster.sandbox.token)
    session, name = driver.call(start)
    wait_until(lambda: actors() == {"ALIVE": 1, "PENDING_CREATION": 1}, "the actors are counted")
    wait_until(lambda: groups().get("PENDING") == 1, "the group is counted")
    removed = groups().get("REMOVED", 0)
    driver.call(stop)
    wait_until(lambda: actors() == {"DEAD": 2}, "the actors count as dead")
    wait_until(lambda: groups() == {"REMOVED": removed + 1}, "the group counts as removed")
    assert scrape("ray_lean_gcs_resident_bytes")[None] > 1 << 20


def test_a_nodes_death_reaches_the_events_the_drivers_and_the_metrics(cluster, driver):
    def events():
        shown = fetch_json(cluster, "/events")["data"]["events"].get("global", [])
        return [event for event in shown if node.id in event["message"]]

    node = cluster.add_node(num_cpus=0)
    cluster.kill_node(node)
    [event] = wait_until(events, "the dashboard has the event")
    assert (event["severity"], event["label"]) == ("ERROR", "RAY_NODE_REMOVED")
    wait_until(lambda: f"lost node ID {node.id}" in driver.output, "the driver is told")
    scrape = partial(sum_by_state, driver.call(head_metrics_url), cluster.sandbox.token)
    wait_until(lambda: scrape("ray_node_failure_total") == {None: 1}, "it is counted")
