"""Two heads that elect their leader, with their supervisors and the balancer in front of them."""

import asyncio
import itertools
import signal
import time
from collections import defaultdict

import grpc

from benchmarks.harness.bench import until
from benchmarks.harness.redis_server import free_port
from tests.storage import state
from tests.storage.crash.audit import ViolationError
from tests.storage.crash.head import Head
from tests.wire.heads import ELECTION
from tests.wire.link import Link

ON_A_PAIR = (
    "lose_leader",
    "crash_leader",
    "freeze_leader",
    "cut_leader",
    "lose_standby",
    "crash_standby",
    "freeze_standby",
    "cut_standby",
    "hand_over",
    "two_faults",
)
_LEASE_S = 1
_RESTART_EXIT_CODE, _REPLACED_EXIT_CODE = 76, 75
_EPOCH = "SELECT row FROM meta WHERE key = CAST('redis_epoch' AS BLOB)"


class Host:
    """A place for a head. Another server takes it when this one is lost or replaced."""

    def __init__(self, redis):
        self.redis_port = redis.port
        self.to_redis = Link(redis.port)
        self.server = self.client = None
        self.is_lost = False
        self.leadership = {}
        self.asked_at = 0.0


class Pair(Head):
    def start(self):
        self.hosts = [Host(self._redis), Host(self._redis)]
        for host in self.hosts:
            self._settle_on(host, self._new_server_for(host).start())
        self.server = self.hosts[0].server
        self._link = Link(self.server.port)
        self.port = self._link.port
        self.acknowledgers = defaultdict(set)
        """By epoch."""
        self.direct_keys = []
        self._routed_epoch = 0

    def close(self):
        for host in self.hosts:
            host.to_redis.close()
        super().close()

    def clean_up(self):
        current = [host.server for host in self.hosts]
        self._servers = [
            each for each in self._servers if each is self.server or each not in current
        ]
        super().clean_up()
        self._servers = current

    async def operate(self, model):
        chores = (self._supervise, self._balance)
        await asyncio.gather(
            *(chore(host) for host in self.hosts for chore in chores),
            *(self._write_directly(host, model) for host in self.hosts),
        )

    async def settled(self):
        """Returns the leader's host and the standby's."""
        since = time.monotonic()

        def roles():
            by_role = {
                host.leadership.get("role"): host for host in self.hosts if host.asked_at > since
            }
            leader, standby = by_role.get("leader"), by_role.get("standby")
            return leader and standby and leader.leadership["holds_lease"] and (leader, standby)

        await until(roles, "one head leads and the other stands by")
        return roles()

    def _new_server_for(self, host):
        server = self.new_server()
        server.flags += [f"--redis_port={host.to_redis.port}"]
        server.environment |= ELECTION | {"GCS_SERVER_LEASE_DURATION": f"{_LEASE_S}s"}
        return server

    def _settle_on(self, host, server):
        host.server, host.client, host.is_lost = server, server.connect(), False

    async def _supervise(self, host):
        while True:
            await asyncio.sleep(0.01)
            if (code := host.server.process.poll()) is None:
                continue
            host.leadership = {}
            if code > 0 and code not in (_RESTART_EXIT_CODE, _REPLACED_EXIT_CODE):
                raise ViolationError(f"A server exited with {code}.")
            if code == _REPLACED_EXIT_CODE or host.is_lost:
                server = self._new_server_for(host)
                if await asyncio.to_thread(server.try_start):
                    self._settle_on(host, server)
                # On a busy machine it can be elected, and lose its lease, before it has served.
                elif server.process.returncode not in (_REPLACED_EXIT_CODE, -signal.SIGALRM):
                    raise ViolationError(f"A new head exited with {server.process.returncode}.")
            else:
                await asyncio.to_thread(host.server.try_start, as_restart=True)

    async def _balance(self, host):
        """Clients go to the newest leader."""
        while True:
            await asyncio.sleep(0.03)
            server, asked_at = host.server, time.monotonic()
            found = await _in_vain_or(asyncio.to_thread(host.client.admin, "GetLeader")) or {}
            if found.get("holds_lease") and found["epoch"] > self._routed_epoch:
                self._routed_epoch = found["epoch"]
                self.move_to(server)
            host.leadership, host.asked_at = found, asked_at

    async def _write_directly(self, host, model):
        """As a client that no balancer moves. A call is always waiting when a server thaws."""
        for number in itertools.count():
            await asyncio.sleep(0.01)
            server, client = host.server, host.client
            newest = max(self.acknowledgers, default=0)
            key = b"%d/%d" % (host.to_redis.port, number)
            calls = state.start_put(client, key), client.start("GetNextJobID")
            put, job = [await _in_vain_or(asyncio.to_thread(call.result)) for call in calls]
            if job and not job.status.code:
                model.job_numbers.append(job.job_id)
            if put and not put.status.code:
                self.direct_keys.append(key)
                await self._note_acknowledgement(server, newest)

    async def _note_acknowledgement(self, server, newest_when_sent):
        # A server can be frozen with its file locked, and it is this loop that thaws it.
        path = self._disk / server.folder.name / "gcs.sqlite3"
        [(epoch,)] = await asyncio.to_thread(state.query, path, _EPOCH)
        self.acknowledgers[int(epoch)].add(server.folder.name)
        if len(self.acknowledgers[int(epoch)]) > 1:
            raise ViolationError("fence: two servers acknowledged writes in one epoch")
        if int(epoch) < newest_when_sent:
            raise ViolationError("fence: a server acknowledged a write after its successor had")

    def lost_direct_writes(self):
        keys = [b"@namespace_tests:" + key for key in self.direct_keys]
        found = self._redis.client.hmget("RAYdefault@KV", keys) if keys else []
        return [f"lost: {key}" for key, value in zip(keys, found, strict=True) if not value]


