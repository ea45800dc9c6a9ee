"""A raylet and its workers, with the habits of the real ones that the server must allow for."""

from collections import Counter
from dataclasses import dataclass, field

from gcs.base import ids
from gcs.base.errors import GrpcCode
from gcs.placement.shapes import implicit_names
from gcs.protos import autoscaler_pb2, common_pb2, nodes_pb2, syncer_pb2, workers_pb2
from gcs.protos import peers_pb2 as pb
from gcs.protos.health_pb2 import HealthCheckResponse
from tests.placement.raylet_model import reserve
from tests.simulation.world import Process

Reply = pb.RequestWorkerLeaseReply


@dataclass(eq=False)
class Lease:
    spec: pb.LeaseSpec
    grant_or_reject: bool
    calls: list = field(default_factory=list)
    is_starting: bool = False

    @property
    def group_id(self):
        return self.spec.scheduling_strategy.placement_group_scheduling_strategy.placement_group_id

    @property
    def resources(self):
        return {} if self.group_id else dict(self.spec.required_resources)


class Client(Process):
    """A worker or a driver."""

    def __init__(self, raylet, kind, **handlers):
        super().__init__(raylet.world, NumPendingTasks=lambda call: call.answer(), **handlers)
        self.raylet = raylet
        self.location = common_pb2.Address(
            node_id=raylet.id, worker_id=self.id, ip_address="sim", port=self.port
        )
        raylet.clients[self.id] = self
        data = {"worker_address": self.location, "worker_type": kind}
        self.ask("AddWorkerInfo", workers_pb2.AddWorkerInfoRequest(worker_data=data))

    def die(self, exit_type=common_pb2.SYSTEM_ERROR, reported=True):
        self.world.note("exit" if reported else "unreported exit", self.address)
        self.vanish()
        del self.raylet.clients[self.id]
        if reported:
            failure = {"worker_address": self.location, "exit_type": exit_type}
            request = workers_pb2.ReportWorkerFailureRequest(worker_failure=failure)
            self.raylet.ask("ReportWorkerFailure", request)
        self.raylet.changed()


class Worker(Client):
    def __init__(self, raylet, lease):
        super().__init__(raylet, common_pb2.WORKER, PushTask=self._construct)
        self.lease = lease
        self.actor_id = lease.spec.actor_id
        self.attempt = None
        self.is_constructed = False

    def _construct(self, call):
        request = pb.PushTaskRequest.FromString(call.request)
        assert request.intended_worker_id == self.id
        assert request.task_spec.actor_creation_task_spec.actor_id == self.actor_id

        def constructed():
            self.is_constructed = True
            call.answer(pb.PushTaskReply(borrowed_refs=[self.actor_id]))

        if self.attempt is None:
            self.attempt = request.task_spec.attempt_number
            self.world.later(0.05, constructed)
        else:
            call.answer(pb.PushTaskReply())


