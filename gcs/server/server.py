"""The running server: the order in which it starts, what it does on each tick, and its stop."""

import logging
from typing import NoReturn

from gcs import __version__
from gcs.base.ledger import Ledger
from gcs.base.quantities import format_size
from gcs.cluster.cluster import Cluster
from gcs.memory.governor import Governor
from gcs.ports.clock import TICK_SECONDS
from gcs.server.clock import LoopClock
from gcs.server.configuration import Configuration
from gcs.server.failures import Failures
from gcs.server.monitoring import Monitoring
from gcs.server.process import Heartbeat, end_launchers_wait, exit_at_once, write_port_file
from gcs.storage.ending import write_ending
from gcs.storage.storage import Storage
from gcs.transport.dispatch import Dispatcher
from gcs.transport.methods import Routes

log = logging.getLogger(__name__)

_TICKS_PER_SECOND = round(1 / TICK_SECONDS)


class Server:
    def __init__(
        self,
        config: Configuration,
        clock: LoopClock,
        ledger: Ledger,
        failures: Failures,
        storage: Storage,
        governor: Governor,
        cluster: Cluster,
        dispatcher: Dispatcher,
        routes: Routes,
        monitoring: Monitoring,
        port: int,
    ) -> None:
        self._config = config
        self._clock = clock
        self._ledger = ledger
        self._failures = failures
        self._storage = storage
        self._governor = governor
        self._cluster = cluster
        self._dispatcher = dispatcher
        self._routes = routes
        self._monitoring = monitoring
        self._port = port
        self._heartbeat = Heartbeat()
        self._ticks = 0

    def start(self) -> None:
        with self._failures.stopping_on_error():
            self._cluster.resume()
        self._storage.note_writer()
        self._dispatcher.start(self._routes)
        self._clock.start(self._tick)
        self._monitoring.start()
        self._governor.release()
        self._config.settings.log_changes()
        for mistake in self._config.mistakes:
            log.warning("%s", mistake)
        log.info(
            "lean-gcs %s serves on port %d, with a memory budget of %s. Its store is %s.",
            __version__,
            self._port,
            format_size(self._governor.budget),
            self._storage.path,
        )

    def report_ready(self) -> None:
        """To Ray's launcher, and to the supervisor."""
        write_port_file(self._config.flags, self._port)
        this_start = self._config.for_next_server(self._storage.redis_epoch)
        self._heartbeat.start(self._port, this_start.encode())
        end_launchers_wait()

    def stop(self, reason: str, exit_code: int = 0) -> NoReturn:
        """Call between steps."""
        self._monitoring.record()
        self._storage.flush()
        write_ending(self._config.location.folder, reason)
        log.info("Stopping. %s", reason)
        exit_at_once(exit_code)

    def _tick(self, lag: float) -> None:
        self._governor.check()
        self._dispatcher.tick()
        self._ticks += 1
        if self._ticks % _TICKS_PER_SECOND == 0:
            self._heartbeat.beat()
            self._storage.tick(self._heartbeat.beat)
            self._ledger.compact()
            self._governor.tick()
            if self._storage.is_disk_full:
                self._cluster.expire_history()
        self._monitoring.tick(lag)
