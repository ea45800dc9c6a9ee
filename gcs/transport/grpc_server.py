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

import grpc

from gcs.base import ids
from gcs.base.errors import GrpcCode, StartupError
from gcs.transport.listener import Done, Event, Metadata, RawCall, ignore
from gcs.transport.options import Options
from gcs.transport.security import Tls

_TESTED_GRPCIO = "grpcio>=1.66,<1.87"
_LOOPBACK_HOSTS = {"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1", "::1": "::1"}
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
    """The real `Listener`. Its events are handled on the running asyncio loop."""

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
    def start(self, end_step: Callable[[], object]) -> None:
        self._loop = asyncio.get_running_loop()
        self._end_step = end_step
        self._server.start()
        end_step()
        threading.Thread(target=self._wake_loop_for_events, name="poller", daemon=True).start()

    def post_call_slots(self, count: int, accepted: Done) -> None:
        for _ in range(count):
            self._server.request_call(self._queue, self._queue, accepted)

    @staticmethod
    def accepted_call(event: Event) -> tuple[RawCall, bytes, Metadata, float]:
        details = event.call_details
        return event.call, details.method, event.invocation_metadata, details.deadline

    @staticmethod
    def peer_of(call: RawCall) -> bytes:
        peer: bytes = call.peer()
        return peer

    @staticmethod
    def read(call: RawCall, done: Done) -> None:
        call.start_server_batch((cygrpc.ReceiveMessageOperation(0),), done)

    @staticmethod
    def message_of(event: Event) -> bytes | None:
        message: bytes | None = event.batch_operations[0].message()
        return message

    @staticmethod
    def succeeded(event: Event) -> bool:
        return bool(event.success)

    @staticmethod
    def watch_close(call: RawCall, done: Done) -> None:
        call.start_server_batch((cygrpc.ReceiveCloseOnServerOperation(0),), done)

    @staticmethod
    def send_headers(call: RawCall, metadata: Metadata, done: Done) -> None:
        call.start_server_batch((cygrpc.SendInitialMetadataOperation(metadata, 0),), done)

    @staticmethod
    def write(call: RawCall, message: bytes, done: Done) -> None:
        call.start_server_batch((cygrpc.SendMessageOperation(message, 0),), done)

    @staticmethod
    def answer(call: RawCall, message: bytes, done: Done) -> None:
        operations = (
            cygrpc.SendInitialMetadataOperation(None, 0),
            cygrpc.SendMessageOperation(message, 0),
            cygrpc.SendStatusFromServerOperation(None, 0, b"", 0),
        )
        call.start_server_batch(operations, done)

    @staticmethod
    def end(
        call: RawCall,
        code: GrpcCode,
        details: str,
        trailers: Metadata = (),
        *,
        headers: bool = True,
    ) -> None:
        text = details.encode(errors="replace")[:2000]  # Clients drop long trailers.
        operations = [cygrpc.SendStatusFromServerOperation(trailers, int(code), text, 0)]
        if headers:
            operations.insert(0, cygrpc.SendInitialMetadataOperation(None, 0))
        call.start_server_batch(operations, ignore)

    @staticmethod
    def cancel(call: RawCall, code: GrpcCode, details: str) -> None:
        call.cancel(int(code), details)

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


def listen(node_address: str, port: int, options: Options, tls: Tls) -> GrpcServer:
    address = bind_address(node_address, port)
    server = GrpcServer(address, options, tls.server)
    if not server.port:
        raise cannot_listen(address, port, tls)
    return server


def bind_address(node_address: str, port: int) -> str:
    # For "::" gRPC listens on both families, or on whichever the machine has.
    return ids.endpoint(_LOOPBACK_HOSTS.get(node_address, "::"), port)


def cannot_listen(address: str, port: int, tls: Tls) -> StartupError:
    cause = "the TLS key and certificate do not match, or " if tls.server else ""
    return StartupError(
        f"Cannot listen on {address}: {cause}port {port} is in use or not allowed. Stop what "
        "uses it, or choose another port."
    )
