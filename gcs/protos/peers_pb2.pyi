from gcs.protos import actors_pb2 as _actors_pb2
from gcs.protos import autoscaler_pb2 as _autoscaler_pb2
from gcs.protos import common_pb2 as _common_pb2
from gcs.protos import groups_pb2 as _groups_pb2
from gcs.protos import resources_pb2 as _resources_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LeaseSpec(_message.Message):
    __slots__ = ("lease_id", "job_id", "caller_address", "type", "actor_id", "is_detached_actor", "root_detached_actor_id", "max_actor_restarts", "required_resources", "required_placement_resources", "scheduling_strategy", "label_selector", "depth", "runtime_env_info", "dependencies", "parent_task_id", "language", "function_descriptor", "dynamic_worker_options", "max_retries", "attempt_number", "task_name", "fallback_strategy")
    class RequiredResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class RequiredPlacementResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CALLER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    IS_DETACHED_ACTOR_FIELD_NUMBER: _ClassVar[int]
    ROOT_DETACHED_ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    MAX_ACTOR_RESTARTS_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_PLACEMENT_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    SCHEDULING_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    LABEL_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    RUNTIME_ENV_INFO_FIELD_NUMBER: _ClassVar[int]
    DEPENDENCIES_FIELD_NUMBER: _ClassVar[int]
    PARENT_TASK_ID_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_DESCRIPTOR_FIELD_NUMBER: _ClassVar[int]
    DYNAMIC_WORKER_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    MAX_RETRIES_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_NUMBER_FIELD_NUMBER: _ClassVar[int]
    TASK_NAME_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    lease_id: bytes
    job_id: bytes
    caller_address: _common_pb2.Address
    type: _common_pb2.TaskType
    actor_id: bytes
    is_detached_actor: bool
    root_detached_actor_id: bytes
    max_actor_restarts: int
    required_resources: _containers.ScalarMap[str, float]
    required_placement_resources: _containers.ScalarMap[str, float]
    scheduling_strategy: _actors_pb2.SchedulingStrategy
    label_selector: _common_pb2.LabelSelector
    depth: int
    runtime_env_info: _common_pb2.RuntimeEnvInfo
    dependencies: _containers.RepeatedScalarFieldContainer[bytes]
    parent_task_id: bytes
    language: _common_pb2.Language
    function_descriptor: _common_pb2.FunctionDescriptor
    dynamic_worker_options: _containers.RepeatedScalarFieldContainer[str]
    max_retries: int
    attempt_number: int
    task_name: str
    fallback_strategy: _common_pb2.FallbackStrategy
    def __init__(self, lease_id: _Optional[bytes] = ..., job_id: _Optional[bytes] = ..., caller_address: _Optional[_Union[_common_pb2.Address, _Mapping]] = ..., type: _Optional[_Union[_common_pb2.TaskType, str]] = ..., actor_id: _Optional[bytes] = ..., is_detached_actor: bool = ..., root_detached_actor_id: _Optional[bytes] = ..., max_actor_restarts: _Optional[int] = ..., required_resources: _Optional[_Mapping[str, float]] = ..., required_placement_resources: _Optional[_Mapping[str, float]] = ..., scheduling_strategy: _Optional[_Union[_actors_pb2.SchedulingStrategy, _Mapping]] = ..., label_selector: _Optional[_Union[_common_pb2.LabelSelector, _Mapping]] = ..., depth: _Optional[int] = ..., runtime_env_info: _Optional[_Union[_common_pb2.RuntimeEnvInfo, _Mapping]] = ..., dependencies: _Optional[_Iterable[bytes]] = ..., parent_task_id: _Optional[bytes] = ..., language: _Optional[_Union[_common_pb2.Language, str]] = ..., function_descriptor: _Optional[_Union[_common_pb2.FunctionDescriptor, _Mapping]] = ..., dynamic_worker_options: _Optional[_Iterable[str]] = ..., max_retries: _Optional[int] = ..., attempt_number: _Optional[int] = ..., task_name: _Optional[str] = ..., fallback_strategy: _Optional[_Union[_common_pb2.FallbackStrategy, _Mapping]] = ...) -> None: ...

class CancelWorkerLeaseRequest(_message.Message):
    __slots__ = ("lease_id",)
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    lease_id: bytes
    def __init__(self, lease_id: _Optional[bytes] = ...) -> None: ...

