"""Task attempts as serialized rows, capped by count and by bytes.

Owner and executor report parts of an attempt in any order. Serialized messages merge by
concatenation, so a row is just its parts, joined. Finished attempts are compressed once
enough newer ones have finished that more parts are unlikely.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from operator import itemgetter

from gcs.base import ids
from gcs.base.holdings import TASK_ATTEMPTS
from gcs.base.ledger import ALLOCATOR_ROUNDING, Usage
from gcs.cluster.tasks.archive import TaskArchive
from gcs.cluster.tasks.checkpoint import TaskCheckpoint
from gcs.cluster.tasks.guesses import without_guess
from gcs.cluster.tasks.packing import Pack, Unpacker
from gcs.ports.environment import Environment
from gcs.protos import common_pb2
from gcs.protos.tasks_pb2 import TaskAttempt, TaskEvents

_ROW_OVERHEAD_BYTES = 190
_MARK_BYTES = 100
_SMALLEST_PROFILE_EVENT_BYTES = 16
_UNPACKED_ROWS = 8192
_PACK_ROWS = 128
_ADDED_AT_ONCE = 10_000
_EVICTED_AT_ONCE = 2048
_LARGEST_PACKED_ROW_BYTES = 8 << 10
_JOB_START = ids.TASK - ids.JOB
_NIL_TASK, _NIL_JOB = ids.nil(ids.TASK), ids.nil(ids.JOB)
_FINISHED, _FAILED = common_pb2.FINISHED, common_pb2.FAILED

Rows = dict[bytes, bytes | Pack]


def attempt_key(task_id: bytes, attempt: int) -> bytes:
    """Most tasks have one attempt, whose key is just the task's id."""
    return task_id + attempt.to_bytes(4, signed=True) if attempt else task_id


job_of_attempt: Callable[[bytes], bytes] = itemgetter(slice(_JOB_START, ids.TASK))