class Raylet(Process):
    def __init__(self, world, labels=None, is_head=False, **total):
        super().__init__(
            world,
            Check=lambda call: call.answer(HealthCheckResponse(status="SERVING")),
            DrainRaylet=self._drain,
            NotifyGCSRestart=lambda call: call.answer(),
            RequestWorkerLease=self._request_lease,
            CancelWorkerLease=self._cancel_lease,
            ReturnWorkerLease=self._return_lease,
            KillLocalActor=self._kill_actor,
            IsLocalWorkerDead=self._is_worker_dead,
            PrepareBundleResources=self._prepare,
            CommitBundleResources=self._commit,
            RemovePlacementGroupBundles=self._remove_bundles,
            ReleaseUnusedBundles=self._release_unused_bundles,
            ReleaseUnusedActorWorkers=self._release_unused_workers,
        )
        self.total, self.labels = total, labels or {}
        self.clients, self.queued, self.bundles = {}, {}, {}
        self.gpus_left = None
        """Hundredths of each device, which its reports do not show."""
        self.committed = set()
        self.tasks = Counter()
        self.failing_removals = 0
        self.is_draining = False
        self._version = 0
        self._change_noted = False
        info = nodes_pb2.GcsNodeInfo(
            node_id=self.id,
            node_manager_address="sim",
            node_manager_port=self.port,
            resources_total=total,
            labels=self.labels,
            is_head_node=is_head,
        )
        self.ask("RegisterNode", nodes_pb2.RegisterNodeRequest(node_info=info), self._registered)

    @property
    def workers(self):
        return [each for each in self.clients.values() if isinstance(each, Worker)]

    @property
    def free(self):
        free = Counter(self.total)
        free.subtract(self.tasks)
        for resources in self.bundles.values():
            free.subtract(resources)
        for lease in self.queued.values():
            free.subtract(lease.resources if lease.is_starting else {})
        for worker in self.workers:
            free.subtract(worker.lease.resources)
        return free

    def fits(self, resources):
        free = self.free
        return all(free[name] >= amount for name, amount in resources.items())

    def can_run(self, spec):
        lease = Lease(spec, grant_or_reject=False)
        if self.is_draining:
            return False
        if lease.group_id:
            return any(group_id == lease.group_id for group_id, _ in self.committed)
        pinned_to = spec.scheduling_strategy.node_affinity_scheduling_strategy.node_id
        return pinned_to in (b"", self.id) and self.fits(lease.resources)

    def run_task(self, seconds, **resources):
        """Work that a raylet places without the server."""

        def end():
            self.tasks.subtract(resources)
            self.changed()

        if self.fits(resources):
            self.tasks.update(resources)
            self.changed()
            self.world.later(seconds, end)

    def preempt(self, sender, seconds=1):
        """The notice that its machine goes in that many seconds."""
        request = autoscaler_pb2.DrainNodeRequest(
            node_id=self.id,
            reason="DRAIN_NODE_REASON_PREEMPTION",
            reason_message="spot",
            deadline_timestamp_ms=self.world.server.now_ms() + 1000 * seconds,
        )
        return sender.ask("AutoscalerStateService/DrainNode", request)

    def leave(self, reason="EXPECTED_TERMINATION"):
        death = {"reason": reason}
        request = nodes_pb2.UnregisterNodeRequest(node_id=self.id, node_death_info=death)
        self.ask("UnregisterNode", request, lambda reply: self.die())

    def die(self):
        if not self.is_alive:
            return
        self.world.note("node death", self.address)
        self.world.raylets.pop(self.id, None)
        for process in (self, *self.clients.values()):
            process.vanish()

    def reconnect(self):
        server = self.world.server

        def connect():
            if self.is_alive and server is self.world.server:
                if node := server.cluster.nodes.alive.get(self.id):
                    node.connected(self.address.encode())
                self.changed()

        self.world.send("connection", connect)

    def changed(self):
        if not self._change_noted:
            self._change_noted = True
            self.world.later(0.01, self._react)

    def _registered(self, reply):
        self.world.raylets[self.id] = self
        self.reconnect()

    def _react(self):
        self._change_noted = False
        if self.is_alive:
            self._report()
            for raylet in self.world.raylets.values():
                raylet._schedule()

    def _report(self):
        total = Counter(self.total)
        for group_id, index in sorted(self.committed):
            for name, amount in {**self.bundles[group_id, index], "bundle": 1000}.items():
                total[f"{name}_group_{index}_{group_id.hex()}"] += amount
                total[f"{name}_group_{group_id.hex()}"] += amount
        view = syncer_pb2.ResourceViewSyncMessage(
            resources_total=total, resources_available={**total, **self.free}, labels=self.labels
        )
        self._version += 1
        batch = syncer_pb2.RaySyncMessageBatch()
        batch.messages.add(
            version=self._version, node_id=self.id, sync_message=view.SerializeToString()
        )
        server = self.world.server

        def arrive():
            if server and server is self.world.server:
                server.cluster.syncer.receive(self.id, batch)

        self.world.send("report", arrive)

    def _drain(self, call):
        self.is_draining = True
        call.answer(pb.DrainRayletReply(is_accepted=True))

    def _request_lease(self, call):
        request = pb.RequestWorkerLeaseRequest.FromString(call.request)
        lease_id = ids.require(request.lease_spec.lease_id, ids.LEASE, "lease_id")
        if worker := self._worker_of(lease_id):
            call.answer(Reply(worker_address=worker.location))
            return
        lease = Lease(request.lease_spec, request.grant_or_reject)
        self.queued.setdefault(lease_id, lease).calls.append(call)
        self._schedule()

    def _worker_of(self, lease_id):
        return next((each for each in self.workers if each.lease.spec.lease_id == lease_id), None)

    def _schedule(self):
        for lease in [each for each in self.queued.values() if not each.is_starting]:
            if self.can_run(lease.spec):
                lease.is_starting = True
                self.changed()
                self.world.later(0.1, lambda lease=lease: self._grant(lease))
            elif lease.grant_or_reject:
                self._end_lease(lease, Reply(rejected=True))
            elif others := [r for r in self.world.raylets.values() if r.can_run(lease.spec)]:
                target = self.world.random.choice(others)
                self._end_lease(lease, Reply(retry_at_raylet_address={"node_id": target.id}))

    def _grant(self, lease):
        if self.is_alive and self.queued.get(lease.spec.lease_id) is lease:
            self._end_lease(lease, Reply(worker_address=Worker(self, lease).location))

    def _end_lease(self, lease, reply):
        del self.queued[lease.spec.lease_id]
        if lease.is_starting:
            self.changed()
        for call in lease.calls:
            call.answer(reply)

    def _cancel_lease(self, call):
        """It does not remember a cancellation that comes before its request."""
        if lease := self.queued.get(pb.CancelWorkerLeaseRequest.FromString(call.request).lease_id):
            self._end_lease(lease, Reply(canceled=True, failure_type=Reply.SCHEDULING_FAILED))
        call.answer()

    def _return_lease(self, call):
        request = pb.ReturnWorkerLeaseRequest.FromString(call.request)
        if (worker := self._worker_of(request.lease_id)) and request.disconnect_worker:
            self._kill([worker])
        call.answer()

    def _kill(self, workers):
        for worker in workers:
            for listener in self.world.on_kill:
                self.world.observe(listener, worker)
            worker.die(common_pb2.INTENDED_SYSTEM_EXIT)

    def _kill_actor(self, call):
        worker_id = pb.KillLocalActorRequest.FromString(call.request).worker_id
        self._kill([each for each in self.workers if each.id == worker_id])
        call.answer(code=GrpcCode.ABORTED)

    def _is_worker_dead(self, call):
        worker_id = pb.IsLocalWorkerDeadRequest.FromString(call.request).worker_id
        call.answer(pb.IsLocalWorkerDeadReply(is_dead=worker_id not in self.clients))

    def _prepare(self, call):
        specs = pb.PrepareBundleResourcesRequest.FromString(call.request).bundle_specs
        new = {_key(each): dict(each.unit_resources) for each in specs}
        new = {key: resources for key, resources in new.items() if key not in self.bundles}
        assert all(each and not implicit_names(each) for each in new.values()), "It would abort"
        shares = [round(100 * each.get("GPU", 0)) for each in new.values()]
        has_devices = self.gpus_left is None or reserve(self.gpus_left, shares) is not None
        if success := has_devices and self.fits(sum(map(Counter, new.values()), Counter())):
            self.bundles |= new
            self.changed()
        else:
            self.world.note("prepare refused")
        call.answer(pb.PrepareBundleResourcesReply(success=success))

    def _commit(self, call):
        """It reports success for a bundle that was never prepared."""
        specs = pb.CommitBundleResourcesRequest.FromString(call.request).bundle_specs
        self.committed |= self.bundles.keys() & map(_key, specs)
        self.changed()
        call.answer()

    def _remove_bundles(self, call):
        """Every worker and lease of the group goes, whichever bundles are listed."""
        request = pb.RemovePlacementGroupBundlesRequest.FromString(call.request)
        group_id = request.placement_group_id
        removed = Reply.SCHEDULING_CANCELLED_PLACEMENT_GROUP_REMOVED
        for lease in [each for each in self.queued.values() if each.group_id == group_id]:
            self._end_lease(lease, Reply(canceled=True, failure_type=removed))
        self._kill([each for each in self.workers if each.lease.group_id == group_id])
        if self.failing_removals:
            self.failing_removals -= 1
            call.answer(code=GrpcCode.ABORTED)
        else:
            self._drop(map(_key, request.bundle_specs))
            call.answer()

    def _release_unused_bundles(self, call):
        in_use = pb.ReleaseUnusedBundlesRequest.FromString(call.request).bundles_in_use
        kept = set(map(_key, in_use))
        groups = {b"", *(group_id for group_id, _ in kept)}
        for lease in list(self.queued.values()):
            if lease.is_starting and lease.group_id not in groups:
                intended = Reply.SCHEDULING_CANCELLED_INTENDED
                self._end_lease(lease, Reply(canceled=True, failure_type=intended))
        self._kill([each for each in self.workers if each.lease.group_id not in groups])
        self._drop(self.bundles.keys() - kept)
        call.answer()

    def _drop(self, keys):
        for key in keys:
            self.bundles.pop(key, None)
            self.committed.discard(key)
        self.changed()

    def _release_unused_workers(self, call):
        """A worker is no actor's, to a raylet, until the constructor has returned."""
        in_use = pb.ReleaseUnusedActorWorkersRequest.FromString(call.request).worker_ids_in_use
        self._kill([w for w in self.workers if w.is_constructed and w.id not in in_use])
        call.answer()


def _key(bundle):
    return bundle.bundle_id.placement_group_id, bundle.bundle_id.bundle_index
