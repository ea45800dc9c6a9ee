"""The running server: the order in which it starts, what it does on each tick, and its stop."""

import logging
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from gcs import __version__
from gcs.base.ledger import Ledger
from gcs.base.quantities import format_size
from gcs.cluster.cluster import Cluster
from gcs.memory.collector import Collector
from gcs.memory.governor import Governor
from gcs.ports.clock import TICK_SECONDS
from gcs.server import dead_mans_switch
from gcs.server.clock import LoopClock
from gcs.server.configuration import Configuration
from gcs.server.failures import Failures
from gcs.server.monitoring import Monitoring
from gcs.server.process import Heartbeat, exit_at_once, report_ready
from gcs.services.leadership import Leadership
from gcs.storage.ending import write_ending
from gcs.storage.lease import Lease
from gcs.storage.storage import Storage
from gcs.transport.dispatch import Dispatcher
from gcs.transport.methods import Routes

log = logging.getLogger(__name__)

_TICKS_PER_SECOND = round(1 / TICK_SECONDS)
_RESIGN_SECONDS = 0.5


class Election(NamedTuple):
    lease: Lease
    leadership: Leadership
    succeed: Callable[[Routes], object]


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
        election: Election | None,
        heartbeat: Heartbeat,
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
        self._election = election
        self._heartbeat = heartbeat
        self._collector = Collector()
        self._ticks = 0

    def start(self) -> None:
        with self._failures.stopping_on_error():
            self._cluster.resume()
            if self._election:
                self._election.succeed(self._routes)
        self._storage.note_writer()
        if self._election:
            dead_mans_switch.install()
            dead_mans_switch.postpone(self._election.lease)
        self._dispatcher.start(self._routes)
        self._clock.start(self._tick)
        self._monitoring.start()
        self._collector.start()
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
        report_ready(self._config, self._heartbeat, self._port, self._storage.redis_epoch)

    def stop(self, reason: str, exit_code: int = 0) -> NoReturn:
        """Call between steps."""
        self._still_at_work()
        self._monitoring.record()
        self._storage.flush()
        if not exit_code:  # Nothing will start it again, so a standby need not wait.
            self._storage.resign(_RESIGN_SECONDS)
        write_ending(self._config.location.folder, reason)
        log.info("Stopping. %s", reason)
        exit_at_once(exit_code)

    def _tick(self, lag: float) -> None:
        if self._election:
            dead_mans_switch.postpone(self._election.lease)
            self._election.leadership.tick()
        self._collector.collect_young()
        self._governor.check()
        self._dispatcher.tick()
        self._ticks += 1
        if self._ticks % _TICKS_PER_SECOND == 0:
            self._heartbeat.beat()
            self._storage.tick(self._still_at_work)
            self._ledger.compact()
            self._governor.tick()
            self._collector.check(self._governor.rss, self._ledger.total(), self._governor.budget)
            if self._storage.is_disk_full:
                self._cluster.expire_history()
        self._monitoring.tick(lag)

    def _still_at_work(self) -> None:
        self._heartbeat.beat()
        if self._election:
            dead_mans_switch.postpone(self._election.lease)
