"""A loopback relay to a server, as a slow or stalled network path."""

import contextlib
import socket
import threading
import time


class Link:
    def __init__(self, port, upload_bytes_per_s=None):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._pairs = {}
        self._abandoned = []
        self._changing = threading.Lock()
        self._uploading, self._downloading = threading.Event(), threading.Event()
        self.heal()
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._target = port
        _in_background(self._accept, upload_bytes_per_s)

    def stall_downloads(self):
        self._downloading.clear()

    def stall(self):
        """What is sent from now on arrives after `heal`, even if its sender is gone by then."""
        self._uploading.clear()
        self._downloading.clear()

    def heal(self):
        self._uploading.set()
        self._downloading.set()

    def lead_to(self, port):
        """Clients lose their connections. The old server keeps its ends, and what they had sent."""
        with self._changing:
            self._target = port
            pairs, self._pairs = self._pairs, {}
            _close(*self._abandoned, *pairs)
            self._abandoned = list(pairs.values())

    def close(self):
        self.heal()
        with self._changing:
            _close(self._listener, *self._abandoned, *self._pairs, *self._pairs.values())

    def _accept(self, rate):
        def pace_upload(size):
            self._uploading.wait()
            if rate:
                time.sleep(size / rate)

        while True:
            near, _ = self._listener.accept()
            with self._changing:
                try:
                    far = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    near.close()
                    continue
                for each in (near, far):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._pairs[near] = far
            _in_background(self._relay, near, near, far, pace_upload)
            _in_background(self._relay, near, far, near, lambda size: self._downloading.wait())

    def _relay(self, near, source, target, pace):
        try:
            while data := source.recv(1 << 17):
                pace(len(data))
                target.sendall(data)
        finally:  # When one end goes, so does the other.
            with self._changing:
                if far := self._pairs.pop(near, None):
                    _close(near, far)


def _close(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()


def _in_background(function, *arguments):
    def until_closed():
        with contextlib.suppress(OSError):
            function(*arguments)

    threading.Thread(target=until_closed, daemon=True).start()
