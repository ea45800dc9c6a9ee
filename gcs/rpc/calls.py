"""One incoming unary call, from its slot to its reply."""

import logging
import time
import zlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError, Message

from gcs.errors import CallError, GrpcCode, RayStatusError, blame, status_field
from gcs.rpc import core
from gcs.rpc.methods import Access, Result
from gcs.rpc.options import Metadata

if TYPE_CHECKING:
    from gcs.rpc.dispatch import Dispatcher, Route

log = logging.getLogger(__name__)

_TELLING_BYTES = 256
_LONGEST_TIMEOUT_SECONDS = 1e7


class UnaryCall:
    __slots__ = (
        "_abandoned",
        "_deadline",
        "_message",
        "_parked",
        "_payload",
        "_raw",
        "_route",
        "_server",
        "_started",
        "_tracked",
        "finished",
    )

    def __init__(
        self, server: "Dispatcher", route: "Route", raw: core.RawCall, deadline: float
    ) -> None:
        self._deadline = deadline
        self._message = b""
        """The request while it is served, and its beginning while it waits for the cluster."""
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
            if waits_for_cluster and (reason := self._server.budget.delay()):
                raise CallError(GrpcCode.UNAVAILABLE, reason)  # Ray's clients come back later.
            self._server.parked.add(self._route.name, exempt=self._route.is_operators)
            self._parked = True
            core.watch_close(self._raw, self._closed)
            if waits_for_cluster:
                self._server.parked.add_wait(self)
        self._abandoned = abandoned

    def has_room(self, size: int) -> bool:
        return self._server.budget.delay(size) is None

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
            code, details = self._timed(error.code), str(error)
        else:
            log.error("%s failed.", self._route.name, exc_info=error)
            code, details = GrpcCode.INTERNAL, f"{self._route.name} failed; see gcs_server.out."
        if self._finish():
            self._route.errors += 1
            # A refusal acknowledges nothing, so it need not wait for Redis.
            hold = self._route.hold if trailers else self._server.after_local_commit
            hold(lambda: core.end(self._raw, code, details, trailers))

    def cancel(self, code: GrpcCode, details: str) -> None:
        core.cancel(self._raw, self._timed(code), details)

    def _timed(self, code: GrpcCode) -> GrpcCode:
        timeout = self._deadline - time.time() + (time.monotonic() - self._started)
        if code != GrpcCode.UNAVAILABLE or timeout > _LONGEST_TIMEOUT_SECONDS:
            return code
        retries = self.peer(), self._route, hash(self._message[:_TELLING_BYTES]), round(timeout)
        has_run_out = self._server.first_deadlines.has_run_out(retries, self._deadline)
        return GrpcCode.DEADLINE_EXCEEDED if has_run_out else code

    def _serve(self, event: core.Event) -> None:
        """An unexpected error stops the server, unless the method changes nothing."""
        method, server = self._route.method, self._server
        changes = server.count_changes()
        try:
            result = self._handle(core.message_of(event))
            if isinstance(result, bytes):
                self.send(result)
            elif isinstance(result, Message):
                self.send(result.SerializeToString())
            elif result is not None:
                self.send_in_turn(result)
        except Exception as error:
            if not self._is_harmless(error, has_changed=server.count_changes() != changes):
                blame(error, self._suspect())
                raise
            self.fail(error)
        self._message = self._message[:_TELLING_BYTES] if method.waits_for_cluster else b""
        server.slots.release(self, large=method.uploads)

    def _is_harmless(self, error: Exception, *, has_changed: bool) -> bool:
        method = self._route.method
        if not isinstance(error, CallError | RayStatusError):
            return method.access is Access.READS
        # A call may start its work and then find no room to wait. Reports are taken in parts.
        is_repeated = isinstance(error, CallError) and error.code == GrpcCode.UNAVAILABLE
        return not has_changed or is_repeated or method.lossy

    def _suspect(self) -> str:
        return f"request {self._route.name}/{zlib.crc32(self._message):08x}"

    def _handle(self, message: bytes | None) -> Result:
        if message is None:
            raise CallError(GrpcCode.INVALID_ARGUMENT, "The call carried no request.")
        method, server, self._message = self._route.method, self._server, message
        server.budget.received(len(message))
        if server.quarantined and self._suspect() in server.quarantined:
            raise CallError(
                GrpcCode.INTERNAL, "This very request has made the server fail three times."
            )
        if self._route.writes and (objection := server.write_objection(method.access)):
            raise CallError(GrpcCode.UNAVAILABLE, objection)
        large = server.large_requests
        if len(message) > large.least_bytes and (error := large.refusal(method, message)):
            if method.refuse:
                return method.refuse(message, str(error), self)
            if not method.lossy:
                raise error
            large.reports_dropped += 1
            return b""
        try:
            request = method.request_type.FromString(message) if method.request_type else message
        except DecodeError:
            raise CallError(
                GrpcCode.INVALID_ARGUMENT, f"The request to {self._route.name} is malformed."
            ) from None
        return method.handler(request, self)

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
