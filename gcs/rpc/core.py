"""The only module that touches grpcio's private API, and it does so through Python calls alone.

`grpc.aio.server` accepts one call at a time and costs three times the CPU. Here we post call
slots on gRPC core's completion queue ourselves. Every operation ends in an event, whose tag is
the function to call with it.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import grpc

from gcs.errors import GrpcCode, StartupError
from gcs.rpc.options import Metadata, Options

Event = Any
RawCall = Any
Done = Callable[[Event], object]

_TESTED_GRPCIO = "grpcio>=1.66,<1.87"
_EVENTS_PER_STEP = 256
_SECONDS_PER_STEP = 0.005


@contextmanager
def _private_api() -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, TypeError) as error:
        raise StartupError(
            f"grpcio {grpc.__version__} lacks something that lean-gcs uses ({error}). "
            f"Install '{_TESTED_GRPCIO}' beside it, or upgrade lean-gcs."
        ) from None


# What is only used once calls come is tried here, so that a change in it stops the start.
with _private_api():
    from grpc._cython import cygrpc

    _TIMEOUT = cygrpc.CompletionType.queue_timeout
    attrgetter("cancel", "peer", "start_server_batch")(cygrpc.Call)
    attrgetter("call", "call_details", "invocation_metadata", "success")(cygrpc.RequestCallEvent)
    attrgetter("deadline", "method")(cygrpc.CallDetails)
    attrgetter("batch_operations", "success", "tag")(cygrpc.BatchOperationEvent)
    attrgetter("message")(cygrpc.ReceiveMessageOperation(0))
    cygrpc.CompletionQueue().poll(0)
    cygrpc.ReceiveCloseOnServerOperation(0)
    cygrpc.SendInitialMetadataOperation(None, 0)
    cygrpc.SendMessageOperation(b"", 0)
    cygrpc.SendStatusFromServerOperation(None, 0, b"", 0)


class GrpcServer:
    """A listening gRPC server whose events are handled on an asyncio loop."""

    @_private_api()
    def __init__(
        self, address: str, options: Options, credentials: grpc.ServerCredentials | None
    ) -> None:
        self._queue = cygrpc.CompletionQueue()
        self._server = cygrpc.Server(tuple(options.items()), False)
        self._server.register_completion_queue(self._queue)
        secure = (credentials._credentials,) if credentials else ()
        self.port: int = self._server.add_http2_port(address.encode(), *secure)
        """0 if the address could not be bound."""
        self._drained = threading.Lock()
        self._drained.acquire()

    @_private_api()
    def start(self, loop: asyncio.AbstractEventLoop, end_step: Callable[[], object]) -> None:
        """`end_step` runs now and after each batch of events. It must keep slots posted."""
        self._loop = loop
        self._end_step = end_step
        self._server.start()
        end_step()
        threading.Thread(target=self._wake_loop_for_events, name="poller", daemon=True).start()

    def post_call_slots(self, count: int, accepted: Done) -> None:
        for _ in range(count):
            self._server.request_call(self._queue, self._queue, accepted)

    def _wake_loop_for_events(self) -> None:
        # The thread only waits for the first event. The loop fetches the rest itself, so under
        # load the two never fight over the interpreter lock.
        while True:
            self._loop.call_soon_threadsafe(self._drain, self._queue.poll())
            self._drained.acquire()

    def _drain(self, event: Event) -> None:
        poll = self._queue.poll
        deadline = time.monotonic() + _SECONDS_PER_STEP
        for _ in range(_EVENTS_PER_STEP):
            event.tag(event)
            event = poll(0)
            if event.completion_type == _TIMEOUT or time.monotonic() > deadline:
                break
        self._end_step()
        # The replies that just went out have usually completed already. Taking those events here
        # spares a wake-up of the poller and a turn of the loop.
        if event.completion_type == _TIMEOUT:
            event = poll(0)
        while event.tag is ignore:
            event = poll(0)
        if event.completion_type == _TIMEOUT:
            self._drained.release()
        else:
            self._loop.call_soon(self._drain, event)


def accepted_call(event: Event) -> tuple[RawCall, bytes, Metadata, float]:
    """With the call's deadline in wall time, which is far off if it has none."""
    details = event.call_details
    return event.call, details.method, event.invocation_metadata, details.deadline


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
