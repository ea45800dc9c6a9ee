"""A simulated raylet: how it joins and leaves, and what it answers when the server calls."""

import asyncio
import time
from collections.abc import Sequence

from google.protobuf.wrappers_pb2 import StringValue

from benchmarks.fleet import agents, protos, records
from benchmarks.fleet.leases import Leases
from benchmarks.fleet.ledger import BundleKey
from benchmarks.fleet.neighbours import LocalDriver, Neighbours
from benchmarks.fleet.process import Process
from benchmarks.fleet.protos import Message, node_manager, pubsub
from benchmarks.fleet.subscriber import CONTROL_PLANE, Subscriber
from benchmarks.fleet.syncer import Syncer
from benchmarks.fleet.views import Views
from benchmarks.wire.status import Code, RpcError

_SERVING = b"\x08\x01"
_LIVENESS_PERIOD_S = 60
_GIB = 1 << 30


class Raylet:
    def __init__(
        self, cluster: Neighbours, node_id: bytes, cpus: int, is_head: bool, gpus: int = 0
    ) -> None:
        self.cluster = cluster
        self.id = node_id
        self.process = Process(cluster.host)
        self.leases = Leases(self, cluster)
        self.drivers: dict[bytes, LocalDriver] = {}
        self.reconciliations = 0
        self.load_request_times: list[float] = []  # On `perf_counter`.
        endpoint = self.process.listen(
            {
                "Check": self._check_health,
                "GetResourceLoad": self._get_resource_load,
                "RequestWorkerLease": self.leases.request,
                "CancelWorkerLease": self.leases.cancel,
                "ReturnWorkerLease": self.leases.give_back,
                "KillLocalActor": self.leases.kill_actor,
                "IsLocalWorkerDead": self._is_worker_dead,
                "PrepareBundleResources": self._prepare_bundles,
                "CommitBundleResources": self._commit_bundles,
                "RemovePlacementGroupBundles": self._remove_bundles,
                "ReleaseUnusedBundles": self._release_unused_bundles,
                "ReleaseUnusedActorWorkers": self._release_unused_workers,
                "NotifyGCSRestart": self._notice_restart,
                "ShutdownRaylet": self._shut_down,
            }
        )
        self.address: Message = protos.common.Address(
            node_id=node_id, ip_address=endpoint.ip, port=endpoint.port
        )
        resources = {name: count for name, count in (("CPU", cpus), ("GPU", gpus)) if count}
        resources |= {"memory": 64 * _GIB, "object_store_memory": 28 * _GIB}
        resources |= {f"node:{endpoint.ip}": 1}
        if is_head:
            resources["node:__internal_head__"] = 1
        self.syncer = Syncer(self.process, node_id, resources)
        self.ledger = self.syncer.ledger
        self._info = records.node_info(
            node_id, endpoint.ip, endpoint.port, self.ledger.total, is_head
        )
        self._subscriber = Subscriber(self.process, CONTROL_PLANE, self._on_messages)
        self._agents: list[Process] = []
        if is_head:
            self.follow_views()

    def follow_views(self) -> None:
        """Call before it joins."""
        self.syncer.views = Views(self.cluster.has_node, self.leases.wake_queued)

    async def register(self) -> None:
        await self.process.gcs.call("GetInternalConfig")
        await self.process.gcs.call("RegisterNode", node_info=self._info)

    async def join(self) -> None:
        gcs = self.process.gcs
        await self.register()
        await self._subscriber.subscribe(pubsub.GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL)
        await self._check_alive()
        await gcs.call_raw("GetAllNodeAddressAndLiveness")
        await self._subscriber.subscribe(pubsub.GCS_WORKER_DELTA_CHANNEL, pubsub.GCS_JOB_CHANNEL)
        self.process.spawn(self.syncer.run())
        await self._fetch_jobs()
        self.process.every(_LIVENESS_PERIOD_S, self._check_alive)
        shared = gcs if self.cluster.agents_share_connections else None
        self._agents = await agents.start_node_agents(self.cluster.host, self.id, shared)

    async def leave(self) -> None:
        self.cluster.remove_node(self.id)
        death = {"reason": "EXPECTED_TERMINATION", "reason_message": "received SIGTERM"}
        await self.process.gcs.call("UnregisterNode", node_id=self.id, node_death_info=death)
        self.kill()

    def kill(self) -> None:
        """Vanish with every process of the node, without a goodbye."""
        self.cluster.remove_node(self.id)
        self.leases.kill_all()
        for driver in list(self.drivers.values()):
            driver.kill()
        for process in (self.process, *self._agents):
            process.kill()

    def report_exit(
        self, address: Message, job_id: bytes, exit_type: str, detail: str
    ) -> asyncio.Task[None]:
        async def report() -> None:
            await self.process.gcs.call("ReportWorkerFailure", worker_failure=failure)
            self.cluster.exits_reported += 1

        failure = records.worker_exit(address, job_id, exit_type, detail)
        return self.process.spawn(report())

    def resources_data(self) -> Message:
        return protos.tables.ResourcesData(
            node_id=self.id,
            node_manager_address=self.address.ip_address,
            resources_available=self.ledger.available,
            resources_total=self.ledger.total,
            resource_load_by_shape={"resource_demands": self.leases.queued_demand()},
            labels=self._info.labels,
        )

    async def _check_alive(self) -> None:
        reply = await self.process.gcs.call("CheckAlive", node_ids=[self.id])
        if list(reply.raylet_alive) != [True] and self.cluster.has_node(self.id):
            raise ConnectionError(f"the server marked live node {self.id.hex()} dead")

    async def _fetch_jobs(self) -> None:
        request = protos.service.GetAllJobInfoRequest(
            skip_submission_job_info_field=True, skip_is_running_tasks_field=True
        )
        await self.process.gcs.call_raw("GetAllJobInfo", request.SerializeToString())

    def _on_messages(self, messages: Sequence[Message]) -> None:
        if not self.leases.by_worker:
            return
        for message in messages:
            if message.channel_type == pubsub.GCS_JOB_CHANNEL and message.job_message.is_dead:
                self._end_job(message.key_id)

    def _end_job(self, job_id: bytes) -> None:
        self.leases.end_where(
            lambda lease: lease.worker.job_id == job_id and not lease.is_detached,
            "The worker's job has finished.",
        )

    def _check_health(self, data: bytes) -> bytes:
        if StringValue.FromString(data).value not in ("", self.id.hex()):
            raise RpcError(Code.NOT_FOUND, "no such service")
        return _SERVING

    def _get_resource_load(self, data: bytes) -> bytes | asyncio.Task[bytes]:
        self.load_request_times.append(time.perf_counter())
        reply = _serialize(node_manager.GetResourceLoadReply(resources=self.resources_data()))
        seconds = self.cluster.seconds_to_report_load
        return self.process.spawn(asyncio.sleep(seconds, reply)) if seconds else reply

    def _is_worker_dead(self, data: bytes) -> bytes:
        worker_id = node_manager.IsLocalWorkerDeadRequest.FromString(data).worker_id
        is_here = worker_id in self.leases.by_worker or worker_id in self.drivers
        return _serialize(node_manager.IsLocalWorkerDeadReply(is_dead=not is_here))

    def _prepare_bundles(self, data: bytes) -> bytes:
        bundles = node_manager.PrepareBundleResourcesRequest.FromString(data).bundle_specs
        success = self.ledger.prepare({_key(bundle): bundle.unit_resources for bundle in bundles})
        return _serialize(node_manager.PrepareBundleResourcesReply(success=success))

    def _commit_bundles(self, data: bytes) -> bytes:
        for bundle in node_manager.CommitBundleResourcesRequest.FromString(data).bundle_specs:
            self.ledger.commit(_key(bundle))
        self.leases.wake_queued()
        return b""

    def _remove_bundles(self, data: bytes) -> bytes:
        request = node_manager.RemovePlacementGroupBundlesRequest.FromString(data)
        self._drop_bundles({_key(bundle) for bundle in request.bundle_specs})
        return b""

    def _release_unused_bundles(self, data: bytes) -> bytes:
        in_use = node_manager.ReleaseUnusedBundlesRequest.FromString(data).bundles_in_use
        self._drop_bundles(self.ledger.bundles.keys() - {_key(bundle) for bundle in in_use})
        return b""

    def _drop_bundles(self, keys: set[BundleKey]) -> None:
        groups = {group_id for group_id, _ in keys}
        self.leases.end_where(lambda lease: lease.group_id in groups, "Its group was removed.")
        for key in keys:
            self.ledger.remove(key)
        self.leases.wake_queued()

    def _release_unused_workers(self, data: bytes) -> bytes:
        request = node_manager.ReleaseUnusedActorWorkersRequest.FromString(data)
        in_use = set(request.worker_ids_in_use)
        self.reconciliations += 1
        self.leases.end_where(
            lambda lease: lease.is_for_actor and lease.worker.id not in in_use,
            "The restarted server does not know this worker.",
        )
        return b""

    def _shut_down(self, data: bytes) -> bytes:
        asyncio.get_running_loop().call_soon(self.kill)
        return b""

    def _notice_restart(self, data: bytes) -> bytes:
        self.process.spawn(self._resubscribe())
        for driver in self.drivers.values():
            driver.notice_restart()
        return b""

    async def _resubscribe(self) -> None:
        await self._subscriber.resubscribe()
        await self.process.gcs.call_raw("GetAllNodeAddressAndLiveness")
        await self._fetch_jobs()


def _key(bundle: Message) -> BundleKey:
    return bundle.bundle_id.placement_group_id, bundle.bundle_id.bundle_index


def _serialize(reply: Message) -> bytes:
    data: bytes = reply.SerializeToString()
    return data
