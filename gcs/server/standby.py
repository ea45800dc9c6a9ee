"""Under leader election, what a process does before it may build the server: it stands by."""

import asyncio
import contextlib
import json
import logging
import os
import sqlite3
import time
from dataclasses import asdict, replace
from typing import NoReturn

import grpc

from gcs import __version__
from gcs.base import ids
from gcs.base.errors import StartupError
from gcs.base.json_types import Json
from gcs.base.ledger import Ledger
from gcs.base.system import ResidentMemory
from gcs.protos.own_pb2 import Document
from gcs.server.authentication import new_authenticator, own_token
from gcs.server.configuration import Configuration
from gcs.server.monitoring import open_metrics_endpoint
from gcs.server.process import Heartbeat, exit_at_once, on_stop_signal, report_ready, supervisor_pid
from gcs.services.deferred import DeferredCalls
from gcs.services.leadership import StandbyReport
from gcs.services.passive import PassiveService
from gcs.storage import lease, opening, schema
from gcs.storage.ending import write_ending
from gcs.storage.folder import FILE_NAME, claim_folder
from gcs.storage.redis.follower import Follower
from gcs.storage.redis.layout import EPOCH_KEY
from gcs.storage.redis.loading import stored_number
from gcs.transport.options import channel_options, server_options
from gcs.transport.passive_server import PassiveServer
from gcs.transport.peers import open_channel
from gcs.transport.security import load_tls

log = logging.getLogger(__name__)

_DECISION_POLL_SECONDS = 0.02
_LONGEST_REPORT_PERIOD_SECONDS = 0.5


async def become_leader(config: Configuration, heartbeat: Heartbeat) -> Configuration:
    """Returns what the server is to be built with. A leader that is restarted still is one."""
    path = os.path.join(config.location.folder, FILE_NAME)
    try:
        if config.location.is_restart and _has_led(config.location.folder):
            return config
        return await _Standby(config, heartbeat).run()
    except sqlite3.Error as error:
        raise schema.explain_failure(path, error) from None


def _has_led(folder: str) -> bool:
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, claim_folder(folder))
        database = opening.open_beside_redis(os.path.join(folder, FILE_NAME))
        stack.callback(database.close)
        return stored_number(database, EPOCH_KEY) is not None


