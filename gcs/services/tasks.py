"""`TaskInfoGcsService` and `RayEventExportGcsService`."""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from gcs.errors import BadRequestError
from gcs.protos import tasks_pb2 as pb
from gcs.protos.events_pb2 import AddEventsRequest
from gcs.protos.own_pb2 import UnparsedTaskEvents
from gcs.rpc.methods import Lane, Method, Routes, ray_routes
from gcs.tables.cluster import Cluster
from gcs.tables.ports import Reply
from gcs.tables.tasks.aggregated import to_task_events
from gcs.tables.tasks.query import list_attempts


class TaskService:
    def __init__(self, cluster: Cluster) -> None:
        self._buffer = cluster.tasks
        self._max_reply_bytes = cluster.env.settings.history_reply_size

    def routes(self) -> Routes:
        return ray_routes(
            "TaskInfoGcsService",
            AddTaskEventData=Method(self._add, reads_only=True, lane=Lane.TASK_EVENTS),
            GetTaskEvents=Method(self._get, pb.GetTaskEventsRequest, reads_only=True),
        ) | ray_routes(
            "RayEventExportGcsService",
            AddEvents=Method(
                self._add_aggregated, AddEventsRequest, reads_only=True, lane=Lane.TASK_EVENTS
            ),
        )

    def _add(self, request: bytes, call: Reply) -> bytes:
        try:
            data = pb.AddTaskEventDataRequest.FromString(request).data
            # Cheaper than serializing each event again.
            rows = UnparsedTaskEvents.FromString(request).data.events_by_task
        except DecodeError:
            raise BadRequestError("The request to AddTaskEventData is malformed.") from None
        self._buffer.drop(data.dropped_task_attempts)
        self._buffer.profile_events_dropped += max(0, data.num_profile_events_dropped)
        self._buffer.add(zip(data.events_by_task, rows, strict=True))
        return b""

    def _add_aggregated(self, request: AddEventsRequest, call: Reply) -> bytes:
        data = request.events_data
        self._buffer.drop(data.task_events_metadata.dropped_task_attempts)
        parts = (part for part in map(to_task_events, data.events) if part is not None)
        self._buffer.add((part, part.SerializeToString()) for part in parts)
        return b""

    def _get(self, request: pb.GetTaskEventsRequest, call: Reply) -> Iterator[bytes]:
        return list_attempts(self._buffer, request, self._max_reply_bytes)
