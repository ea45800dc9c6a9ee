"""One incoming unary call, from its slot to its reply."""

import logging
import zlib
from collections.abc import Callable, Iterable

from google.protobuf.message import DecodeError, Message

from gcs.base.errors import CallError, GrpcCode, RayStatusError, blame
from gcs.ports.replies import status_field
from gcs.transport.context import CallContext, Route
from gcs.transport.listener import Event, Metadata, RawCall, ignore
from gcs.transport.methods import Access, Result

log = logging.getLogger(__name__)

_FINGERPRINT_BYTES = 256
_LONGEST_TIMEOUT_SECONDS = 1e7


class UnaryCall:
    __slots__ = (
        "_abandoned",
        "_context",
        "_deadline",
        "_job_id",
        "_message",
        "_parked",
        "_payload",
        "_raw",
        "_replies",
        "_route",
        "_started",
        "_tracked",
        "finished",
    )

    def __init__(self, context: CallContext, route: Route, raw: RawCall, deadline: float) -> None:
        self._deadline = deadline
        self._message = b""
        """The request while it is served, and its beginning while it waits for the cluster."""
        self._context = context
        self._route = route
        self._replies = route.replies
        self._raw = raw
        self._started = context.clock.monotonic()
        self._parked = False
        self._abandoned: Callable[[], object] | None = None
        self.finished = False

    def peer(self) -> bytes:
        return self._context.listener.peer_of(self._raw)

    def read(self) -> None:
        self._context.listener.read(self._raw, self._serve)

    def park(self, abandoned: Callable[[], object] | None = None) -> None:
        if not self._parked and not self.finished:
            method = self._route.method
            self._job_id = job_id = self._context.clients.job_of(self.peer())
            if method.waits_for_cluster and (reason := self._context.budget.delay(0, job_id)):
                raise CallError(GrpcCode.UNAVAILABLE, reason)  # Ray's clients come back later.
            self._context.parked.add(self._route.name, job_id, exempt=method.for_operators)
            self._parked = True
            self._context.listener.watch_close(self._raw, self._closed)
            if method.waits_for_cluster:
                self._context.parked.add_wait(self)
        self._abandoned = abandoned

    def send(self, payload: bytes = b"") -> None:
        if not self._finish():
            return
        self._payload = payload
        self._tracked = self._replies.sending(self, len(payload))
        self._route.hold(self._transmit)

    def send_in_pieces(self, pieces: Iterable[bytes]) -> None:
        self.park()
        self._replies.build(self, iter(pieces))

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
            hold = self._route.hold if trailers else self._context.outbox.after_local_commit
            hold(lambda: self._context.listener.end(self._raw, code, details, trailers))

    def cancel(self, code: GrpcCode, details: str) -> None:
        self._context.listener.cancel(self._raw, self._timed(code), details)

    def _timed(self, code: GrpcCode) -> GrpcCode:
        clock = self._context.clock
        timeout = self._deadline - clock.now_ms() / 1000 + (clock.monotonic() - self._started)
        if code != GrpcCode.UNAVAILABLE or timeout > _LONGEST_TIMEOUT_SECONDS:
            return code
        retries = self.peer(), self._route, hash(self._message[:_FINGERPRINT_BYTES]), round(timeout)
        has_expired = self._context.retry_deadlines.has_expired(retries, self._deadline)
        return GrpcCode.DEADLINE_EXCEEDED if has_expired else code

    def _serve(self, event: Event) -> None:
        """An unexpected error stops the server, unless the method changes nothing."""
        method, context = self._route.method, self._context
        changes = context.outbox.count_changes()
        try:
            result = self._handle(self._context.listener.message_of(event))
            if isinstance(result, bytes):
                self.send(result)
            elif isinstance(result, Message):
                self.send(result.SerializeToString())
            elif result is not None:
                self.send_in_pieces(result)
            if context.succeeded:
                context.succeeded(self._request_name())
        except Exception as error:
            if not self._is_harmless(error, has_changed=context.outbox.count_changes() != changes):
                blame(error, self._request_name())
                raise
            self.fail(error)
            error.__traceback__ = None  # A frame that names the error would keep the request.
        self._message = self._message[:_FINGERPRINT_BYTES] if method.waits_for_cluster else b""
        context.slots.release(self, large=method.uploads)

    def _is_harmless(self, error: Exception, *, has_changed: bool) -> bool:
        method = self._route.method
        if not isinstance(error, CallError | RayStatusError):
            return method.access is Access.READS
        # A call may start its work and then find no room to wait. Reports are taken in parts.
        is_repeated = isinstance(error, CallError) and error.code == GrpcCode.UNAVAILABLE
        return not has_changed or is_repeated or method.lossy

    def _request_name(self) -> str:
        return f"request {self._route.name}/{zlib.crc32(self._message):08x}"

    def _handle(self, message: bytes | None) -> Result:
        if message is None:
            raise CallError(GrpcCode.INVALID_ARGUMENT, "The call carried no request.")
        method, context, self._message = self._route.method, self._context, message
        context.budget.received(len(message))
        if context.quarantined and self._request_name() in context.quarantined:
            raise CallError(
                GrpcCode.INTERNAL, "This very request has made the server fail three times."
            )
        if self._route.writes and (
            reason := context.admission.check_write(only_deletes=method.access is Access.DELETES)
        ):
            raise CallError(GrpcCode.UNAVAILABLE, reason)
        large = context.large_requests
        if large.is_large(len(message)) and (error := large.refusal(method, message)):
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
            self._context.parked.remove(self._route.name, self._job_id)
            self._context.parked.discard_wait(self)
        return True

    def _transmit(self) -> None:
        payload, self._payload = self._payload, b""
        self._route.latency.add(self._context.clock.monotonic() - self._started)
        self._context.listener.answer(self._raw, payload, self._sent if self._tracked else ignore)

    def _sent(self, event: Event) -> None:
        self._replies.sent(self)

    def _closed(self, event: Event) -> None:
        abandoned = self._abandoned
        if self._finish() and abandoned:
            abandoned()