class KillLocalActorRequest(_message.Message):
    __slots__ = ("intended_actor_id", "worker_id", "force_kill", "death_cause")
    INTENDED_ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    FORCE_KILL_FIELD_NUMBER: _ClassVar[int]
    DEATH_CAUSE_FIELD_NUMBER: _ClassVar[int]
    intended_actor_id: bytes
    worker_id: bytes
    force_kill: bool
    death_cause: _common_pb2.ActorDeathCause
    def __init__(self, intended_actor_id: _Optional[bytes] = ..., worker_id: _Optional[bytes] = ..., force_kill: bool = ..., death_cause: _Optional[_Union[_common_pb2.ActorDeathCause, _Mapping]] = ...) -> None: ...

class WaitForActorRefDeletedRequest(_message.Message):
    __slots__ = ("intended_worker_id", "actor_id")
    INTENDED_WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    intended_worker_id: bytes
    actor_id: bytes
    def __init__(self, intended_worker_id: _Optional[bytes] = ..., actor_id: _Optional[bytes] = ...) -> None: ...

class NumPendingTasksReply(_message.Message):
    __slots__ = ("num_pending_tasks",)
    NUM_PENDING_TASKS_FIELD_NUMBER: _ClassVar[int]
    num_pending_tasks: int
    def __init__(self, num_pending_tasks: _Optional[int] = ...) -> None: ...

class CommitBundleResourcesRequest(_message.Message):
    __slots__ = ("bundle_specs",)
    BUNDLE_SPECS_FIELD_NUMBER: _ClassVar[int]
    bundle_specs: _containers.RepeatedCompositeFieldContainer[_groups_pb2.Bundle]
    def __init__(self, bundle_specs: _Optional[_Iterable[_Union[_groups_pb2.Bundle, _Mapping]]] = ...) -> None: ...

class RemovePlacementGroupBundlesRequest(_message.Message):
    __slots__ = ("placement_group_id", "bundle_specs")
    PLACEMENT_GROUP_ID_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_SPECS_FIELD_NUMBER: _ClassVar[int]
    placement_group_id: bytes
    bundle_specs: _containers.RepeatedCompositeFieldContainer[_groups_pb2.Bundle]
    def __init__(self, placement_group_id: _Optional[bytes] = ..., bundle_specs: _Optional[_Iterable[_Union[_groups_pb2.Bundle, _Mapping]]] = ...) -> None: ...

class CancelResourceReserveRequest(_message.Message):
    __slots__ = ("bundle_spec",)
    BUNDLE_SPEC_FIELD_NUMBER: _ClassVar[int]
    bundle_spec: _groups_pb2.Bundle
    def __init__(self, bundle_spec: _Optional[_Union[_groups_pb2.Bundle, _Mapping]] = ...) -> None: ...

class ReleaseUnusedActorWorkersRequest(_message.Message):
    __slots__ = ("worker_ids_in_use",)
    WORKER_IDS_IN_USE_FIELD_NUMBER: _ClassVar[int]
    worker_ids_in_use: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, worker_ids_in_use: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ReleaseUnusedBundlesRequest(_message.Message):
    __slots__ = ("bundles_in_use",)
    BUNDLES_IN_USE_FIELD_NUMBER: _ClassVar[int]
    bundles_in_use: _containers.RepeatedCompositeFieldContainer[_groups_pb2.Bundle]
    def __init__(self, bundles_in_use: _Optional[_Iterable[_Union[_groups_pb2.Bundle, _Mapping]]] = ...) -> None: ...

class ShutdownRayletRequest(_message.Message):
    __slots__ = ("graceful",)
    GRACEFUL_FIELD_NUMBER: _ClassVar[int]
    graceful: bool
    def __init__(self, graceful: bool = ...) -> None: ...

class GetResourceLoadReply(_message.Message):
    __slots__ = ("resources",)
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    resources: _resources_pb2.ResourcesData
    def __init__(self, resources: _Optional[_Union[_resources_pb2.ResourcesData, _Mapping]] = ...) -> None: ...

class CancelLeasesWithResourceShapesRequest(_message.Message):
    __slots__ = ("resource_shapes",)
    class ResourceShape(_message.Message):
        __slots__ = ("resource_shape",)
        class ResourceShapeEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: float
            def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
        RESOURCE_SHAPE_FIELD_NUMBER: _ClassVar[int]
        resource_shape: _containers.ScalarMap[str, float]
        def __init__(self, resource_shape: _Optional[_Mapping[str, float]] = ...) -> None: ...
    RESOURCE_SHAPES_FIELD_NUMBER: _ClassVar[int]
    resource_shapes: _containers.RepeatedCompositeFieldContainer[CancelLeasesWithResourceShapesRequest.ResourceShape]
    def __init__(self, resource_shapes: _Optional[_Iterable[_Union[CancelLeasesWithResourceShapesRequest.ResourceShape, _Mapping]]] = ...) -> None: ...

