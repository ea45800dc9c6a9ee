"""Outgoing calls. A channel lasts while it has calls, or while someone keeps it."""

import asyncio
import socket
from collections.abc import Callable

import grpc

from gcs.errors import GrpcCode
from gcs.memory.ledger import Usage
from gcs.rpc import core
from gcs.rpc.throttle import THROTTLED_METHODS, Throttle
from gcs.runtime.committer import Committer
from gcs.tables.ports import PeerReply

_CHANNEL_BYTES = 40 << 10
_CALL_BYTES = 24 << 10
_WAITING_CALL_BYTES = 1 << 10
_MOST_CLEANUP_CALLS = 1024


class _Connection:
    __slots__ = ("channel", "users")

    def __init__(self) -> None:
        self.channel: core.Channel | None = None
        self.users = 0


class _OutgoingCall:
    __slots__ = ("_done", "_peers", "_raw", "_request", "_timeout", "address", "method")

    def __init__(
        self,
        peers: "GrpcPeers",
        address: str,
        method: str,
        request: bytes,
        done: Callable[[PeerReply], None],
        timeout: float | None,
    ) -> None:
        self._peers = peers
        self.address = address
        self.method = method
        self._request = request
        self._done: Callable[[PeerReply], None] | None = done
        self._timeout = timeout
        self._raw: core.RawCall = None

    def cancel(self) -> None:
        self._done = None
        if self._raw is not None:
            core.cancel(self._raw, GrpcCode.CANCELLED, "no longer needed")

    def start(self) -> None:
        if self.method.endswith(THROTTLED_METHODS):
            self._peers.throttle.submit(self.address.encode(), self._open)
        else:
            self._open()

    def _open(self) -> bool:
        if self._done is None:
            return False
        peers = self._peers
        peers.open_calls.add(self)
        peers.keep(self.address)
        peers.request_bytes += len(self._request)
        try:
            self._raw = peers.channel(self.address).call(
                self.method, self._request, peers.metadata, self._timeout, self._answered
            )
        except Exception as error:
            peers.loop.call_soon(self._end, PeerReply(GrpcCode.UNAVAILABLE, details=repr(error)))
        return True

    def _answered(self, event: core.Event) -> None:
        self._end(PeerReply(*core.outcome_of(event)))

    def _end(self, reply: PeerReply) -> None:
        peers, done = self._peers, self._done
        self._raw = self._done = None
        peers.open_calls.remove(self)
        peers.request_bytes -= len(self._request)
        peers.release(self.address)
        if self.method.endswith(THROTTLED_METHODS):
            peers.throttle.ended(self.address.encode())
        if done is not None:
            done(reply)


class GrpcPeers:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        committer: Committer,
        options: core.Options,
        credentials: grpc.ChannelCredentials | None,
        metadata: core.Metadata,
        memory_budget: int,
    ) -> None:
        self.throttle = Throttle(min(_MOST_CLEANUP_CALLS, memory_budget // 32 // _CALL_BYTES))
        self.loop = loop
        self.metadata = metadata
        self.open_calls: set[_OutgoingCall] = set()
        self.request_bytes = 0
        self._committer = committer
        self._options = options
        self._credentials = credentials
        self._connections: dict[str, _Connection] = {}

    def call(
        self,
        address: str,
        method: str,
        request: bytes,
        done: Callable[[PeerReply], None],
        timeout: float | None = None,
    ) -> _OutgoingCall:
        call = _OutgoingCall(self, address, method, request, done, timeout)
        # Only probes have a deadline. They change nothing, so they need not wait for a mirror.
        if timeout is None:
            self._committer.after_replies(call.start)
        else:
            self._committer.after_local_commit(call.start)
        return call

    def keep(self, address: str) -> None:
        if (connection := self._connections.get(address)) is None:
            connection = self._connections[address] = _Connection()
        connection.users += 1

    def release(self, address: str) -> None:
        connection = self._connections[address]
        connection.users -= 1
        if not connection.users:
            del self._connections[address]
            if connection.channel:
                connection.channel.close()

    def channel(self, address: str) -> core.Channel:
        connection = self._connections[address]
        if connection.channel is None:
            connection.channel = core.Channel(_target(address), self._options, self._credentials)
        return connection.channel

    def channel_usage(self) -> Usage:
        return Usage(len(self._connections), len(self._connections) * _CHANNEL_BYTES)

    def call_usage(self) -> Usage:
        size = len(self.open_calls) * _CALL_BYTES + self.throttle.waiting * _WAITING_CALL_BYTES
        return Usage(len(self.open_calls) + self.throttle.waiting, size + self.request_bytes)


def _target(address: str) -> str:
    """Name the resolver, so that a number skips DNS and a client cannot choose a scheme."""
    host = address.rpartition(":")[0].strip("[]")
    for family, scheme in ((socket.AF_INET, "ipv4"), (socket.AF_INET6, "ipv6")):
        try:
            socket.inet_pton(family, host)
        except (OSError, ValueError):
            continue
        return f"{scheme}:{address}"
    return f"dns:///{address}"
