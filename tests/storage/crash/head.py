"""The cluster's head: one address, and the servers that come and go behind it."""

import asyncio
import secrets
import shutil
from pathlib import Path

from tests.storage.crash import store_errors
from tests.storage.crash.audit import ViolationError
from tests.storage.state import NO_HEALTH_CHECKS
from tests.wire.link import Link
from tests.wire.server import Server

# The audit reads all history in one listing.
_SETTINGS = {"MEMORY_BUDGET": "4GiB", "HISTORY_REPLY_SIZE": "256MiB", "DISK_RESERVE": "8MiB"}


class Head:
    """Stores go on `disk`, and logs in `folder`. `defect` is Python that each server runs first."""

    def __init__(self, folder, disk, redis, defect=""):
        self.token = secrets.token_hex(16)
        self._folder, self._disk, self._redis = folder, disk, redis
        self._source = Path(store_errors.__file__).read_text() + defect
        self._servers = []
        self._link = None

    def start(self):
        self.server = self.new_server().start()
        # Only with Redis can another server take over, and a relay blurs the moment of a kill.
        self._link = Link(self.server.port) if self._redis else None
        self.port = (self._link or self.server).port

    def close(self):
        for server in self._servers:
            server.close()
        if self._link:
            self._link.close()

    @property
    def has_exited(self):
        return self.server.process.poll() is not None

    def new_server(self):
        """As on another machine: it has an empty folder, and a port of its own."""
        name = f"head-{secrets.token_hex(4)}"
        server = Server(
            self._folder / name,
            _SETTINGS | {"STORAGE_PATH": self._disk / name},
            NO_HEALTH_CHECKS,
            self._redis.flags if self._redis else (),
            {"RAY_AUTH_TOKEN": self.token},
        )
        server.token = self.token
        self._servers.append(server.inject(self._source))
        return server

    def move_to(self, server):
        self.server = server
        self._link.lead_to(server.port)

    def kill(self):
        self.server.kill()

    async def try_restart(self):
        return await asyncio.to_thread(self.server.try_start, as_restart=True)

    async def restart(self):
        if not await self.try_restart():
            raise ViolationError("The server did not restart.")

    async def replace(self):
        """The old server is left as it is."""
        server = self.new_server()
        if not await asyncio.to_thread(server.try_start):
            raise ViolationError("A new head did not start.")
        self.move_to(server)

    def delete_store(self, server):
        shutil.rmtree(self._disk / server.folder.name, ignore_errors=True)

    def output(self):
        """What the servers have printed since `clean_up`."""
        return "".join(server.log + server.errors for server in self._servers if server.process)

    def clean_up(self):
        for server in self._servers:
            if server is not self.server:
                server.close()
                self.delete_store(server)
                shutil.rmtree(server.folder)
        self._servers = [self.server]
        for name in ("stdout", "stderr"):
            (self.server.folder / name).write_text("")
