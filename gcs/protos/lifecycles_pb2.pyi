from gcs.protos import common_pb2 as _common_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ActorDefinitionEvent(_message.Message):
    __slots__ = ("actor_id", "job_id", "is_detached", "name", "ray_namespace", "serialized_runtime_env", "class_name", "required_resources", "placement_group_id", "label_selector", "call_site", "parent_id", "ref_ids")
    class RequiredResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class LabelSelectorEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class RefIdsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    IS_DETACHED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RAY_NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    SERIALIZED_RUNTIME_ENV_FIELD_NUMBER: _ClassVar[int]
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_GROUP_ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    CALL_SITE_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    REF_IDS_FIELD_NUMBER: _ClassVar[int]
    actor_id: bytes
    job_id: bytes
    is_detached: bool
    name: str
    ray_namespace: str
    serialized_runtime_env: str
    class_name: str
    required_resources: _containers.ScalarMap[str, float]
    placement_group_id: bytes
    label_selector: _containers.ScalarMap[str, str]
    call_site: str
    parent_id: bytes
    ref_ids: _containers.ScalarMap[str, bytes]
    def __init__(self, actor_id: _Optional[bytes] = ..., job_id: _Optional[bytes] = ..., is_detached: bool = ..., name: _Optional[str] = ..., ray_namespace: _Optional[str] = ..., serialized_runtime_env: _Optional[str] = ..., class_name: _Optional[str] = ..., required_resources: _Optional[_Mapping[str, float]] = ..., placement_group_id: _Optional[bytes] = ..., label_selector: _Optional[_Mapping[str, str]] = ..., call_site: _Optional[str] = ..., parent_id: _Optional[bytes] = ..., ref_ids: _Optional[_Mapping[str, bytes]] = ...) -> None: ...

class ActorLifecycleEvent(_message.Message):
    __slots__ = ("actor_id", "state_transitions")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        DEPENDENCIES_UNREADY: _ClassVar[ActorLifecycleEvent.State]
        PENDING_CREATION: _ClassVar[ActorLifecycleEvent.State]
        ALIVE: _ClassVar[ActorLifecycleEvent.State]
        RESTARTING: _ClassVar[ActorLifecycleEvent.State]
        DEAD: _ClassVar[ActorLifecycleEvent.State]
    DEPENDENCIES_UNREADY: ActorLifecycleEvent.State
    PENDING_CREATION: ActorLifecycleEvent.State
    ALIVE: ActorLifecycleEvent.State
    RESTARTING: ActorLifecycleEvent.State
    DEAD: ActorLifecycleEvent.State
    class RestartReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ACTOR_FAILURE: _ClassVar[ActorLifecycleEvent.RestartReason]
        LINEAGE_RECONSTRUCTION: _ClassVar[ActorLifecycleEvent.RestartReason]
        NODE_PREEMPTION: _ClassVar[ActorLifecycleEvent.RestartReason]
    ACTOR_FAILURE: ActorLifecycleEvent.RestartReason
    LINEAGE_RECONSTRUCTION: ActorLifecycleEvent.RestartReason
    NODE_PREEMPTION: ActorLifecycleEvent.RestartReason
    class StateTransition(_message.Message):
        __slots__ = ("state", "timestamp", "node_id", "worker_id", "repr_name", "death_cause", "pid", "port", "restart_reason")
        STATE_FIELD_NUMBER: _ClassVar[int]
        TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
        NODE_ID_FIELD_NUMBER: _ClassVar[int]
        WORKER_ID_FIELD_NUMBER: _ClassVar[int]
        REPR_NAME_FIELD_NUMBER: _ClassVar[int]
        DEATH_CAUSE_FIELD_NUMBER: _ClassVar[int]
        PID_FIELD_NUMBER: _ClassVar[int]
        PORT_FIELD_NUMBER: _ClassVar[int]
        RESTART_REASON_FIELD_NUMBER: _ClassVar[int]
        state: ActorLifecycleEvent.State
        timestamp: _timestamp_pb2.Timestamp
        node_id: bytes
        worker_id: bytes
        repr_name: str
        death_cause: _common_pb2.ActorDeathCause
        pid: int
        port: int
        restart_reason: ActorLifecycleEvent.RestartReason
        def __init__(self, state: _Optional[_Union[ActorLifecycleEvent.State, str]] = ..., timestamp: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., node_id: _Optional[bytes] = ..., worker_id: _Optional[bytes] = ..., repr_name: _Optional[str] = ..., death_cause: _Optional[_Union[_common_pb2.ActorDeathCause, _Mapping]] = ..., pid: _Optional[int] = ..., port: _Optional[int] = ..., restart_reason: _Optional[_Union[ActorLifecycleEvent.RestartReason, str]] = ...) -> None: ...
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    actor_id: bytes
    state_transitions: _containers.RepeatedCompositeFieldContainer[ActorLifecycleEvent.StateTransition]
    def __init__(self, actor_id: _Optional[bytes] = ..., state_transitions: _Optional[_Iterable[_Union[ActorLifecycleEvent.StateTransition, _Mapping]]] = ...) -> None: ...

