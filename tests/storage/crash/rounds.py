"""Kills a real server under traffic, again and again, on one cluster of simulated raylets."""

import asyncio
import shutil
import time
from random import Random

from benchmarks.fleet import records
from benchmarks.fleet.cluster import Cluster
from benchmarks.fleet.gcs_client import RefusedError, ServerAccess
from tests.storage.crash.audit import differences
from tests.storage.crash.traffic import Client, Model
from tests.storage.state import store_file

_CLIENTS_OF_EACH_KIND = 3
_PATIENCE_S = 60


class ViolationError(AssertionError):
    """The server, the raylets and the model do not agree."""


class _RememberingCluster(Cluster):
    def __init__(self, access):
        super().__init__(access)
        self.all_workers = []

    def add_worker(self, *arguments):
        self.all_workers.append(super().add_worker(*arguments))
        return self.all_workers[-1]


class CrashRounds:
    """The seed fixes what clients choose and when kills come, but not how processes interleave."""

    def __init__(self, server, seed, *, loses_disk=False, only_values=False):
        self._server = server
        self._random = Random(seed)
        self._loses_disk = loses_disk
        self._only_values = only_values
        self._acknowledgements_to_live = 0
        self.model = Model()
        self.kills = self.rounds = 0

    def run(self, rounds):
        asyncio.run(self._run(rounds))

    async def _run(self, rounds):
        cluster = _RememberingCluster(ServerAccess(self._server.port, self._server.token))
        work = asyncio.create_task(self._play(cluster, rounds))
        try:
            done, _ = await asyncio.wait(
                [work, cluster.host.failure], return_when="FIRST_COMPLETED"
            )
            done.pop().result()
        finally:
            work.cancel()
            cluster.host.close()

    async def _play(self, cluster, rounds):
        await cluster.connect()
        await cluster.start_head(records.new_id())
        for _ in range(4):
            await cluster.add_node(cpus=32)
        driver = await cluster.start_driver()
        actions = []
        for _ in range(_CLIENTS_OF_EACH_KIND):
            random = Random(self._random.random())
            client = Client(cluster, driver, self.model, random, self._count_acknowledgement)
            actions.append(client.write_a_value)
            if not self._only_values:
                actions += [client.change_an_actor, client.change_a_group]
        for self.rounds in range(1, rounds + 1):
            await self._crash_under(actions)
            await self._audit(cluster)

    async def _crash_under(self, actions):
        killed = self._killed = asyncio.Event()

        async def repeat(action):
            while not killed.is_set():
                await action()

        traffic = asyncio.gather(*map(repeat, actions))
        # A kill at the moment of an answer is the likeliest to find it sent too early.
        if self._random.random() < 0.5:
            self._acknowledgements_to_live = self._random.randint(1, 150)
        else:
            asyncio.get_running_loop().call_later(self._random.uniform(0, 0.3), self._kill)
        await asyncio.wait(
            [traffic, asyncio.create_task(killed.wait())], return_when="FIRST_COMPLETED"
        )
        if killed.is_set():
            await self._restart()
        while killed.is_set() and self._random.random() < 0.25:  # Again, while it recovers.
            await asyncio.sleep(self._random.uniform(0, 0.05))
            self._kill()
            await self._restart()
        try:
            await asyncio.wait_for(traffic, _PATIENCE_S)
        except (RefusedError, TimeoutError) as error:
            raise ViolationError(f"Round {self.rounds}: a client failed: {error!r}") from error

    def _count_acknowledgement(self):
        self._acknowledgements_to_live -= 1
        if self._acknowledgements_to_live == 0:
            self._kill()

    def _kill(self):
        self._server.kill()
        self.kills += 1
        self._killed.set()

    async def _restart(self):
        if self._loses_disk:
            shutil.rmtree(store_file(self._server).parent)
        await asyncio.to_thread(self._server.start)

    async def _audit(self, cluster):
        """Raylets learn of a kill or a removal after its acknowledgement, so allow them time."""
        deadline = time.monotonic() + (0 if self._only_values else _PATIENCE_S)
        while found := await differences(cluster, self.model, cluster.all_workers):
            if time.monotonic() > deadline:
                raise ViolationError("\n".join([f"Round {self.rounds}:", *found[:10]]))
            await asyncio.sleep(0.05)
