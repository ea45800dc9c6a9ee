"""A driver: it runs a job, and owns actors and groups."""

from gcs.base import ids
from gcs.cluster import rows
from gcs.ports.store import Table
from gcs.protos import actors_pb2, common_pb2, groups_pb2, jobs_pb2, kv_pb2
from gcs.protos.peers_pb2 import WaitForActorRefDeletedRequest
from tests.simulation.quota_checks import key_of
from tests.simulation.raylet import Client


class Driver(Client):
    def __init__(self, raylet, metadata=None, namespace="", **config):
        super().__init__(raylet, common_pb2.DRIVER, WaitForActorRefDeleted=self._wait_for_handle)
        self.job_id = self.world.serial().to_bytes(4, "little")
        self.actors = {}
        self.is_ready = False
        job = {
            "job_id": self.job_id,
            "driver_address": self.location,
            "config": {"metadata": metadata or {}, "ray_namespace": namespace, **config},
        }
        self.world.namespaces[self.job_id] = namespace
        self.ask("AddJob", jobs_pb2.AddJobRequest(data=job), self._job_added)

    def exit(self):
        self.die(common_pb2.INTENDED_USER_EXIT)
        self.raylet.ask("MarkJobFinished", jobs_pb2.MarkJobFinishedRequest(job_id=self.job_id))

    def put(self, number, size):
        request = kv_pb2.InternalKVPutRequest(
            namespace=b"simulated",
            key=key_of(self.job_id, number),
            value=bytes(size),
            overwrite=True,
        )
        return self.ask("InternalKVPut", request)

    def _job_added(self, reply):
        self.is_ready = True

    def _wait_for_handle(self, call):
        actor = self.actors[WaitForActorRefDeletedRequest.FromString(call.request).actor_id]
        if actor.is_forgotten:
            call.answer()
        else:
            actor.polls.append(call)


class ActorHandle:
    def __init__(self, owner, resources=None, group=None, spec=None, **creation):
        """`spec` and `creation` are further fields of the task's and the creation's spec."""
        self.owner, self.world, self.group = owner, owner.world, group
        self.id = self.world.new_id(12) + owner.job_id
        self.spec = actors_pb2.TaskSpec(
            type=common_pb2.ACTOR_CREATION_TASK,
            job_id=owner.job_id,
            caller_address=owner.location,
            required_resources=resources,
            actor_creation_task_spec={"actor_id": self.id, **creation},
            **(spec or {}),
        )
        if group:
            strategy = self.spec.scheduling_strategy.placement_group_scheduling_strategy
            strategy.placement_group_id = group.id
        self.polls = []
        self.creation = None
        self.was_killed = self.is_forgotten = False
        self.lineage_restarts = 0
        owner.actors[self.id] = self
        request = actors_pb2.RegisterActorRequest(task_spec=self.spec)
        self.registration = owner.ask("RegisterActor", request, self._registered)

    @property
    def row(self):
        return rows.load(self.world.server.store, Table.ACTORS, self.id, actors_pb2.ActorTableData)

    @property
    def state(self):
        return actors_pb2.ActorTableData.ActorState.Name(self.row.state)

    @property
    def workers(self):
        raylets = self.world.raylets.values()
        return [each for raylet in raylets for each in raylet.workers if each.actor_id == self.id]

    def kill(self, no_restart=True, sender=None):
        self.was_killed = True
        request = actors_pb2.KillActorViaGcsRequest(
            actor_id=self.id, force_kill=True, no_restart=no_restart
        )
        return (sender or self.owner).ask("KillActorViaGcs", request)

    def go_out_of_scope(self, done=None):
        request = actors_pb2.ReportActorOutOfScopeRequest(
            actor_id=self.id, num_restarts_due_to_lineage_reconstruction=self.lineage_restarts
        )
        return self.owner.ask("ReportActorOutOfScope", request, done)

    def restart_from_lineage(self):
        self.lineage_restarts += 1
        request = actors_pb2.RestartActorForLineageReconstructionRequest(
            actor_id=self.id, num_restarts_due_to_lineage_reconstruction=self.lineage_restarts
        )
        return self.owner.ask("RestartActorForLineageReconstruction", request)

    def forget(self):
        """Not even lineage refers to it any more."""
        self.is_forgotten = True
        for poll in self.polls:
            poll.answer()

    def _registered(self, reply):
        if not reply:
            request = actors_pb2.CreateActorRequest(task_spec=self.spec)
            self.creation = self.owner.ask("CreateActor", request)


class GroupHandle:
    def __init__(self, owner, bundles, strategy="PACK", selectors=None, **options):
        self.owner, self.world = owner, owner.world
        self.id = self.world.new_id(14) + owner.job_id
        spec = groups_pb2.PlacementGroupSpec(
            placement_group_id=self.id,
            bundles=[
                {"unit_resources": resources, "label_selector": selector}
                for resources, selector in zip(
                    bundles, selectors or [{}] * len(bundles), strict=True
                )
            ],
            strategy=strategy,
            creator_job_id=owner.job_id,
            **{"creator_actor_id": ids.nil(ids.ACTOR), "creator_actor_dead": True} | options,
        )
        request = groups_pb2.CreatePlacementGroupRequest(placement_group_spec=spec)
        self.creation = owner.ask("CreatePlacementGroup", request)
        request = groups_pb2.WaitPlacementGroupUntilReadyRequest(placement_group_id=self.id)
        self.ready = owner.ask("WaitPlacementGroupUntilReady", request)

    @property
    def row(self):
        row_type = groups_pb2.PlacementGroupTableData
        return rows.load(self.world.server.store, Table.GROUPS, self.id, row_type)

    @property
    def state(self):
        row = self.row
        return row and row.PlacementGroupState.Name(row.state)

    @property
    def record(self):
        return self.world.cluster.group_table.by_id[self.id]

    @property
    def hosts(self):
        """The raylet that has committed each bundle, in the bundles' order."""
        found = [
            (index, raylet)
            for raylet in self.world.raylets.values()
            for group_id, index in raylet.committed
            if group_id == self.id
        ]
        return [raylet for _, raylet in sorted(found, key=lambda pair: pair[0])]

    def remove(self, sender=None):
        request = groups_pb2.RemovePlacementGroupRequest(placement_group_id=self.id)
        return (sender or self.owner).ask("RemovePlacementGroup", request)
