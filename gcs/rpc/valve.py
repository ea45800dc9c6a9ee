"""Keeps what clients send in the kernel, where a call takes a sixtieth of what it does in gRPC.

Core reads every call as fast as it arrives, and grpcio has no way to slow it. But it only starts
to read when the kernel wakes it, which a socket's low-water mark prevents. Nothing is lost, and
replies still go out.
"""

from gcs.rpc import sockets

_BULK_BYTES = 2 << 10


class Valve:
    """Core may close a connection at any time. Whatever gets its number is at worst delayed."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._held: set[int] = set()
        self._invited: set[int] = set()
        self._bytes_read: dict[int, int] = {}

    @property
    def is_closed(self) -> bool:
        return bool(self._held)

    @property
    def held(self) -> int:
        return len(self._held)

    def close(self) -> None:
        for descriptor in sockets.descriptors() - self._held:
            if sockets.is_connection_to(self._port, descriptor):
                self._hold(descriptor)

    def add_newcomer(self, descriptor: int) -> None:
        """This one is called on core's thread."""
        if self._held:
            self._hold(descriptor)

    def let_through(self, size: int, *, invite: bool) -> int:
        """Until the next `close`, for those with the least to say, up to `size` bytes in all.

        With `invite` at least one goes, and they may send in bulk. Returns how many still wait.
        """
        waiting = sorted((unread, fd) for fd, unread in self._unread().items())
        if invite:
            self._invited.clear()
        for index, (unread, descriptor) in enumerate(waiting):
            if unread > size and (index or not invite):
                return len(waiting) - index
            size -= unread
            self._held.remove(descriptor)
            sockets.wake_for_data(descriptor, wakes=True)
            if invite and unread > _BULK_BYTES:
                self._invited.add(descriptor)
        return 0

    def reset_if_overrun(self, *, spares_one: bool) -> int:
        """Once core has been woken for a connection it reads it empty, and only a reset ends that.

        Unless that is the one to be spared, core may be about to do so with any connection that
        has sent in bulk. It takes two calls to see this. Returns how many were reset.
        """
        unread, before = self._unread(), self._bytes_read
        self._bytes_read = now = {fd: sockets.bytes_received(fd) - unread[fd] for fd in unread}
        flowing = {fd for fd, size in now.items() if size - before.get(fd, size) > _BULK_BYTES}
        if not spares_one:
            self._invited.clear()
        elif flowing and not self._invited:
            self._invited.add(flowing.pop())
        if flowing <= self._invited:
            return 0
        return sum(
            sockets.is_connection_to(self._port, fd) and sockets.reset(fd)
            for fd in unread.keys() - self._invited
            if unread[fd] > _BULK_BYTES
        )

    def open(self) -> None:
        self._bytes_read, self._invited = {}, set()
        while self._held:
            sockets.wake_for_data(self._held.pop(), wakes=True)

    def _hold(self, descriptor: int) -> None:
        sockets.wake_for_data(descriptor, wakes=False)
        self._held.add(descriptor)

    def _unread(self) -> dict[int, int]:
        return {fd: unread for fd in list(self._held) if (unread := sockets.unread_bytes(fd))}
