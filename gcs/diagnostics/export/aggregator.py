"""Sends lifecycle events to the aggregator in the head's agent."""

import logging
import time
from functools import partial

from google.protobuf.timestamp_pb2 import Timestamp

from gcs.base import ids
from gcs.base.wire import Field
from gcs.diagnostics.export.events import events_of
from gcs.diagnostics.export.queue import Batch, ExportQueue
from gcs.diagnostics.head_agent import HeadAgent
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.ports.transitions import Move, Row
from gcs.protos.events_pb2 import AddEventsRequest, RayEventsData
from gcs.protos.lifecycles_pb2 import RayEvent
from gcs.protos.workers_pb2 import WorkerTableData

log = logging.getLogger(__name__)

_ADD_EVENTS = "/ray.rpc.events.EventAggregatorService/AddEvents"
_DATA, _EVENTS = Field(AddEventsRequest, "events_data"), Field(RayEventsData, "events")
_TIMEOUT_SECONDS = 30.0
_SHORTEST_PERIOD_SECONDS = 0.05
_FAILURES_BEFORE_WARNING = 30  # The agent starts a few seconds after its node.


class EventSender:
    """One batch is under way at a time. One that fails is sent again, with the same event ids."""

    def __init__(self, env: Environment, session_name: str) -> None:
        self._env = env
        self._session_name = session_name
        self.queue = ExportQueue(
            env, "lifecycle_events", env.ray.ray_event_recorder_max_queued_events
        )
        self._failures = 0

    def observe(self, row: Row, move: Move) -> None:
        if isinstance(row, WorkerTableData) and not self._env.ray.profile.has_worker_events:
            return
        now = Timestamp()
        now.FromNanoseconds(time.time_ns())
        for event in events_of(row, move, now):
            event.event_id = self._env.random_bytes(ids.NODE)
            self.queue.add(event.SerializeToString())

    def start(self, agent: HeadAgent) -> None:
        period = max(_SHORTEST_PERIOD_SECONDS, self._env.ray.ray_events_report_interval_ms / 1000)
        self._env.clock.call_later(period, partial(self._send, agent))

    def _send(self, agent: HeadAgent) -> None:
        if (found := agent.find()) is None or (batch := self.queue.take()) is None:
            self.start(agent)
            return
        common = RayEvent(
            session_name=self._session_name, node_id=found.node_id
        ).SerializeToString()
        request = _DATA.frame(_EVENTS.repeated(each + common for each in batch.records))
        done = partial(self._answered, agent, batch)
        self._env.peers.call(
            found.address, _ADD_EVENTS, request, done, CallKind.PROBE, _TIMEOUT_SECONDS
        )

    def _answered(self, agent: HeadAgent, batch: Batch, reply: PeerReply) -> None:
        self.queue.finish(batch, try_again=not reply.ok)
        self._failures = 0 if reply.ok else self._failures + 1
        if self._failures == _FAILURES_BEFORE_WARNING:
            log.warning("The agent of Ray's head takes no events: %s", reply.details)
        if reply.ok and batch.is_full:
            self._send(agent)
        else:
            self.start(agent)
