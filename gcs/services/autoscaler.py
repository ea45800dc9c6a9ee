"""`AutoscalerStateService`. Its replies have no status field."""

from collections.abc import Callable, Iterator
from functools import partial

from gcs.base import ids
from gcs.base.errors import RayCode, RayStatusError
from gcs.base.wire import Field
from gcs.cluster.autoscaler.loads import Loads
from gcs.cluster.autoscaler.reports import AutoscalerReports
from gcs.cluster.autoscaler.state import ResourceState
from gcs.cluster.membership import Membership
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.requests import NODE_IS_GONE, ask_raylet, parse_reply
from gcs.ports.environment import Environment
from gcs.ports.peers import PeerReply
from gcs.ports.replies import Reply
from gcs.protos import autoscaler_pb2 as pb
from gcs.protos import peers_pb2
from gcs.transport.methods import Access, Method, Result, Routes, ray_routes

_STATE = Field(pb.GetClusterResourceStateReply, "cluster_resource_state")
_STATE_IN_STATUS = Field(pb.GetClusterStatusReply, "cluster_resource_state")
_AUTOSCALING_STATE = Field(pb.GetClusterStatusReply, "autoscaling_state")
_ACCEPTED = pb.DrainNodeReply(is_accepted=True).SerializeToString()


class AutoscalerService:
    def __init__(
        self,
        env: Environment,
        nodes: Nodes,
        membership: Membership,
        loads: Loads,
        reports: AutoscalerReports,
        state: ResourceState,
        session_name: str,
    ) -> None:
        self._env = env
        self._nodes = nodes
        self._membership = membership
        self._loads = loads
        self._reports = reports
        self._state = state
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
        pieces = self._state_as_field(_STATE, request.last_seen_cluster_resource_state_version)
        self._send_when_fresh(call, pieces)

    def _get_status(self, request: bytes, call: Reply) -> None:
        def pieces() -> Iterator[bytes]:
            if self._reports.state is not None:
                yield _AUTOSCALING_STATE.frame(self._reports.state)
            yield from self._state_as_field(_STATE_IN_STATUS, 0)

        self._send_when_fresh(call, pieces())

    def _send_when_fresh(self, call: Reply, pieces: Iterator[bytes]) -> None:
        call.park()
        self._loads.when_fresh(lambda: call.send_in_pieces(pieces))

    def _state_as_field(self, field: Field, last_seen: int) -> Iterator[bytes]:
        """Repeats of a message field merge, so each piece can be framed alone."""
        for piece in self._state.pieces(self._session_name, last_seen):
            yield field.frame(piece)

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
        if request.deadline_timestamp_ms < 0:
            raise RayStatusError(RayCode.Invalid, "The draining deadline must not be negative.")
        if (node := self._nodes.alive.get(request.node_id)) is None:
            return _ACCEPTED
        is_preemption = request.reason == pb.DRAIN_NODE_REASON_PREEMPTION

        def answered(reply: PeerReply) -> None:
            answer = parse_reply(reply, peers_pb2.DrainRayletReply)
            if reply is NODE_IS_GONE:
                call.send(_ACCEPTED)
            elif answer is None:
                call.fail(RayStatusError(RayCode.RpcError, f"The raylet failed: {reply.details}"))
            elif answer.is_accepted:
                if not is_preemption:
                    self._membership.node_draining(node, request)
                call.send(_ACCEPTED)
            else:
                refusal = pb.DrainNodeReply(
                    rejection_reason_message=answer.rejection_reason_message
                )
                call.send(refusal.SerializeToString())

        call.park()
        # A raylet never refuses a preemption, and may be gone before its answer reaches us.
        if is_preemption:
            self._membership.node_draining(node, request)
        forwarded = peers_pb2.DrainRayletRequest(
            reason=request.reason,
            reason_message=request.reason_message,
            deadline_timestamp_ms=request.deadline_timestamp_ms,
        )
        ask_raylet(self._env, node, "DrainRaylet", forwarded, answered)
        return None

    def _resize(self, request: pb.ResizeRayletResourceInstancesRequest, call: Reply) -> None:
        if len(request.node_id) != ids.NODE:
            raise RayStatusError(RayCode.InvalidArgument, f"A node id has {ids.NODE} bytes.")
        not_alive = RayStatusError(
            RayCode.NotFound, f"Raylet {request.node_id.hex()} is not alive."
        )
        if (node := self._nodes.alive.get(request.node_id)) is None:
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
        ask_raylet(self._env, node, "ResizeLocalResourceInstances", forwarded, answered)
