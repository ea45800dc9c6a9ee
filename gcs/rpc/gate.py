"""Keeps what clients send in the kernel, where a call takes a sixtieth of what it does in gRPC.

Core reads whatever arrives, and grpcio has no way to slow it. While the gate is in use, it stands
in for core's `recvmsg`. Core gets as many bytes as were granted, and is then told that there are no
more. Nothing is lost, and replies still go out.

Core holds a lock of the connection while it waits here for the interpreter. So no other thread may
wait for that lock while it has the interpreter (see `layout.py`), and the garbage collector, which
can free a call, may not run here (see `memory/garbage.py`).
"""

import ctypes
import errno
import logging
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable

from gcs.rpc import sockets
from gcs.rpc.import_slots import import_slots

log = logging.getLogger(__name__)

_LEAST_TURN_BYTES = 1 << 10
_ANY_SIZE = 1 << 62
_Hook = ctypes.CFUNCTYPE(
    ctypes.c_ssize_t, ctypes.c_int, ctypes.c_void_p, ctypes.c_int, use_errno=True
)


class Gate:
    """Core may close a connection at any time. Whatever gets its number is at worst delayed."""

    def __init__(self, library: str, port: int) -> None:
        """Only connections to `port` are held. It must outlive its use by `library`."""
        self._port = port
        self._slots = import_slots(library, "recvmsg") if sockets.can_wake_readers() else []
        self._usual_address = ctypes.cast(sockets.recvmsg, ctypes.c_void_p).value
        self._hook = _Hook(self._receive)
        self._lock = threading.Lock()
        self._held: OrderedDict[int, None] = OrderedDict()
        self._turns: dict[int, int] = {}
        self._credit = 0
        self.is_in_use = False
        self._tally: Counter[int] = Counter()
        self.tallied_bytes = 0
        self.on_spent: Callable[[], object] = lambda: None
        """Called on core's thread, when connections wait and no turn is left."""

    @property
    def works(self) -> bool:
        return bool(self._slots)

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    @property
    def has_turns_left(self) -> bool:
        return bool(self._turns)

    def use(self, is_in_use: bool) -> None:
        if not self._slots or is_in_use == self.is_in_use:
            return
        hook_address = ctypes.cast(self._hook, ctypes.c_void_p).value
        with self._lock:
            self.is_in_use = is_in_use
            for slot in self._slots:
                slot.value = hook_address if is_in_use else self._usual_address
            self._credit = 0
            while self._held:
                sockets.wake_reader(self._held.popitem()[0])

    def grant(self, size: int, *, shared: bool) -> int:
        """Replaces the last grant. Those that wait take turns, and the rest is for anyone.

        Unless it is `shared` evenly, the first may take it all. Returns how many have more to say.
        """
        with self._lock:
            self._turns.clear()
            share = max(size // max(len(self._held), 1), _LEAST_TURN_BYTES) if shared else size
            cut_short = 0
            while self._held and size > 0:
                descriptor, _ = self._held.popitem(last=False)
                if unread := sockets.unread_bytes(descriptor):
                    self._turns[descriptor] = turn = min(unread, share, size)
                    size -= turn
                    cut_short += unread > turn
                sockets.wake_reader(descriptor)
            self._credit = max(size, 0)
            return cut_short + len(self._held)

    def take_tally(self) -> Counter[int]:
        """The bytes read from each descriptor since the last time."""
        with self._lock:
            tally, self._tally, self.tallied_bytes = self._tally, Counter(), 0
            return tally

    def _receive(self, descriptor: int, message: int, flags: int) -> int:
        try:
            if not flags:
                with self._lock:
                    return self._receive_granted(descriptor, message)
        except Exception:  # Core would take whatever is on the stack for the result.
            log.exception("Failed to meter a read.")
        return int(sockets.recvmsg(descriptor, message, flags))

    def _receive_granted(self, descriptor: int, message: int) -> int:
        turn = self._turns.pop(descriptor, 0)
        size = turn or self._credit or self._size_without_grant(descriptor)
        if not size:
            is_first = not self._held
            self._held[descriptor] = None
            if is_first:
                self.on_spent()
            ctypes.set_errno(errno.EAGAIN)
            return -1
        if turn and self._held and not self._turns:
            self.on_spent()
        received = sockets.receive_at_most(descriptor, message, size)
        if received > 0:
            self._tally[descriptor] += received
            self.tallied_bytes += received
            if not turn:
                self._credit = max(self._credit - received, 0)
        return received

    def _size_without_grant(self, descriptor: int) -> int:
        if not self.is_in_use or sockets.local_port(descriptor) != self._port:
            return _ANY_SIZE
        # With nothing unread, what core has come for is the end of the connection, or nothing.
        return 0 if sockets.unread_bytes(descriptor) else 1
