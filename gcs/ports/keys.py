"""The keys that both the cluster and the stores know."""

from gcs.base.errors import RayCode, RayStatusError

NAMESPACE_PREFIX = b"@namespace_"


def flat_key(namespace: bytes, key: bytes) -> bytes:
    """Ray's own layout, which its Python code reads straight from Redis."""
    if key.startswith(NAMESPACE_PREFIX):
        text = f"A key must not start with {NAMESPACE_PREFIX.decode()}."
        raise RayStatusError(RayCode.KeyError, text)
    return NAMESPACE_PREFIX + namespace + b":" + key if namespace else key


def split_key(flat: bytes) -> tuple[bytes, bytes]:
    """The namespace and the key."""
    if not flat.startswith(NAMESPACE_PREFIX):
        return b"", flat
    namespace, _, key = flat[len(NAMESPACE_PREFIX) :].partition(b":")
    return namespace, key


CLUSTER_ID_KEY = flat_key(b"cluster", b"ray_cluster_id")
PID_KEY = b"gcs_pid"
# These are in the table of metadata, and the others in the key-value table.
JOB_COUNTER_KEY = b"job_counter"
RAY_VERSION_KEY = b"ray_version"
WRITER_PID_KEY = b"writer_pid"
"""Where it differs from PID_KEY, release 0.1 or Ray's server has written last."""
LOCAL_PREFIX = b"local/"
"""Of metadata about this one server, which does not go to Redis."""
