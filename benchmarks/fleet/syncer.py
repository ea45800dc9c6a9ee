"""A raylet's syncer stream: its own view goes out on change, and the others' come in."""

import asyncio
import random
import time
from collections.abc import Callable

from benchmarks.fleet import protos
from benchmarks.fleet.ledger import Ledger, Resources
from benchmarks.fleet.process import Process
from benchmarks.fleet.protos import Message
from benchmarks.fleet.views import Views
from benchmarks.wire.client import Call
from benchmarks.wire.status import RpcError

_REPORT_PERIOD_S = 0.1
_RECONNECT_DELAY_S = 2


class Syncer:
    """Views of other nodes are parsed only for `views` or `on_view`: there are too many."""

    def __init__(self, process: Process, node_id: bytes, resources: Resources) -> None:
        self.ledger = Ledger(resources, self._schedule_report)
        self.report_times: list[float] = []  # By version, on `perf_counter`.
        self.has_unreported_change = False
        self.on_view: Callable[[bytes, int], None] | None = None
        self.views: Views | None = None
        self._process = process
        self._node_id = node_id
        self._stream: Call | None = None
        self._tick_offset_s = random.random() * _REPORT_PERIOD_S

    @property
    def version(self) -> int:
        return len(self.report_times) - 1

    async def run(self) -> None:
        while True:
            try:
                self._stream = await self._process.gcs.open_syncer(self._node_id, self._receive)
                self._report()
                await self._stream.result
            except RpcError:
                await asyncio.sleep(_RECONNECT_DELAY_S)
            else:
                raise ConnectionError("the server ended a live raylet's syncer stream with OK")

    def _schedule_report(self) -> None:
        if not self.has_unreported_change:
            self.has_unreported_change = True
            until_tick_s = (self._tick_offset_s - time.monotonic()) % _REPORT_PERIOD_S
            asyncio.get_running_loop().call_later(until_tick_s, self._report)

    def _report(self) -> None:
        self.has_unreported_change = False
        if self._stream:
            self.report_times.append(time.perf_counter())
            view = self._view().SerializeToString()
            message = {"version": self.version, "node_id": self._node_id, "sync_message": view}
            self._stream.send(protos.SyncBatch(messages=[message]).SerializeToString())

    def _view(self) -> Message:
        is_idle = self.ledger.is_idle
        return protos.ResourceView(
            resources_available=[{"key": k, "value": v} for k, v in self.ledger.available.items()],
            resources_total=[{"key": k, "value": v} for k, v in self.ledger.total.items()],
            idle_duration_ms=1 if is_idle else 0,
            draining_deadline_timestamp_ms=-1,
            node_activity=[] if is_idle else ["Workers hold leases.", "CPU is allocated to work."],
            labels=[{"key": "ray.io/node-id", "value": self._node_id.hex()}],
        )

    def _receive(self, batch: bytes) -> None:
        if self.on_view or self.views:
            for message in protos.SyncBatch.FromString(batch).messages:
                if self.views:
                    self.views.receive(message.node_id, message.sync_message)
                if self.on_view:
                    self.on_view(message.node_id, message.version)
