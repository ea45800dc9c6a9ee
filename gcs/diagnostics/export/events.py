"""The events that a move gives rise to: a definition the first time, and a transition."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from gcs.ports.transitions import Move, Row
from gcs.protos import common_pb2
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.jobs_pb2 import JobTableData
from gcs.protos.lifecycles_pb2 import RayEvent
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.workers_pb2 import WorkerTableData

_LAST_MILLISECOND = 253_402_300_799_999  # The agent cannot print a time after the year 9999.
_RESTART_REASONS = {
    Move.RESTART_FOR_LINEAGE: "LINEAGE_RECONSTRUCTION",
    Move.RESTART_AFTER_PREEMPTION: "NODE_PREEMPTION",
}

_Fields = dict[str, Any]
_Parts = tuple[_Fields | None, _Fields, _Fields]
"""The definition, what names the subject of a transition, and the transition."""


def events_of(row: Row, move: Move, now: Timestamp) -> Iterator[RayEvent]:
    is_first = move is Move.FIRST
    match row:
        case GcsNodeInfo():
            subject, parts = "node", _node(row, move)
        case JobTableData():
            subject, parts = "driver_job", _job(row, is_first)
        case ActorTableData():
            subject, parts = "actor", _actor(row, move)
        case WorkerTableData():
            if row.worker_type == common_pb2.DRIVER:
                return
            subject, parts = "worker", _worker(row)
    definition, names, transition = parts
    if definition and is_first:
        yield _event(f"{subject}_definition_event", definition, now)
    transitions = [transition | {"timestamp": now}]
    yield _event(f"{subject}_lifecycle_event", names | {"state_transitions": transitions}, now)


def _event(kind: str, payload: _Fields, now: Timestamp) -> RayEvent:
    fields: _Fields = {kind: payload}
    return RayEvent(
        event_type=kind.upper(), source_type="GCS", severity="INFO", timestamp=now, **fields
    )


def _node(node: GcsNodeInfo, move: Move) -> _Parts:
    names = {"node_id": node.node_id}
    if node.state == GcsNodeInfo.DEAD:
        return None, names, {"state": "DEAD", "death_info": node.death_info}
    started = Timestamp()
    started.FromMilliseconds(min(node.start_time_ms, _LAST_MILLISECOND))
    definition = {
        "node_ip_address": node.node_manager_address,
        "labels": node.labels,
        "start_timestamp": started,
        "hostname": node.node_manager_hostname,
        "node_name": node.node_name,
        "instance_id": node.instance_id,
        "instance_type_name": node.instance_type_name,
    }
    sub_state = "DRAINING" if move is Move.DRAINING else "UNSPECIFIED"
    transition = {"resources": node.resources_total, "alive_sub_state": sub_state}
    return definition | names, names, transition


def _job(job: JobTableData, is_first: bool) -> _Parts:
    names = {"job_id": job.job_id}
    definition = {
        "driver_pid": job.driver_pid,
        "driver_node_id": job.driver_address.node_id,
        "entrypoint": job.entrypoint,
        "config": {
            "serialized_runtime_env": job.config.runtime_env_info.serialized_runtime_env,
            "metadata": job.config.metadata,
        },
    }
    return definition | names, names, {"state": "CREATED" if is_first else "FINISHED"}


def _actor(actor: ActorTableData, move: Move) -> _Parts:
    names = {"actor_id": actor.actor_id}
    transition: _Fields = {"state": actor.state, "restart_reason": _RESTART_REASONS.get(move)}
    if actor.state == ActorTableData.ALIVE:
        address = actor.address
        transition |= {"node_id": address.node_id, "worker_id": address.worker_id}
        transition |= {"repr_name": actor.repr_name, "pid": actor.pid, "port": address.port}
    elif actor.state == ActorTableData.DEAD:
        transition["death_cause"] = actor.death_cause
    if move is not Move.FIRST:
        return None, names, transition
    definition = {
        "job_id": actor.job_id,
        "is_detached": actor.is_detached,
        "name": actor.name,
        "ray_namespace": actor.ray_namespace,
        "serialized_runtime_env": actor.serialized_runtime_env,
        "class_name": actor.class_name,
        "required_resources": actor.required_resources,
        "placement_group_id": actor.placement_group_id,
        "label_selector": actor.label_selector,
        "call_site": actor.call_site,
        "parent_id": actor.parent_id,
        "ref_ids": {key: value.encode() for key, value in actor.labels.items()},
    }
    return definition | names, names, transition


def _worker(worker: WorkerTableData) -> _Parts:
    address = worker.worker_address
    names = {"worker_id": address.worker_id, "job_id": worker.job_id}
    if not worker.is_alive:
        death: _Fields = {"exit_type": worker.exit_type, "exit_detail": worker.exit_detail}
        if worker.HasField("memory_used_bytes_at_death"):
            death["memory_used_bytes"] = worker.memory_used_bytes_at_death
        return (
            None,
            names,
            {"state": "DEAD", "end_time_ms": worker.end_time_ms, "death_info": death},
        )
    definition = {
        "worker_id": address.worker_id,
        "node_id": address.node_id,
        "worker_type": worker.worker_type,
        "pid": worker.pid,
    }
    transition = {
        "worker_launch_time_ms": worker.worker_launch_time_ms,
        "worker_launched_time_ms": worker.worker_launched_time_ms,
        "start_time_ms": worker.start_time_ms,
    }
    return definition, names, transition
