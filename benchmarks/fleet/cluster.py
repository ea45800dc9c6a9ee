"""The simulated cluster: its members."""

import resource

from benchmarks.fleet import agents, records
from benchmarks.fleet.driver import Driver
from benchmarks.fleet.gcs_client import ServerAccess
from benchmarks.fleet.neighbours import Node
from benchmarks.fleet.process import Host, Process
from benchmarks.fleet.protos import Message
from benchmarks.fleet.raylet import Raylet
from benchmarks.fleet.worker import Worker

_DESCRIPTORS_SPARE = 256
_DESCRIPTORS_PER_NODE = 5  # Three connections to the server, and up to two from it.


class Cluster:
    head: Raylet

    def __init__(self, access: ServerAccess) -> None:
        self.host = Host(access)
        self.gcs = Process(self.host).gcs  # For checks and measurements.
        self.raylets: dict[bytes, Raylet] = {}
        self.workers: dict[bytes, Worker] = {}
        self.workers_started = 0
        self.exits_reported = 0
        self.worker_connections = 0
        self.worker_connections_max: int | None = None
        self.seconds_to_stop_a_worker = 0.0
        self.seconds_to_report_load = 0.0
        self.spills = 0
        self.agents_share_connections = False
        self._placing: list[Raylet] = []

    async def connect(self) -> None:
        await self.host.listener.start()
        await self.gcs.identify()

    async def start_head(self, node_id: bytes) -> None:
        """Like most real heads it offers no CPU, so every actor's lease spills to another node."""
        await agents.start_head_services(self.host)
        self.head = await self._join(Raylet(self, node_id, cpus=0, is_head=True))

    async def add_node(self, cpus: int, gpus: int = 0, *, spills: bool = False) -> Raylet:
        """Only the head, and a node that `spills`, read the others' views and pass leases on."""
        raylet = Raylet(self, records.new_id(), cpus, is_head=False, gpus=gpus)
        if spills:
            raylet.follow_views()
        return await self._join(raylet)

    async def add_quiet_node(self, cpus: int) -> Raylet:
        """It only answers calls. Among thousands, views and agents would overwhelm the fleet."""
        raylet = Raylet(self, records.new_id(), cpus, is_head=False)
        await raylet.register()
        self.raylets[raylet.id] = raylet
        return raylet

    async def start_driver(
        self,
        runtime_env_bytes: int = 0,
        node: Raylet | None = None,
        metadata: dict[str, str] | None = None,
    ) -> Driver:
        driver = Driver(node or self.head)
        await driver.start(runtime_env_bytes, metadata or {})
        return driver

    def plan_for_workers(self, count: int) -> None:
        """Keep a descriptor for the server's connection to each worker, which Ray's never closes.

        Workers for which no second descriptor is left use their raylet's connection.
        """
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        reserved = _DESCRIPTORS_SPARE + _DESCRIPTORS_PER_NODE * len(self.raylets) + count
        self.worker_connections_max = max(0, limit - reserved)

    def add_worker(self, raylet: Node, job_id: bytes) -> Worker:
        limit = self.worker_connections_max
        may_connect = limit is None or self.worker_connections < limit
        worker = Worker(self.host, raylet.id, job_id, None if may_connect else raylet.process.gcs)
        self.workers[worker.id] = worker
        self.workers_started += 1
        self.worker_connections += may_connect
        return worker

    def remove_worker(self, worker: Worker) -> None:
        worker.process.kill()
        del self.workers[worker.id]
        self.worker_connections -= worker.process.owns_connection

    def has_node(self, node_id: bytes) -> bool:
        return node_id in self.raylets

    def remove_node(self, node_id: bytes) -> None:
        self.raylets.pop(node_id, None)

    def address_of(self, node_id: bytes) -> Message:
        return self.raylets[node_id].address

    async def _join(self, raylet: Raylet) -> Raylet:
        await raylet.join()
        self.raylets[raylet.id] = raylet
        self._placing = [each for each in self._placing if each.id in self.raylets]
        self._placing += [raylet] * bool(raylet.syncer.views)
        for each in self._placing:
            each.leases.wake_queued()  # They may have had its view before it counted as alive.
        return raylet
