"""Outgoing calls. A channel lasts while it has calls, or while someone keeps it."""

import asyncio
import socket
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import grpc

from gcs.base.errors import GrpcCode
from gcs.base.ledger import Ledger, Usage
from gcs.ports.outbox import Outbox
from gcs.ports.peers import CallKind, PeerReply
from gcs.transport.connections import TLS_BYTES
from gcs.transport.listener import Metadata
from gcs.transport.options import Options
from gcs.transport.throttle import Throttle

_CHANNEL_BYTES = 40 << 10
_CALL_BYTES = 24 << 10
_WAITING_CALL_BYTES = 1 << 10
_MAX_THROTTLED_CALLS = 512
_STARTS_PER_TURN = 16
_ENDING_SECONDS_PER_TURN = 0.005
_THROTTLED = (CallKind.CLEANUP, CallKind.FORCED_KILL, CallKind.GRACEFUL_KILL)
_NOT_YET_CONNECTED = (grpc.ChannelConnectivity.IDLE, grpc.ChannelConnectivity.CONNECTING)


class _Connection:
    __slots__ = ("channel", "users")

    def __init__(self) -> None:
        self.channel: grpc.aio.Channel | None = None
        self.users = 0


class _OutgoingCall:
    __slots__ = (
        "_done",
        "_is_probe",
        "_peers",
        "_request",
        "_rpc",
        "_throttle",
        "_timeout",
        "address",
        "method",
    )

    def __init__(
        self,
        peers: "GrpcPeers",
        address: str,
        method: str,
        request: bytes,
        done: Callable[[PeerReply], None],
        kind: CallKind,
        timeout: float | None,
    ) -> None:
        self._throttle = peers.throttles.get(kind)
        self._is_probe = kind is CallKind.PROBE
        self._peers = peers
        self.address = address
        self.method = method
        self._request = request
        self._done: Callable[[PeerReply], None] | None = done
        self._timeout = timeout
        self._rpc: grpc.aio.UnaryUnaryCall | None = None

    def cancel(self) -> None:
        self._done = None
        if self._rpc is not None:
            self._rpc.cancel()

    def start(self) -> None:
        if self._throttle:
            self._throttle.submit(self.address.encode(), self._open)
        else:
            self._open()

    def _open(self) -> bool:
        if self._done is None:
            return False
        peers = self._peers
        peers.open_calls[self] = None
        peers.start_soon(self)
        peers.keep(self.address)
        peers.request_bytes += len(self._request)
        return True

    async def run(self) -> None:
        peers = self._peers
        if peers.has_lease and not self._is_probe:
            await self._until_it_can_leave_at_once()
        peers.end_soon(self, await self._exchange() if self._done else None)

    def end(self, reply: PeerReply | None) -> None:
        peers, done = self._peers, self._done
        self._rpc = self._done = None
        del peers.open_calls[self]
        peers.request_bytes -= len(self._request)
        peers.release(self.address)
        if self._throttle:
            self._throttle.ended(self.address.encode())
        if done and reply:
            if not reply.ok:
                peers.failures[self.method] += 1
            done(reply)

    async def _until_it_can_leave_at_once(self) -> None:
        """gRPC would keep it while it connects, and send it whenever that succeeds."""
        outbox, channel = self._peers.outbox, self._peers.channel(self.address)
        while self._done:
            if not outbox.is_in_charge:
                outbox.after_commit((released := asyncio.Event()).set)
                await released.wait()
            elif (state := channel.get_state(try_to_connect=True)) in _NOT_YET_CONNECTED:
                await channel.wait_for_state_change(state)
            else:
                # grpcio sends it in the loop's next turn, and this runs just before that.
                self._peers.loop.call_soon(self._stop_if_too_late)
                return

    def _stop_if_too_late(self) -> None:
        if self._rpc is not None and not self._peers.outbox.is_in_charge:
            self._rpc.cancel()

    async def _exchange(self) -> PeerReply:
        peers = self._peers
        try:
            self._rpc = peers.channel(self.address).unary_unary(self.method)(
                self._request, metadata=peers.metadata(), timeout=self._timeout
            )
            return PeerReply(GrpcCode.OK, await self._rpc or b"")
        except grpc.aio.AioRpcError as error:
            return PeerReply(error.code().value[0], details=error.details() or "")
        except asyncio.CancelledError:
            return PeerReply(GrpcCode.CANCELLED)
        except Exception as error:  # Such as an address that gRPC cannot take.
            return PeerReply(GrpcCode.UNAVAILABLE, details=repr(error))