class DriverJobDefinitionEvent(_message.Message):
    __slots__ = ("job_id", "driver_pid", "driver_node_id", "entrypoint", "config")
    class Config(_message.Message):
        __slots__ = ("serialized_runtime_env", "metadata")
        class MetadataEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        SERIALIZED_RUNTIME_ENV_FIELD_NUMBER: _ClassVar[int]
        METADATA_FIELD_NUMBER: _ClassVar[int]
        serialized_runtime_env: str
        metadata: _containers.ScalarMap[str, str]
        def __init__(self, serialized_runtime_env: _Optional[str] = ..., metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    DRIVER_PID_FIELD_NUMBER: _ClassVar[int]
    DRIVER_NODE_ID_FIELD_NUMBER: _ClassVar[int]
    ENTRYPOINT_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    job_id: bytes
    driver_pid: int
    driver_node_id: bytes
    entrypoint: str
    config: DriverJobDefinitionEvent.Config
    def __init__(self, job_id: _Optional[bytes] = ..., driver_pid: _Optional[int] = ..., driver_node_id: _Optional[bytes] = ..., entrypoint: _Optional[str] = ..., config: _Optional[_Union[DriverJobDefinitionEvent.Config, _Mapping]] = ...) -> None: ...

class DriverJobLifecycleEvent(_message.Message):
    __slots__ = ("job_id", "state_transitions")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNSPECIFIED: _ClassVar[DriverJobLifecycleEvent.State]
        CREATED: _ClassVar[DriverJobLifecycleEvent.State]
        FINISHED: _ClassVar[DriverJobLifecycleEvent.State]
    UNSPECIFIED: DriverJobLifecycleEvent.State
    CREATED: DriverJobLifecycleEvent.State
    FINISHED: DriverJobLifecycleEvent.State
    class StateTransition(_message.Message):
        __slots__ = ("state", "timestamp")
        STATE_FIELD_NUMBER: _ClassVar[int]
        TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
        state: DriverJobLifecycleEvent.State
        timestamp: _timestamp_pb2.Timestamp
        def __init__(self, state: _Optional[_Union[DriverJobLifecycleEvent.State, str]] = ..., timestamp: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    job_id: bytes
    state_transitions: _containers.RepeatedCompositeFieldContainer[DriverJobLifecycleEvent.StateTransition]
    def __init__(self, job_id: _Optional[bytes] = ..., state_transitions: _Optional[_Iterable[_Union[DriverJobLifecycleEvent.StateTransition, _Mapping]]] = ...) -> None: ...

class NodeDefinitionEvent(_message.Message):
    __slots__ = ("node_id", "node_ip_address", "labels", "start_timestamp", "hostname", "node_name", "instance_id", "instance_type_name")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    NODE_IP_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    START_TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    HOSTNAME_FIELD_NUMBER: _ClassVar[int]
    NODE_NAME_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_ID_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_TYPE_NAME_FIELD_NUMBER: _ClassVar[int]
    node_id: bytes
    node_ip_address: str
    labels: _containers.ScalarMap[str, str]
    start_timestamp: _timestamp_pb2.Timestamp
    hostname: str
    node_name: str
    instance_id: str
    instance_type_name: str
    def __init__(self, node_id: _Optional[bytes] = ..., node_ip_address: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., start_timestamp: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., hostname: _Optional[str] = ..., node_name: _Optional[str] = ..., instance_id: _Optional[str] = ..., instance_type_name: _Optional[str] = ...) -> None: ...

class NodeLifecycleEvent(_message.Message):
    __slots__ = ("node_id", "state_transitions")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ALIVE: _ClassVar[NodeLifecycleEvent.State]
        DEAD: _ClassVar[NodeLifecycleEvent.State]
    ALIVE: NodeLifecycleEvent.State
    DEAD: NodeLifecycleEvent.State
    class AliveSubState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNSPECIFIED: _ClassVar[NodeLifecycleEvent.AliveSubState]
        DRAINING: _ClassVar[NodeLifecycleEvent.AliveSubState]
    UNSPECIFIED: NodeLifecycleEvent.AliveSubState
    DRAINING: NodeLifecycleEvent.AliveSubState
    class StateTransition(_message.Message):
        __slots__ = ("state", "timestamp", "resources", "death_info", "alive_sub_state")
        class ResourcesEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: float
            def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
        STATE_FIELD_NUMBER: _ClassVar[int]
        TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
        RESOURCES_FIELD_NUMBER: _ClassVar[int]
        DEATH_INFO_FIELD_NUMBER: _ClassVar[int]
        ALIVE_SUB_STATE_FIELD_NUMBER: _ClassVar[int]
        state: NodeLifecycleEvent.State
        timestamp: _timestamp_pb2.Timestamp
        resources: _containers.ScalarMap[str, float]
        death_info: _common_pb2.NodeDeathInfo
        alive_sub_state: NodeLifecycleEvent.AliveSubState
        def __init__(self, state: _Optional[_Union[NodeLifecycleEvent.State, str]] = ..., timestamp: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., resources: _Optional[_Mapping[str, float]] = ..., death_info: _Optional[_Union[_common_pb2.NodeDeathInfo, _Mapping]] = ..., alive_sub_state: _Optional[_Union[NodeLifecycleEvent.AliveSubState, str]] = ...) -> None: ...
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    node_id: bytes
    state_transitions: _containers.RepeatedCompositeFieldContainer[NodeLifecycleEvent.StateTransition]
    def __init__(self, node_id: _Optional[bytes] = ..., state_transitions: _Optional[_Iterable[_Union[NodeLifecycleEvent.StateTransition, _Mapping]]] = ...) -> None: ...

class WorkerDefinitionEvent(_message.Message):
    __slots__ = ("worker_id", "node_id", "worker_type", "pid")
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    WORKER_TYPE_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    worker_id: bytes
    node_id: bytes
    worker_type: _common_pb2.WorkerType
    pid: int
    def __init__(self, worker_id: _Optional[bytes] = ..., node_id: _Optional[bytes] = ..., worker_type: _Optional[_Union[_common_pb2.WorkerType, str]] = ..., pid: _Optional[int] = ...) -> None: ...

class WorkerLifecycleEvent(_message.Message):
    __slots__ = ("worker_id", "job_id", "state_transitions")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ALIVE: _ClassVar[WorkerLifecycleEvent.State]
        DEAD: _ClassVar[WorkerLifecycleEvent.State]
    ALIVE: WorkerLifecycleEvent.State
    DEAD: WorkerLifecycleEvent.State
    class DeathInfo(_message.Message):
        __slots__ = ("exit_type", "exit_detail", "memory_used_bytes")
        EXIT_TYPE_FIELD_NUMBER: _ClassVar[int]
        EXIT_DETAIL_FIELD_NUMBER: _ClassVar[int]
        MEMORY_USED_BYTES_FIELD_NUMBER: _ClassVar[int]
        exit_type: _common_pb2.WorkerExitType
        exit_detail: str
        memory_used_bytes: int
        def __init__(self, exit_type: _Optional[_Union[_common_pb2.WorkerExitType, str]] = ..., exit_detail: _Optional[str] = ..., memory_used_bytes: _Optional[int] = ...) -> None: ...
    class StateTransition(_message.Message):
        __slots__ = ("state", "timestamp", "worker_launch_time_ms", "worker_launched_time_ms", "start_time_ms", "end_time_ms", "death_info")
        STATE_FIELD_NUMBER: _ClassVar[int]
        TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
        WORKER_LAUNCH_TIME_MS_FIELD_NUMBER: _ClassVar[int]
        WORKER_LAUNCHED_TIME_MS_FIELD_NUMBER: _ClassVar[int]
        START_TIME_MS_FIELD_NUMBER: _ClassVar[int]
        END_TIME_MS_FIELD_NUMBER: _ClassVar[int]
        DEATH_INFO_FIELD_NUMBER: _ClassVar[int]
        state: WorkerLifecycleEvent.State
        timestamp: _timestamp_pb2.Timestamp
        worker_launch_time_ms: int
        worker_launched_time_ms: int
        start_time_ms: int
        end_time_ms: int
        death_info: WorkerLifecycleEvent.DeathInfo
        def __init__(self, state: _Optional[_Union[WorkerLifecycleEvent.State, str]] = ..., timestamp: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., worker_launch_time_ms: _Optional[int] = ..., worker_launched_time_ms: _Optional[int] = ..., start_time_ms: _Optional[int] = ..., end_time_ms: _Optional[int] = ..., death_info: _Optional[_Union[WorkerLifecycleEvent.DeathInfo, _Mapping]] = ...) -> None: ...
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    worker_id: bytes
    job_id: bytes
    state_transitions: _containers.RepeatedCompositeFieldContainer[WorkerLifecycleEvent.StateTransition]
    def __init__(self, worker_id: _Optional[bytes] = ..., job_id: _Optional[bytes] = ..., state_transitions: _Optional[_Iterable[_Union[WorkerLifecycleEvent.StateTransition, _Mapping]]] = ...) -> None: ...

class RayEvent(_message.Message):
    __slots__ = ("event_id", "source_type", "event_type", "timestamp", "severity", "session_name", "driver_job_definition_event", "driver_job_lifecycle_event", "node_definition_event", "node_lifecycle_event", "actor_definition_event", "actor_lifecycle_event", "node_id", "worker_lifecycle_event", "worker_definition_event")
    class SourceType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        SOURCE_TYPE_UNSPECIFIED: _ClassVar[RayEvent.SourceType]
        GCS: _ClassVar[RayEvent.SourceType]
    SOURCE_TYPE_UNSPECIFIED: RayEvent.SourceType
    GCS: RayEvent.SourceType
    class EventType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        EVENT_TYPE_UNSPECIFIED: _ClassVar[RayEvent.EventType]
        DRIVER_JOB_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        DRIVER_JOB_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        NODE_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        NODE_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        ACTOR_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        ACTOR_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        WORKER_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        WORKER_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
    EVENT_TYPE_UNSPECIFIED: RayEvent.EventType
    DRIVER_JOB_DEFINITION_EVENT: RayEvent.EventType
    DRIVER_JOB_LIFECYCLE_EVENT: RayEvent.EventType
    NODE_DEFINITION_EVENT: RayEvent.EventType
    NODE_LIFECYCLE_EVENT: RayEvent.EventType
    ACTOR_DEFINITION_EVENT: RayEvent.EventType
    ACTOR_LIFECYCLE_EVENT: RayEvent.EventType
    WORKER_LIFECYCLE_EVENT: RayEvent.EventType
    WORKER_DEFINITION_EVENT: RayEvent.EventType
    class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        EVENT_SEVERITY_UNSPECIFIED: _ClassVar[RayEvent.Severity]
        INFO: _ClassVar[RayEvent.Severity]
    EVENT_SEVERITY_UNSPECIFIED: RayEvent.Severity
    INFO: RayEvent.Severity
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_TYPE_FIELD_NUMBER: _ClassVar[int]
    EVENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    SESSION_NAME_FIELD_NUMBER: _ClassVar[int]
    DRIVER_JOB_DEFINITION_EVENT_FIELD_NUMBER: _ClassVar[int]
    DRIVER_JOB_LIFECYCLE_EVENT_FIELD_NUMBER: _ClassVar[int]
    NODE_DEFINITION_EVENT_FIELD_NUMBER: _ClassVar[int]
    NODE_LIFECYCLE_EVENT_FIELD_NUMBER: _ClassVar[int]
    ACTOR_DEFINITION_EVENT_FIELD_NUMBER: _ClassVar[int]
    ACTOR_LIFECYCLE_EVENT_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    WORKER_LIFECYCLE_EVENT_FIELD_NUMBER: _ClassVar[int]
    WORKER_DEFINITION_EVENT_FIELD_NUMBER: _ClassVar[int]
    event_id: bytes
    source_type: RayEvent.SourceType
    event_type: RayEvent.EventType
    timestamp: _timestamp_pb2.Timestamp
    severity: RayEvent.Severity
    session_name: str
    driver_job_definition_event: DriverJobDefinitionEvent
    driver_job_lifecycle_event: DriverJobLifecycleEvent
    node_definition_event: NodeDefinitionEvent
    node_lifecycle_event: NodeLifecycleEvent
    actor_definition_event: ActorDefinitionEvent
    actor_lifecycle_event: ActorLifecycleEvent
    node_id: bytes
    worker_lifecycle_event: WorkerLifecycleEvent
    worker_definition_event: WorkerDefinitionEvent
    def __init__(self, event_id: _Optional[bytes] = ..., source_type: _Optional[_Union[RayEvent.SourceType, str]] = ..., event_type: _Optional[_Union[RayEvent.EventType, str]] = ..., timestamp: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., severity: _Optional[_Union[RayEvent.Severity, str]] = ..., session_name: _Optional[str] = ..., driver_job_definition_event: _Optional[_Union[DriverJobDefinitionEvent, _Mapping]] = ..., driver_job_lifecycle_event: _Optional[_Union[DriverJobLifecycleEvent, _Mapping]] = ..., node_definition_event: _Optional[_Union[NodeDefinitionEvent, _Mapping]] = ..., node_lifecycle_event: _Optional[_Union[NodeLifecycleEvent, _Mapping]] = ..., actor_definition_event: _Optional[_Union[ActorDefinitionEvent, _Mapping]] = ..., actor_lifecycle_event: _Optional[_Union[ActorLifecycleEvent, _Mapping]] = ..., node_id: _Optional[bytes] = ..., worker_lifecycle_event: _Optional[_Union[WorkerLifecycleEvent, _Mapping]] = ..., worker_definition_event: _Optional[_Union[WorkerDefinitionEvent, _Mapping]] = ...) -> None: ...
