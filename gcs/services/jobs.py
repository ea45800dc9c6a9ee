"""`JobInfoGcsService`."""

import logging
from collections.abc import Iterator
from functools import partial

from gcs.base import ids
from gcs.base.errors import RayCode, RayStatusError
from gcs.base.wire import Field
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.listing import Listing, pages_of
from gcs.cluster.membership import Membership
from gcs.cluster.nodes.requests import WORKER, Countdown, parse_reply
from gcs.cluster.pubsub.publisher import Publisher
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.ports.replies import Reply
from gcs.ports.store import Table
from gcs.protos import jobs_pb2 as pb
from gcs.protos.peers_pb2 import NumPendingTasksReply
from gcs.protos.pubsub_pb2 import GCS_JOB_CHANNEL
from gcs.transport.methods import Access, Method, Result, Routes, ray_routes

log = logging.getLogger(__name__)

_JOB_ID = Field(pb.GetNextJobIDReply, "job_id")
_ROWS = Field(pb.GetAllJobInfoReply, "job_info_list")
_DRIVER_TIMEOUT_SECONDS = 1.0
_CLOCK_SLACK_MS = 60_000
_SUBMISSION_ID = "job_submission_id"


class JobService:
    def __init__(
        self,
        env: Environment,
        jobs: Jobs,
        membership: Membership,
        kv: KeyValues,
        publisher: Publisher,
    ) -> None:
        self._env = env
        self._jobs = jobs
        self._membership = membership
        self._kv = kv
        self._publisher = publisher

    def routes(self) -> Routes:
        return ray_routes(
            "JobInfoGcsService",
            GetNextJobID=Method(self._next_id),
            AddJob=Method(self._add, pb.AddJobRequest),
            MarkJobFinished=Method(self._finish, pb.MarkJobFinishedRequest),
            GetAllJobInfo=Method(self._get_all, pb.GetAllJobInfoRequest, access=Access.READS),
        )

    def _next_id(self, request: bytes, call: Reply) -> bytes:
        """The driver asks for it, though its raylet adds the job."""
        number = self._jobs.next_number()
        if number < 1 << 8 * ids.JOB:
            self._env.clients.identify(call.peer(), number.to_bytes(ids.JOB, "little"))
        return _JOB_ID.integer(number)

    def _add(self, request: pb.AddJobRequest, call: Reply) -> bytes:
        self._jobs.add(request.data)
        return b""

    def _finish(self, request: pb.MarkJobFinishedRequest, call: Reply) -> bytes:
        self._membership.job_finished(request.job_id)
        return b""

    def _get_all(self, request: pb.GetAllJobInfoRequest, call: Reply) -> Result:
        if request.limit < 0:
            raise RayStatusError(RayCode.Invalid, f"Invalid limit: {request.limit} is negative.")
        cap = self._history_cap(request, call)
        busy: dict[bytes, bool] = {}
        if request.skip_is_running_tasks_field:
            return self._list(request, busy, cap)
        call.park()
        running = [job for job in self._jobs.live.values() if not job.finished]
        countdown = Countdown(
            len(running), lambda: call.send_in_pieces(self._list(request, busy, cap))
        )

        def answered(job_id: bytes, reply: PeerReply) -> None:
            if answer := parse_reply(reply, NumPendingTasksReply):
                busy[job_id] = answer.num_pending_tasks > 0
            countdown.tick()

        for job in running:
            self._env.peers.call(
                job.driver_address,
                WORKER + "NumPendingTasks",
                b"",
                partial(answered, job.id),
                CallKind.PROBE,
                _DRIVER_TIMEOUT_SECONDS,
            )
        return None

    def _history_cap(self, request: pb.GetAllJobInfoRequest, call: Reply) -> int:
        """A raylet has no use for finished jobs. The dashboard makes the same request, but only a
        raylet has subscribed to jobs over the same connection."""
        settings = self._env.settings
        if _is_bare(request) and self._publisher.has_subscriber_on(call.peer(), GCS_JOB_CHANNEL):
            return settings.job_history_reply_size
        return settings.history_reply_size

    def _list(
        self, request: pb.GetAllJobInfoRequest, busy: dict[bytes, bool], cap: int
    ) -> Iterator[bytes]:
        store = self._env.store
        listing = Listing(_ROWS, request.limit if request.HasField("limit") else None)
        live = pages_of(store, Table.JOBS, list(self._jobs.live))
        history = store.history(Table.JOBS)
        if request.HasField("job_or_submission_id"):
            live, history = self._search(request.job_or_submission_id, live)
        if not _is_bare(request):
            extend = partial(self._with_extras, request, busy)
            live = (list(map(extend, page)) for page in live)
            history = (list(map(extend, page)) for page in history)
        yield from listing.add(live)
        yield from listing.add(history, max_bytes=cap)

    def _search(
        self, wanted: str, live: Iterator[list[bytes]]
    ) -> tuple[Iterator[list[bytes]], Iterator[list[bytes]]]:
        job_id = ids.parse_job(wanted)
        if job_id and (row := self._env.store.get(Table.JOBS, job_id)):
            return iter([[row]]), iter([])
        # No job of a submission can have ended before it was submitted.
        text, submission = wanted.encode(), pb.JobTableData()
        self._add_submission(wanted, submission)
        since_ms = max(0, submission.job_info.start_time - _CLOCK_SLACK_MS)
        history = self._env.store.history(Table.JOBS, since_ms=since_ms)

        def submitted(page: list[bytes]) -> list[bytes]:
            return [
                row
                for row in page
                if text in row
                and pb.JobTableData.FromString(row).config.metadata.get(_SUBMISSION_ID) == wanted
            ]

        return map(submitted, live), map(submitted, history)

    def _with_extras(
        self, request: pb.GetAllJobInfoRequest, busy: dict[bytes, bool], row: bytes
    ) -> bytes:
        job, extras = pb.JobTableData.FromString(row), pb.JobTableData()
        if not request.skip_is_running_tasks_field and (job.is_dead or job.job_id in busy):
            extras.is_running_tasks = not job.is_dead and busy[job.job_id]
        submission_id = job.config.metadata.get(_SUBMISSION_ID)
        if submission_id is not None and not request.skip_submission_job_info_field:
            self._add_submission(submission_id, extras)
        return row + extras.SerializeToString()

    def _add_submission(self, submission_id: str, job: pb.JobTableData) -> None:
        if text := self._kv.get(b"job", b"_ray_internal_job_info_" + submission_id.encode()):
            _parse_submission(text, job)


def _is_bare(request: pb.GetAllJobInfoRequest) -> bool:
    return request.skip_is_running_tasks_field and request.skip_submission_job_info_field


def _parse_submission(text: bytes, job: pb.JobTableData) -> None:
    from google.protobuf import json_format  # Only clusters with submitted jobs pay for it.

    try:
        json_format.Parse(text, job.job_info, ignore_unknown_fields=True)
    except (json_format.ParseError, ValueError) as error:
        job.ClearField("job_info")
        log.warning("The record of a submitted job cannot be read: %s", error)
