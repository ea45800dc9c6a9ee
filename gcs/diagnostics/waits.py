"""Parked calls, outgoing calls and asyncio tasks, by what they wait for and by owner."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from gcs.base.json_types import Json
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.syncer import Syncer
from gcs.cluster.pubsub.publishers import Publishers
from gcs.cluster.workers.workers import Workers
from gcs.diagnostics.owners import name_job, name_node
from gcs.diagnostics.scans import Scan
from gcs.releases.profiles import Profile
from gcs.transport.dispatch import Dispatcher
from gcs.transport.peers import GrpcPeers, carries_outgoing_call

_OURSELVES, _UNKNOWN = "the server", "unknown"
_CREATE_ACTOR = "ActorInfoGcsService/CreateActor"
_WAIT_FOR_GROUP = "PlacementGroupInfoGcsService/WaitPlacementGroupUntilReady"
_SYNC = "syncer.RaySyncer/StartSync"
_MEANINGS = {
    "ControlPlanePubSubGcsService/GcsSubscriberPoll": "news of actors, jobs, nodes or workers",
    "ObservabilityPubSubService/GcsSubscriberPoll": "logs, errors or usage reports",
    "InternalPubSubGcsService/GcsSubscriberPoll": "logs, errors or news of the cluster",
    _CREATE_ACTOR: "an actor to start",
    _WAIT_FOR_GROUP: "a placement group to be placed",
    _SYNC: "resource reports (an open stream)",
    "RequestWorkerLease": "a raylet to find a worker for an actor",
    "PushTask": "an actor's constructor to return",
    "WaitForActorRefDeleted": "the last handle of an actor to go",
}

_Owners = defaultdict[str, Counter[str]]


class Waits:
    """For one report: it names the owners that there are when it is made."""

    def __init__(
        self,
        profile: Profile,
        dispatcher: Dispatcher,
        peers: GrpcPeers,
        publishers: Publishers,
        nodes: Nodes,
        syncer: Syncer,
        workers: Workers,
        jobs: Jobs,
        actors: ActorTable,
        groups: GroupTable,
    ) -> None:
        self._profile = profile
        self._dispatcher = dispatcher
        self._peers = peers
        self._publishers = publishers
        self._nodes = nodes
        self._syncer = syncer
        self._workers = workers
        self._actors = actors
        self._groups = groups
        self._jobs_by_driver = {job.driver_id: job.id for job in jobs.live.values()}
        self._ids_by_address = {
            each.address: each.id
            for table in (workers.live, nodes.alive)
            for each in table.values()
        }

    def describe(self, top: int) -> Scan:
        # All is listed in one step, so that the sums agree. Only the naming is spread out.
        parked = self._dispatcher.parked_by_method()
        callers = list(self._parked_callers())
        outgoing = list(self._peers.open_calls)
        tasks = [task for task in asyncio.all_tasks() if not carries_outgoing_call(task)]

        of_calls: _Owners = defaultdict(Counter)
        for method, owner_id in callers:
            of_calls[method][self._owner_of_id(owner_id)] += 1
            yield
        for method, count in parked.items():
            if (rest := count - of_calls[method].total()) > 0:
                of_calls[method]["an operator" if method.startswith("lean_gcs") else _UNKNOWN] += (
                    rest
                )
        of_outgoing: _Owners = defaultdict(Counter)
        for call in outgoing:
            of_outgoing[call.method.rpartition("/")[2]][self._owner_of_address(call.address)] += 1
            yield
        of_tasks: _Owners = defaultdict(Counter)
        for task in tasks:
            of_tasks[_awaiting(task)][_OURSELVES] += 1
        everyone = sum(
            [*of_calls.values(), *of_outgoing.values(), *of_tasks.values()], Counter[str]()
        )
        return {
            "parked_calls": _groups(of_calls, top, "its answer"),
            "outgoing_calls": _groups(of_outgoing, top, "its answer"),
            "asyncio_tasks": _groups(of_tasks, top, ""),
            "owners": dict(everyone.most_common(top)),
        }

    def _owner_of_address(self, address: str) -> str:
        owner_id = self._ids_by_address.get(address)
        return self._owner_of_id(owner_id) if owner_id else address[:100]

    def _owner_of_id(self, owner_id: bytes) -> str:
        if owner_id in self._actors.by_id or owner_id in self._groups.by_id:
            return name_job(owner_id)
        if job_id := self._jobs_by_driver.get(owner_id):
            return name_job(job_id)
        if actor := self._actors.by_worker.get(owner_id):
            return name_job(actor.id)
        if owner_id in self._nodes.alive:
            return name_node(self._nodes, owner_id)
        if worker := self._workers.live.get(owner_id):
            return f"workers on {name_node(self._nodes, worker.node_id)}"
        return _UNKNOWN

    def _parked_callers(self) -> Iterator[tuple[str, bytes]]:
        """Each call's method, and the id of whatever it belongs to."""
        # A raylet subscribes under a random id, over the connection that it registered on.
        nodes_by_peer = {node.peer: node.id for node in self._nodes.alive.values() if node.peer}
        publishers = self._publishers
        for method, publisher in (
            (f"{self._profile.control_pubsub_service}/GcsSubscriberPoll", publishers.control),
            (f"{self._profile.log_pubsub_service}/GcsSubscriberPoll", publishers.logs),
        ):
            for each in publisher.polling():
                is_anonymous = each.owner_id not in self._workers.live
                yield method, (is_anonymous and nodes_by_peer.get(each.peer)) or each.owner_id
        for actor in self._actors.by_id.values():
            for _ in actor.waiters:
                yield _CREATE_ACTOR, actor.id
        for group in self._groups.by_id.values():
            for _ in group.waiters:
                yield _WAIT_FOR_GROUP, group.id
        for node_id in self._syncer.streams:
            yield _SYNC, node_id


def _awaiting(task: "asyncio.Task[Any]") -> str:
    """The task's coroutine, and the innermost one that it is suspended in."""
    chain = []
    step: Any = task.get_coro()
    while frame := getattr(step, "cr_frame", None):
        chain.append(frame.f_code.co_qualname.replace(".<locals>", ""))
        step = step.cr_await
    return " in ".join(dict.fromkeys(chain[-1:] + chain[:1])) or "a native coroutine"


def _groups(owners: _Owners, top: int, default_meaning: str) -> list[Json]:
    return [
        {
            "what": what,
            "waits_for": _MEANINGS.get(what, default_meaning),
            "count": counts.total(),
            "owner_count": len(counts),
            "owners": dict(counts.most_common(top)),
        }
        for what, counts in sorted(owners.items(), key=lambda item: -item[1].total())
    ]
