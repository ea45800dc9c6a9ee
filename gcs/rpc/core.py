"""The only module that touches grpcio's private Python API.

`grpc.aio.server` accepts one call at a time and costs three times the CPU. Here we post call
slots on gRPC core's completion queue ourselves. Every operation ends in an event, whose tag is
the function to call with it.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import Any, SupportsInt

import grpc
from grpc._cython import cygrpc

from gcs.errors import GrpcCode
from gcs.rpc import layout

log = logging.getLogger(__name__)

Event = Any
RawCall = Any
Done = Callable[[Event], object]
Metadata = tuple[tuple[str, str | bytes], ...]
Options = dict[str, SupportsInt | str]

LIBRARY: str = cygrpc.__file__
_TIMEOUT = cygrpc.CompletionType.queue_timeout
_EVENTS_PER_STEP = 256
_SECONDS_PER_STEP = 0.005
_LINGER_SECONDS = 0.001


class Core:
    """A listening gRPC server whose events are handled on an asyncio loop. A process has one."""

    def __init__(
        self, address: str, options: Options, credentials: grpc.ServerCredentials | None
    ) -> None:
        self._queue = cygrpc.CompletionQueue()
        layout.bind_outgoing_calls(cygrpc, self._queue)
        self._server = cygrpc.Server(tuple(options.items()), False)
        self._server.register_completion_queue(self._queue)
        secure = (credentials._credentials,) if credentials else ()
        self.port: int = self._server.add_http2_port(address.encode(), *secure)
        """0 if the address could not be bound."""
        self._drained = threading.Lock()
        self._drained.acquire()
        self.idle_since = 0.0
        """When the loop had last taken every event."""
        self._is_brisk = False
        self.is_behind = False
        """Whether the last step left events for the next."""
        self.loop_has_work: Callable[[], bool] = lambda: True
        """Whether the loop has, or soon will have, anything to do but serve calls."""

    def start(self, loop: asyncio.AbstractEventLoop, end_step: Callable[[], object]) -> None:
        """`end_step` runs after each batch of events."""
        self._loop = loop
        self._end_step = end_step
        self._server.start()
        threading.Thread(target=self._wake_loop_for_events, name="poller", daemon=True).start()

    def post_call_slots(self, count: int, accepted: Done) -> None:
        for _ in range(count):
            self._server.request_call(self._queue, self._queue, accepted)

    def _wake_loop_for_events(self) -> None:
        # The thread only waits for the first event. The loop fetches the rest itself, so under
        # load the two never fight over the interpreter lock.
        while True:
            self._loop.call_soon_threadsafe(self._wake, self._queue.poll())
            self._drained.acquire()

    def _wake(self, event: Event) -> None:
        self._is_brisk = time.monotonic() - self.idle_since < _LINGER_SECONDS
        self._drain(event)

    def _drain(self, event: Event) -> None:
        poll = self._queue.poll
        deadline = time.monotonic() + _SECONDS_PER_STEP
        for _ in range(_EVENTS_PER_STEP):
            try:
                event.tag(event)
            except Exception:
                log.exception("Failed to handle a transport event.")
            event = poll(0)
            if event.completion_type == _TIMEOUT or time.monotonic() > deadline:
                break
        self._end_step()
        self.is_behind = event.completion_type != _TIMEOUT
        if self.is_behind:
            self._loop.call_soon(self._drain, event)
        else:
            self._loop.call_soon(self._look_again)  # After what this step has asked the loop to do.

    def _look_again(self) -> None:
        """Waking the poller, and the loop in turn, costs a third of a lone call. So we take the
        ends of our replies here and, while calls follow each other closely, wait for the next."""
        self._end_step()
        lingers = self._is_brisk and not self.loop_has_work()
        deadline = time.time() + _LINGER_SECONDS if lingers else 0
        self.idle_since = time.monotonic()
        while (event := self._queue.poll(deadline)).tag is ignore:
            pass
        if event.completion_type == _TIMEOUT:
            self._drained.release()
        else:
            self._drain(event)


def accepted_call(event: Event) -> tuple[RawCall, bytes, Metadata]:
    return event.call, event.call_details.method, event.invocation_metadata


def peer_of(call: RawCall) -> bytes:
    peer: bytes = call.peer()
    return peer


def read(call: RawCall, done: Done) -> None:
    call.start_server_batch((cygrpc.ReceiveMessageOperation(0),), done)


def message_of(event: Event) -> bytes | None:
    """What a `read` got: None if the client sent no more, or went away."""
    message: bytes | None = event.batch_operations[0].message()
    return message


def succeeded(event: Event) -> bool:
    return bool(event.success)


def watch_close(call: RawCall, done: Done) -> None:
    call.start_server_batch((cygrpc.ReceiveCloseOnServerOperation(0),), done)


def send_headers(call: RawCall, metadata: Metadata, done: Done) -> None:
    call.start_server_batch((cygrpc.SendInitialMetadataOperation(metadata, 0),), done)


def write(call: RawCall, message: bytes, done: Done) -> None:
    call.start_server_batch((cygrpc.SendMessageOperation(message, 0),), done)


def answer(call: RawCall, message: bytes, done: Done) -> None:
    operations = (
        cygrpc.SendInitialMetadataOperation(None, 0),
        cygrpc.SendMessageOperation(message, 0),
        cygrpc.SendStatusFromServerOperation(None, 0, b"", 0),
    )
    call.start_server_batch(operations, done)


def end(
    call: RawCall, code: GrpcCode, details: str, trailers: Metadata = (), *, headers: bool = True
) -> None:
    """End a call without a message. `headers` says whether they are still to be sent."""
    text = details.encode(errors="replace")[:2000]  # Clients drop long trailers.
    operations = [cygrpc.SendStatusFromServerOperation(trailers, int(code), text, 0)]
    if headers:
        operations.insert(0, cygrpc.SendInitialMetadataOperation(None, 0))
    call.start_server_batch(operations, ignore)


def cancel(call: RawCall, code: GrpcCode, details: str) -> None:
    """End a call at once, whatever it is in the middle of."""
    call.cancel(int(code), details)


def ignore(event: Event) -> None:
    """For an operation whose end needs no action."""


class Channel:
    """An outgoing connection. Its calls end in events on the server's queue."""

    __slots__ = ("_channel",)

    def __init__(
        self, address: str, options: Options, credentials: grpc.ChannelCredentials | None
    ) -> None:
        self._channel = cygrpc.AioChannel(
            address.encode(),
            tuple(options.items()),
            credentials._credentials if credentials else None,
            None,
        )

    def call(
        self, method: str, request: bytes, metadata: Metadata, timeout: float | None, done: Done
    ) -> RawCall:
        deadline = None if timeout is None else time.time() + timeout
        call = cygrpc.Call()
        layout.move_call(self._channel.call(method.encode(), deadline, None, None), call)
        operations = (
            cygrpc.ReceiveMessageOperation(0),
            cygrpc.ReceiveStatusOnClientOperation(0),
            cygrpc.ReceiveInitialMetadataOperation(0),
            cygrpc.SendInitialMetadataOperation(metadata, 0),
            cygrpc.SendMessageOperation(request, 0),
            cygrpc.SendCloseFromClientOperation(0),
        )
        if error := call.start_server_batch(operations, done):  # It keeps the call until its end.
            raise ValueError(f"gRPC would not start {method}: call error {error}.")
        return call

    def close(self) -> None:
        self._channel.close()


def outcome_of(event: Event) -> tuple[int, bytes, str]:
    """The code, reply and details of a `Channel.call`."""
    reply, status = event.batch_operations[:2]
    if code := status.code():
        return code, b"", status.details()
    return 0, reply.message() or b"", ""
