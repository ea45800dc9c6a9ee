"""Events, export files and metrics: one workload on both servers, compared field by field."""

import base64
import json
import re
import time
import urllib.request
from collections import defaultdict

import pytest

from benchmarks.harness.redis_server import free_port
from tests.real_ray.harness import Sandbox, StartedCluster, wait_until
from tests.real_ray.lifecycles import Receiver, run_workload

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

# They differ from run to run, so only whether they are set is compared.
VOLATILE = re.compile(
    r"(?i).*(timestamp|time|time_?ms|pid|port)|event_?id|sessionName|entrypoint|memory"
    r"|error_?message|exitDetail"
)


def on_both_servers(settings, observe):
    results = []
    for ours in (False, True):
        with Sandbox() as sandbox:
            cluster, receiver, port = StartedCluster(sandbox), Receiver(), free_port()
            sandbox.environment |= settings(receiver) | {"RAY_metrics_report_interval_ms": "1000"}
            cluster.start_head("--num-cpus=2", f"--metrics-export-port={port}", ours=ours)
            cluster.metrics_port = port
            results.append(observe(cluster, receiver, run_workload(cluster)))
    return results


def comparable(value, names):
    """With a name for each id, and a truth value for what is volatile."""
    if isinstance(value, dict):
        return {
            comparable(key, names): each not in (0, "0", "")
            if VOLATILE.fullmatch(key)
            else comparable(each, names)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [comparable(each, names) for each in value]
    for digits in sorted(names, key=len, reverse=True) if isinstance(value, str) else ():
        encoded = base64.b64encode(bytes.fromhex(digits)).decode()
        value = value.replace(encoded, names[digits]).replace(digits, names[digits])
    return value


def without_repeats(items):
    """Ray's server reports the death of an actor again when its last handle goes."""
    return [each for index, each in enumerate(items) if each not in items[index - 1 : index]]


def events_by_subject(cluster, receiver, names):
    wait_until(lambda: '"FINISHED"' in json.dumps(from_the_gcs(receiver)), "the job's end arrives")
    found = defaultdict(list)
    for event in comparable(from_the_gcs(receiver), names):
        [kind] = [key for key in event if key.endswith("Event")]
        payload = event.pop(kind)
        subject = next(
            payload[key] for key in ("actorId", "workerId", "nodeId", "jobId") if key in payload
        )
        transitions = payload.pop("stateTransitions", [{}])
        if kind == "workerLifecycleEvent" and transitions[-1]["state"] == "DEAD":
            found[subject, "job"] = payload["jobId"]
        if subject in names.values():
            payload = {} if kind == "workerLifecycleEvent" else payload  # Ray merges its events.
            found[subject, kind] += [event | payload | each for each in transitions]
    return {
        key: without_repeats(each) if key[1] != "job" else each
        for key, each in found.items()
        # The death of this worker races with that of its node.
        if key[0] in names.values() and key[0] != "worker of keeper"
    }


def from_the_gcs(receiver):
    return [each for each in list(receiver.events) if each["sourceType"] == "GCS"]


def metric_families(cluster):
    time.sleep(3)
    request = urllib.request.Request(
        f"http://127.0.0.1:{cluster.metrics_port}/metrics",
        headers={"Authorization": f"Bearer {cluster.sandbox.token}"},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        lines = [each for each in reply.read().decode().splitlines() if '"gcs_server"' in each]
    found = defaultdict(set)
    for line in lines:
        name, labels = line.partition("{")[0], dict(re.findall(r'(\w+)="([^"]*)"', line))
        if not name.startswith(("ray_operation_", "ray_io_context_", "ray_lean_gcs_")):
            found[name] |= {*labels, *(labels.get(key) for key in ("le", "WorkloadType"))}
            found[name] |= (
                {labels["State"]} if name.endswith("_count") and "State" in labels else set()
            )
    return found, "\n".join(lines)


def test_the_agent_gets_the_events_and_metrics_of_rays_server():
    def observe(cluster, receiver, names):
        return events_by_subject(cluster, receiver, names), *metric_families(cluster)

    (events, families, _), ours = on_both_servers(lambda receiver: receiver.settings, observe)

    assert len(events) > 25
    assert not [subject for subject, _ in events if subject in ("hidden job", "driver")]
    assert ours[0] == events
    by_chance = {"ray_grpc_client_req_failed_total"}
    assert len(families) > 30
    for name in families.keys() - by_chance:
        assert ours[1][name] == families[name], name
    assert 'Method="NodeInfoGcsService.grpc_server.RegisterNode"' in ours[2]
    assert re.search(r'Operation="Put".*TableName="ACTOR_TASK_SPEC"', ours[2])


def lines_by_subject(cluster, receiver, names):
    folder = cluster.head_folder / "session_latest/logs/export_events"
    jobs = folder / "event_EXPORT_DRIVER_JOB.log"
    wait_until(lambda: '"is_dead":true' in jobs.read_text(), "the job's end is written")
    found = defaultdict(list)
    for source, key in (("ACTOR", "actor_id"), ("NODE", "node_id"), ("DRIVER_JOB", "job_id")):
        for text in (folder / f"event_EXPORT_{source}.log").read_text().splitlines():
            line = json.loads(text)
            assert re.fullmatch("[0-9a-f]{36}", line["event_id"])
            assert abs(line["timestamp"] - time.time()) < 300
            line = comparable(line, names)
            found[line["event_data"][key]].append(line)
    return {subject: without_repeats(lines) for subject, lines in found.items()}


def test_the_export_files_have_the_lines_of_rays_server():
    rays, ours = on_both_servers(lambda _: {"RAY_enable_export_api_write": "1"}, lines_by_subject)

    assert rays.keys() == {"head", "node", "job", "restarted", "member", "preempted", "keeper"}
    assert ours == rays
