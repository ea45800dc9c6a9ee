"""What follows from the spec of an actor's creation task."""

from google.protobuf.unknown_fields import UnknownFieldSet

from gcs.base import ids
from gcs.base.errors import BadRequestError
from gcs.placement.labels import format_constraint
from gcs.placement.shapes import require_amounts
from gcs.protos import common_pb2
from gcs.protos.actors_pb2 import ActorTableData, TaskSpec
from gcs.protos.common_pb2 import Address
from gcs.protos.peers_pb2 import LeaseSpec

NO_ADDRESS = Address(node_id=ids.nil(ids.NODE), worker_id=ids.nil(ids.WORKER))
_NODE_ID_LABEL = "ray.io/node-id"
_SPREAD = "spread_scheduling_strategy"
_WITH_AFFINITY = ("node_affinity_scheduling_strategy", "node_label_scheduling_strategy")


def validate(spec: TaskSpec) -> bytes:
    """The actor's id. Refuses what would abort the raylet that we hand the lease to."""
    if spec.type != common_pb2.ACTOR_CREATION_TASK:
        raise BadRequestError("task_spec is not that of an actor creation task")
    actor_id = ids.require(spec.actor_creation_task_spec.actor_id, ids.ACTOR, "actor_id")
    ids.require(spec.job_id, ids.JOB, "job_id")
    ids.require(spec.caller_address.worker_id, ids.WORKER, "caller_address.worker_id")
    ids.allow_empty(spec.caller_address.node_id, ids.NODE, "caller_address.node_id")
    ids.allow_empty(spec.task_id, ids.TASK, "task_id")
    ids.allow_empty(spec.parent_task_id, ids.TASK, "parent_task_id")
    ids.allow_empty(spec.root_detached_actor_id, ids.ACTOR, "root_detached_actor_id")
    strategy = spec.scheduling_strategy
    group_id = strategy.placement_group_scheduling_strategy.placement_group_id
    ids.allow_empty(group_id, ids.GROUP, "placement_group_id")
    ids.allow_empty(strategy.node_affinity_scheduling_strategy.node_id, ids.NODE, "node_id")
    require_amounts(spec.required_resources)
    require_amounts(spec.required_placement_resources)
    return actor_id


def first_row(spec: TaskSpec) -> ActorTableData:
    creation = spec.actor_creation_task_spec
    row = ActorTableData(
        actor_id=creation.actor_id,
        job_id=spec.job_id,
        max_restarts=creation.max_actor_restarts,
        address=NO_ADDRESS,
        owner_address=spec.caller_address,
        is_detached=creation.is_detached,
        name=creation.name,
        ray_namespace=creation.ray_namespace,
        function_descriptor=spec.function_descriptor,
        class_name=_class_name(spec.function_descriptor),
        serialized_runtime_env=spec.runtime_env_info.serialized_runtime_env,
        required_resources=spec.required_resources,
        labels=spec.labels,
    )
    for constraint in spec.label_selector.label_constraints:
        row.label_selector[constraint.label_key] = format_constraint(constraint)
    if spec.call_site:
        row.call_site = spec.call_site
    if spec.fallback_strategy.options:
        row.fallback_strategy.CopyFrom(spec.fallback_strategy)
    if spec.scheduling_strategy.HasField("placement_group_scheduling_strategy"):
        strategy = spec.scheduling_strategy.placement_group_scheduling_strategy
        row.placement_group_id = strategy.placement_group_id
    return row


def fill_lease(lease: LeaseSpec, spec: TaskSpec, lease_id: bytes) -> None:
    creation = spec.actor_creation_task_spec
    lease.lease_id = lease_id
    lease.job_id = spec.job_id
    lease.type = spec.type
    lease.depth = spec.depth
    lease.language = spec.language
    lease.task_name = spec.name
    lease.parent_task_id = spec.parent_task_id
    lease.root_detached_actor_id = spec.root_detached_actor_id
    lease.actor_id = creation.actor_id
    lease.is_detached_actor = creation.is_detached
    lease.max_actor_restarts = creation.max_actor_restarts
    lease.dynamic_worker_options.extend(creation.dynamic_worker_options)
    lease.required_resources.update(spec.required_resources)
    lease.required_placement_resources.update(spec.required_placement_resources)
    lease.caller_address.CopyFrom(spec.caller_address)
    lease.scheduling_strategy.CopyFrom(spec.scheduling_strategy)
    lease.label_selector.CopyFrom(spec.label_selector)
    lease.fallback_strategy.CopyFrom(spec.fallback_strategy)
    lease.runtime_env_info.CopyFrom(spec.runtime_env_info)
    lease.function_descriptor.CopyFrom(spec.function_descriptor)
    lease.dependencies.extend(
        arg.object_ref for arg in spec.args if arg.HasField("object_ref") and not arg.is_inlined
    )


def pinned_node_id(spec: TaskSpec) -> bytes | None:
    """The only node on which the actor may run, if it names one."""
    affinity = spec.scheduling_strategy.node_affinity_scheduling_strategy
    if affinity.node_id and not affinity.soft:
        return affinity.node_id
    for constraint in spec.label_selector.label_constraints:
        if (
            constraint.label_key == _NODE_ID_LABEL
            and constraint.operator == common_pb2.LABEL_OPERATOR_IN
            and len(constraint.label_values) == 1
        ):
            try:
                return bytes.fromhex(constraint.label_values[0])
            except ValueError:
                return None
    return None


def has_node_affinity(spec: TaskSpec) -> bool:
    """Hard or soft, by id or by label. A kind of strategy that we do not know counts as one."""
    strategy = spec.scheduling_strategy
    kind = strategy.WhichOneof("scheduling_strategy")
    return kind in _WITH_AFFINITY or len(UnknownFieldSet(strategy)) > 0


def wants_spreading(spec: TaskSpec) -> bool:
    return bool(spec.scheduling_strategy.WhichOneof("scheduling_strategy") == _SPREAD)


def _class_name(descriptor: common_pb2.FunctionDescriptor) -> str:
    language = descriptor.WhichOneof("function_descriptor")
    return str(getattr(descriptor, language).class_name) if language else ""
