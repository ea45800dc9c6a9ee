"""The functions and classes that a job exports. They are in the key-value store, by job."""

from collections.abc import Iterator

from gcs.base import ids
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.kv.owners import FUNCTION_NAMESPACE, job_of_function_key
from gcs.ports.keys import flat_key
from gcs.ports.resumable import Steps

_KINDS = (b"RemoteFunction:", b"ActorClass:", b"FunctionsToRun:")


def jobs_with_functions(kv: KeyValues) -> Iterator[bytes]:
    """One look-up per job, however many functions it has."""
    for kind in _KINDS:
        start = b""
        while keys := kv.keys(FUNCTION_NAMESPACE, kind, start, limit=1):
            job_hex = keys[0][len(kind) :][: 2 * ids.JOB]
            start = max(kind + job_hex + b";", keys[0] + b"\0")  # ";" follows ":".
            if job_id := job_of_function_key(keys[0]):
                yield job_id


def delete_functions(kv: KeyValues, job_id: bytes) -> Steps:
    of_job = job_id.hex().encode() + b":"
    for kind in _KINDS:
        yield from kv.delete_prefix(flat_key(FUNCTION_NAMESPACE, kind + of_job))
