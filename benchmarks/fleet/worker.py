"""A simulated worker. A real one holds one connection, and polls only if it submits work."""

import asyncio
import random

from benchmarks.fleet import protos, records, task_events
from benchmarks.fleet.gcs_client import GcsClient
from benchmarks.fleet.process import Host, Process
from benchmarks.fleet.protos import Message


class Worker:
    def __init__(
        self, host: Host, node_id: bytes, job_id: bytes, borrowed_connection: GcsClient | None
    ) -> None:
        self.process = Process(host, borrowed_connection)
        self.id = records.new_id()
        self.job_id = job_id
        self.pid = random.randrange(1000, 4_000_000)
        self.actor_id = b""
        endpoint = self.process.listen({"PushTask": self._push_task})
        self.address: Message = protos.common.Address(
            node_id=node_id, ip_address=endpoint.ip, port=endpoint.port, worker_id=self.id
        )

    async def start(self) -> None:
        gcs = self.process.gcs
        await gcs.identify()
        await look_up_node(gcs, self.address.node_id)
        await gcs.get(b"cluster", b"CLUSTER_METADATA")
        info = records.worker_info(self.address, self.pid, "WORKER")
        await gcs.call("AddWorkerInfo", worker_data=info)
        await gcs.get(b"tracing", b"tracing_startup_hook")

    def execution_report(self, task_ids: list[bytes], name: str) -> bytes:
        events = task_events.from_executor(
            self.job_id, task_ids, name, self.address, self.pid, has_log=not self.actor_id
        )
        return task_events.as_request([events])

    def _push_task(self, data: bytes) -> bytes | asyncio.Task[bytes]:
        request = protos.core_worker.PushTaskRequest.FromString(data)
        if request.intended_worker_id != self.id:
            raise ValueError("the server pushed a task to the wrong worker")
        if self.actor_id:
            return b""  # A repeat.
        spec = request.task_spec
        self.actor_id = spec.actor_creation_task_spec.actor_id
        return self.process.spawn(self._construct_actor(spec.task_id, spec.name))

    async def _construct_actor(self, task_id: bytes, name: str) -> bytes:
        # The class may be gone: the server deletes it when the job's last actor is destroyed.
        await self.process.gcs.get(b"fun", records.actor_class_key(self.job_id))
        report = self.execution_report([task_id], name)
        self.process.spawn(self.process.gcs.call_raw("AddTaskEventData", report))
        return b""


async def look_up_node(gcs: GcsClient, node_id: bytes) -> None:
    selectors = [{"node_id": node_id}]
    reply = await gcs.call("GetAllNodeInfo", node_selectors=selectors, state_filter="ALIVE")
    if len(reply.node_info_list) != 1:
        raise LookupError(f"the server does not list live node {node_id.hex()}")
