"""With no room left, lets one large request go on arriving, and cancels the others.

gRPC does not say how much of a request has come. One is taken for large if it stayed unfinished
from one mark to the next, while its connection had a good share of the bytes that were read.
"""

from collections.abc import Callable

from gcs.errors import GrpcCode
from gcs.memory.governor import Governor
from gcs.rpc import sockets
from gcs.rpc.dispatch import Dispatcher
from gcs.rpc.gate import Gate
from gcs.settings.quantities import format_size

_MARKS_PER_MESSAGE = 16
_BULK_BYTES = 8 << 10


class Thinning:
    def __init__(
        self, gate: Gate, dispatcher: Dispatcher, governor: Governor, room: Callable[[], int]
    ) -> None:
        self._gate = gate
        self._dispatcher = dispatcher
        self._governor = governor
        self._room = room
        self._marked_at, self._marked_room = 0.0, room()
        budget = format_size(governor.budget)
        self._reason = f"MEMORY_BUDGET of {budget} has room for one large request only."
        self.cancelled = 0

    def mark_if_due(self, now: float) -> None:
        slots = self._dispatcher.slots
        if self._gate.tallied_bytes * _MARKS_PER_MESSAGE < slots.largest_message:
            return
        tally = self._gate.take_tally()
        if self._room() < 0:
            self._governor.release()
        since, room_before = self._marked_at, self._marked_room
        self._marked_at, self._marked_room = now, self._room()
        if self._marked_room >= 0:
            return
        bulk = min(_BULK_BYTES, tally.total() // len(tally))
        ports = {b"%d" % sockets.peer_port(each) for each, size in tally.items() if size >= bulk}

        def is_sending(peer: bytes) -> bool:
            return peer.rpartition(b":")[2] in ports

        self.cancelled += slots.cancel_arriving(since, is_sending, self._reason)
        # A stream is always being read, so it is only suspected if those bytes stayed in memory.
        if room_before - self._marked_room > tally.total() // 2:
            for stream in list(self._dispatcher.streams):
                if stream.reading_since < since and is_sending(stream.peer()):
                    stream.close(GrpcCode.UNAVAILABLE, self._reason)
                    self.cancelled += 1
