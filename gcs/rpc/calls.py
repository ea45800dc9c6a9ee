"""One incoming unary call, from its slot to its reply."""

import logging
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError, Message

from gcs.errors import CallError, GrpcCode, RayStatusError, status_field
from gcs.rpc import core
from gcs.rpc.options import Metadata

if TYPE_CHECKING:
    from gcs.rpc.dispatch import Dispatcher, Route

log = logging.getLogger(__name__)


class UnaryCall:
    __slots__ = (
        "_abandoned",
        "_parked",
        "_payload",
        "_raw",
        "_route",
        "_server",
        "_started",
        "_tracked",
        "finished",
    )

    def __init__(self, server: "Dispatcher", route: "Route", raw: core.RawCall) -> None:
        self._server = server
        self._route = route
        self._raw = raw
        self._started = time.monotonic()
        self._parked = False
        self._abandoned: Callable[[], object] | None = None
        self.finished = False

    def peer(self) -> bytes:
        return core.peer_of(self._raw)

    def read(self) -> None:
        core.read(self._raw, self._serve)

    def park(self, abandoned: Callable[[], object] | None = None) -> None:
        if not self._parked and not self.finished:
            waits_for_cluster = self._route.method.waits_for_cluster
            if waits_for_cluster:
                self.require_room(0)
            self._server.parked.add(self._route.name, exempt=self._route.is_operators)
            self._parked = True
            core.watch_close(self._raw, self._closed)
            if waits_for_cluster:
                self._server.parked.add_wait(self)
        self._abandoned = abandoned

    def require_room(self, size: int) -> None:
        if reason := self._server.budget.delay(size):
            raise CallError(GrpcCode.UNAVAILABLE, reason)  # Ray's clients come back later.

    def send(self, payload: bytes = b"") -> None:
        if not self._finish():
            return
        self._payload = payload
        self._tracked = self._route.outflow.sending(self, len(payload))
        self._route.hold(self._transmit)

    def send_in_turn(self, pieces: Iterable[bytes]) -> None:
        self.park()
        self._route.outflow.build(self, iter(pieces))

    def fail(self, error: Exception) -> None:
        """The one place where an exception becomes a status. None becomes UNKNOWN: Ray would
        repeat such a call for ever."""
        trailers: Metadata = ()
        if isinstance(error, RayStatusError):
            if self._route.method.has_status_field:
                self.send(status_field(error.code, str(error)))
                return
            code, details = GrpcCode.ABORTED, error.code.name
            trailers = (("grpc-status-details-bin", str(error).encode()[:2000]),)
        elif isinstance(error, CallError):
            code, details = error.code, str(error)
        else:
            log.error("%s failed.", self._route.name, exc_info=error)
            code, details = GrpcCode.INTERNAL, f"{self._route.name} failed; see gcs_server.out."
        if self._finish():
            self._route.errors += 1
            self._route.hold(lambda: core.end(self._raw, code, details, trailers))

    def cancel(self, code: GrpcCode, details: str) -> None:
        core.cancel(self._raw, code, details)

    def _serve(self, event: core.Event) -> None:
        method = self._route.method
        try:
            request = self._parse(core.message_of(event))
            result = b"" if request is None else method.handler(request, self)
            if isinstance(result, bytes):
                self.send(result)
            elif isinstance(result, Message):
                self.send(result.SerializeToString())
            elif result is not None:
                self.send_in_turn(result)
        except Exception as error:
            self.fail(error)
        self._server.slots.release(self, large=method.uploads)

    def _parse(self, message: bytes | None) -> Message | bytes | None:
        """None for a report that is dropped."""
        if message is None:
            raise CallError(GrpcCode.INVALID_ARGUMENT, "The call carried no request.")
        self._server.budget.received(len(message))
        large = self._server.large_requests
        if len(message) > large.least_bytes and not large.admit(self._route.method, message):
            return None
        request_type = self._route.method.request_type
        try:
            return request_type.FromString(message) if request_type else message
        except DecodeError:
            raise CallError(
                GrpcCode.INVALID_ARGUMENT, f"The request to {self._route.name} is malformed."
            ) from None

    def _finish(self) -> bool:
        """True the first time only."""
        if self.finished:
            return False
        self.finished = True
        self._abandoned = None
        if self._parked:
            self._server.parked.remove(self._route.name)
            self._server.parked.discard_wait(self)
        return True

    def _transmit(self) -> None:
        payload, self._payload = self._payload, b""
        self._route.latency.add(time.monotonic() - self._started)
        core.answer(self._raw, payload, self._sent if self._tracked else core.ignore)

    def _sent(self, event: core.Event) -> None:
        self._route.outflow.sent(self)

    def _closed(self, event: core.Event) -> None:
        abandoned = self._abandoned
        if self._finish() and abandoned:
            abandoned()
