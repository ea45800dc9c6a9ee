"""Takes each accepted call through authentication and admission to its method."""

from collections import Counter
from functools import partial

from gcs.base.errors import CallError, GrpcCode
from gcs.base.json_types import Json
from gcs.base.ledger import Usage
from gcs.ports.admission import Budget
from gcs.ports.environment import Environment
from gcs.transport.calls import UnaryCall
from gcs.transport.context import CallContext, Route
from gcs.transport.deadlines import RetryDeadlines
from gcs.transport.large_requests import LargeRequests
from gcs.transport.listener import Event, Listener, Metadata, RawCall
from gcs.transport.methods import Routes
from gcs.transport.options import OPEN_CALL_BYTES
from gcs.transport.parking import ParkedCalls
from gcs.transport.reply_queue import ReplyQueue
from gcs.transport.security import Authenticator
from gcs.transport.slots import Slots
from gcs.transport.streams import Stream

_SLOT_BYTES = 650


class Dispatcher:
    def __init__(
        self,
        env: Environment,
        listener: Listener,
        authenticator: Authenticator,
        budget: Budget,
    ) -> None:
        settings, clock = env.settings, env.clock
        self._listener = listener
        self._authenticator = authenticator
        self._outbox = env.outbox
        self._budget = budget
        self._routes: dict[bytes, Route] = {}
        self._unauthenticated = 0
        accept = self._accept  # One bound method for every slot.
        self._slots = Slots(
            settings.max_concurrent_calls,
            settings.max_waiting_calls,
            lambda count: listener.post_call_slots(count, accept),
            clock.monotonic,
        )
        # Downloads have their own, so that no listing waits behind every node's copy of a package.
        self._reply_queues = [
            ReplyQueue(clock, settings, lambda size: budget.delay(size) is None) for _ in range(2)
        ]
        self._parked = ParkedCalls(settings, env.holdings)
        self._large_requests = LargeRequests(settings, budget.overrun)
        self._retry_deadlines = RetryDeadlines(clock)
        self._context = CallContext(
            listener,
            clock,
            env.outbox,
            env.admission,
            budget,
            self._slots,
            self._parked,
            self._large_requests,
            self._retry_deadlines,
            env.clients,
            env.quarantined,
            env.succeeded,
        )
        env.ledger.open("call_slots", self._slot_usage)
        env.ledger.open("incoming_calls", self._call_usage)
        env.ledger.open("replies", self._reply_usage)

    def start(self, routes: Routes) -> None:
        for path, method in routes.items():
            replies = self._reply_queues[method.downloads]
            self._routes[path.encode()] = Route(path, method, self._outbox, replies)
        self._listener.start(self._end_step)

    def tick(self) -> None:
        self._slots.tick(self._budget.overrun() if self._slots.slow else None)
        self._retry_deadlines.forget_old()
        for replies in self._reply_queues:
            replies.tick()

    @property
    def requests_cancelled(self) -> int:
        return self._slots.cancelled

    def drops(self) -> dict[str, int]:
        return {"large_reports": self._large_requests.reports_dropped}

    def called_routes(self) -> list[Route]:
        return [route for route in self._routes.values() if route.calls]

    def parked_by_method(self) -> Counter[str]:
        return +self._parked.by_method

    def status(self, *, buckets: bool) -> Json:
        """`buckets` adds each method's latency histogram."""
        by_bare_name: dict[str, int] = {}  # A few services share a method's name.
        for route in self._routes.values():
            name = route.name.rpartition("/")[2]
            by_bare_name[name] = by_bare_name.get(name, 0) + route.calls
        called = self.called_routes()
        return {
            "slots": self._slots.status() | {"parked": self._parked.total},
            "calls": by_bare_name,
            "methods": {route.name: self._method_status(route, buckets) for route in called},
            "unauthenticated_calls": self._unauthenticated,
        }

    def _end_step(self) -> None:
        self._outbox.flush()
        self._slots.repost()

    def _accept(self, event: Event) -> None:
        if not self._listener.succeeded(event):
            return  # Shutting down.
        self._slots.count_accepted()
        self._admit(*self._listener.accepted_call(event))

    def _admit(
        self,
        raw: RawCall,
        path: bytes,
        metadata: Metadata,
        deadline: float,
        *,
        may_wait: bool = True,
    ) -> None:
        route = self._routes.get(path)
        try:
            if route is None or not route.method.public:
                asks = route is not None and route.method.tells_cluster_id
                if refusal := self._authenticator.check(metadata, asks_cluster_id=asks):
                    again = partial(self._reviewed, raw, path, metadata, deadline)
                    peer = self._listener.peer_of(raw)
                    if may_wait and self._authenticator.start_review(
                        refusal, metadata, peer, again
                    ):
                        return
                    self._unauthenticated += 1
                    raise CallError(GrpcCode.UNAUTHENTICATED, refusal)
            if route is None:
                name = path[:200].decode(errors="replace")
                raise CallError(GrpcCode.UNIMPLEMENTED, f"lean-gcs has no method {name}.")
            route.calls += 1
            method = route.method
            if method.streams:
                method.handler(metadata, Stream(self._context, route, raw))
            else:
                call = UnaryCall(self._context, route, raw, deadline)
                self._slots.admit(call, large=method.uploads)
        except CallError as error:
            self._listener.end(raw, error.code, str(error))

    def _reviewed(
        self,
        raw: RawCall,
        path: bytes,
        metadata: Metadata,
        deadline: float,
        error: CallError | None,
    ) -> None:
        if error:
            self._listener.end(raw, error.code, str(error))
        else:
            self._admit(raw, path, metadata, deadline, may_wait=False)

    def _method_status(self, route: Route, buckets: bool) -> Json:
        """A call's time includes what it spent parked."""
        latency = route.latency
        return {
            "calls": route.calls,
            "errors": route.errors,
            "parked": self._parked.by_method[route.name],
            "seconds": latency.total_seconds,
            "p50_seconds": latency.percentile(50),
            "p99_seconds": latency.percentile(99),
            **({"buckets": list(latency.counts)} if buckets else {}),
        }

    def _slot_usage(self) -> Usage:
        return Usage(self._slots.total, self._slots.total * _SLOT_BYTES)

    def _call_usage(self) -> Usage:
        slots = self._slots
        count = self._parked.total + slots.busy + slots.waiting + slots.slow
        return Usage(count, count * OPEN_CALL_BYTES + self._retry_deadlines.usage().bytes)

    def _reply_usage(self) -> Usage:
        return Usage(*map(sum, zip(*(each.usage() for each in self._reply_queues), strict=True)))