class GrpcPeers:
    def __init__(
        self,
        outbox: Outbox,
        ledger: Ledger,
        options: Options,
        credentials: grpc.ChannelCredentials | None,
        metadata: Callable[[], Metadata],
        memory_budget: int,
        *,
        has_lease: bool = False,
    ) -> None:
        self.has_lease = has_lease
        limit = min(_MAX_THROTTLED_CALLS, memory_budget // 64 // _CALL_BYTES)
        self.throttles = {kind: Throttle(limit) for kind in _THROTTLED}
        self.loop = asyncio.get_running_loop()
        self.metadata = metadata
        self.failures: Counter[str] = Counter()
        """By method."""
        self.open_calls: dict[_OutgoingCall, asyncio.Task[None] | None] = {}
        self._unstarted: deque[_OutgoingCall] = deque()
        self._unended: deque[tuple[_OutgoingCall, PeerReply | None]] = deque()
        self._started_this_turn = 0
        self.request_bytes = 0
        self.outbox = outbox
        self._options = options
        self._credentials = credentials
        self._connections: dict[str, _Connection] = {}
        grpc.aio.init_grpc_aio()  # Or its poller thread would end with each last channel.
        ledger.open("outgoing_calls", self._call_usage)
        ledger.open("outgoing_channels", self.channel_usage)

    def call(
        self,
        address: str,
        method: str,
        request: bytes,
        done: Callable[[PeerReply], None],
        kind: CallKind,
        timeout: float | None = None,
    ) -> _OutgoingCall:
        call = _OutgoingCall(self, address, method, request, done, kind, timeout)
        self.outbox.hold_call(kind, call.start)
        return call

    def start_soon(self, call: _OutgoingCall) -> None:
        """A few in each turn of the loop, since thousands at once would hold it for a second."""
        self._unstarted.append(call)
        if not self._started_this_turn:
            self._start_some()
        elif self._started_this_turn < _STARTS_PER_TURN:
            self._start_next()

    def _start_some(self) -> None:
        self._started_this_turn = 0
        while self._unstarted and self._started_this_turn < _STARTS_PER_TURN:
            self._start_next()
        if self._started_this_turn:
            self.loop.call_soon(self._start_some)

    def _start_next(self) -> None:
        self._started_this_turn += 1
        call = self._unstarted.popleft()
        self.open_calls[call] = self.loop.create_task(call.run())

    def end_soon(self, call: _OutgoingCall, reply: PeerReply | None) -> None:
        """A slice in each turn of the loop, since thousands may be answered at once."""
        if not self._unended:
            self.loop.call_soon(self._end_some)
        self._unended.append((call, reply))

    def _end_some(self) -> None:
        deadline = time.monotonic() + _ENDING_SECONDS_PER_TURN
        while self._unended:
            if time.monotonic() > deadline:
                self.loop.call_soon(self._end_some)
                return
            call, reply = self._unended.popleft()
            call.end(reply)

    def keep(self, address: str) -> None:
        if (connection := self._connections.get(address)) is None:
            connection = self._connections[address] = _Connection()
        connection.users += 1

    def release(self, address: str) -> None:
        connection = self._connections[address]
        connection.users -= 1
        if not connection.users:
            # This closes the channel. Before grpcio 1.84, its `close` inspects every task.
            del self._connections[address]

    def channel(self, address: str) -> grpc.aio.Channel:
        connection = self._connections[address]
        if connection.channel is None:
            connection.channel = open_channel(address, self._options, self._credentials)
        return connection.channel

    def channel_usage(self) -> Usage:
        each = _CHANNEL_BYTES + (TLS_BYTES if self._credentials else 0)
        return Usage(len(self._connections), len(self._connections) * each)

    def _call_usage(self) -> Usage:
        waiting = sum(throttle.waiting for throttle in self.throttles.values())
        size = len(self.open_calls) * _CALL_BYTES + waiting * _WAITING_CALL_BYTES
        return Usage(len(self.open_calls) + waiting, size + self.request_bytes)


def open_channel(
    address: str, options: Options, credentials: grpc.ChannelCredentials | None
) -> grpc.aio.Channel:
    if credentials:
        return grpc.aio.secure_channel(_target(address), credentials, tuple(options.items()))
    return grpc.aio.insecure_channel(_target(address), tuple(options.items()))


def carries_outgoing_call(task: "asyncio.Task[Any]") -> bool:
    """Each open call has two tasks: ours, and grpcio's."""
    name = getattr(task.get_coro(), "__qualname__", "")
    return name in ("_OutgoingCall.run", "UnaryUnaryCall._invoke")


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
