"""Takes each accepted call through authentication and admission to its method."""

import asyncio
from collections.abc import Callable, Collection
from typing import Protocol

from gcs.errors import CallError, GrpcCode
from gcs.memory.ledger import Usage
from gcs.observe.latency import Latency
from gcs.rpc import core
from gcs.rpc.calls import UnaryCall
from gcs.rpc.deadlines import FirstDeadlines
from gcs.rpc.large_requests import LargeRequests
from gcs.rpc.methods import Access, Method, Routes
from gcs.rpc.options import OPEN_CALL_BYTES, Metadata
from gcs.rpc.outflow import Outflow
from gcs.rpc.parking import ParkedCalls
from gcs.rpc.security import Authenticator
from gcs.rpc.slots import Slots
from gcs.rpc.streams import Stream
from gcs.runtime.committer import Committer
from gcs.settings.definition import Settings

_SLOT_BYTES = 650


class Budget(Protocol):
    def received(self, size: int) -> None:
        """Told the size of each request before it is parsed."""

    def delay(self, size: int = 0) -> str | None:
        """Why a call that needs so many more bytes should come back later."""

    def overrun(self, size: int = 0) -> str | None:
        """The same for one that may use all of the budget."""


class Route:
    __slots__ = (
        "calls",
        "errors",
        "hold",
        "is_operators",
        "latency",
        "method",
        "name",
        "outflow",
        "writes",
    )

    def __init__(self, path: str, method: Method, committer: Committer, outflow: Outflow) -> None:
        self.outflow = outflow
        self.name = path.removeprefix("/").removeprefix("ray.rpc.")
        self.method = method
        # Its calls are capped by their own service, and wanted most when a limit is reached.
        self.is_operators = path.startswith("/lean_gcs.Admin/")
        self.writes = method.access in (Access.WRITES, Access.DELETES)
        self.hold = committer.after_commit if self.writes else committer.after_local_commit
        self.calls = self.errors = 0
        self.latency = Latency()


class Dispatcher:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        transport: core.GrpcServer,
        settings: Settings,
        authenticator: Authenticator,
        committer: Committer,
        budget: Budget,
        quarantined: Collection[str],
    ) -> None:
        self.quarantined = quarantined
        self.count_changes = committer.count_changes
        self.after_local_commit = committer.after_local_commit
        self.first_deadlines = FirstDeadlines()
        self._loop = loop
        self._transport = transport
        self._authenticator = authenticator
        self._committer = committer
        self.budget = budget
        self.routes: dict[bytes, Route] = {}
        accept = self._accept  # One bound method for every slot.
        self.slots = Slots(
            settings.max_concurrent_calls,
            settings.max_waiting_calls,
            lambda count: transport.post_call_slots(count, accept),
        )
        # Downloads have their own, so that no listing waits behind every node's copy of a package.
        self._outflows = [
            Outflow(
                loop,
                settings.send_buffer // 2,
                settings.max_message_size,
                settings.memory_budget,
                self._has_room,
            )
            for _ in range(2)
        ]
        self.parked = ParkedCalls(settings.max_parked_calls, settings.max_calls_per_connection)
        self.large_requests = LargeRequests(
            settings.memory_budget, settings.max_message_size, budget.overrun
        )
        self.unauthenticated = 0
        self.write_objection: Callable[[Access], str | None] = lambda access: None
        """Why calls that write should come back later."""

    def start(self, routes: Routes) -> None:
        for path, method in routes.items():
            self.routes[path.encode()] = Route(
                path, method, self._committer, self._outflows[method.downloads]
            )
        self._transport.start(self._loop, self._end_step)

    def tend(self) -> None:
        self.slots.tick(self.budget.overrun() if self.slots.slow else None)
        self.first_deadlines.forget_old()
        for outflow in self._outflows:
            outflow.tend()

    def slot_usage(self) -> Usage:
        return Usage(self.slots.total, self.slots.total * _SLOT_BYTES)

    def call_usage(self) -> Usage:
        count = self.parked.total + self.slots.busy + self.slots.waiting + self.slots.slow
        return Usage(count, count * OPEN_CALL_BYTES + self.first_deadlines.usage().bytes)

    def reply_usage(self) -> Usage:
        return Usage(*map(sum, zip(*(each.usage() for each in self._outflows), strict=True)))

    def _end_step(self) -> None:
        self._committer.flush()
        self.slots.repost()

    def _has_room(self, size: int) -> bool:
        return self.budget.delay(size) is None

    def _accept(self, event: core.Event) -> None:
        if not core.succeeded(event):
            return  # Shutting down.
        self.slots.count_accepted()
        raw, path, metadata, deadline = core.accepted_call(event)
        try:
            route = self._admissible_route(path, metadata)
            route.calls += 1
            if route.method.streams:
                route.method.handler(metadata, Stream(self, route, raw))
            else:
                self.slots.admit(UnaryCall(self, route, raw, deadline), large=route.method.uploads)
        except CallError as error:
            core.end(raw, error.code, str(error))

    def _admissible_route(self, path: bytes, metadata: Metadata) -> Route:
        route = self.routes.get(path)
        if route is None or not route.method.public:
            asks = path == b"/ray.rpc.NodeInfoGcsService/GetClusterId"
            if objection := self._authenticator.objection(metadata, asks_cluster_id=asks):
                self.unauthenticated += 1
                raise CallError(GrpcCode.UNAUTHENTICATED, objection)
        if route is None:
            name = path[:200].decode(errors="replace")
            raise CallError(GrpcCode.UNIMPLEMENTED, f"lean-gcs has no method {name}.")
        return route
