"""Takes each accepted call through authentication and admission to its method."""

import asyncio
from collections.abc import Callable

from gcs.errors import CallError, GrpcCode
from gcs.memory.ledger import Usage
from gcs.observe.latency import Latency
from gcs.rpc import core
from gcs.rpc.calls import UnaryCall
from gcs.rpc.large_requests import LargeRequests
from gcs.rpc.methods import Method, Routes
from gcs.rpc.options import OPEN_CALL_BYTES
from gcs.rpc.outflow import Outflow
from gcs.rpc.security import Authenticator
from gcs.rpc.slots import Slots
from gcs.rpc.streams import Stream
from gcs.rpc.waits import ConnectionWaits
from gcs.runtime.committer import Committer
from gcs.settings.definition import Settings

_SLOT_BYTES = 650
_PARKED_WHEN_FULL = 256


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
        "parked",
    )

    def __init__(self, path: str, method: Method, committer: Committer, outflow: Outflow) -> None:
        self.outflow = outflow
        self.name = path.removeprefix("/").removeprefix("ray.rpc.")
        self.method = method
        # Its calls are capped by their own service, and wanted most when a limit is reached.
        self.is_operators = path.startswith("/lean_gcs.Admin/")
        self.hold = committer.after_local_commit if method.reads_only else committer.after_commit
        self.calls = self.errors = self.parked = 0
        self.latency = Latency()


class Dispatcher:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        transport: core.Core,
        settings: Settings,
        authenticator: Authenticator,
        committer: Committer,
    ) -> None:
        self._loop = loop
        self._transport = transport
        self._authenticator = authenticator
        self._committer = committer
        self._max_parked = settings.max_parked_calls
        self.routes: dict[bytes, Route] = {}
        accept = self._accept  # One bound method for every slot.
        self.slots = Slots(settings, lambda count: transport.post_call_slots(count, accept))
        # Downloads have their own, so that no listing waits behind every node's copy of a package.
        self._outflows = [
            Outflow(loop, settings.send_buffer // 2, settings.max_message_size, self._has_room)
            for _ in range(2)
        ]
        self.waits = ConnectionWaits(settings.max_calls_per_connection)
        self.large_requests = LargeRequests(settings.memory_budget)
        self.streams: set[Stream] = set()
        self.parked = 0
        self.unauthenticated = 0
        self.received: Callable[[int], object] = lambda size: None
        """Told the size of each request before it is parsed."""
        self.write_objection: Callable[[], str | None] = lambda: None
        """Why calls that write should come back later."""
        self.wait_objection: Callable[[], str | None] = lambda: None
        """Why calls that wait for the cluster should."""
        self.growth_objection: Callable[[], str | None] = lambda: None
        """Why calls that add live state should."""
        self.room_objection: Callable[[int], str | None] = lambda size: None
        """Why any call that needs so many more bytes should."""

    def start(self, routes: Routes) -> None:
        for path, method in routes.items():
            self.routes[path.encode()] = Route(
                path, method, self._committer, self._outflows[method.downloads]
            )
        self._transport.start(self._loop, self._committer.flush)
        self.slots.fill()

    def tend(self) -> None:
        self.slots.set_slow_requests_aside(self._has_room)
        for outflow in self._outflows:
            outflow.tend()

    def count_parked(self, route: Route) -> None:
        # A method may hold as many places as are still free, so it never takes all of them.
        if route.parked >= self._max_parked - self.parked and not route.is_operators:
            raise CallError(
                GrpcCode.UNAVAILABLE,  # Ray retries this, so a poll is delayed, not lost.
                f"{route.name} has its share of MAX_PARKED_CALLS, which is {self._max_parked}: "
                f"{route.parked} of {self.parked} parked calls.",
            )
        if route.method.waits_for_cluster and (objection := self.wait_objection()):
            raise CallError(GrpcCode.UNAVAILABLE, objection)
        is_crowd = route.parked >= _PARKED_WHEN_FULL and not route.method.streams
        if is_crowd and (objection := self.growth_objection()):
            raise CallError(GrpcCode.UNAVAILABLE, objection)
        self.parked += 1
        route.parked += 1

    def count_unparked(self, route: Route) -> None:
        self.parked -= 1
        route.parked -= 1

    def is_building_reply(self) -> bool:
        return any(each.is_building for each in self._outflows)

    def slot_usage(self) -> Usage:
        return Usage(self.slots.total, self.slots.total * _SLOT_BYTES)

    def call_usage(self) -> Usage:
        count = self.parked + self.slots.busy + self.slots.waiting + self.slots.slow
        return Usage(count, count * OPEN_CALL_BYTES)

    def reply_usage(self) -> Usage:
        return Usage(*map(sum, zip(*(each.usage() for each in self._outflows), strict=True)))

    def _has_room(self, size: int) -> bool:
        return self.room_objection(size) is None

    def _accept(self, event: core.Event) -> None:
        if not core.succeeded(event):
            return  # Shutting down.
        raw, path, metadata = core.accepted_call(event)
        try:
            route = self._admissible_route(path, metadata)
            route.calls += 1
            if not route.method.streams:
                self.slots.admit(UnaryCall(self, route, raw), route.method.lane)
                return
            route.method.handler(metadata, Stream(self, route, raw))
        except CallError as error:
            core.end(raw, error.code, str(error))
        self.slots.recycle()

    def _admissible_route(self, path: bytes, metadata: core.Metadata) -> Route:
        route = self.routes.get(path)
        if route is None or not route.method.public:
            asks = path == b"/ray.rpc.NodeInfoGcsService/GetClusterId"
            if objection := self._authenticator.objection(metadata, asks_cluster_id=asks):
                self.unauthenticated += 1
                raise CallError(GrpcCode.UNAUTHENTICATED, objection)
        if route is None:
            name = path[:200].decode(errors="replace")
            raise CallError(GrpcCode.UNIMPLEMENTED, f"lean-gcs has no method {name}.")
        if not route.method.reads_only and (objection := self.write_objection()):
            raise CallError(GrpcCode.UNAVAILABLE, objection)
        if route.method.adds_live_state and (objection := self.growth_objection()):
            raise CallError(GrpcCode.UNAVAILABLE, objection)
        return route
