"""The standard gRPC health check."""

from gcs.base.errors import CallError, GrpcCode
from gcs.cluster.nodes.health import HEALTH_METHOD, SERVING
from gcs.ports.replies import Reply
from gcs.protos.health_pb2 import HealthCheckRequest
from gcs.transport.methods import Access, Method, Routes


def health_routes() -> Routes:
    return {HEALTH_METHOD: Method(_check, HealthCheckRequest, access=Access.READS, public=True)}


def _check(request: HealthCheckRequest, call: Reply) -> bytes:
    if request.service:
        raise CallError(GrpcCode.NOT_FOUND, "Only the server as a whole has a health status.")
    return SERVING
