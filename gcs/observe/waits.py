"""Parked calls, outgoing calls and asyncio tasks, by what they wait for and by owner."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gcs.observe.owners import name_job, name_node
from gcs.observe.steps import Json, Steps
from gcs.rpc.peers import carries_outgoing_call
from gcs.tables.cluster import Cluster

if TYPE_CHECKING:
    from gcs.runtime.app import App

_OURSELVES, _UNKNOWN = "the server", "unknown"
_MEANINGS = {
    "ControlPlanePubSubGcsService/GcsSubscriberPoll": "news of actors, jobs, nodes or workers",
    "ObservabilityPubSubService/GcsSubscriberPoll": "logs, errors or usage reports",
    "ActorInfoGcsService/CreateActor": "an actor to start",
    "PlacementGroupInfoGcsService/WaitPlacementGroupUntilReady": "a placement group to be placed",
    "syncer.RaySyncer/StartSync": "resource reports (an open stream)",
    "RequestWorkerLease": "a raylet to find a worker for an actor",
    "PushTask": "an actor's constructor to return",
    "WaitForActorRefDeleted": "the last handle of an actor to go",
}
_CONTROL_POLL, _LOG_POLL, _CREATE_ACTOR, _WAIT_FOR_GROUP, _SYNC = list(_MEANINGS)[:5]

_Owners = defaultdict[str, Counter[str]]


def describe_waits(app: "App", top: int) -> Steps:
    names = _OwnerNames(app.cluster)
    yield
    # What is counted is listed in one step, so that the sums agree. Only the naming is spread out.
    parked = +app.dispatcher.parked.by_method
    callers = list(_parked_callers(app.cluster))
    outgoing = list(app.peers.open_calls)
    tasks = [task for task in asyncio.all_tasks() if not carries_outgoing_call(task)]

    of_calls: _Owners = defaultdict(Counter)
    for method, owner_id in callers:
        of_calls[method][names.of_id(owner_id)] += 1
        yield
    for method, count in parked.items():
        if (rest := count - of_calls[method].total()) > 0:
            of_calls[method]["an operator" if method.startswith("lean_gcs") else _UNKNOWN] += rest
    of_outgoing: _Owners = defaultdict(Counter)
    for call in outgoing:
        of_outgoing[call.method.rpartition("/")[2]][names.of_address(call.address)] += 1
        yield
    of_tasks: _Owners = defaultdict(Counter)
    for task in tasks:
        of_tasks[_awaiting(task)][_OURSELVES] += 1
    everyone = sum([*of_calls.values(), *of_outgoing.values(), *of_tasks.values()], Counter[str]())
    return {
        "parked_calls": _groups(of_calls, top, "its answer"),
        "outgoing_calls": _groups(of_outgoing, top, "its answer"),
        "asyncio_tasks": _groups(of_tasks, top, ""),
        "owners": dict(everyone.most_common(top)),
    }


class _OwnerNames:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._jobs_by_driver = {job.driver_id: job.id for job in cluster.jobs.live.values()}
        self._ids_by_address = {
            each.address: each.id
            for table in (cluster.workers.live, cluster.nodes.alive)
            for each in table.values()
        }

    def of_address(self, address: str) -> str:
        owner_id = self._ids_by_address.get(address)
        return self.of_id(owner_id) if owner_id else address[:100]

    def of_id(self, owner_id: bytes) -> str:
        cluster = self._cluster
        if owner_id in cluster.actors.table.by_id or owner_id in cluster.groups.table.by_id:
            return name_job(owner_id)
        if job_id := self._jobs_by_driver.get(owner_id):
            return name_job(job_id)
        if actor := cluster.actors.table.by_worker.get(owner_id):
            return name_job(actor.id)
        if owner_id in cluster.nodes.alive:
            return name_node(cluster, owner_id)
        if worker := cluster.workers.live.get(owner_id):
            return f"workers on {name_node(cluster, worker.node_id)}"
        return _UNKNOWN


def _parked_callers(cluster: Cluster) -> Iterator[tuple[str, bytes]]:
    """Each call's method, and the id of whatever it belongs to."""
    # A raylet subscribes under a random id, over the connection that it registered on.
    nodes_by_peer = {node.peer: node.id for node in cluster.nodes.alive.values() if node.peer}
    publishers = cluster.publishers
    for method, publisher in ((_CONTROL_POLL, publishers.control), (_LOG_POLL, publishers.logs)):
        for each in publisher.subscribers.by_id.values():
            if each.poll is not None:
                is_anonymous = each.owner_id not in cluster.workers.live
                yield method, (is_anonymous and nodes_by_peer.get(each.peer)) or each.owner_id
    for actor in cluster.actors.table.by_id.values():
        for _ in actor.waiters:
            yield _CREATE_ACTOR, actor.id
    for group in cluster.groups.table.by_id.values():
        for _ in group.waiters:
            yield _WAIT_FOR_GROUP, group.id
    for node_id in cluster.syncer.links:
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
