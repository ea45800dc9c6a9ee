"""The namespaces of past jobs that still hold something, such as a detached group, so that it goes
on counting for their namespace's quota."""

from contextlib import suppress

from google.protobuf.message import DecodeError

from gcs.cluster import rows
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.ports.store import Store, Table
from gcs.protos.jobs_pb2 import JobTableData

_PREFIX = b"namespace_of/"


def stored_namespace(store: Store, job_id: bytes) -> str:
    with suppress(DecodeError):
        if job := rows.load(store, Table.JOBS, job_id, JobTableData):
            return job.config.ray_namespace
    return (store.get(Table.META, _PREFIX + job_id) or b"").decode(errors="replace")


def keep_namespace(env: Environment, job_id: bytes) -> None:
    """The job's record is about to expire."""
    if namespace := env.holdings.of_job(job_id).namespace:
        env.store.put(Table.META, _PREFIX + job_id, namespace.encode())


def sweep_namespaces(env: Environment) -> Steps:
    for key in env.store.keys(Table.META, _PREFIX):
        if key.removeprefix(_PREFIX) not in env.holdings.jobs:
            env.store.delete(Table.META, key)
        yield
