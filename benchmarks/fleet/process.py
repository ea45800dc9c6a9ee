"""What a simulated process owns: a connection to the server, an address and background tasks."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from benchmarks.fleet.gcs_client import GcsClient, ServerAccess
from benchmarks.wire.server import Endpoint, Handlers, Listener


class Host:
    """The machine that all simulated processes run on. `failure` gets the first error of any."""

    def __init__(self, access: ServerAccess) -> None:
        self.access = access
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.listener = Listener(access.token, self.fail)
        self.processes: set[Process] = set()

    def fail(self, error: BaseException) -> None:
        if not self.failure.done():
            self.failure.set_exception(error)

    def move_to(self, port: int) -> None:
        """As a balancer does: every connection ends, and the next ones lead to that port."""
        self.access.port = port
        for process in self.processes:
            process.gcs.move_to(port)

    def close(self) -> None:
        for process in list(self.processes):
            process.kill()
        self.listener.close()


class Process:
    def __init__(self, host: Host, borrowed_connection: GcsClient | None = None) -> None:
        self.gcs = borrowed_connection or GcsClient(host.access)
        self.owns_connection = borrowed_connection is None
        self.listener: Listener | None = None
        self._host = host
        self._tasks: set[asyncio.Task[Any]] = set()
        self._endpoint: Endpoint | None = None
        host.processes.add(self)

    @property
    def is_alive(self) -> bool:
        return self in self._host.processes

    def listen(self, handlers: Handlers) -> Endpoint:
        self._endpoint = self._host.listener.add(handlers)
        return self._endpoint

    def listen_on_own_port(self, handlers: Handlers) -> Endpoint:
        """Then its death refuses connections, as a real one's does. Await `listener.start`."""
        self.listener = Listener(self._host.access.token, self._host.fail)
        return self.listener.add(handlers)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        if not self.is_alive:
            task.cancel()
        return task

    def every(self, period_s: float, action: Callable[[], Coroutine[Any, Any, object]]) -> None:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(period_s)
                await action()

        self.spawn(repeat())

    def kill(self) -> None:
        """Vanish without a word to the server."""
        self._host.processes.discard(self)
        for task in self._tasks:
            task.cancel()
        if self._endpoint:
            self._endpoint.close()
        if self.listener:
            self.listener.close()
        if self.owns_connection:
            self.gcs.close()

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._host.fail(error)
