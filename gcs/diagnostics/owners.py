"""Jobs, nodes and workers, as an operator knows them."""

from google.protobuf.message import DecodeError

from gcs.base import ids
from gcs.base.json_types import Json
from gcs.cluster import rows
from gcs.cluster.nodes.nodes import Nodes
from gcs.ports.store import Store, Table
from gcs.protos.jobs_pb2 import JobTableData

_LONGEST_TEXT = 300


def describe_job(store: Store, job_id: bytes) -> Json | None:
    """None for a job that we never heard of, or that has left the history."""
    try:
        job = rows.load(store, Table.JOBS, job_id, JobTableData)
    except DecodeError:
        return None
    if job is None:
        return None
    return {
        "entrypoint": job.entrypoint[:_LONGEST_TEXT],
        "submission_id": job.config.metadata.get("job_submission_id", "")[:_LONGEST_TEXT],
        "driver_ip": job.driver_address.ip_address[:_LONGEST_TEXT],
        "driver_pid": job.driver_pid,
        "is_finished": job.is_dead,
    }


def name_node(nodes: Nodes, node_id: bytes) -> str:
    node = nodes.alive.get(node_id)
    return f"node {node_id.hex()[:12]}" + (f" ({node.ip[:64]})" if node else "")


def name_job(entity_id: bytes) -> str:
    """Takes the id of a job, or of one of its actors or groups."""
    return f"job {ids.job_of(entity_id).hex()}"
