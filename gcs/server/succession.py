"""What a new leader does about the two heads: its own joins the cluster, and the old one ends."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace

from gcs.base.errors import GrpcCode
from gcs.cluster.nodes.health import HEALTH_METHOD, SERVING
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.requests import RAYLET, ask_raylet, ignore_reply
from gcs.ports.clock import Clock
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.ports.replies import Reply
from gcs.protos.health_pb2 import HealthCheckRequest
from gcs.protos.nodes_pb2 import CheckAliveReply, CheckAliveRequest
from gcs.protos.own_pb2 import Document
from gcs.protos.peers_pb2 import ShutdownRayletRequest
from gcs.services.deferred import DeferredCalls
from gcs.services.leadership import Succession
from gcs.transport.methods import Result, Routes

_TRIES = 60  # By then the old head's processes have given up on their server, and exited.
_RETRY_SECONDS = 1.0
_RECONNECT_SECONDS = 2.0  # gRPC's first back-off is 1.2 s at most.
_CHECK_ALIVE = "/ray.rpc.NodeInfoGcsService/CheckAlive"
_NO_ANSWER = (GrpcCode.UNAVAILABLE, GrpcCode.DEADLINE_EXCEEDED)


def succeed(
    env: Environment,
    nodes: Nodes,
    routes: Routes,
    folder: str,
    predecessor: str,
    succession: Succession,
) -> None:
    """Only if this process has watched its predecessor is it sure that the old head is ours to
    end, and that Redis is no restored copy of a living cluster's."""
    heads = [node for node in nodes.alive.values() if node.is_head]
    deferred = DeferredCalls(folder)
    deferred.carry_out(routes)
    env.outbox.after_local_commit(deferred.clear)
    for node in nodes.alive.values():
        if node.is_head and node not in heads:  # It has yet to hear of nodes and jobs.
            ask_raylet(env, node, "NotifyGCSRestart", None)
    if succession.has_watched:
        tell_of_promotion_late(env.clock, routes)
    if predecessor:
        text = f"This head has taken over from the one at {predecessor!r}."
        env.audit.act("LEAN_GCS_PROMOTED", text)
        notice = Document(json=json.dumps(asdict(succession))).SerializeToString()
        _keep_asking(env, predecessor, "/lean_gcs.Admin/ReportSuccession", notice, ignore_reply)
        for node in heads if succession.has_watched else ():
            if node.id not in nodes.alive:
                _end_raylet(env, node)


def tell_of_promotion_late(clock: Clock, routes: Routes) -> None:
    """Our port was closed for an instant, so the head's Python channels are backing off. Ray's
    dashboard subscribes once `CheckAlive` says that we lead, and never tries a second time."""

    def check_alive(request: CheckAliveRequest, call: Reply) -> Result:
        if isinstance(reply := method.handler(request, call), CheckAliveReply):
            reply.is_leader = clock.monotonic() >= reconnected_at
        return reply

    method, reconnected_at = routes[_CHECK_ALIVE], clock.monotonic() + _RECONNECT_SECONDS
    routes[_CHECK_ALIVE] = replace(method, handler=check_alive)


def _end_raylet(env: Environment, node: Node) -> None:
    """Left alone, it would run its copies of the restarted actors for another minute."""

    def identified(reply: PeerReply) -> None:
        if reply.ok and reply.payload == SERVING:
            order = ShutdownRayletRequest(graceful=False).SerializeToString()
            method = RAYLET + "ShutdownRaylet"
            env.peers.call(node.address, method, order, ignore_reply, CallKind.COMMAND, 10)

    probe = HealthCheckRequest(service=node.id.hex()).SerializeToString()
    _keep_asking(env, node.address, HEALTH_METHOD, probe, identified)


def _keep_asking(
    env: Environment,
    address: str,
    method: str,
    request: bytes,
    done: Callable[[PeerReply], object],
    tries: int = _TRIES,
) -> None:
    def again() -> None:
        _keep_asking(env, address, method, request, done, tries - 1)

    def answered(reply: PeerReply) -> None:
        if reply.code not in _NO_ANSWER:
            done(reply)
        elif tries > 1:
            env.clock.call_later(_RETRY_SECONDS, again)

    env.peers.call(address, method, request, answered, CallKind.PROBE, _RETRY_SECONDS)
