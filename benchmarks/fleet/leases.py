"""A raylet's workers: leases granted, queued or spilled to another node, and workers' exits."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.fleet import protos, records
from benchmarks.fleet.neighbours import Neighbours, Node
from benchmarks.fleet.protos import Message
from benchmarks.fleet.worker import Worker

_Reply = protos.node_manager.RequestWorkerLeaseReply


@dataclass(slots=True)
class Lease:
    id: bytes
    worker: Worker
    demand: dict[str, float]
    is_for_actor: bool = False
    group_id: bytes = b""
    is_detached: bool = False


class Leases:
    def __init__(self, raylet: Node, cluster: Neighbours) -> None:
        self.by_worker: dict[bytes, Lease] = {}
        self._raylet = raylet
        self._cluster = cluster
        self._replies: dict[bytes, asyncio.Task[bytes]] = {}
        self._queued: dict[bytes, dict[str, float]] = {}
        self._changed = asyncio.Event()

    def wake_queued(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def find_elsewhere(self, demand: dict[str, float]) -> bytes:
        """For a task, whose leases never pass through the server."""
        key = records.new_id(32)
        self._queued[key] = demand
        while (node_id := self._choose_other(demand)) is None:
            await self._changed.wait()
        del self._queued[key]
        return node_id

    def _choose_other(self, demand: dict[str, float]) -> bytes | None:
        views = self._raylet.syncer.views
        node_id = views.choose(demand) if views else None
        self._cluster.spills += node_id is not None
        return node_id

    def request(self, data: bytes) -> asyncio.Task[bytes]:
        request = protos.node_manager.RequestWorkerLeaseRequest.FromString(data)
        lease_id = request.lease_spec.lease_id
        if lease_id not in self._replies:  # A repeated id must not lease a second worker.
            self._replies[lease_id] = self._raylet.process.spawn(self._answer(request))
        return self._replies[lease_id]

    def cancel(self, data: bytes) -> bytes:
        lease_id = protos.node_manager.CancelWorkerLeaseRequest.FromString(data).lease_id
        self._queued.pop(lease_id, None)
        self.wake_queued()
        return b""

    def give_back(self, data: bytes) -> bytes:
        lease_id = protos.node_manager.ReturnWorkerLeaseRequest.FromString(data).lease_id
        self.end_where(lambda lease: lease.id == lease_id, "The worker's lease was returned.")
        return b""

    def queued_demand(self) -> list[dict[str, object]]:
        shapes = Counter(tuple(sorted(demand.items())) for demand in self._queued.values())
        return [
            {"shape": dict(shape), "num_ready_requests_queued": count}
            for shape, count in shapes.items()
        ]

    async def start_worker(self, job_id: bytes) -> Worker:
        """Start a worker for ordinary tasks, whose leases never pass through the server."""
        lease = self._new_lease(records.new_id(32), job_id, {"CPU": 1})
        await lease.worker.start()
        return lease.worker

    def kill_actor(self, data: bytes) -> bytes | asyncio.Task[bytes]:
        """A real raylet answers once the worker has stopped."""

        async def after(seconds: float) -> bytes:
            await asyncio.sleep(seconds)
            return self._kill_actor(data)

        seconds = self._cluster.seconds_to_stop_a_worker
        return self._raylet.process.spawn(after(seconds)) if seconds else self._kill_actor(data)

    def _kill_actor(self, data: bytes) -> bytes:
        request = protos.node_manager.KillLocalActorRequest.FromString(data)
        if lease := self.by_worker.get(request.worker_id):
            is_named = request.intended_actor_id not in (b"", records.nil_id(16))
            if not is_named or lease.worker.actor_id in (b"", request.intended_actor_id):
                cause = request.death_cause.actor_died_error_context.error_message
                self.end(lease, f"The worker's actor was killed. {cause}")
        return b""

    def end_where(self, is_doomed: Callable[[Lease], bool], detail: str) -> None:
        for lease in [lease for lease in self.by_worker.values() if is_doomed(lease)]:
            self.end(lease, detail)

    def end(self, lease: Lease, detail: str, exit_type: str = "INTENDED_SYSTEM_EXIT") -> None:
        worker = lease.worker
        self._forget(lease)
        self._raylet.report_exit(worker.address, worker.job_id, exit_type, detail)

    def kill_all(self) -> None:
        for lease in list(self.by_worker.values()):
            self._forget(lease)

    def _forget(self, lease: Lease) -> None:
        del self.by_worker[lease.worker.id]
        self._replies.pop(lease.id, None)
        self._raylet.ledger.release(lease.demand)
        self._cluster.remove_worker(lease.worker)
        self.wake_queued()

    async def _answer(self, request: Message) -> bytes:
        lease_id = request.lease_spec.lease_id
        reply = await self._schedule(request)
        if not reply.HasField("worker_address"):
            self._replies.pop(lease_id, None)
        data: bytes = reply.SerializeToString()
        return data

    async def _schedule(self, request: Message) -> Message:
        spec = request.lease_spec
        demand = dict(spec.required_resources)
        self._queued[spec.lease_id] = demand
        while self._queued.pop(spec.lease_id, None) is not None:
            if self._raylet.ledger.fits(demand):
                return await self._grant(spec, demand)
            if request.grant_or_reject:
                return _Reply(rejected=True, resources_data=self._raylet.resources_data())
            if node_id := self._choose_other(demand):
                return _Reply(retry_at_raylet_address=self._cluster.address_of(node_id))
            self._queued[spec.lease_id] = demand
            await self._changed.wait()
        return _Reply(canceled=True, failure_type="SCHEDULING_CANCELLED_INTENDED")

    async def _grant(self, spec: Message, demand: dict[str, float]) -> Message:
        lease = self._new_lease(spec.lease_id, spec.job_id, demand)
        lease.is_for_actor = True
        strategy = spec.scheduling_strategy.placement_group_scheduling_strategy
        lease.group_id, lease.is_detached = strategy.placement_group_id, spec.is_detached_actor
        worker = lease.worker
        await asyncio.wait([worker.process.spawn(worker.start())])
        if not worker.process.is_alive:
            return _Reply(canceled=True, failure_type="SCHEDULING_CANCELLED_INTENDED")
        mapping = [
            {"name": name, "resource_ids": [{"quantity": amount}]}
            for name, amount in demand.items()
        ]
        return _Reply(
            worker_address=worker.address, worker_pid=worker.pid, resource_mapping=mapping
        )

    def _new_lease(self, lease_id: bytes, job_id: bytes, demand: dict[str, float]) -> Lease:
        self._raylet.ledger.acquire(demand)
        lease = Lease(lease_id, self._cluster.add_worker(self._raylet, job_id), demand)
        self.by_worker[lease.worker.id] = lease
        return lease
