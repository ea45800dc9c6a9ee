"""Clients that keep a model of every write that the server has acknowledged to them."""

import asyncio
import time
from dataclasses import dataclass, field
from random import Random

from benchmarks.fleet import records
from benchmarks.fleet.gcs_client import NOT_FOUND, RefusedError
from benchmarks.harness.bench import until

NAMESPACE = b"crash"
_CLIENTS_OF_EACH_KIND = 3
_KEYS = 50
_MOST_ACTORS = 4
_MOST_GROUPS = 2


@dataclass
class Actor:
    name: str
    worker_id: bytes = b""
    constructions: int = 1
    ended_at: float | None = None
    """When its kill was first asked for."""

    @property
    def state(self):
        return "DEAD" if self.ended_at else "ALIVE"


@dataclass
class Group:
    nodes: list[bytes] | None = None
    """Where its bundles were when it was reported ready. None if it can never fit."""
    ended_at: float | None = None

    @property
    def state(self):
        return "REMOVED" if self.ended_at else "CREATED" if self.nodes else "PENDING"


@dataclass
class Model:
    values: dict[bytes, bytes] = field(default_factory=dict)
    job_numbers: list[int] = field(default_factory=list)
    actors: dict[bytes, Actor] = field(default_factory=dict)
    groups: dict[bytes, Group] = field(default_factory=dict)
    acknowledged_writes: int = 0
    refusals: int = 0
    disk_was_full_at: float = 0
    """The last time at which the server may have taken its disk for full."""


class Traffic:
    """All the clients. They work from `start` to `stop`."""

    def __init__(self, cluster, driver, model, random):
        self.may_be_refused = False
        self._model = model
        self._clients = [
            Client(cluster, driver, model, Random(random.random()), self)
            for _ in range(_CLIENTS_OF_EACH_KIND)
        ]
        self._own_client = Client(cluster, driver, model, Random(random.random()), self)
        self._host = cluster.host
        self._tasks = []
        self._is_running = False
        self._due = {}

    def start(self, *, only_values):
        actions = [client.write_a_value for client in self._clients]
        if not only_values:
            actions += [client.change_an_actor for client in self._clients]
            actions += [client.change_a_group for client in self._clients]
        self._is_running = True
        self._tasks = [asyncio.create_task(self._repeat(action)) for action in actions]

    async def stop(self):
        """Each client finishes what it has begun, so a call that is never answered shows here."""
        self._is_running = False
        await asyncio.gather(*self._tasks)

    async def after_writes(self, count, action=lambda: None):
        """Runs `action` at the very moment of an acknowledgement."""
        done = asyncio.Event()
        self._due.setdefault(self._model.acknowledged_writes + count, []).extend([action, done.set])
        await done.wait()

    async def write(self):
        """Its answer, unlike the next of any client, cannot have been on its way already."""
        await self._own_client.put_a_value()

    def count_write(self):
        self._model.acknowledged_writes += 1
        for action in self._due.pop(self._model.acknowledged_writes, ()):
            action()

    async def _repeat(self, action):
        try:
            while self._is_running:
                await action()
        except Exception as error:
            self._host.fail(error)


class Client:
    """It does one thing at a time to what it alone owns, and repeats a call until it is answered,
    as Ray's clients do. So once it rests, the model is exact."""

    def __init__(self, cluster, driver, model, random, traffic):
        self._cluster, self._driver, self._model, self._random = cluster, driver, model, random
        self._traffic = traffic
        self._prefix = random.randbytes(4)
        self._actors, self._groups = [], []

    async def write_a_value(self):
        choice = self._random.random()
        if choice < 0.1:
            self._model.job_numbers.append((await self._call("GetNextJobID")).job_id)
        elif choice < 0.3:
            await self._call("InternalKVDel", namespace=NAMESPACE, key=(key := self._key()))
            self._model.values.pop(key, None)
        else:
            await self.put_a_value()

    async def put_a_value(self):
        key, value = self._key(), self._random.randbytes(self._random.choice([8, 200, 9000]))
        await self._call("InternalKVPut", namespace=NAMESPACE, key=key, value=value, overwrite=True)
        self._model.values[key] = value

    async def change_an_actor(self):
        if len(self._actors) <= self._random.randrange(_MOST_ACTORS):
            await self._create_actor()
        elif self._random.random() < 0.3:
            await self._crash_worker(self._random.choice(self._actors))
        else:
            await self._kill_actor(self._take(self._actors))

    async def change_a_group(self):
        if len(self._groups) <= self._random.randrange(_MOST_GROUPS):
            await self._create_group()
        else:
            group_id = self._take(self._groups)
            self._model.groups[group_id].ended_at = time.time()
            await self._call("RemovePlacementGroup", placement_group_id=group_id)

    async def _create_actor(self):
        name = self._random.randbytes(8).hex()
        spec = records.actor_spec(self._driver.job, 100, name, is_detached=True)
        spec.actor_creation_task_spec.max_actor_restarts = -1
        actor_id = spec.actor_creation_task_spec.actor_id
        await self._call("RegisterActor", task_spec=spec)
        created = await self._call("CreateActor", task_spec=spec)
        self._model.actors[actor_id] = Actor(name, created.actor_address.worker_id)
        self._actors.append(actor_id)

    async def _crash_worker(self, actor_id):
        actor, workers = self._model.actors[actor_id], self._cluster.workers
        leases = self._cluster.raylets[workers[actor.worker_id].address.node_id].leases
        leases.end(leases.by_worker[actor.worker_id], "It crashed.", "SYSTEM_ERROR")

        def hosts():
            return [worker.id for worker in workers.values() if worker.actor_id == actor_id]

        await until(hosts, "the actor has restarted")
        actor.worker_id = hosts()[0]
        actor.constructions += 1

    async def _kill_actor(self, actor_id):
        self._model.actors[actor_id].ended_at = time.time()
        try:
            await self._call("KillActorViaGcs", actor_id=actor_id, force_kill=True, no_restart=True)
        except RefusedError as error:
            if error.code != NOT_FOUND:  # The answer to a repeat.
                raise

    async def _create_group(self):
        strategy = self._random.choice(["PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"])
        spec = records.group_spec(self._driver.job.job_id, self._random.randint(1, 3), strategy)
        fits = self._random.random() < 0.9
        if not fits:
            spec.bundles[0].unit_resources["CPU"] = 1000
        group_id, group = spec.placement_group_id, Group()
        await self._call("CreatePlacementGroup", placement_group_spec=spec)
        self._model.groups[group_id] = group
        self._groups.append(group_id)
        if fits:
            gcs = self._driver.gcs
            await gcs.call("WaitPlacementGroupUntilReady", placement_group_id=group_id)
            reply = await gcs.call("GetPlacementGroup", placement_group_id=group_id)
            group.nodes = [bundle.node_id for bundle in reply.placement_group_table_data.bundles]

    async def _call(self, method, **fields):
        while True:
            try:
                reply = await self._driver.gcs.call(method, **fields)
            except RefusedError as error:
                if not (self._traffic.may_be_refused and is_for_full_disk(error)):
                    raise
                self._model.refusals += 1
                await asyncio.sleep(0.05)
            else:
                self._traffic.count_write()
                return reply

    def _key(self):
        return self._prefix + b"%d" % self._random.randrange(_KEYS)

    def _take(self, items):
        return items.pop(self._random.randrange(len(items)))


def is_for_full_disk(refusal):
    return "The disk of the Ray control store is full" in str(refusal)