class _Standby:
    def __init__(self, config: Configuration, heartbeat: Heartbeat) -> None:
        self._config = config
        self._heartbeat = heartbeat
        self._settings = settings = config.settings.in_force
        flags, ray = config.flags, config.ray
        self._token = own_token(config)
        self._tls = load_tls(config.tls_files)
        # The port comes first, so that a start that cannot serve leaves Redis alone.
        self._server = PassiveServer(
            flags.node_ip_address, flags.gcs_server_port, server_options(settings, ray), self._tls
        )
        self._address = ids.endpoint(flags.node_ip_address, self._server.port)
        self._path = os.path.join(config.location.folder, FILE_NAME)
        self._follower = Follower(flags, ray, settings.lease_duration, self._address)
        self._memory = ResidentMemory([pid for pid in (os.getpid(), supervisor_pid()) if pid])

    async def run(self) -> Configuration:
        config = self._config
        on_stop_signal(asyncio.get_running_loop(), self._stop)
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(os.close, claim_folder(config.location.folder))
            deferred = DeferredCalls(config.location.folder)
            if config.location.is_restart:
                self._follower.never_give_up()
            else:
                deferred.clear()
            if endpoint := open_metrics_endpoint(config, self._status, None, lambda: False):
                stack.push_async_callback(endpoint.close)
            await self._server.start()
            stack.push_async_callback(self._server.stop)
            election = asyncio.ensure_future(asyncio.to_thread(self._follow))
            waiting = asyncio.ensure_future(self._stand_by(deferred))
            stack.callback(waiting.cancel)
            done, _ = await asyncio.wait([election, waiting], return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        watch = self._follower.watch
        last = watch.live_leader or (watch.mark.leader if watch.mark.is_elected else "")
        return replace(
            config,
            flags=replace(config.flags, gcs_server_port=self._server.port),
            location=config.location._replace(is_promoted=True),
            predecessor=last if last != self._address else "",
            has_watched_predecessor=bool(watch.live_leader),
        )

    def _follow(self) -> None:
        with contextlib.closing(opening.open_beside_redis(self._path)) as database:
            self._follower.follow_until_elected(
                database, is_restart=self._config.location.is_restart
            )

    async def _stand_by(self, deferred: DeferredCalls) -> NoReturn:
        """A head whose leader turns out to be dead never shows itself as passive."""
        config, follower = self._config, self._follower
        while not follower.watch.live_leader or follower.complete_at is None:  # noqa: ASYNC110
            await asyncio.sleep(_DECISION_POLL_SECONDS)
        with contextlib.closing(schema.open_reader(self._path)) as copy:
            service = PassiveService(config.ray, copy, deferred, self._status)
            while not (cluster_id := service.cluster_id()):  # noqa: ASYNC110
                await asyncio.sleep(_DECISION_POLL_SECONDS)
            authenticator = new_authenticator(config, self._token, cluster_id, Ledger())
            self._server.serve(authenticator, service.find)
            follower.never_give_up()
            report_ready(config, self._heartbeat, self._server.port, redis_epoch=None)
            log.info(
                "lean-gcs %s stands by on port %d. The leader is at %s.",
                __version__,
                self._server.port,
                follower.watch.live_leader,
            )
            while service.cluster_id() == cluster_id:
                await self._report_to(follower.watch.live_leader, cluster_id)
        raise StartupError("Redis now holds another cluster, so this standby stops.")

    async def _report_to(self, leader: str, cluster_id: bytes) -> None:
        """For as long as it leads and answers."""
        config, follower = self._config, self._follower
        period = min(
            _LONGEST_REPORT_PERIOD_SECONDS,
            self._settings.lease_duration / lease.RENEWALS_PER_LEASE,
        )
        async with open_channel(leader, channel_options(config.ray), self._tls.client) as channel:
            send = channel.unary_unary("/lean_gcs.Admin/ReportStandby")
            with contextlib.suppress(grpc.aio.AioRpcError):
                while follower.watch.live_leader == leader:
                    self._heartbeat.beat()
                    await asyncio.sleep(period)
                    waits = follower.watch.waits_seconds(lease.now())
                    report = StandbyReport(cluster_id.hex(), self._address, self._lag() or 0, waits)
                    request = Document(json=json.dumps(asdict(report))).SerializeToString()
                    await send(request, metadata=self._token.metadata(), timeout=2 * period)

    def _lag(self) -> float | None:
        complete_at = self._follower.complete_at
        return None if complete_at is None else lease.now() - complete_at

    def _status(self) -> Json:
        follower, mark = self._follower, self._follower.watch.mark
        redis = {
            "address": follower.redis_address,
            "is_reachable": not follower.problem,
            "problem": follower.problem,
        }
        return {
            "version": __version__,
            "pid": os.getpid(),
            "uptime_seconds": time.time() - self._config.started_at,
            "cpu_seconds": time.process_time(),
            "memory": {"rss_bytes": self._memory(), "budget_bytes": self._settings.memory_budget},
            "store": {"path": self._path, "redis": redis},
            "leadership": {
                "role": "standby",
                "is_leader": False,
                "holds_lease": False,
                "lease_seconds": self._settings.lease_duration,
                "epoch": mark.epoch,
                "leader": follower.watch.live_leader,
                "lag_seconds": self._lag(),
            },
        }

    def _stop(self, reason: str) -> NoReturn:
        write_ending(self._config.location.folder, reason)
        log.info("Stopping. %s", reason)
        exit_at_once(0)
