"""The real server, from its dispatcher to its store, on a fake clock and network.

A message is late, lost, or repeated by its sender's retry. As over a real connection, a request
is never handled after its sender has seen it fail, or has been restarted.
"""

import heapq
import random
from collections import Counter
from dataclasses import dataclass

from gcs.base.errors import GrpcCode
from gcs.settings.loading import load_settings
from gcs.storage.schema import open_database
from tests.simulation.calls import ClientCall
from tests.simulation.server import Server, StoreFault

_MOST_STEPS_AT_ONE_TIME = 10_000


@dataclass
class Faults:
    lost: float = 0
    late: float = 0
    store_errors: float = 0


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
        self.namespaces = {}  # By job.
        self.trace = []
        self.seen = Counter()
        self.on_start, self.on_commit, self.on_kill, self.after_step = [], [], [], []
        self.connection = open_database(":memory:", durable=False)
        self.server = None
        self.resident_bytes = 0
        self.is_stepping = False
        self._timers = []
        self._serial = 0
        self._held = {}
        self.start()

    @property
    def cluster(self):
        return self.server.cluster

    @property
    def env(self):
        return self.server.env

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
        self.server.start()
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
