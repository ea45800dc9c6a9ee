"""Decides which raylet is sent the others' views next.

Raylets take turns in three lanes, each ordered by who was served longest ago:

- *Working* has those that are known to place work. They get all news, on up to half of the budget.
- *Everyone* gets all news, on the rest of the budget.
- *Urgent* has everyone again, and sends only layouts, whatever is left of the budget.

A turn that sends all news counts in every lane, so below the budget the last has little to do.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Callable

from gcs.base.streams import StreamWriter
from gcs.cluster.nodes.sync_messages import SyncMessages, in_batches
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment

_SAVED_BUDGET_SECONDS = 0.25
_PACED_BYTES = 2 << 20  # gRPC copies each write.
_SLOW_WRITE_SECONDS = 0.1
_SLICE_SECONDS = 0.002
_BUSY_SHARE = 0.7
_ROUND_SECONDS_PER_RAYLET = 0.0008


def _usual_pause(raylets: int) -> float:
    """Between two turns of one raylet. A write costs as much however little it carries."""
    return min(_ROUND_SECONDS_PER_RAYLET * raylets, 0.035) + 0.0015 * max(0, raylets - 256)


def _urgent_pause(raylets: int) -> float:
    return max(0.25, _ROUND_SECONDS_PER_RAYLET * raylets)


class Reader:
    """A raylet, and the serials up to which it was sent everything, and everything urgent."""

    __slots__ = (
        "node_id",
        "serial",
        "unsent",
        "urgent_serial",
        "working_until",
        "writer",
        "writing_bytes",
    )

    def __init__(self, node_id: bytes, writer: StreamWriter) -> None:
        self.node_id = node_id
        self.writer = writer
        self.serial = self.urgent_serial = self.writing_bytes = 0
        self.working_until = -math.inf
        self.unsent: list[list[bytes]] = []
        """The batches that are left of its turn, the next last. `writing_bytes` includes them."""


class _Lane:
    def __init__(self, pause: Callable[[int], float]) -> None:
        self._pause = pause
        self.served_at: OrderedDict[Reader, float] = OrderedDict()
        self.affordable_at = -math.inf
        """When the budget will have paid for what was sent."""

    @property
    def first(self) -> Reader | None:
        return next(iter(self.served_at), None)

    def due_at(self, reader: Reader, least_pause: float) -> float:
        pause = max(least_pause, self._pause(len(self.served_at)))
        return max(self.served_at[reader] + pause, self.affordable_at)

    def put_first(self, reader: Reader) -> None:
        self.served_at.setdefault(reader, -math.inf)
        self.served_at.move_to_end(reader, last=False)

    def put_last(self, reader: Reader, now: float) -> None:
        self.served_at[reader] = now
        self.served_at.move_to_end(reader)

    def charge(self, seconds: float, now: float) -> None:
        self.affordable_at = max(self.affordable_at, now - _SAVED_BUDGET_SECONDS) + seconds


class Relay:
    def __init__(self, env: Environment, messages: SyncMessages) -> None:
        self._env = env
        self._messages = messages
        self._least_pause = env.ray.gcs_resource_broadcast_max_batch_delay_ms / 1000
        self._working, self._everyone = _Lane(_usual_pause), _Lane(self._everyones_pause)
        self._urgent = _Lane(_urgent_pause)
        self._lanes = deque([self._working, self._everyone, self._urgent])
        """Of those that are due, the first is served and goes to the back."""
        self._new: deque[Reader] = deque()
        self._late: set[Reader] = set()
        """Out of the lanes until their last write ends."""
        self._paced: set[Reader] = set()
        """Those whose write holds up the others. A slow one is soon let go."""
        self._paced_bytes = self.writing_bytes = 0
        self._timer: Cancellable | None = None
        self._wakes_at = math.inf
        self._slow_timer: Cancellable | None = None

    def add(self, reader: Reader) -> None:
        self._new.append(reader)
        self.news_arrived()

    def remove(self, reader: Reader) -> None:
        self._leave_lanes(reader)
        self._late.discard(reader)
        if reader in self._new:
            self._new.remove(reader)
        reader.unsent = []
        self.write_ended(reader)

    def prefer(self, reader: Reader, until: float) -> None:
        reader.working_until = until
        if reader in self._everyone.served_at and reader not in self._working.served_at:
            self._enter(self._working, reader)
            self.news_arrived()

    def news_arrived(self) -> None:
        self._wake_at(self._next_turn()[0])

    def write_ended(self, reader: Reader) -> None:
        if reader.unsent:
            reader.writer.write(b"".join(reader.unsent.pop()))
            return
        size, reader.writing_bytes = reader.writing_bytes, 0
        self.writing_bytes -= size
        was_full = self._paced_bytes >= _PACED_BYTES
        if reader in self._paced:
            self._paced.remove(reader)
            self._paced_bytes -= size
        if reader in self._late:
            self._late.remove(reader)
            for lane in self._lanes_of(reader):
                self._enter(lane, reader)
            self.news_arrived()
        if was_full:
            self._wake_at(-math.inf)

    def _everyones_pause(self, raylets: int) -> float:
        """Writes to raylets that place no work must not take a busy loop's time from calls."""
        is_busy = self._env.clock.busy_share > _BUSY_SHARE
        return max(_usual_pause(raylets), is_busy * _ROUND_SECONDS_PER_RAYLET * raylets)

    def _serve(self) -> None:
        clock = self._env.clock
        deadline = clock.monotonic() + _SLICE_SECONDS
        while self._paced_bytes < _PACED_BYTES:
            now = clock.monotonic()
            due_at, lane = self._next_turn()
            if due_at > now or now > deadline:
                self._wake_at(due_at)
                return
            if lane is None:
                self._greet(self._new.popleft(), now)
            elif reader := lane.first:
                self._lanes.remove(lane)
                self._lanes.append(lane)
                self._take_turn(lane, reader, now)
        if self._slow_timer is None:
            self._slow_timer = clock.call_later(_SLOW_WRITE_SECONDS, self._stop_waiting_for_slow)

    def _next_turn(self) -> tuple[float, _Lane | None]:
        """A lane's first has waited longest, so if that one lacks nothing, none does."""
        if self._new:
            return -math.inf, None
        soonest, chosen = math.inf, None
        for lane in self._lanes:
            if (reader := lane.first) and self._is_behind(lane, reader):
                due_at = lane.due_at(reader, self._least_pause)
                if due_at <= self._env.clock.monotonic():
                    return due_at, lane
                if due_at < soonest:
                    soonest, chosen = due_at, lane
        return soonest, chosen

    def _is_behind(self, lane: _Lane, reader: Reader) -> bool:
        if lane is self._urgent:
            return reader.urgent_serial < self._messages.urgent_serial
        return reader.serial < self._messages.serial

    def _greet(self, reader: Reader, now: float) -> None:
        self._caught_up(reader, now)
        messages, node_id = self._messages, reader.node_id
        self._write(reader, messages.urgent_since(0, node_id) + messages.usages_since(0, node_id))

    def _take_turn(self, lane: _Lane, reader: Reader, now: float) -> None:
        messages = self._messages
        if reader.writing_bytes:
            self._leave_lanes(reader)
            self._late.add(reader)
            return
        pieces = messages.urgent_since(reader.urgent_serial, reader.node_id)
        if lane is self._urgent and self._everyone.affordable_at > now:
            reader.urgent_serial = messages.serial
            lane.put_last(reader, now)
            self._write(reader, pieces)
            return
        pieces += messages.usages_since(reader.serial, reader.node_id)
        self._caught_up(reader, now)
        seconds = self._write(reader, pieces) / self._env.settings.view_bandwidth
        self._everyone.charge(seconds, now)
        if lane is self._working:
            lane.charge(2 * seconds, now)

    def _caught_up(self, reader: Reader, now: float) -> None:
        reader.serial = reader.urgent_serial = self._messages.serial
        self._everyone.put_last(reader, now)
        self._urgent.put_last(reader, now)
        if reader.working_until > now:
            self._working.put_last(reader, now)
        else:
            self._working.served_at.pop(reader, None)

    def _write(self, reader: Reader, pieces: list[bytes]) -> int:
        if size := sum(map(len, pieces)):  # Some raylets abort on an empty batch.
            batches = in_batches(pieces)
            reader.unsent, reader.writing_bytes = batches[:0:-1], size
            self.writing_bytes += size
            self._paced_bytes += size
            self._paced.add(reader)
            reader.writer.write(b"".join(batches[0]))
        return size

    def _lanes_of(self, reader: Reader) -> list[_Lane]:
        is_working = reader.working_until > self._env.clock.monotonic()
        return [lane for lane in self._lanes if is_working or lane is not self._working]

    def _enter(self, lane: _Lane, reader: Reader) -> None:
        if self._is_behind(lane, reader):
            lane.put_first(reader)
        else:
            lane.put_last(reader, -math.inf)

    def _leave_lanes(self, reader: Reader) -> None:
        for lane in self._lanes:
            lane.served_at.pop(reader, None)

    def _wake_at(self, moment: float) -> None:
        if moment < self._wakes_at:
            if self._timer:
                self._timer.cancel()
            wait = moment - self._env.clock.monotonic()
            self._wakes_at = moment
            # Waiting a little longer lets several turns share one waking.
            delay = wait + _SLICE_SECONDS if wait > 0 else 0
            self._timer = self._env.clock.call_later(delay, self._woke)

    def _woke(self) -> None:
        self._timer, self._wakes_at = None, math.inf
        self._serve()

    def _stop_waiting_for_slow(self) -> None:
        self._slow_timer = None
        self._paced.clear()
        self._paced_bytes = 0
        self._serve()