class RequestWorkerLeaseRequest(_message.Message):
    __slots__ = ("lease_spec", "grant_or_reject")
    LEASE_SPEC_FIELD_NUMBER: _ClassVar[int]
    GRANT_OR_REJECT_FIELD_NUMBER: _ClassVar[int]
    lease_spec: LeaseSpec
    grant_or_reject: bool
    def __init__(self, lease_spec: _Optional[_Union[LeaseSpec, _Mapping]] = ..., grant_or_reject: bool = ...) -> None: ...

class RequestWorkerLeaseReply(_message.Message):
    __slots__ = ("worker_address", "retry_at_raylet_address", "resource_mapping", "canceled", "worker_pid", "rejected", "failure_type", "scheduling_failure_message")
    class SchedulingFailureType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        NOT_FAILED: _ClassVar[RequestWorkerLeaseReply.SchedulingFailureType]
        SCHEDULING_FAILED: _ClassVar[RequestWorkerLeaseReply.SchedulingFailureType]
        SCHEDULING_CANCELLED_PLACEMENT_GROUP_REMOVED: _ClassVar[RequestWorkerLeaseReply.SchedulingFailureType]
        SCHEDULING_CANCELLED_RUNTIME_ENV_SETUP_FAILED: _ClassVar[RequestWorkerLeaseReply.SchedulingFailureType]
        SCHEDULING_CANCELLED_INTENDED: _ClassVar[RequestWorkerLeaseReply.SchedulingFailureType]
        SCHEDULING_CANCELLED_UNSCHEDULABLE: _ClassVar[RequestWorkerLeaseReply.SchedulingFailureType]
        SCHEDULING_CANCELLED_WORKER_STARTUP_FAILED: _ClassVar[RequestWorkerLeaseReply.SchedulingFailureType]
    NOT_FAILED: RequestWorkerLeaseReply.SchedulingFailureType
    SCHEDULING_FAILED: RequestWorkerLeaseReply.SchedulingFailureType
    SCHEDULING_CANCELLED_PLACEMENT_GROUP_REMOVED: RequestWorkerLeaseReply.SchedulingFailureType
    SCHEDULING_CANCELLED_RUNTIME_ENV_SETUP_FAILED: RequestWorkerLeaseReply.SchedulingFailureType
    SCHEDULING_CANCELLED_INTENDED: RequestWorkerLeaseReply.SchedulingFailureType
    SCHEDULING_CANCELLED_UNSCHEDULABLE: RequestWorkerLeaseReply.SchedulingFailureType
    SCHEDULING_CANCELLED_WORKER_STARTUP_FAILED: RequestWorkerLeaseReply.SchedulingFailureType
    WORKER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    RETRY_AT_RAYLET_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_MAPPING_FIELD_NUMBER: _ClassVar[int]
    CANCELED_FIELD_NUMBER: _ClassVar[int]
    WORKER_PID_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    FAILURE_TYPE_FIELD_NUMBER: _ClassVar[int]
    SCHEDULING_FAILURE_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    worker_address: _common_pb2.Address
    retry_at_raylet_address: _common_pb2.Address
    resource_mapping: _containers.RepeatedCompositeFieldContainer[_actors_pb2.ResourceMapEntry]
    canceled: bool
    worker_pid: int
    rejected: bool
    failure_type: RequestWorkerLeaseReply.SchedulingFailureType
    scheduling_failure_message: str
    def __init__(self, worker_address: _Optional[_Union[_common_pb2.Address, _Mapping]] = ..., retry_at_raylet_address: _Optional[_Union[_common_pb2.Address, _Mapping]] = ..., resource_mapping: _Optional[_Iterable[_Union[_actors_pb2.ResourceMapEntry, _Mapping]]] = ..., canceled: bool = ..., worker_pid: _Optional[int] = ..., rejected: bool = ..., failure_type: _Optional[_Union[RequestWorkerLeaseReply.SchedulingFailureType, str]] = ..., scheduling_failure_message: _Optional[str] = ...) -> None: ...

class PushTaskRequest(_message.Message):
    __slots__ = ("intended_worker_id", "task_spec", "sequence_number", "client_processed_up_to", "resource_mapping")
    INTENDED_WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_SPEC_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    CLIENT_PROCESSED_UP_TO_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_MAPPING_FIELD_NUMBER: _ClassVar[int]
    intended_worker_id: bytes
    task_spec: _actors_pb2.TaskSpec
    sequence_number: int
    client_processed_up_to: int
    resource_mapping: _containers.RepeatedCompositeFieldContainer[_actors_pb2.ResourceMapEntry]
    def __init__(self, intended_worker_id: _Optional[bytes] = ..., task_spec: _Optional[_Union[_actors_pb2.TaskSpec, _Mapping]] = ..., sequence_number: _Optional[int] = ..., client_processed_up_to: _Optional[int] = ..., resource_mapping: _Optional[_Iterable[_Union[_actors_pb2.ResourceMapEntry, _Mapping]]] = ...) -> None: ...