class TaskEventBuffer:
    def __init__(
        self,
        env: Environment,
        archive: TaskArchive,
        checkpoint: TaskCheckpoint,
        is_finished_job: Callable[[bytes], bool],
    ) -> None:
        count = env.ray.task_events_max_num_task_in_gcs
        self._max_count = count if count > 0 else 1 << 62
        self._settings = env.settings
        self._holdings = env.holdings
        self._max_profile_events = env.ray.task_events_max_num_profile_events_per_task
        self.running: Rows = {}
        self.waiting: Rows = {}
        self.failed: Rows = {}
        self.finished: Rows = {}
        self.stages = (self.running, self.waiting, self.failed, self.finished)
        """In the order of listing, which is the reverse of that of eviction."""
        self.worker_of: dict[bytes, bytes] = {}
        """For attempts that have a worker and have not ended."""
        self.undefined: set[bytes] = set()
        """Attempts whose owner has yet to say what they are."""
        self._archive = archive
        """It shares the cap on the count, and is the first to give way."""
        self._checkpoint = checkpoint
        """An attempt that is saved there is written again at each change."""
        self._is_finished_job = is_finished_job
        self._dropped: tuple[set[int], set[int]] = (set(), set())
        self._row_bytes = 0
        self._to_pack: list[bytes] = []
        """Keys in the order of finishing. Some may have left since."""
        self.unpack = Unpacker()
        self.reported = self.attempts_dropped = self.profile_events_dropped = 0
        self.lost_by_earlier_servers = 0
        """Listings leave it out, or Ray's `list_tasks` would raise from the first crash on."""
        self.first_attempts_by_type = [0] * 4
        env.ledger.open("task_events", self.usage, self.shed)
        env.ledger.keep_compact(*self.stages, self.worker_of, self.undefined)

    @property
    def _max_bytes(self) -> int:
        return self._settings.task_event_buffer

    def usage(self) -> Usage:
        count = sum(map(len, self.stages))
        marks = len(self.worker_of) + len(self.undefined) + sum(map(len, self._dropped))
        marks += len(self._checkpoint.saved)
        rows = int(self._row_bytes * ALLOCATOR_ROUNDING) + count * _ROW_OVERHEAD_BYTES
        return Usage(count, rows + marks * _MARK_BYTES)

    def drops(self) -> dict[str, int]:
        return {
            "task_attempts": self.attempts_dropped + self.lost_by_earlier_servers,
            "profile_events": self.profile_events_dropped,
        }

    def add(self, events: Iterable[tuple[TaskEvents, bytes]]) -> None:
        """Each event comes both parsed and serialized."""
        rest = iter(events)
        while True:  # In steps, or one huge report would be held whole before the caps apply.
            reported = self.reported
            self._merge(islice(rest, _ADDED_AT_ONCE))
            self._pack_oldest()
            self.shrink(self._max_bytes)
            if self.reported - reported < _ADDED_AT_ONCE:
                self.note_losses()
                return

    def row(self, key: bytes) -> bytes | None:
        return next((self.unpack(key, each[key]) for each in self.stages if key in each), None)

    def note_losses(self) -> None:
        unsaved = sum(map(len, self.stages)) - len(self._checkpoint.saved)
        self._checkpoint.note_losses(self.drops()["task_attempts"] + unsaved)

    def _merge(self, events: Iterable[tuple[TaskEvents, bytes]]) -> None:
        running, waiting, failed, finished = self.stages
        recently_dropped, dropped_before = self._dropped
        saved = self._checkpoint.saved
        running_job_id, largest_row, new_keys = b"", self._max_bytes // 4, []
        for event, part in events:
            self.reported += 1
            key = event.task_id
            if len(key) != ids.TASK or key == _NIL_TASK or event.job_id == _NIL_JOB:
                continue
            if attempt := event.attempt_number:
                key = attempt_key(key, attempt)
            if (job_id := key[_JOB_START : ids.TASK]) != running_job_id:
                if self._is_finished_job(job_id):
                    self._unarchive(key)
                else:
                    running_job_id = job_id
            for stage in (waiting, running, finished, failed):
                if key in stage:
                    old: bytes | Pack | None = stage[key]
                    break
            else:
                if hash(key) in recently_dropped or hash(key) in dropped_before:
                    continue  # The rest of it is lost, so this part would only mislead.
                old, stage = None, waiting
                new_keys.append(key)
            if event.HasField("task_info"):
                self.undefined.discard(key)
                if not attempt and 0 <= (task_type := event.task_info.type) < 4:
                    self.first_attempts_by_type[task_type] += 1
            elif old is None:
                self.undefined.add(key)
            if stage is failed:
                stage = self._retract_guess(key, event)
                old = stage[key]
            target = stage
            if event.HasField("state_updates"):
                target = self._stage_after(key, stage, event)
            if old is None:
                row = part
            elif isinstance(old, bytes):
                row = old + part
                self._row_bytes -= len(old)
            else:
                row = self.unpack(key, old) + part
                self._uncount(old)
            if old is not None and target is not stage:
                del stage[key]
            if target is finished and (target is not stage or isinstance(old, Pack)):
                self._to_pack.append(key)
            if len(row) > self._max_profile_events * _SMALLEST_PROFILE_EVENT_BYTES:
                row = self._compact(row)
            target[key] = row
            self._row_bytes += len(row)
            if key in saved:
                self._checkpoint.save(key, row)
            if len(row) > largest_row:  # It would push out too many others.
                self._charge(new_keys, 1)
                new_keys.clear()
                self._evict(target, [key])
        self._charge(new_keys, 1)

    def drop(self, attempts: Iterable[TaskAttempt]) -> None:
        """A worker lost events of these attempts before it could send them."""
        for attempt in attempts:
            key = attempt_key(attempt.task_id, attempt.attempt_number)
            if self._is_finished_job(job_of_attempt(key)):
                self._unarchive(key)
            stage = next((each for each in self.stages if key in each), None)
            if stage is not None:
                self._evict(stage, [key])
            elif not any(hash(key) in generation for generation in self._dropped):
                self._remember_dropped([key])

    def mark_failed(self, key: bytes, part: bytes) -> None:
        stage = self.running if key in self.running else self.waiting
        row = self.failed[key] = self.unpack(key, stage.pop(key)) + part
        self.worker_of.pop(key, None)
        self._row_bytes += len(part)
        if key in self._checkpoint.saved:
            self._checkpoint.save(key, row)

    def move_to_archive(self, key: bytes) -> None:
        """Only for an attempt that has ended. One that nobody defined could never be listed."""
        if (held := self.finished.pop(key, None) or self.failed.pop(key, None)) is None:
            return
        self._uncount(held)
        self._charge([key], -1)
        if key in self._checkpoint.saved:
            self._checkpoint.discard(key)
        if key in self.undefined:
            self.undefined.remove(key)
        else:
            self._archive.put(key, self.unpack(key, held))

    def apply_settings(self) -> None:
        self.shrink(self._max_bytes)

    def shed(self, size: int) -> int:
        before = self.usage().bytes
        self.shrink(max(0, before - size))
        return max(0, before - self.usage().bytes)

    def shrink(self, max_bytes: int) -> None:
        if archived := self._archive.count():
            excess = archived + self.usage().entries - self._max_count
            if excess > 0:
                self.attempts_dropped += self._archive.drop_oldest(excess)
        for stage in reversed(self.stages):
            while stage:
                count, size = self.usage()
                if count <= self._max_count and size <= max_bytes:
                    return
                excess = max(count - self._max_count, (size - max_bytes) * count // size, 1)
                self._evict(stage, list(islice(stage, min(excess, _EVICTED_AT_ONCE))))

    def _unarchive(self, key: bytes) -> None:
        """A late part has come for an attempt that may be in the archive already."""
        if (row := self._archive.take(key)) is not None:
            has_failed = _FAILED in TaskEvents.FromString(row).state_updates.state_ts_ns
            (self.failed if has_failed else self.finished)[key] = row
            self._row_bytes += len(row)
            self._charge([key], 1)

    def _retract_guess(self, key: bytes, event: TaskEvents) -> Rows:
        """Of a failed attempt, if the event has its true end. Returns the stage that it is in."""
        states, old = event.state_updates.state_ts_ns, self.unpack(key, self.failed[key])
        if (_FINISHED not in states and _FAILED not in states) or not (row := without_guess(old)):
            return self.failed
        del self.failed[key]
        self.waiting[key] = row
        self._row_bytes += len(row) - len(old)
        return self.waiting

    def _stage_after(self, key: bytes, stage: Rows, event: TaskEvents) -> Rows:
        update = event.state_updates
        states = update.state_ts_ns
        if _FAILED in states or stage is self.failed:
            self.worker_of.pop(key, None)
            return self.failed
        if stage is self.finished or _FINISHED in states:
            self.worker_of.pop(key, None)
            return self.finished
        if worker_id := update.worker_id:
            self.worker_of[key] = worker_id
        return self.running if common_pb2.RUNNING in states else stage

    def _compact(self, row: bytes) -> bytes:
        merged = TaskEvents.FromString(row)
        excess = len(merged.profile_events.events) - self._max_profile_events
        if excess > 0 and self._max_profile_events >= 0:
            del merged.profile_events.events[:excess]
            self.profile_events_dropped += excess
        return merged.SerializeToString()

    def _pack_oldest(self) -> None:
        finished = self.finished
        while len(self._to_pack) >= _UNPACKED_ROWS + _PACK_ROWS:
            rows = {
                key: row
                for key in self._to_pack[:_PACK_ROWS]
                if isinstance(row := finished.get(key), bytes)
                and len(row) <= _LARGEST_PACKED_ROW_BYTES
            }
            del self._to_pack[:_PACK_ROWS]
            if rows:
                pack = Pack(rows)
                finished.update(dict.fromkeys(rows, pack))
                self._row_bytes += pack.size - sum(map(len, rows.values()))

    def _uncount(self, held: bytes | Pack) -> None:
        if isinstance(held, bytes):
            self._row_bytes -= len(held)
            return
        held.live -= 1
        if not held.live:
            self._row_bytes -= held.size

    def _evict(self, stage: Rows, keys: list[bytes]) -> None:
        for key in keys:
            self._uncount(stage.pop(key))
            self.worker_of.pop(key, None)
        self.undefined.difference_update(keys)
        for key in self._checkpoint.saved.intersection(keys):
            self._checkpoint.discard(key)
        self._charge(keys, -1)
        self._remember_dropped(keys)

    def _remember_dropped(self, keys: list[bytes]) -> None:
        self.attempts_dropped += len(keys)
        recent, _ = self._dropped
        recent.update(map(hash, keys))
        # Late parts come within seconds, so only the latest drops need remembering.
        if len(recent) >= min(17_000, self._max_bytes // (16 * _MARK_BYTES)):
            self._dropped = (set(), recent)

    def _charge(self, keys: list[bytes], sign: int) -> None:
        for job_id, count in Counter(map(job_of_attempt, keys)).items():
            self._holdings.charge(job_id, TASK_ATTEMPTS, sign * count)
