"""Builds the server. Each part is handed what it uses, so this reads from the bottom layer up."""

import asyncio
import gc
import os
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from gcs.base.errors import CallError, GrpcCode
from gcs.base.ledger import Ledger
from gcs.base.system import ResidentMemory
from gcs.base.trial import Trial
from gcs.cluster.cluster import Cluster
from gcs.diagnostics.event_log import EventLog
from gcs.memory.allocator import Allocator
from gcs.memory.governor import Governor
from gcs.ports.environment import Environment
from gcs.server.admission import AdmissionControl
from gcs.server.clock import LoopClock
from gcs.server.configuration import Configuration
from gcs.server.failures import Failures
from gcs.server.monitoring import Monitoring
from gcs.server.process import supervisor_pid
from gcs.server.server import Server
from gcs.server.supervisor import LAST_START_VARIABLE, RESTART_EXIT_CODE
from gcs.services.backup import BackupService
from gcs.services.catalog import cluster_routes
from gcs.services.restart import RestartService
from gcs.services.settings import SettingsService
from gcs.storage.storage import Storage
from gcs.transport.connections import Connections
from gcs.transport.dispatch import Dispatcher
from gcs.transport.grpc_server import listen
from gcs.transport.options import channel_options, server_options
from gcs.transport.peers import GrpcPeers
from gcs.transport.security import Authenticator, bearer_metadata, load_tls

if TYPE_CHECKING:
    from gcs.diagnostics.profiling.tracking import Capture


def build_server(config: Configuration, capture: "Capture | None") -> Server:
    """It takes the port, the store and Redis, and loads the cluster. It calls no peer and serves
    nobody until it is started."""
    flags, settings, ray = config.flags, config.settings.in_force, config.ray
    loop = asyncio.get_running_loop()
    clock, ledger, counters = LoopClock(loop), Ledger(), Counter[str]()

    # The port comes first, so that a start that cannot serve leaves the store alone.
    tls = load_tls(config.tls_files)
    listener = listen(
        flags.node_ip_address, flags.gcs_server_port, server_options(settings, ray), tls
    )

    failures = Failures(config.location.folder)
    loop.set_exception_handler(failures.handle_loop_error)
    storage = Storage(config.location, flags, settings, ray, ledger, loop.call_soon, failures.stop)

    def near_budget() -> None:  # This and `restart` travel up, to parts that are built later.
        monitoring.near_budget()

    allocator = Allocator(ledger)
    governor = Governor(
        settings.memory_budget,
        ledger,
        ResidentMemory([pid for pid in (os.getpid(), supervisor_pid()) if pid]),
        partial(_release_caches, storage, allocator),
        near_budget,
    )

    peers = GrpcPeers(
        storage.committer,
        ledger,
        channel_options(ray),
        tls.client,
        bearer_metadata(config.token),
        settings.memory_budget,
    )
    env = Environment(
        settings=settings,
        ray=ray,
        clock=clock,
        store=storage.store,
        outbox=storage.committer,
        peers=peers,
        admission=AdmissionControl(governor, storage, counters),
        ledger=ledger,
        counters=counters,
        random_bytes=os.urandom,
        log_spool=storage.log_spool,
        events=EventLog(flags.log_dir)
        if flags.log_dir and ray.event_log_reporter_enabled
        else None,
        quarantined=failures.quarantined,
    )
    cluster = Cluster(env)
    with failures.stopping_on_error():
        cluster.load()

    authenticator = Authenticator(
        config.token,
        cluster.id if ray.enable_cluster_auth else None,
        refuses_unasked_token=ray.profile.refuses_unasked_token,
    )
    dispatcher = Dispatcher(env, listener, authenticator, governor)
    connections = Connections(peers.channel_usage, tls=tls.server is not None)
    ledger.open("incoming_connections", connections.usage)
    monitoring: Monitoring = Monitoring(
        env, config, cluster, storage, governor, allocator.name, dispatcher, peers, capture
    )

    def apply_settings() -> None:
        governor.budget = settings.memory_budget
        cluster.apply_settings()
        governor.check()

    def restart() -> None:
        server.stop("It was restarted with `gcs restart`.", RESTART_EXIT_CODE)

    routes = cluster_routes(env, cluster, governor, flags.session_name)
    routes |= monitoring.routes() | BackupService(storage.backups).routes()
    routes |= SettingsService(env, config.settings, config.mistakes, apply_settings).routes()
    routes |= RestartService(env, partial(_start_trial, config, storage), restart).routes()
    server = Server(
        config,
        clock,
        ledger,
        failures,
        storage,
        governor,
        cluster,
        dispatcher,
        routes,
        monitoring,
        listener.port,
    )
    return server


def _start_trial(config: Configuration, storage: Storage) -> Trial:
    if supervisor_pid() is None:
        raise CallError(
            GrpcCode.FAILED_PRECONDITION, "No supervisor would start this server again."
        )
    last_start = config.for_next_server(storage.redis_epoch).encode()
    return Trial(os.getpid(), {LAST_START_VARIABLE: last_start})


def _release_caches(storage: Storage, allocator: Allocator, is_near_budget: bool) -> None:
    if is_near_budget:
        storage.release_cache()
        gc.collect(1)
    allocator.release()
