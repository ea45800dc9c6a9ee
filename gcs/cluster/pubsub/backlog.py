"""Published messages that some subscriber has yet to acknowledge. Each is held once."""

from collections import OrderedDict

from gcs.base.holdings import DISK, Account, Holdings
from gcs.base.sparse import Index
from gcs.ports.environment import Environment
from gcs.ports.store import Table

ENVELOPE_BYTES = 230
_LOG_SPOOL = Account(DISK, "log_spool")
_RESIDENT_CONTROL_BYTES = 4 << 20


class Envelope:
    __slots__ = ("frame", "holders", "job_id", "sequence_id", "size")

    def __init__(self, sequence_id: int, frame: bytes, holders: int) -> None:
        self.sequence_id = sequence_id
        self.frame: bytes | None = frame
        """The message as a field of a poll's reply; None once it has left memory."""
        self.size = len(frame)
        self.holders = holders
        self.job_id = b""
        """Whose log it is, for as long as that job is charged for it."""


class Backlog:
    """Keeps at most `capacity` bytes in memory, and drops the oldest messages beyond that."""

    is_lossless = False

    def __init__(self, capacity: int, holdings: Holdings) -> None:
        self._capacity = capacity
        self._holdings = holdings
        self._ordinary: OrderedDict[Envelope, None] = OrderedDict()
        self._important: OrderedDict[Envelope, None] = OrderedDict()
        self.indexes: list[Index] = [self._ordinary, self._important]
        self._important_bytes = 0
        self.resident_bytes = 0
        self.count = 0
        self.dropped = 0

    @property
    def memory_bytes(self) -> int:
        return self.resident_bytes

    @property
    def overflow(self) -> str | None:
        """Why nothing more can be kept unless a subscriber loses its queue, if that is so."""
        return None

    def add(self, envelope: Envelope, *, important: bool = False) -> None:
        """An important message is only evicted when no ordinary one is left."""
        self.shrink(self._capacity - envelope.size - ENVELOPE_BYTES)
        if important:
            self._keep_important(envelope)
        else:
            self._ordinary[envelope] = None
        self.resident_bytes += envelope.size + ENVELOPE_BYTES
        self.count += 1
        self._holdings.charge(envelope.job_id, _LOG_SPOOL, 1, envelope.size)

    def resize(self, capacity: int) -> None:
        self._capacity = capacity
        self.shrink(capacity)

    def shrink(self, limit: int) -> None:
        while self.resident_bytes > limit and (self._ordinary or self._important):
            if not self._ordinary:
                self._demote_oldest_important()
            envelope, _ = self._ordinary.popitem(last=False)
            self.resident_bytes -= envelope.size + ENVELOPE_BYTES
            self._evict(envelope)
            envelope.frame = None

    def shed(self, size: int) -> int:
        before = self.resident_bytes
        self.shrink(before - size)
        return before - self.resident_bytes

    def read(self, envelope: Envelope) -> bytes | None:
        return envelope.frame

    def is_lost(self, envelope: Envelope) -> bool:
        return envelope.frame is None

    def release(self, envelopes: list[Envelope]) -> None:
        for envelope in envelopes:
            envelope.holders -= 1
            if envelope.holders:
                continue
            self.count -= 1
            self._uncharge(envelope)
            if envelope.frame is None:
                self._forget_evicted(envelope)
                continue
            self.resident_bytes -= envelope.size + ENVELOPE_BYTES
            if envelope in self._ordinary:
                del self._ordinary[envelope]
            else:
                del self._important[envelope]
                self._important_bytes -= envelope.size + ENVELOPE_BYTES

    def _keep_important(self, envelope: Envelope) -> None:
        """Only half of the room is theirs, or one stalled subscriber's would crowd out the rest."""
        self._important_bytes += envelope.size + ENVELOPE_BYTES
        while self._important and self._important_bytes > self._capacity // 2:
            self._demote_oldest_important()
        self._important[envelope] = None

    def _demote_oldest_important(self) -> None:
        envelope, _ = self._important.popitem(last=False)
        self._important_bytes -= envelope.size + ENVELOPE_BYTES
        self._ordinary[envelope] = None

    def _uncharge(self, envelope: Envelope) -> None:
        self._holdings.charge(envelope.job_id, _LOG_SPOOL, -1, -envelope.size)
        envelope.job_id = b""

    def _evict(self, envelope: Envelope) -> None:
        self.dropped += 1
        self._uncharge(envelope)

    def _forget_evicted(self, envelope: Envelope) -> None:
        """A dropped message has left nothing behind."""


class LosslessBacklog(Backlog):
    """Moves the oldest messages to the store instead of dropping them."""

    is_lossless = True

    def __init__(self, env: Environment) -> None:
        super().__init__(_RESIDENT_CONTROL_BYTES, env.holdings)
        self._store = env.store
        self._settings = env.settings
        self._evicted = 0
        self.disk_bytes = 0

    def resume(self) -> None:
        """Sequence ids start anew with the process, and subscribers then fetch what they missed."""
        for key in self._store.keys(Table.BACKLOG):
            self._store.delete(Table.BACKLOG, key)

    @property
    def memory_bytes(self) -> int:
        return self.resident_bytes + self._evicted * ENVELOPE_BYTES // 2

    @property
    def overflow(self) -> str | None:
        if self.count > (most := self._settings.memory_budget // 16 // ENVELOPE_BYTES):
            return f"MEMORY_BUDGET allows {most} to wait"
        is_full = self.disk_bytes > self._settings.subscriber_backlog
        return "SUBSCRIBER_BACKLOG is full" if is_full else None

    def read(self, envelope: Envelope) -> bytes | None:
        return envelope.frame or self._store.get(Table.BACKLOG, _key(envelope))

    def is_lost(self, envelope: Envelope) -> bool:
        return False

    def _evict(self, envelope: Envelope) -> None:
        self._store.put(Table.BACKLOG, _key(envelope), envelope.frame or b"")
        self._evicted += 1
        self.disk_bytes += envelope.size

    def _forget_evicted(self, envelope: Envelope) -> None:
        self._store.delete(Table.BACKLOG, _key(envelope))
        self._evicted -= 1
        self.disk_bytes -= envelope.size


def _key(envelope: Envelope) -> bytes:
    return envelope.sequence_id.to_bytes(8)
