"""`WorkerInfoGcsService`."""

from collections.abc import Iterator

from gcs.base.wire import Field
from gcs.cluster.listing import Listing, as_reply, pages_of
from gcs.cluster.membership import Membership
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.ports.store import Table
from gcs.protos import workers_pb2 as pb
from gcs.transport.methods import Access, Method, Routes, ray_routes

_ROW = Field(pb.GetWorkerInfoReply, "worker_table_data")
_ROWS = Field(pb.GetAllWorkerInfoReply, "worker_table_data")


class WorkerService:
    def __init__(self, env: Environment, workers: Workers, membership: Membership) -> None:
        self._env = env
        self._workers = workers
        self._membership = membership

    def routes(self) -> Routes:
        return ray_routes(
            "WorkerInfoGcsService",
            AddWorkerInfo=Method(self._add, pb.AddWorkerInfoRequest),
            ReportWorkerFailure=Method(self._report_failure, pb.ReportWorkerFailureRequest),
            UpdateWorkerDebuggerPort=Method(self._set_port, pb.UpdateWorkerDebuggerPortRequest),
            UpdateWorkerNumPausedThreads=Method(
                self._count_paused, pb.UpdateWorkerNumPausedThreadsRequest
            ),
            GetWorkerInfo=Method(self._get, pb.GetWorkerInfoRequest, access=Access.READS),
            GetAllWorkerInfo=Method(self._get_all, pb.GetAllWorkerInfoRequest, access=Access.READS),
        )

    def _add(self, request: pb.AddWorkerInfoRequest, call: Reply) -> bytes:
        self._workers.add(request.worker_data, call.peer())
        return b""

    def _report_failure(self, request: pb.ReportWorkerFailureRequest, call: Reply) -> bytes:
        self._membership.worker_died(request.worker_failure)
        return b""

    def _set_port(self, request: pb.UpdateWorkerDebuggerPortRequest, call: Reply) -> bytes:
        def change(worker: pb.WorkerTableData) -> None:
            worker.debugger_port = request.debugger_port

        self._workers.update(request.worker_id, change)
        return b""

    def _count_paused(self, request: pb.UpdateWorkerNumPausedThreadsRequest, call: Reply) -> bytes:
        def change(worker: pb.WorkerTableData) -> None:
            count = worker.num_paused_threads + request.num_paused_threads_delta
            worker.num_paused_threads = min(max(0, count), 2**32 - 1)

        self._workers.update(request.worker_id, change)
        return b""

    def _get(self, request: pb.GetWorkerInfoRequest, call: Reply) -> bytes:
        return as_reply(self._env.store, Table.WORKERS, request.worker_id, _ROW)

    def _get_all(self, request: pb.GetAllWorkerInfoRequest, call: Reply) -> Iterator[bytes]:
        store = self._env.store
        live, history = list(self._workers.live), store.history(Table.WORKERS)
        dead_count = store.history_usage(Table.WORKERS).entries
        keep = _has_paused_threads if request.filters.exist_paused_threads else None
        listing = Listing(_ROWS, max(0, request.limit) if request.HasField("limit") else None)
        yield from listing.add(pages_of(store, Table.WORKERS, live), keep)
        if request.filters.is_alive:
            listing.rejected += dead_count
        else:
            yield from listing.add(history, keep, self._env.settings.history_reply_size)
        yield pb.GetAllWorkerInfoReply(
            total=len(live) + dead_count, num_filtered=listing.rejected
        ).SerializeToString()


def _has_paused_threads(row: bytes) -> bool:
    return pb.WorkerTableData.FromString(row).num_paused_threads > 0
