"""What the autoscaler and its users last told us."""

from gcs.base.ledger import Usage
from gcs.cluster.autoscaler.loads import Loads
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.requests import ask_raylet
from gcs.cluster.pubsub.publishers import Publishers
from gcs.ports.environment import Environment
from gcs.ports.store import Table
from gcs.protos import autoscaler_pb2 as pb
from gcs.protos.peers_pb2 import CancelLeasesWithResourceShapesRequest

_NAMESPACE = b"__autoscaler"
_CONSTRAINT_KEY = b"resource_constraint"
_INFEASIBLE_WARNING = (
    "There are tasks with infeasible resource requests: no node that the autoscaler may start "
    "could run them, so they wait. `ray status` lists them. Change the requests or the node "
    "types, or set RAY_enable_infeasible_task_early_exit=true to make such tasks fail."
)


class AutoscalerReports:
    def __init__(
        self, env: Environment, publishers: Publishers, kv: KeyValues, nodes: Nodes, loads: Loads
    ) -> None:
        self._env = env
        self._publishers = publishers
        self._kv = kv
        self._nodes = nodes
        self._loads = loads
        self.state: bytes | None = None
        self.state_version = 0
        self._infeasible_count = 0
        self._resource_state_version = 0
        env.ledger.open("autoscaler", lambda: Usage(bool(self.state), len(self.state or b"")))

    def resume(self) -> None:
        enabled = b"%d" % self._env.ray.enable_autoscaler_v2
        self._kv.put(_NAMESPACE, b"__autoscaler_v2_enabled", enabled)

    def next_resource_state_version(self, last_seen: int) -> int:
        """It stays ahead of the reader's, also after our restart."""
        self._resource_state_version = min(max(self._resource_state_version, last_seen), 1 << 62)
        self._resource_state_version += 1
        return self._resource_state_version

    def constraint(self) -> bytes | None:
        """The last `request_resources`. It is stored, since nobody would send it again."""
        return self._env.store.get(Table.META, _CONSTRAINT_KEY)

    def set_constraint(self, constraint: pb.ClusterResourceConstraint) -> None:
        self._env.store.put(Table.META, _CONSTRAINT_KEY, constraint.SerializeToString())

    def set_config(self, config: pb.ClusterConfig) -> None:
        row = config.SerializeToString()
        self._kv.put(_NAMESPACE, b"__autoscaler_cluster_config", row)

    def set_state(self, state: pb.AutoscalingState) -> None:
        if state.autoscaler_state_version < self.state_version:
            return
        self.state, self.state_version = state.SerializeToString(), state.autoscaler_state_version
        before, self._infeasible_count = (
            self._infeasible_count,
            len(state.infeasible_resource_requests),
        )
        if self._env.ray.enable_infeasible_task_early_exit:
            self._cancel([dict(r.resources_bundle) for r in state.infeasible_resource_requests])
        elif self._infeasible_count > before:
            self._publishers.warn_drivers("infeasible_resource_requests", _INFEASIBLE_WARNING)

    def _cancel(self, shapes: list[dict[str, float]]) -> None:
        for load in self._loads.all() if shapes else ():
            request = CancelLeasesWithResourceShapesRequest()
            for demand in load.resource_load_by_shape.resource_demands:
                if demand.num_infeasible_requests_queued and dict(demand.shape) in shapes:
                    request.resource_shapes.add(resource_shape=demand.shape)
            if request.resource_shapes:
                node = self._nodes.alive[load.node_id]
                ask_raylet(self._env, node, "CancelLeasesWithResourceShapes", request)
