"""Builds the server. Each part is handed what it uses, so this reads from the bottom layer up."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from gcs.base import ids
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
from gcs.server.authentication import new_authenticator, own_token
from gcs.server.clock import LoopClock
from gcs.server.configuration import Configuration
from gcs.server.failures import Failures
from gcs.server.monitoring import Monitoring
from gcs.server.process import Heartbeat, supervisor_pid
from gcs.server.server import Election, Server
from gcs.server.succession import succeed
from gcs.server.supervisor import LAST_START_VARIABLE, RESTART_EXIT_CODE
from gcs.services.backup import BackupService
from gcs.services.catalog import cluster_routes
from gcs.services.leadership import Exits, Leadership, Succession, routes_without_election
from gcs.services.restart import RestartService
from gcs.services.settings import SettingsService
from gcs.storage.errors import ReplacedError
from gcs.storage.lease import DELIVERY_SHARE, Lease
from gcs.storage.storage import Storage
from gcs.transport.connections import Connections
from gcs.transport.dispatch import Dispatcher
from gcs.transport.grpc_server import listen
from gcs.transport.methods import Routes
from gcs.transport.options import channel_options, server_options
from gcs.transport.peers import GrpcPeers
from gcs.transport.security import load_tls

if TYPE_CHECKING:
    from gcs.diagnostics.profiling.tracking import Capture


def build_server(config: Configuration, heartbeat: Heartbeat, capture: "Capture | None") -> Server:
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

    def lease_gained() -> None:  # Like `near_budget` and `restart`, it calls a part built later.
        storage.flush()

    lease = _new_lease(config, listener.port, lease_gained)
    storage: Storage = Storage(
        config.location, flags, settings, ray, ledger, loop.call_soon, failures.stop, lease
    )

    def near_budget() -> None:
        monitoring.near_budget()

    allocator = Allocator(ledger)
    governor = Governor(
        settings.memory_budget,
        ledger,
        ResidentMemory([pid for pid in (os.getpid(), supervisor_pid()) if pid]),
        partial(_release_caches, storage, allocator),
        near_budget,
    )

    token = own_token(config)
    peers = GrpcPeers(
        storage.committer,
        ledger,
        channel_options(ray, DELIVERY_SHARE * lease.seconds if lease else None),
        tls.client,
        token.metadata,
        settings.memory_budget,
        has_lease=lease is not None,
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
        succeeded=failures.succeeded,
    )
    cluster = Cluster(env)
    with failures.stopping_on_error():
        cluster.load()

    authenticator = new_authenticator(config, token, cluster.id, ledger)
    dispatcher = Dispatcher(env, listener, authenticator, governor)
    connections = Connections(peers.channel_usage, cluster.nodes.alive, tls=tls.server is not None)
    ledger.open("incoming_connections", connections.usage)

    def restart(reason: str) -> None:
        server.stop(reason, RESTART_EXIT_CODE)

    election = (
        _take_office(env, config, cluster, storage, failures, lease, restart) if lease else None
    )
    leadership = election.leadership if election else None
    monitoring: Monitoring = Monitoring(
        env,
        config,
        cluster,
        storage,
        governor,
        allocator.name,
        dispatcher,
        peers,
        leadership,
        capture,
    )

    def apply_settings() -> None:
        governor.budget = settings.memory_budget
        cluster.apply_settings()
        governor.check()

    routes = cluster_routes(env, cluster, governor, flags.session_name)
    routes |= monitoring.routes() | BackupService(storage.backups).routes()
    routes |= SettingsService(env, config.settings, config.mistakes, apply_settings).routes()
    routes |= RestartService(env, partial(_start_trial, config, storage), restart).routes()
    routes |= leadership.routes() if leadership else routes_without_election()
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
        election,
        heartbeat,
        listener.port,
    )
    return server


def _new_lease(config: Configuration, port: int, gained: Callable[[], object]) -> Lease | None:
    if not config.ray.ENABLE_GCS_LEADER_ELECTION:
        return None
    return Lease(
        config.settings.in_force.lease_duration,
        ids.endpoint(config.flags.node_ip_address, port),
        partial(asyncio.get_running_loop().call_soon_threadsafe, gained),
    )


def _take_office(
    env: Environment,
    config: Configuration,
    cluster: Cluster,
    storage: Storage,
    failures: Failures,
    lease: Lease,
    restart: Callable[[str], object],
) -> Election:
    epoch = storage.redis_epoch or 0
    exits = Exits(
        resign=storage.resign,
        # gRPC cannot close a server's connections in any other way.
        drop_clients=lambda: restart("A standby may have taken over, so it lets its clients go."),
        stop_as_replaced=lambda: failures.stop(ReplacedError()),
    )

    def take_over_heads(routes: Routes) -> None:
        succession = Succession(cluster.id.hex(), epoch, config.has_watched_predecessor)
        succeed(env, cluster.nodes, routes, config.location.folder, config.predecessor, succession)

    return Election(lease, Leadership(env, lease, epoch, cluster.id, exits), take_over_heads)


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
    allocator.release()
