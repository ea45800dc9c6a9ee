"""The real tables and schedulers on a fake clock and network, with a store in memory.

A message is late, lost, or repeated by its sender's retry. As over a real connection, a request
is never handled after its sender has seen it fail, or has been restarted.
"""

import heapq
import random
import sqlite3
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial

from gcs.errors import GrpcCode, RayStatusError, status_field
from gcs.services.catalog import cluster_routes
from gcs.settings.loading import load_settings
from gcs.settings.ray_config import RayConfig
from gcs.storage.schema import open_database
from gcs.storage.sqlite_store import SqliteStore
from gcs.tables.cluster import Cluster
from gcs.tables.ports import Environment, PeerReply

REFUSED = PeerReply(GrpcCode.UNAVAILABLE, details="Connection refused")
RESET = PeerReply(GrpcCode.UNAVAILABLE, details="Connection reset")
_MOST_STEPS_AT_ONE_TIME = 10_000


@dataclass
class Faults:
    lost: float = 0
    late: float = 0
    store_errors: float = 0


class StoreFault(sqlite3.OperationalError):
    """A read or a write fails in the middle of a step."""


class Timer:
    def __init__(self, action, server):
        self.action = action
        self.server = server

    def cancel(self):
        self.action = None


class World:
    def __init__(self, seed=0, **settings):
        self.random = random.Random(seed)
        self.settings = load_settings(
            {f"GCS_SERVER_{name.upper()}": str(value) for name, value in settings.items()}
        )
        self.now = 0.0
        self.faults = Faults()
        self.processes = {}  # By address.
        self.raylets = {}  # The live ones, by id.
        self.calls = {}  # Those of clients that have no answer yet.
        self.trace = []
        self.seen = Counter()
        self.on_start, self.on_commit, self.on_kill, self.after_step = [], [], [], []
        self.connection = open_database(":memory:", durable=False)
        self.server = None
        self.is_stepping = False
        self._timers = []
        self._serial = 0
        self._held = {}
        self.start()

    @property
    def cluster(self):
        return self.server.cluster

    def new_id(self, size):
        return self.random.randbytes(size)

    def serial(self):
        self._serial += 1
        return self._serial

    def note(self, kind, *details):
        self.seen[kind] += 1
        words = (each.hex()[:8] if isinstance(each, bytes) else str(each) for each in details)
        self.trace.append(f"{self.now:9.3f} {kind} {' '.join(words)}")

    def later(self, seconds, action, server=None):
        timer = Timer(action, server)
        heapq.heappush(self._timers, (self.now + max(0, seconds), self.serial(), timer))
        return timer

    def chance(self, probability):
        return probability > 0 and self.random.random() < probability

    def send(self, kind, deliver):
        def arrive():
            if kind in self._held:
                self._held[kind].append(deliver)
            else:
                deliver()

        self.later(self.random.uniform(0, 3) if self.chance(self.faults.late) else 0.001, arrive)

    def hold(self, *kinds):
        """Keep back messages: those of a method, its replies ("Method reply"), or "report"."""
        self._held |= {kind: [] for kind in kinds}

    def release(self, *kinds):
        for kind in kinds:
            for deliver in self._held.pop(kind):
                self.later(0, deliver)

    def run(self, seconds=1.0):
        self.run_until(lambda: False, seconds)

    def run_until(self, condition, seconds=60.0):
        end, steps = self.now + seconds, 0
        while not condition() and self._timers and self._timers[0][0] <= end:
            due, _, timer = heapq.heappop(self._timers)
            if timer.action is None or timer.server not in (None, self.server):
                continue
            steps = steps + 1 if due == self.now else 0
            assert steps < _MOST_STEPS_AT_ONE_TIME, f"Time stands still, in {timer.action}"
            self.now = due
            self._perform(timer.action)
            for check in self.after_step:
                check()
        if not (reached := condition()):
            self.now = end
        return reached

    def _perform(self, action):
        self.is_stepping = True
        try:
            action()
        except StoreFault:
            self.is_stepping = False
            self.note("store error")
            self.restart()
        self.is_stepping = False

    def observe(self, check, *arguments):
        """Run a check in the middle of a step, free of faults."""
        was_stepping, self.is_stepping = self.is_stepping, False
        check(*arguments)
        self.is_stepping = was_stepping

    def server_timers(self):
        return [t.action for _, _, t in self._timers if t.action and t.server is self.server]

    def start(self):
        self.note("start")
        self.server = Server(self)
        for listener in self.on_start:
            listener(self.cluster)
        self.cluster.start()
        for raylet in self.raylets.values():
            raylet.reconnect()

    def crash(self):
        """As kill -9: the open transaction is lost, with all that waited for its commit."""
        self.note("crash")
        server, self.server = self.server, None
        if server.store.changes:
            self.note("transaction lost")
        self.connection.rollback()
        for call in list(server.peer_calls):
            if call.on_its_way and self.chance(0.5):
                call.arrive()
            call.on_its_way = False
        for call in list(self.calls):
            call.connection_lost()

    def restart(self):
        self.crash()
        self.start()


