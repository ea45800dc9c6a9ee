"""A simulated driver: it starts a job, owns actors and groups, and exits."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.fleet import protos, records, task_events
from benchmarks.fleet.gcs_client import RefusedError
from benchmarks.fleet.process import Process
from benchmarks.fleet.protos import Message, pubsub
from benchmarks.fleet.raylet import Raylet
from benchmarks.fleet.subscriber import CONTROL_PLANE, OBSERVABILITY, Subscriber
from benchmarks.fleet.worker import look_up_node

_STATE = protos.tables.ActorTableData
_EVENT_FLUSH_PERIOD_S = 1


class ActorDiedError(Exception):
    """The server published an actor as DEAD before it was ever ALIVE."""


@dataclass(slots=True)
class _Handle:
    ref_deleted: asyncio.Future[bytes]
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    dead: asyncio.Event = field(default_factory=asyncio.Event)
    death_cause: str = ""


class Driver:
    job: Message

    def __init__(self, raylet: Raylet) -> None:
        self.id = records.new_id()
        self.process = Process(raylet.cluster.host)
        self.gcs = self.process.gcs
        self.logs = Subscriber(self.process, OBSERVABILITY, owner_id=self.id)
        self._errors = Subscriber(self.process, OBSERVABILITY, owner_id=self.id)
        self._control = Subscriber(self.process, CONTROL_PLANE, self._on_messages, self.id)
        self._raylet = raylet
        self._handles: dict[bytes, _Handle] = {}
        self._unsent_events: list[bytes] = []
        self._exporting = asyncio.Lock()
        self._has_exported_class = False
        self._catching_up: asyncio.Task[None] | None = None
        self.handle_polls = 0
        self.max_actor_restarts = 0
        endpoint = self.process.listen_on_own_port(
            {
                "WaitForActorRefDeleted": self._wait_for_ref_deleted,
                "NumPendingTasks": lambda request: b"",
            }
        )
        self.address: Message = protos.common.Address(
            node_id=raylet.id, ip_address=endpoint.ip, port=endpoint.port, worker_id=self.id
        )
        raylet.drivers[self.id] = self

    async def start(self, runtime_env_bytes: int, metadata: dict[str, str]) -> None:
        """Make the calls of `ray.init(address=...)`, in its order."""
        gcs, pid = self.gcs, random.randrange(1000, 4_000_000)
        if listener := self.process.listener:
            await listener.start()
        await gcs.identify()
        await gcs.get(b"session", b"session_name")
        await gcs.get(b"dashboard", b"webui:url")
        await look_up_node(gcs, self._raylet.id)
        await gcs.identify()
        await look_up_node(gcs, self._raylet.id)
        job_id = (await gcs.call("GetNextJobID")).job_id.to_bytes(4, "little")
        await gcs.get(b"cluster", b"CLUSTER_METADATA")
        self.job = records.job_info(job_id, self.address, pid, runtime_env_bytes)
        self.job.config.metadata.update(metadata)
        await self._raylet.process.gcs.call("AddJob", data=self.job)
        await gcs.call(
            "AddWorkerInfo", worker_data=records.worker_info(self.address, pid, "DRIVER")
        )
        await self._control.subscribe(pubsub.GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL)
        await gcs.call_raw("GetAllNodeAddressAndLiveness")
        await self._errors.subscribe(pubsub.RAY_ERROR_INFO_CHANNEL)
        await gcs.get(b"tracing", b"tracing_startup_hook")
        await self.logs.subscribe(pubsub.RAY_LOG_CHANNEL)
        await gcs.get(b"", b"__autoscaling_error")
        await gcs.put(b"usage_stats", b"library_usage_core", b"")
        self._unsent_events.append(task_events.driver_state(job_id, "RUNNING"))
        self.process.every(_EVENT_FLUSH_PERIOD_S, self._flush_events)

    async def exit(self) -> None:
        """End the job. Actors that it still holds die with their owner."""
        await self._errors.unsubscribe_all()
        await self.logs.unsubscribe_all()
        self._unsent_events.append(task_events.driver_state(self.job.job_id, "FINISHED"))
        await self._flush_events()
        self.kill()
        detail = "The driver called ray.shutdown()."
        await self._raylet.report_exit(self.address, self.job.job_id, "INTENDED_USER_EXIT", detail)
        await self._raylet.process.gcs.call("MarkJobFinished", job_id=self.job.job_id)

    def kill(self) -> None:
        """Vanish, with no report from the raylet either."""
        self.process.kill()
        self._raylet.drivers.pop(self.id, None)

    async def create_actor(
        self, argument_bytes: int = 0, name: str = "", is_detached: bool = False, cpus: int = 1
    ) -> bytes:
        """Return the actor's id once `CreateActor` is answered and ALIVE has been published."""
        await self._export_class()
        spec = records.actor_spec(self.job, argument_bytes, name, is_detached, cpus)
        spec.actor_creation_task_spec.max_actor_restarts = self.max_actor_restarts
        actor_id: bytes = spec.actor_creation_task_spec.actor_id
        handle = self._handles[actor_id] = _Handle(asyncio.get_running_loop().create_future())
        await self.gcs.call("RegisterActor", task_spec=spec)
        await self._control.subscribe(pubsub.GCS_ACTOR_CHANNEL, key=actor_id)
        await self._fetch_actor(actor_id)
        try:
            created = await self.gcs.call("CreateActor", task_spec=spec)
        except RefusedError:
            await handle.dead.wait()
        await handle.settled.wait()
        if handle.dead.is_set():
            del self._handles[actor_id]
            await self._control.unsubscribe(pubsub.GCS_ACTOR_CHANNEL, actor_id)
            raise ActorDiedError(handle.death_cause)
        self._unsent_events.append(
            task_events.from_owner(
                self.job, [spec.task_id], spec.name, created.actor_address, actor_id
            )
        )
        return actor_id

    async def release_actor(self, actor_id: bytes) -> None:
        """Drop the last handle, and wait until DEAD is published."""
        handle = self._handles[actor_id]
        await self.gcs.call("ReportActorOutOfScope", actor_id=actor_id)
        handle.ref_deleted.set_result(b"")
        await handle.dead.wait()
        del self._handles[actor_id]

    async def create_group(self, bundle_count: int, strategy: str = "PACK") -> bytes:
        spec = records.group_spec(self.job.job_id, bundle_count, strategy)
        group_id: bytes = spec.placement_group_id
        await self.gcs.call("CreatePlacementGroup", placement_group_spec=spec)
        await self.gcs.call("WaitPlacementGroupUntilReady", placement_group_id=group_id)
        return group_id

    async def remove_group(self, group_id: bytes) -> None:
        await self.gcs.call("RemovePlacementGroup", placement_group_id=group_id)

    def notice_restart(self) -> None:
        async def catch_up() -> None:
            await self._control.resubscribe()
            await self.gcs.call_raw("GetAllNodeAddressAndLiveness")
            await asyncio.gather(*map(self._fetch_actor, list(self._handles)))

        self._catching_up = self.process.spawn(catch_up())

    async def wait_until_caught_up(self) -> None:
        if self._catching_up:
            await self._catching_up

    async def _export_class(self) -> None:
        async with self._exporting:
            if not self._has_exported_class:
                key = records.actor_class_key(self.job.job_id)
                await self.gcs.put(b"fun", key, random.randbytes(records.ACTOR_CLASS_BYTES))
                self._has_exported_class = True

    async def _flush_events(self) -> None:
        events, self._unsent_events = self._unsent_events, []
        if events:
            await self.gcs.call_raw("AddTaskEventData", task_events.as_request(events))

    async def _fetch_actor(self, actor_id: bytes) -> None:
        reply = await self.gcs.call("GetActorInfo", actor_id=actor_id)
        if not reply.HasField("actor_table_data"):
            raise LookupError(f"the server lost registered actor {actor_id.hex()}")
        self._on_actor(actor_id, reply.actor_table_data)

    def _on_messages(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if message.channel_type == pubsub.GCS_ACTOR_CHANNEL:
                self._on_actor(message.key_id, message.actor_message)

    def _on_actor(self, actor_id: bytes, actor: Message) -> None:
        if (handle := self._handles.get(actor_id)) and actor.state in (_STATE.ALIVE, _STATE.DEAD):
            handle.settled.set()
            if actor.state == _STATE.DEAD:
                if not handle.ref_deleted.done():
                    handle.death_cause = str(actor.death_cause)
                handle.dead.set()

    def _wait_for_ref_deleted(self, data: bytes) -> bytes | asyncio.Future[bytes]:
        request = protos.core_worker.WaitForActorRefDeletedRequest.FromString(data)
        handle = self._handles.get(request.actor_id)
        self.handle_polls += 1
        return handle.ref_deleted if handle else b""
