"""Looks after attempts that last: saves them, and fails them when their owner has died.

Most attempts end within a round, and cost nothing here.
"""

from google.protobuf.message import DecodeError

from gcs.base import ids
from gcs.base.ledger import Usage
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.tasks import guesses
from gcs.cluster.tasks.buffer import TaskEventBuffer, attempt_key
from gcs.cluster.tasks.checkpoint import TaskCheckpoint
from gcs.cluster.tasks.owners import UNKNOWN, OwnerLookup
from gcs.cluster.workers.record import describe_exit
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.protos.tasks_pb2 import TaskEvents

_ROUND_SECONDS = 1.5
_WAITING_SAVED_PER_ROUND = 500
_ROUNDS_BETWEEN_LOOKUPS = 8
_PAGE_KEYS = 200
_ENTRY_BYTES = 100


class LongTasks:
    def __init__(
        self,
        env: Environment,
        buffer: TaskEventBuffer,
        checkpoint: TaskCheckpoint,
        jobs: Jobs,
        workers: Workers,
    ) -> None:
        self._env = env
        self._buffer = buffer
        self._checkpoint = checkpoint
        self._jobs = jobs
        self._workers = workers
        self._rounds = 0
        self._owners: dict[bytes, bytes | None] = {}
        """For each attempt that had not ended at the last round. None until it is looked up."""
        env.ledger.open(
            "long_tasks", lambda: Usage(len(self._owners), len(self._owners) * _ENTRY_BYTES)
        )

    def resume(self) -> None:
        self._buffer.lost_by_earlier_servers = self._checkpoint.losses()
        self._env.resumable.run(self._restore())

    def start_round(self) -> None:
        self._env.resumable.run(self._round())

    def _restore(self) -> Steps:
        for key, row in self._checkpoint.rows():
            try:
                attempt = TaskEvents.FromString(row)
            except DecodeError:
                attempt = TaskEvents()
            if attempt_key(attempt.task_id, attempt.attempt_number) == key:
                self._checkpoint.saved.add(key)
                self._buffer.add([(attempt, row)])
            if self._buffer.row(key) is None:
                self._checkpoint.discard(key)
            yield
        self._plan_round()

    def _plan_round(self) -> None:
        self._env.clock.call_later(_ROUND_SECONDS, self.start_round)

    def _round(self) -> Steps:
        buffer, saved = self._buffer, self._checkpoint.saved
        before, owners = self._owners, dict[bytes, bytes | None]()
        lookup = OwnerLookup(self._env.store, buffer, self._workers)
        deaths = {UNKNOWN: b""}
        self._rounds += 1
        to_look_up = (None,) if self._rounds % _ROUNDS_BETWEEN_LOOKUPS else (None, UNKNOWN)
        for stage in (buffer.running, buffer.waiting):
            to_save = len(stage) if stage is buffer.running else _WAITING_SAVED_PER_ROUND
            for position, key in enumerate(list(stage)):
                if not position % _PAGE_KEYS:
                    yield
                if key not in before:
                    owners[key] = None
                    continue
                if (held := stage.get(key)) is None:
                    continue
                if to_save and key not in saved:
                    to_save -= 1
                    self._checkpoint.save(key, buffer.unpack(key, held))
                if (owner := before[key]) in to_look_up and key not in buffer.undefined:
                    owner = lookup.owner_of(TaskEvents.FromString(buffer.unpack(key, held)))
                owners[key] = owner
                if owner and owner not in deaths:
                    deaths[owner] = self._death_of(owner)
                if owner and deaths[owner]:
                    buffer.mark_failed(key, deaths[owner])
        self._owners = owners
        buffer.note_losses()
        self._plan_round()

    def _death_of(self, owner_id: bytes) -> bytes:
        """What to add to its attempts. Empty unless it is known to be dead."""
        now_ms = self._env.clock.now_ms()
        if job_id := ids.job_of_driver(owner_id):
            has_ended = self._jobs.is_finished(job_id)
            return guesses.owner_died(now_ms, owner_id, "Its job ended.") if has_ended else b""
        if owner_id in self._workers.live or (worker := self._workers.row(owner_id)) is None:
            return b""
        return guesses.owner_died(worker.end_time_ms or now_ms, owner_id, describe_exit(worker))