async def _in_vain_or(work):
    try:
        return await work
    except (grpc.RpcError, grpc.FutureCancelledError, ValueError):  # Its channel may be closed.
        return None


class PairFaults:
    def __init__(self, pair, traffic, random):
        self._pair, self._traffic, self._random = pair, traffic, random

    async def strike(self, fault):
        leader, standby = await self._pair.settled()
        epoch = leader.leadership["epoch"]
        await self._traffic.after_writes(self._random.randint(1, 100))
        await self._apply(fault, {"leader": leader, "standby": standby})
        leader, _ = await self._pair.settled()
        if found := self._pair.lost_direct_writes():
            raise ViolationError("\n".join(found[:10]))
        return "failover" if leader.leadership["epoch"] != epoch else None

    async def _apply(self, fault, hosts):
        action, _, role = fault.partition("_")
        if fault == "two_faults":
            faults = [
                f"{self._random.choice(['lose', 'crash', 'freeze', 'cut'])}_{role}"
                for role in hosts
            ]
            await asyncio.gather(*(self._apply_soon(each, hosts) for each in faults))
        elif fault == "hand_over":
            await _in_vain_or(asyncio.to_thread(hosts["leader"].client.admin, "Failover"))
            await asyncio.sleep(0.1)
        else:
            await getattr(self, f"_{action}")(hosts[role])

    async def _apply_soon(self, fault, hosts):
        await asyncio.sleep(self._random.uniform(0, 1.2 * _LEASE_S))
        await self._apply(fault, hosts)

    async def _lose(self, host):
        host.is_lost = True
        host.server.process.kill()

    async def _crash(self, host):
        host.server.process.kill()

    async def _freeze(self, host):
        (process := host.server.process).send_signal(signal.SIGSTOP)
        await self._last_a_while()
        process.send_signal(signal.SIGCONT)

    async def _cut(self, host):
        link = host.to_redis
        if self._random.random() < 0.5:
            link.stall()
            await self._last_a_while()
            link.heal()
        else:
            link.lead_to(free_port())
            await self._last_a_while()
            link.lead_to(host.redis_port)

    async def _last_a_while(self):
        """Often for about as long as the lease, where the two heads race."""
        low, high = self._random.choice([(0, 0.7), (0.7, 1.3), (0.7, 1.3), (1.3, 2)])
        await asyncio.sleep(_LEASE_S * self._random.uniform(low, high))
