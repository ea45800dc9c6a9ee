"""Puts the server together: the store, the tables, the transport and the budget."""

import asyncio
import gc
import logging
import os
import time
from collections.abc import Mapping
from dataclasses import asdict

from gcs import __version__, ids
from gcs.errors import StartupError
from gcs.memory.allocator import Allocator
from gcs.memory.governor import Governor
from gcs.memory.system import ResidentMemory
from gcs.observe.agent_metrics import export_to_agent
from gcs.observe.event_log import EventLog
from gcs.rpc import options, security
from gcs.rpc.connections import Connections
from gcs.rpc.core import GrpcServer
from gcs.rpc.dispatch import Dispatcher
from gcs.rpc.peers import GrpcPeers
from gcs.runtime.clock import TICK_SECONDS, LoopClock
from gcs.runtime.committer import Committer
from gcs.runtime.last_start import LastStart
from gcs.runtime.process import Heartbeat, supervisor_pid
from gcs.runtime.storage import Storage
from gcs.services.admin import AdminService
from gcs.services.catalog import cluster_routes
from gcs.settings.definition import Settings
from gcs.settings.quantities import format_size
from gcs.settings.ray_config import load_ray_config
from gcs.settings.ray_flags import RayFlags
from gcs.tables.cluster import Cluster
from gcs.tables.nodes import Node
from gcs.tables.ports import Environment

log = logging.getLogger(__name__)

_LOOPBACK_HOSTS = {"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1", "::1": "::1"}
_TICKS_PER_SECOND = round(1 / TICK_SECONDS)


class App:
    def __init__(
        self,
        flags: RayFlags,
        settings: Settings,
        environment: Mapping[str, str],
        last: LastStart | None,
    ) -> None:
        """Whatever can refuse a start comes before anything is written."""
        loop = asyncio.get_running_loop()
        self.flags = flags
        self.started_at = time.time()
        self.settings = settings
        ray = load_ray_config(flags.config_list, environment)
        token = last.token if last else security.load_token(ray.AUTH_MODE, environment)
        tls_files = (last and last.tls_files) or security.read_tls_files(ray)
        tls = security.load_tls(tls_files)
        self.transport = _listen(flags, options.server_options(settings, ray), tls)
        self.storage = storage = Storage(flags, settings, ray, last)
        self.this_start = LastStart(
            asdict(settings), storage.folder, token, tls_files, storage.redis_epoch
        )
        self.heartbeat = Heartbeat()
        loop.set_exception_handler(storage.failures.handle_loop_error)
        self.committer = Committer(self.storage.store, loop.call_soon)
        self.clock = LoopClock(loop)
        self.peers = GrpcPeers(
            loop,
            self.committer,
            options.channel_options(ray),
            tls.client,
            security.bearer_metadata(token),
            settings.memory_budget,
        )
        self.env = Environment(
            settings,
            ray,
            self.storage.store,
            self.clock,
            self.peers,
            os.urandom,
            log_spool=self.storage.log_spool,
            quarantined=storage.failures.quarantined,
        )
        self.cluster = Cluster(self.env)
        authenticator = security.Authenticator(
            token, self.cluster.id if ray.enable_cluster_auth else None
        )
        self.allocator = Allocator()
        self.governor = Governor(
            settings.memory_budget,
            self.env.ledger,
            ResidentMemory([pid for pid in (os.getpid(), supervisor_pid()) if pid]),
            self._release_caches,
            [self.cluster.publishers.logs.backlog.shed, self.cluster.tasks.shed],
        )
        self.dispatcher = Dispatcher(
            loop,
            self.transport,
            settings,
            authenticator,
            self.committer,
            self.governor,
            storage.failures.quarantined,
        )
        self._open_accounts(tls=tls.server is not None)
        self._ticks = 0

    def start(self) -> None:
        if self.flags.log_dir and self.env.ray.event_log_reporter_enabled:
            self._log_node_deaths(EventLog(self.flags.log_dir))
        self.storage.attach(self)
        try:
            self.cluster.start()
        except Exception as error:
            self.storage.failures.stop(error)
        self.cluster.kv.put(b"", b"gcs_pid", b"%d" % os.getpid())
        self.committer.flush()
        routes = cluster_routes(self.cluster, self.flags.session_name)
        routes |= AdminService(self).routes() | self.storage.routes()
        self.dispatcher.start(routes)
        self.clock.on_tick.append(self._tend)
        self.clock.start()
        export_to_agent(self)
        self.governor.release()
        log.info(
            "lean-gcs %s serves on port %d, with a memory budget of %s. Its store is %s.",
            __version__,
            self.transport.port,
            format_size(self.settings.memory_budget),
            self.storage.path,
        )

    def _open_accounts(self, *, tls: bool) -> None:
        ledger, dispatcher = self.env.ledger, self.dispatcher
        ledger.open("allocator", self.allocator.usage)
        ledger.open("call_slots", dispatcher.slot_usage)
        ledger.open("incoming_calls", dispatcher.call_usage)
        ledger.open("incoming_connections", Connections(self.peers.channel_usage, tls=tls).usage)
        ledger.open("replies", dispatcher.reply_usage)
        ledger.open("outgoing_calls", self.peers.call_usage)
        ledger.open("outgoing_channels", self.peers.channel_usage)
        ledger.refusal = lambda size: self.governor.refusal(size) or self.storage.refusal(size)

    def _release_caches(self) -> None:
        if self.governor.is_near:
            self.storage.store.connection.execute("PRAGMA shrink_memory")
            gc.collect(1)
        self.allocator.release()

    def _tend(self) -> None:
        self.governor.check()
        self.dispatcher.tend()
        self._ticks += 1
        if self._ticks % _TICKS_PER_SECOND == 0:
            self.committer.flush()
            self.env.ledger.compact()
            self.governor.tend()
            self.heartbeat.beat()
            self.storage.tend(self.heartbeat.beat)
            self.cluster.retention.disk_is_full = self.storage.disk.full
            if self.storage.disk.full:
                self.cluster.retention.sweep()

    def _log_node_deaths(self, events: EventLog) -> None:
        def log_death(node: Node, message: str) -> None:
            events.error("RAY_NODE_REMOVED", message, {"node_id": node.id.hex(), "ip": node.ip})

        self.cluster.nodes.on_unexpected_death.append(log_death)


def _listen(flags: RayFlags, server_options: options.Options, tls: security.Tls) -> GrpcServer:
    # For "::" gRPC listens on both families, or on whichever the machine has.
    host = _LOOPBACK_HOSTS.get(flags.node_ip_address, "::")
    address = ids.endpoint(host, flags.gcs_server_port)
    transport = GrpcServer(address, server_options, tls.server)
    if not transport.port:
        cause = "the TLS key and certificate do not match, or " if tls.server else ""
        raise StartupError(
            f"Cannot listen on {address}: {cause}port {flags.gcs_server_port} is in use or not "
            "allowed. Stop what uses it, or choose another port."
        )
    return transport
