"""Logs that wait for a slow subscriber: the newest in memory, the rest in a ring on disk."""

from collections import OrderedDict

from gcs.base.holdings import Holdings
from gcs.cluster.pubsub.backlog import ENVELOPE_BYTES, Backlog, Envelope
from gcs.ports.store import Spool

_RESIDENT_BYTES = 2 << 20


class SpooledBacklog(Backlog):
    """`capacity` covers memory and the spool together. Important messages stay in memory, and so
    does whatever the spool cannot take."""

    def __init__(
        self, capacity: int, holdings: Holdings, spool: Spool, resident_bytes: int = _RESIDENT_BYTES
    ) -> None:
        super().__init__(capacity, holdings)
        self._spool = spool
        self._most_resident_bytes = resident_bytes
        self._positions: OrderedDict[Envelope, int] = OrderedDict()
        """They only grow. The offset in the spool is a position modulo the capacity."""
        self.indexes.append(self._positions)
        self._end = 0
        self._spooled_bytes = 0

    @property
    def memory_bytes(self) -> int:
        return self.resident_bytes + len(self._positions) * ENVELOPE_BYTES

    def add(self, envelope: Envelope, *, important: bool = False) -> None:
        room = self._capacity - envelope.size - ENVELOPE_BYTES
        while self._positions and self.memory_bytes + self._spooled_bytes > room:
            self._drop_oldest_spooled()
        self.shrink(room)
        self._spool_down_to(self._most_resident_bytes + self._important_bytes)
        super().add(envelope, important=important)

    def resize(self, capacity: int) -> None:
        """Offsets in the ring depend on the capacity, so what is in it is given up."""
        while self._positions and capacity != self._capacity:
            self._drop_oldest_spooled()
        super().resize(capacity)

    def shed(self, size: int) -> int:
        before = self.memory_bytes
        self._spool_down_to(0)
        while self._positions and before - self.memory_bytes < size:
            self._drop_oldest_spooled()
        super().shed(size - (before - self.memory_bytes))
        return before - self.memory_bytes

    def read(self, envelope: Envelope) -> bytes | None:
        if (position := self._positions.get(envelope)) is None:
            return envelope.frame
        if (frame := self._spool.read(position % self._capacity, envelope.size)) is None:
            self._unspool(envelope)
            self.dropped += 1
        return frame

    def is_lost(self, envelope: Envelope) -> bool:
        return envelope.frame is None and envelope not in self._positions

    def _forget_evicted(self, envelope: Envelope) -> None:
        if envelope in self._positions:
            self._unspool(envelope)

    def _spool_down_to(self, resident_bytes: int) -> None:
        while self.resident_bytes > resident_bytes and self._ordinary:
            envelope = next(iter(self._ordinary))
            position = self._make_room(envelope.size)
            if not self._spool.write(position % self._capacity, envelope.frame or b""):
                if not self._positions:
                    self._spool.clear()
                return
            del self._ordinary[envelope]
            envelope.frame = None
            self.resident_bytes -= envelope.size + ENVELOPE_BYTES
            self._positions[envelope] = position
            self._spooled_bytes += envelope.size
            self._end = position + envelope.size

    def _make_room(self, size: int) -> int:
        """The position for so many bytes. A message is never split at the ring's end."""
        while self._positions:
            left = -self._end % self._capacity
            position = self._end + left if size > left else self._end
            if position + size <= next(iter(self._positions.values())) + self._capacity:
                return position
            self._drop_oldest_spooled()
        return 0

    def _drop_oldest_spooled(self) -> None:
        self._unspool(next(iter(self._positions)))
        self.dropped += 1

    def _unspool(self, envelope: Envelope) -> None:
        del self._positions[envelope]
        self._uncharge(envelope)
        self._spooled_bytes -= envelope.size
        if not self._positions:
            self._spool.clear()