class PushTaskReply(_message.Message):
    __slots__ = ("borrowed_refs", "is_application_error", "actor_repr_name", "task_execution_error")
    BORROWED_REFS_FIELD_NUMBER: _ClassVar[int]
    IS_APPLICATION_ERROR_FIELD_NUMBER: _ClassVar[int]
    ACTOR_REPR_NAME_FIELD_NUMBER: _ClassVar[int]
    TASK_EXECUTION_ERROR_FIELD_NUMBER: _ClassVar[int]
    borrowed_refs: _containers.RepeatedScalarFieldContainer[bytes]
    is_application_error: bool
    actor_repr_name: str
    task_execution_error: str
    def __init__(self, borrowed_refs: _Optional[_Iterable[bytes]] = ..., is_application_error: bool = ..., actor_repr_name: _Optional[str] = ..., task_execution_error: _Optional[str] = ...) -> None: ...

class PrepareBundleResourcesRequest(_message.Message):
    __slots__ = ("bundle_specs",)
    BUNDLE_SPECS_FIELD_NUMBER: _ClassVar[int]
    bundle_specs: _containers.RepeatedCompositeFieldContainer[_groups_pb2.Bundle]
    def __init__(self, bundle_specs: _Optional[_Iterable[_Union[_groups_pb2.Bundle, _Mapping]]] = ...) -> None: ...

class PrepareBundleResourcesReply(_message.Message):
    __slots__ = ("success",)
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    success: bool
    def __init__(self, success: bool = ...) -> None: ...

class DrainRayletRequest(_message.Message):
    __slots__ = ("reason", "reason_message", "deadline_timestamp_ms")
    REASON_FIELD_NUMBER: _ClassVar[int]
    REASON_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_TIMESTAMP_MS_FIELD_NUMBER: _ClassVar[int]
    reason: _autoscaler_pb2.DrainNodeReason
    reason_message: str
    deadline_timestamp_ms: int
    def __init__(self, reason: _Optional[_Union[_autoscaler_pb2.DrainNodeReason, str]] = ..., reason_message: _Optional[str] = ..., deadline_timestamp_ms: _Optional[int] = ...) -> None: ...

class DrainRayletReply(_message.Message):
    __slots__ = ("is_accepted", "rejection_reason_message")
    IS_ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    REJECTION_REASON_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    is_accepted: bool
    rejection_reason_message: str
    def __init__(self, is_accepted: bool = ..., rejection_reason_message: _Optional[str] = ...) -> None: ...

class IsLocalWorkerDeadRequest(_message.Message):
    __slots__ = ("worker_id",)
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    worker_id: bytes
    def __init__(self, worker_id: _Optional[bytes] = ...) -> None: ...

class IsLocalWorkerDeadReply(_message.Message):
    __slots__ = ("is_dead",)
    IS_DEAD_FIELD_NUMBER: _ClassVar[int]
    is_dead: bool
    def __init__(self, is_dead: bool = ...) -> None: ...

class ResizeLocalResourceInstancesRequest(_message.Message):
    __slots__ = ("resources",)
    class ResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    resources: _containers.ScalarMap[str, float]
    def __init__(self, resources: _Optional[_Mapping[str, float]] = ...) -> None: ...

class ResizeLocalResourceInstancesReply(_message.Message):
    __slots__ = ("total_resources",)
    class TotalResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    TOTAL_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    total_resources: _containers.ScalarMap[str, float]
    def __init__(self, total_resources: _Optional[_Mapping[str, float]] = ...) -> None: ...

class ReturnWorkerLeaseRequest(_message.Message):
    __slots__ = ("lease_id", "disconnect_worker", "disconnect_worker_error_detail")
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    DISCONNECT_WORKER_FIELD_NUMBER: _ClassVar[int]
    DISCONNECT_WORKER_ERROR_DETAIL_FIELD_NUMBER: _ClassVar[int]
    lease_id: bytes
    disconnect_worker: bool
    disconnect_worker_error_detail: str
    def __init__(self, lease_id: _Optional[bytes] = ..., disconnect_worker: bool = ..., disconnect_worker_error_detail: _Optional[str] = ...) -> None: ...
