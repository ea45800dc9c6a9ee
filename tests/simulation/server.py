"""One life of the server. Only the clock, the sockets and the reading of RSS are stand-ins."""

import sqlite3
import sys
from collections import Counter
from functools import partial
from types import SimpleNamespace

from gcs.base.ledger import Ledger
from gcs.cluster.cluster import Cluster
from gcs.cluster.groups.scheduler import GroupScheduler
from gcs.memory.governor import Governor
from gcs.ports.environment import Environment
from gcs.server.admission import AdmissionControl
from gcs.services.catalog import cluster_routes
from gcs.settings.ray_config import RayConfig
from gcs.storage.committer import Committer
from gcs.storage.sqlite_store import SqliteStore
from gcs.transport.dispatch import Dispatcher
from gcs.transport.security import Authenticator, OwnToken
from tests.simulation.calls import PeerCall

_COMMIT_DELAY_SECONDS = 0.0005  # A crash can fall between a step and its commit.
_AMPLE_STORAGE = SimpleNamespace(refusal=lambda size: None, write_delay=lambda only_deletes: None)


class StoreFault(sqlite3.OperationalError):
    """A read or a write fails in the middle of a step."""


class Server:
    busy_share = 0.0

    def __init__(self, world):
        self.world = world
        self.peer_calls, self.kept, self.slots = {}, Counter(), []
        self.store = SqliteStore(world.connection, on_first_change=self._schedule_commit)
        for name in ("get", "size", "keys", "put", "delete"):
            setattr(self.store, name, partial(self._use_store, getattr(self.store, name)))
        self.store.commit = partial(self._commit, self.store.commit)
        self.committer = Committer(self.store, partial(self.call_later, _COMMIT_DELAY_SECONDS))
        ledger, counters = Ledger(), Counter()
        self.governor = Governor(
            world.settings.memory_budget,
            ledger,
            read_rss=lambda: world.resident_bytes,
            release_caches=lambda is_near_budget: None,
            on_near_budget=lambda: None,
        )
        self.env = Environment(
            settings=world.settings,
            ray=RayConfig(),
            clock=self,
            store=self.store,
            outbox=self.committer,
            peers=self,
            admission=AdmissionControl(self.governor, _AMPLE_STORAGE, counters),
            ledger=ledger,
            counters=counters,
            random_bytes=world.new_id,
        )
        self.cluster = Cluster(self.env)
        self._listener = Listener(self)
        self.dispatcher = Dispatcher(
            self.env, self._listener, Authenticator(OwnToken(None), None), self.governor
        )

    def start(self):
        self.cluster.load()
        assert not self.store.changes, "Loading wrote to the store"
        assert not (self.peer_calls or self.kept), "Loading called a peer"
        assert not self.world.server_timers(), "Loading left work for later"
        self.cluster.resume()
        routes = cluster_routes(self.env, self.cluster, self.governor, "session")
        self.paths = {path.rpartition("/")[2]: path.encode() for path in routes}
        self.paths |= {path.rpartition(".")[2]: path.encode() for path in routes}  # With a service.
        self.dispatcher.start(routes)

    def accept(self, attempt):
        self.slots.pop()(attempt)
        self.call_later(_COMMIT_DELAY_SECONDS, self._listener.end_step)

    def now_ms(self):
        return 1_700_000_000_000 + int(self.world.now * 1000)

    def monotonic(self):
        return self.world.now

    def call_later(self, seconds, action):
        return self.world.later(seconds, action, self)

    def longest_stall_since(self, moment):
        return 0.0

    def call(self, address, method, request, done, kind, timeout=None):
        call = PeerCall(self, address, method.rpartition("/")[2], request, done)
        self.committer.hold_call(kind, call.leave)
        return call

    def keep(self, address):
        self.kept[address] += 1

    def release(self, address):
        self.kept[address] -= 1

    def _schedule_commit(self):
        self.committer.schedule()

    def _use_store(self, method, *arguments, **options):
        """Only the server's own use of it fails, not that of the checks."""
        world = self.world
        is_servers = sys._getframe(1).f_globals["__name__"].startswith("gcs.") and world.is_stepping
        if is_servers and world.chance(world.faults.store_errors / 50):
            raise StoreFault
        return method(*arguments, **options)

    def _commit(self, commit):
        changes = commit()
        for listener in self.world.on_commit:
            self.world.observe(listener, changes)
        return changes


class Listener:
    """In place of gRPC. A call's `Attempt` is also each of its events."""

    def __init__(self, server):
        self._server = server

    def start(self, end_step):
        self.end_step = end_step
        end_step()

    def post_call_slots(self, count, accepted):
        self._server.slots += [accepted] * count

    def succeeded(self, attempt):
        return True

    def accepted_call(self, attempt):
        return attempt, self._server.paths[attempt.call.method], (), float("inf")

    def peer_of(self, attempt):
        return attempt.call.sender.address.encode()

    def read(self, attempt, done):
        done(attempt)

    def message_of(self, attempt):
        return attempt.call.request

    def watch_close(self, attempt, done):
        attempt.closed = done

    def answer(self, attempt, message, done):
        done(attempt)
        attempt.closed = None
        attempt.call.answered(attempt, message)

    def end(self, attempt, code, details, trailers=()):
        attempt.closed = None
        attempt.call.refused(attempt, code, details)

    cancel = end


def pause_passes(monkeypatch, seconds):
    """A scheduler's pass then pauses wherever it can, and others run for that long."""
    resume = GroupScheduler._continue_pass

    def later(scheduler, walk):
        scheduler._env.clock.call_later(seconds, lambda: resume(scheduler, walk))

    monkeypatch.setattr("gcs.cluster.groups.scheduler._SECONDS_PER_PASS", -1)
    monkeypatch.setattr(GroupScheduler, "_continue_pass", later)
