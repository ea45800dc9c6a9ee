"""The cost of incoming connections, which gRPC does not report."""

import time
from collections.abc import Callable, Sized

import grpc

from gcs.base.clients import CONNECTION_BYTES
from gcs.base.ledger import Usage
from gcs.base.system import open_descriptors

TLS_BYTES = 46 << 10
"""What TLS adds to a connection, in either direction."""
_PAUSE_PER_SECOND_OF_COUNTING = 500
# An older grpcio cannot limit a read buffer, and the reports of each node's agent enlarge one.
_HAS_READ_BUFFER_LIMIT = tuple(map(int, grpc.__version__.split(".")[:2])) >= (1, 84)
_AGENT_BUFFER_BYTES = 0 if _HAS_READ_BUFFER_LIMIT else 64 << 10


class Connections:
    """Takes every descriptor that is neither a channel's nor open from the start for one."""

    def __init__(self, channels: Callable[[], Usage], nodes: Sized, *, tls: bool) -> None:
        self._nodes = nodes
        self._bytes_each = CONNECTION_BYTES + (TLS_BYTES if tls else 0)
        self._channels = channels
        self._own_descriptors = open_descriptors()
        self._usage = Usage(0, 0)
        self._valid_until = 0.0

    def usage(self) -> Usage:
        if (started := time.monotonic()) >= self._valid_until:
            count = max(0, open_descriptors() - self._own_descriptors - self._channels().entries)
            buffers = min(count, len(self._nodes)) * _AGENT_BUFFER_BYTES
            self._usage = Usage(count, count * self._bytes_each + buffers)
            took = time.monotonic() - started
            self._valid_until = started + min(2.0, _PAUSE_PER_SECOND_OF_COUNTING * took)
        return self._usage
