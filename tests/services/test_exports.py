"""Lifecycle events and export files: what they wait for, and what they may hold."""

import json
import os
import time

import grpc
from ray.core.generated.events_event_aggregator_service_pb2 import AddEventsRequest

from tests.real_ray.harness import wait_until
from tests.wire.members import Members, with_server

EVENTS = {"enable_ray_event": True, "ray_events_report_interval_ms": 50}
FILES = {"enable_export_api_write_config": "EXPORT_NODE"}


def received(peer):
    requests = map(AddEventsRequest.FromString, list(peer.requests["AddEvents"]))
    return [event for each in requests for event in each.events_data.events]


def kinds(events):
    return [each.EventType.Name(each.event_type).removesuffix("_EVENT") for each in events]


@with_server(ray_config=EVENTS, flags=["--session-name=monday"])
def test_each_move_reaches_the_heads_agent_once(client, members, peer):
    job_id = members.job()
    members.job(config={"ray_namespace": "_ray_internal_dashboard"})
    head = members.node(is_head_node=True, metrics_agent_port=peer.port)
    worker = members.worker(head)
    for _ in range(2):
        members.end_worker(worker)
        client.call("MarkJobFinished", job_id=job_id)

    wait_until(lambda: len(received(peer)) >= 8, "they arrive")

    events = received(peer)
    firsts = [
        f"{a}_{b}" for a in ("DRIVER_JOB", "NODE", "WORKER") for b in ("DEFINITION", "LIFECYCLE")
    ]
    assert kinds(events) == [*firsts, "WORKER_LIFECYCLE", "DRIVER_JOB_LIFECYCLE"]
    assert {(each.session_name, each.node_id) for each in events} == {("monday", head)}
    assert len({each.event_id for each in events}) == 8


@with_server(ray_config=EVENTS | {"ray_event_recorder_max_queued_events": 10})
def test_while_the_agent_is_down_the_newest_wait_and_the_rest_are_counted(client, members, peer):
    peer.answers["AddEvents"] = grpc.StatusCode.UNAVAILABLE
    members.node(is_head_node=True, metrics_agent_port=peer.port)
    job_ids = [members.job() for _ in range(20)]
    wait_until(lambda: client.status()["drops"]["lifecycle_events"] == 32, "they are counted")

    del peer.answers["AddEvents"]

    wait_until(lambda: not client.status()["accounts"]["lifecycle_events"]["entries"], "it is sent")
    definitions = received(peer)[-10::2]
    assert [each.driver_job_definition_event.job_id for each in definitions] == job_ids[-5:]


def test_no_event_leaves_before_redis_has_its_move(new_server, redis, peer):
    server = new_server(ray_config=EVENTS, flags=redis.flags).start()
    members = Members(client := server.connect(), peer)
    members.node(is_head_node=True, metrics_agent_port=peer.port)
    job_id = members.job()
    wait_until(lambda: len(received(peer)) == 4, "the first ones arrive")
    redis.client.client_pause(1000)

    finishing = client.start("MarkJobFinished", job_id=job_id)
    wait_until(lambda: client.status()["accounts"]["lifecycle_events"]["entries"], "it is queued")
    time.sleep(0.2)
    assert len(received(peer)) == 4 or finishing.done()

    finishing.result()
    wait_until(lambda: len(received(peer)) == 5, "the last one arrives")


def test_export_files_rotate_under_rays_names(new_server, peer):
    small = (
        "from gcs.diagnostics.export import files\nfiles.ROTATE_BYTES, files.ROTATED_FILES = 1, 2"
    )
    server = new_server(ray_config=FILES).inject(small).start()
    members, folder = Members(server.connect(), peer), server.folder / "logs/export_events"

    def name_in(suffix):
        path = folder / f"event_EXPORT_NODE{suffix}.log"
        text = path.read_text() if path.exists() else ""
        return text and json.loads(text)["event_data"]["node_name"]

    for name in "abcd":
        members.node(node_name=name)
        wait_until(lambda name=name: name_in("") == name, "it is written")

    assert [name_in(each) for each in (".1", ".2")] == ["c", "b"]
    assert len(list(folder.iterdir())) == 3


def test_a_disk_that_hangs_stalls_nothing_and_costs_a_share_of_the_budget(new_server, peer):
    server = new_server(ray_config=FILES, settings={"MEMORY_BUDGET": "128MiB"})
    (server.folder / "logs/export_events").mkdir(parents=True)
    os.mkfifo(server.folder / "logs/export_events/event_EXPORT_NODE.log")  # It never opens.
    members = Members(client := server.start().connect(), peer)

    for _ in range(30):
        members.node(node_name="x" * 100_000)

    status = client.status()
    held = status["accounts"]["export_lines"]
    assert 1 << 20 < held["bytes"] <= 2 << 20
    assert held["entries"] + status["drops"]["export_lines"] == 30


def test_while_they_are_off_nothing_of_them_is_loaded(new_server, peer):
    refuse = "import sys\nsys.modules['gcs.diagnostics.export'] = None"
    client = new_server().inject(refuse).start().connect()
    Members(client, peer).node()
    assert not client.status()["drops"].keys() & {"lifecycle_events", "export_lines"}
