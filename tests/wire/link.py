"""A loopback relay to a server, as a slow or stalled network path."""

import contextlib
import socket
import threading
import time


class Link:
    def __init__(self, port, upload_bytes_per_s=None):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self._downloading = threading.Event()
        self._downloading.set()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._port = port
        _in_background(self._accept, upload_bytes_per_s)

    def stall_downloads(self):
        self._downloading.clear()

    def lead_to(self, port):
        """Clients lose their connections. The old server keeps its ends, and what they had sent."""
        self._port = port
        for near in self._sockets[1::2]:
            with contextlib.suppress(OSError):
                near.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._downloading.set()
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self, rate):
        while True:
            near, _ = self._listener.accept()
            try:
                far = socket.create_connection(("127.0.0.1", self._port))
            except OSError:
                near.close()
                continue
            self._sockets += [near, far]
            _in_background(_relay, near, far, lambda size: time.sleep(size / rate if rate else 0))
            _in_background(_relay, far, near, lambda size: self._downloading.wait())


def _relay(source, target, pace):
    while data := source.recv(1 << 17):
        pace(len(data))
        target.sendall(data)


def _in_background(function, *arguments):
    def until_closed():
        with contextlib.suppress(OSError):
            function(*arguments)

    threading.Thread(target=until_closed, daemon=True).start()
