"""`TaskInfoGcsService` and `RayEventExportGcsService`."""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from gcs.base import wire
from gcs.base.errors import BadRequestError
from gcs.base.wire import Field
from gcs.cluster.tasks.aggregated import to_task_events
from gcs.cluster.tasks.archive import TaskArchive
from gcs.cluster.tasks.buffer import TaskEventBuffer
from gcs.cluster.tasks.query import list_attempts
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.protos import tasks_pb2 as pb
from gcs.protos.events_pb2 import AddEventsRequest
from gcs.protos.own_pb2 import UnparsedTaskEvents
from gcs.transport.large_requests import large_request_threshold, usual_cost
from gcs.transport.methods import Access, Method, Routes, ray_routes

_DATA = Field(pb.AddTaskEventDataRequest, "data")
_MALFORMED = "The request to AddTaskEventData is malformed."


class TaskService:
    def __init__(self, env: Environment, buffer: TaskEventBuffer, archive: TaskArchive) -> None:
        self._buffer = buffer
        self._archive = archive
        self._settings = env.settings
        self._clients = env.clients

    @property
    def _part_bytes(self) -> int:
        return large_request_threshold(self._settings.memory_budget)

    def routes(self) -> Routes:
        return ray_routes(
            "TaskInfoGcsService",
            AddTaskEventData=Method(
                self._add, access=Access.LOCAL, uploads=True, lossy=True, cost=self._cost_of_report
            ),
            GetTaskEvents=Method(self._get, pb.GetTaskEventsRequest, access=Access.READS),
        ) | ray_routes(
            "RayEventExportGcsService",
            AddEvents=Method(
                self._add_aggregated,
                AddEventsRequest,
                access=Access.LOCAL,
                uploads=True,
                lossy=True,
            ),
        )

    def _add(self, request: bytes, call: Reply) -> bytes:
        if len(request) <= self._part_bytes:
            self._add_part(request, call)
        else:
            for part in self._parts(request):
                self._add_part(_DATA.frame(bytes(part)), call)
        return b""

    def _parts(self, request: bytes) -> Iterator[memoryview]:
        """Parsed whole, a report would take ten times its size."""
        try:
            for number, data in wire.scan(request):
                if number == _DATA.number and not isinstance(data, int):
                    yield from wire.slices(data, self._part_bytes)
        except ValueError:
            raise BadRequestError(_MALFORMED) from None

    def _cost_of_report(self, request: bytes) -> int:
        largest = max(self._parts(request), key=len, default=b"")
        return usual_cost(pb.TaskEventData, largest) if len(largest) > self._part_bytes else 0

    def _add_part(self, request: bytes, call: Reply) -> None:
        try:
            data = pb.AddTaskEventDataRequest.FromString(request).data
            # Cheaper than serializing each event again.
            rows = UnparsedTaskEvents.FromString(request).data.events_by_task
        except DecodeError:
            raise BadRequestError(_MALFORMED) from None
        self._clients.identify(call.peer(), data.job_id)
        self._buffer.drop(data.dropped_task_attempts)
        self._buffer.profile_events_dropped += max(0, data.num_profile_events_dropped)
        self._buffer.add(zip(data.events_by_task, rows, strict=True))

    def _add_aggregated(self, request: AddEventsRequest, call: Reply) -> bytes:
        data = request.events_data
        self._buffer.drop(data.task_events_metadata.dropped_task_attempts)
        parts = (part for part in map(to_task_events, data.events) if part is not None)
        self._buffer.add((part, part.SerializeToString()) for part in parts)
        return b""

    def _get(self, request: pb.GetTaskEventsRequest, call: Reply) -> Iterator[bytes]:
        return list_attempts(
            self._buffer, self._archive, request, self._settings.history_reply_size
        )