class Server:
    """One life of the server process: the shell around the tables."""

    def __init__(self, world):
        self.world = world
        self.store = SqliteStore(world.connection)
        self.store.on_first_change = self._request_commit
        for name in ("get", "size", "keys", "put", "delete"):
            setattr(self.store, name, partial(self._use_store, getattr(self.store, name)))
        self.peer_calls = {}
        self.kept = Counter()
        self.parked = set()
        self._effects = []
        self._commit_requested = False
        env = Environment(world.settings, RayConfig(), self.store, self, self, world.new_id)
        self.cluster = Cluster(env)
        routes = cluster_routes(self.cluster, "session")
        self.methods = {path.rpartition("/")[2]: method for path, method in routes.items()}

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
        self.after_commit(call.leave)
        return call

    def keep(self, address):
        self.kept[address] += 1

    def release(self, address):
        self.kept[address] -= 1

    def after_commit(self, effect):
        self._effects.append(effect)
        self._request_commit()

    def _request_commit(self):
        if not self._commit_requested:
            self._commit_requested = True
            self.call_later(0.0005, self._commit)

    def _use_store(self, method, *arguments, **options):
        """Only the server's own use of it fails, not that of the checks."""
        world = self.world
        is_servers = sys._getframe(1).f_globals["__name__"].startswith("gcs.") and world.is_stepping
        if is_servers and world.chance(world.faults.store_errors / 50):
            raise StoreFault
        return method(*arguments, **options)

    def _commit(self):
        self._commit_requested = False
        changes = self.store.commit()
        for listener in self.world.on_commit:
            self.world.observe(listener, changes)
        effects, self._effects = self._effects, []
        for effect in effects:
            effect()


class PeerCall:
    """From the server to a raylet or a worker."""

    def __init__(self, server, address, method, request, done):
        self.server, self.world = server, server.world
        self.address, self.method, self.request, self.done = address, method, request, done
        self.on_its_way = False
        self.process = None
        server.peer_calls[self] = None

    def cancel(self):
        self.done = None
        if not self.on_its_way:
            self.server.peer_calls.pop(self, None)

    def leave(self):
        if self.done is None:
            return
        if self.world.chance(self.world.faults.lost):
            self._return(RESET)
        else:
            self.on_its_way = True
            self.world.send(self.method, self.arrive)

    def arrive(self):
        if not self.on_its_way:
            return
        self.on_its_way = False
        if self.done is None:
            self.cancel()
        if (process := self.world.processes.get(self.address)) is None:
            self._return(REFUSED)
            return
        if self.method != "Check":
            self.world.note(self.method, "->", self.address)
        self.process = process
        process.open_calls[self] = None
        process.handlers[self.method](self)

    def answer(self, message=None, code=GrpcCode.OK):
        if self in self.process.open_calls:
            del self.process.open_calls[self]
            payload = message.SerializeToString() if message is not None else b""
            lost = self.world.chance(self.world.faults.lost)
            self._return(RESET if lost else PeerReply(code, payload))

    def _return(self, reply):
        def arrive():
            done = self.done
            self.cancel()
            if done and self.world.server is self.server:
                done(reply)

        self.world.send(f"{self.method} reply", arrive)


class ClientCall:
    """To the server. Like Ray's clients, a live sender repeats it until it is answered."""

    def __init__(self, sender, method, request, done):
        self.world, self.sender = sender.world, sender
        self.method, self.request, self.done = method, request.SerializeToString(), done
        self.reply = self._server = self._abandoned = None
        self.world.calls[self] = None
        self._leave()

    def park(self, abandoned=None):
        self._abandoned = abandoned
        self._server.parked.add(self)

    def peer(self):
        return self.sender.address.encode()

    def send(self, payload=b""):
        self._server.parked.discard(self)
        self._server.after_commit(partial(self._answered, payload))

    def connection_lost(self):
        server, self._server = self._server, None
        if server:
            if server is self.world.server and self in server.parked:
                server.parked.remove(self)
                if self._abandoned:
                    self._abandoned()
            self._retry()

    def _retry(self):
        self.world.later(0.2, self._leave)

    def _leave(self):
        if self.sender.is_alive:
            self.world.send(self.method, self._arrive)
        else:
            del self.world.calls[self]

    def _arrive(self):
        world = self.world
        if world.server is None or world.chance(world.faults.lost):
            self._retry()
            return
        world.note(self.method, "<-", self.sender.address)
        self._server = world.server
        method = self._server.methods[self.method]
        try:
            kind = method.request_type
            result = method.handler(kind.FromString(self.request) if kind else self.request, self)
        except RayStatusError as error:
            result = status_field(error.code, str(error))
        if result is not None:
            self.send(result if isinstance(result, bytes) else result.SerializeToString())
        elif not self.sender.is_alive:
            self.connection_lost()

    def _answered(self, payload):
        if self._server is None:
            return
        if self.world.chance(self.world.faults.lost):
            self.world.note("repeat", self.method)
            self.connection_lost()
            return
        self.reply, self._server = payload, None
        del self.world.calls[self]
        if self.done and self.sender.is_alive:
            self.done(payload)


class Process:
    def __init__(self, world, **handlers):
        self.world = world
        self.id = world.new_id(28)
        self.port = world.serial()
        self.address = f"sim:{self.port}"
        self.handlers = handlers
        self.open_calls = {}
        world.processes[self.address] = self

    @property
    def is_alive(self):
        return self.address in self.world.processes

    def ask(self, method, request, done=None):
        return ClientCall(self, method, request, done)

    def vanish(self):
        del self.world.processes[self.address]
        for call in list(self.open_calls):
            call.answer(code=GrpcCode.UNAVAILABLE)
        for call in [each for each in self.world.calls if each.sender is self]:
            call.connection_lost()
