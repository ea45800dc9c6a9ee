"""`AutoscalerStateService`. Its replies have no status field."""

from collections.abc import Callable, Iterator
from functools import partial

from gcs import ids, wire
from gcs.errors import RayCode, RayStatusError
from gcs.protos import autoscaler_pb2 as pb
from gcs.protos import peers_pb2
from gcs.rpc.methods import Access, Method, Result, Routes, ray_routes
from gcs.scheduling.requests import NODE_IS_GONE, ask_raylet, parse_reply
from gcs.tables.autoscaler.state import resource_state
from gcs.tables.cluster import Cluster
from gcs.tables.ports import PeerReply, Reply

_ACCEPTED = pb.DrainNodeReply(is_accepted=True).SerializeToString()


class AutoscalerService:
    def __init__(self, cluster: Cluster, session_name: str) -> None:
        self._cluster = cluster
        self._reports = cluster.autoscaler
        self._session_name = session_name

    def routes(self) -> Routes:
        method: Callable[..., Method] = partial(Method, has_status_field=False)
        return ray_routes(
            "autoscaler.AutoscalerStateService",
            GetClusterResourceState=method(
                self._get_state, pb.GetClusterResourceStateRequest, access=Access.READS
            ),
            GetClusterStatus=method(self._get_status, access=Access.READS),
            ReportAutoscalingState=method(
                self._report_state, pb.ReportAutoscalingStateRequest, access=Access.LOCAL
            ),
            ReportClusterConfig=method(self._report_config, pb.ReportClusterConfigRequest),
            RequestClusterResourceConstraint=method(
                self._request_resources, pb.RequestClusterResourceConstraintRequest
            ),
            DrainNode=method(self._drain, pb.DrainNodeRequest),
            ResizeRayletResourceInstances=method(
                self._resize, pb.ResizeRayletResourceInstancesRequest
            ),
        )

    def _get_state(self, request: pb.GetClusterResourceStateRequest, call: Reply) -> None:
        pieces = self._state_as_field(1, request.last_seen_cluster_resource_state_version)
        self._send_when_fresh(call, pieces)

    def _get_status(self, request: bytes, call: Reply) -> None:
        def pieces() -> Iterator[bytes]:
            if self._reports.state is not None:
                yield wire.field(1, self._reports.state)
            yield from self._state_as_field(2, 0)

        self._send_when_fresh(call, pieces())

    def _send_when_fresh(self, call: Reply, pieces: Iterator[bytes]) -> None:
        call.park()
        self._cluster.loads.when_fresh(lambda: call.send_in_turn(pieces))

    def _state_as_field(self, number: int, last_seen: int) -> Iterator[bytes]:
        """Repeats of a message field merge, so each piece can be framed alone."""
        for piece in resource_state(self._cluster, self._session_name, last_seen):
            yield wire.field(number, piece)

    def _report_state(self, request: pb.ReportAutoscalingStateRequest, call: Reply) -> bytes:
        self._reports.set_state(request.autoscaling_state)
        return b""

    def _report_config(self, request: pb.ReportClusterConfigRequest, call: Reply) -> bytes:
        self._reports.set_config(request.cluster_config)
        return b""

    def _request_resources(
        self, request: pb.RequestClusterResourceConstraintRequest, call: Reply
    ) -> bytes:
        self._reports.set_constraint(request.cluster_resource_constraint)
        return b""

    def _drain(self, request: pb.DrainNodeRequest, call: Reply) -> Result:
        cluster = self._cluster
        if request.deadline_timestamp_ms < 0:
            raise RayStatusError(RayCode.Invalid, "The draining deadline must not be negative.")
        if (node := cluster.nodes.alive.get(request.node_id)) is None:
            return _ACCEPTED

        def answered(reply: PeerReply) -> None:
            answer = parse_reply(reply, peers_pb2.DrainRayletReply)
            if reply is NODE_IS_GONE:
                call.send(_ACCEPTED)
            elif answer is None:
                call.fail(RayStatusError(RayCode.RpcError, f"The raylet failed: {reply.details}"))
            elif answer.is_accepted:
                node.drain = request
                cluster.env.resumable.run(cluster.actors.mark_preempted_on(node.id))
                cluster.view.layout_changed()
                note = f"draining: {request.reason_message}"
                cluster.env.journal.note(node.id, cluster.env.clock.now_ms(), note)
                call.send(_ACCEPTED)
            else:
                refusal = pb.DrainNodeReply(
                    rejection_reason_message=answer.rejection_reason_message
                )
                call.send(refusal.SerializeToString())

        call.park()
        # A raylet never refuses a preemption, and may be gone before its answer reaches us.
        if request.reason == pb.DRAIN_NODE_REASON_PREEMPTION:
            cluster.env.resumable.run(cluster.actors.mark_preempted_on(node.id))
        forwarded = peers_pb2.DrainRayletRequest(
            reason=request.reason,
            reason_message=request.reason_message,
            deadline_timestamp_ms=request.deadline_timestamp_ms,
        )
        ask_raylet(cluster.env, node, "DrainRaylet", forwarded, answered)
        return None

    def _resize(self, request: pb.ResizeRayletResourceInstancesRequest, call: Reply) -> None:
        if len(request.node_id) != ids.NODE:
            raise RayStatusError(RayCode.InvalidArgument, f"A node id has {ids.NODE} bytes.")
        not_alive = RayStatusError(
            RayCode.NotFound, f"Raylet {request.node_id.hex()} is not alive."
        )
        if (node := self._cluster.nodes.alive.get(request.node_id)) is None:
            raise not_alive

        def answered(reply: PeerReply) -> None:
            if answer := parse_reply(reply, peers_pb2.ResizeLocalResourceInstancesReply):
                totals = pb.ResizeRayletResourceInstancesReply(
                    total_resources=answer.total_resources
                )
                call.send(totals.SerializeToString())
            elif reply is NODE_IS_GONE:
                call.fail(not_alive)
            else:
                text = f"The raylet refused the new size: {reply.details}"
                call.fail(RayStatusError(RayCode.InvalidArgument, text))

        call.park()
        forwarded = peers_pb2.ResizeLocalResourceInstancesRequest(resources=request.resources)
        ask_raylet(self._cluster.env, node, "ResizeLocalResourceInstances", forwarded, answered)
