from gcs.protos import common_pb2 as _common_pb2
from gcs.protos import tasks_pb2 as _tasks_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TaskDefinitionEvent(_message.Message):
    __slots__ = ("task_id", "task_attempt", "task_type", "language", "task_func", "task_name", "required_resources", "job_id", "parent_task_id", "placement_group_id", "ref_ids", "serialized_runtime_env", "call_site", "label_selector", "fallback_strategy", "is_detached_actor")
    class RequiredResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class RefIdsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class LabelSelectorEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    TASK_TYPE_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    TASK_FUNC_FIELD_NUMBER: _ClassVar[int]
    TASK_NAME_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_TASK_ID_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_GROUP_ID_FIELD_NUMBER: _ClassVar[int]
    REF_IDS_FIELD_NUMBER: _ClassVar[int]
    SERIALIZED_RUNTIME_ENV_FIELD_NUMBER: _ClassVar[int]
    CALL_SITE_FIELD_NUMBER: _ClassVar[int]
    LABEL_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    IS_DETACHED_ACTOR_FIELD_NUMBER: _ClassVar[int]
    task_id: bytes
    task_attempt: int
    task_type: _common_pb2.TaskType
    language: _common_pb2.Language
    task_func: _common_pb2.FunctionDescriptor
    task_name: str
    required_resources: _containers.ScalarMap[str, float]
    job_id: bytes
    parent_task_id: bytes
    placement_group_id: bytes
    ref_ids: _containers.ScalarMap[str, bytes]
    serialized_runtime_env: str
    call_site: str
    label_selector: _containers.ScalarMap[str, str]
    fallback_strategy: _common_pb2.FallbackStrategy
    is_detached_actor: bool
    def __init__(self, task_id: _Optional[bytes] = ..., task_attempt: _Optional[int] = ..., task_type: _Optional[_Union[_common_pb2.TaskType, str]] = ..., language: _Optional[_Union[_common_pb2.Language, str]] = ..., task_func: _Optional[_Union[_common_pb2.FunctionDescriptor, _Mapping]] = ..., task_name: _Optional[str] = ..., required_resources: _Optional[_Mapping[str, float]] = ..., job_id: _Optional[bytes] = ..., parent_task_id: _Optional[bytes] = ..., placement_group_id: _Optional[bytes] = ..., ref_ids: _Optional[_Mapping[str, bytes]] = ..., serialized_runtime_env: _Optional[str] = ..., call_site: _Optional[str] = ..., label_selector: _Optional[_Mapping[str, str]] = ..., fallback_strategy: _Optional[_Union[_common_pb2.FallbackStrategy, _Mapping]] = ..., is_detached_actor: bool = ...) -> None: ...

class ActorTaskDefinitionEvent(_message.Message):
    __slots__ = ("task_id", "task_attempt", "language", "actor_func", "actor_task_name", "required_resources", "job_id", "actor_id", "parent_task_id", "placement_group_id", "ref_ids", "serialized_runtime_env", "call_site", "label_selector", "fallback_strategy", "is_detached_actor")
    class RequiredResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class RefIdsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class LabelSelectorEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FUNC_FIELD_NUMBER: _ClassVar[int]
    ACTOR_TASK_NAME_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_TASK_ID_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_GROUP_ID_FIELD_NUMBER: _ClassVar[int]
    REF_IDS_FIELD_NUMBER: _ClassVar[int]
    SERIALIZED_RUNTIME_ENV_FIELD_NUMBER: _ClassVar[int]
    CALL_SITE_FIELD_NUMBER: _ClassVar[int]
    LABEL_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    IS_DETACHED_ACTOR_FIELD_NUMBER: _ClassVar[int]
    task_id: bytes
    task_attempt: int
    language: _common_pb2.Language
    actor_func: _common_pb2.FunctionDescriptor
    actor_task_name: str
    required_resources: _containers.ScalarMap[str, float]
    job_id: bytes
    actor_id: bytes
    parent_task_id: bytes
    placement_group_id: bytes
    ref_ids: _containers.ScalarMap[str, bytes]
    serialized_runtime_env: str
    call_site: str
    label_selector: _containers.ScalarMap[str, str]
    fallback_strategy: _common_pb2.FallbackStrategy
    is_detached_actor: bool
    def __init__(self, task_id: _Optional[bytes] = ..., task_attempt: _Optional[int] = ..., language: _Optional[_Union[_common_pb2.Language, str]] = ..., actor_func: _Optional[_Union[_common_pb2.FunctionDescriptor, _Mapping]] = ..., actor_task_name: _Optional[str] = ..., required_resources: _Optional[_Mapping[str, float]] = ..., job_id: _Optional[bytes] = ..., actor_id: _Optional[bytes] = ..., parent_task_id: _Optional[bytes] = ..., placement_group_id: _Optional[bytes] = ..., ref_ids: _Optional[_Mapping[str, bytes]] = ..., serialized_runtime_env: _Optional[str] = ..., call_site: _Optional[str] = ..., label_selector: _Optional[_Mapping[str, str]] = ..., fallback_strategy: _Optional[_Union[_common_pb2.FallbackStrategy, _Mapping]] = ..., is_detached_actor: bool = ...) -> None: ...

class TaskLifecycleEvent(_message.Message):
    __slots__ = ("task_id", "task_attempt", "state_transitions", "ray_error_info", "node_id", "worker_id", "worker_pid", "job_id", "is_debugger_paused", "actor_repr_name", "task_log_info")
    class StateTransition(_message.Message):
        __slots__ = ("state", "timestamp")
        STATE_FIELD_NUMBER: _ClassVar[int]
        TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
        state: _common_pb2.TaskStatus
        timestamp: _timestamp_pb2.Timestamp
        def __init__(self, state: _Optional[_Union[_common_pb2.TaskStatus, str]] = ..., timestamp: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...
    class TaskLogInfo(_message.Message):
        __slots__ = ("stdout_file", "stderr_file", "stdout_start", "stdout_end", "stderr_start", "stderr_end")
        STDOUT_FILE_FIELD_NUMBER: _ClassVar[int]
        STDERR_FILE_FIELD_NUMBER: _ClassVar[int]
        STDOUT_START_FIELD_NUMBER: _ClassVar[int]
        STDOUT_END_FIELD_NUMBER: _ClassVar[int]
        STDERR_START_FIELD_NUMBER: _ClassVar[int]
        STDERR_END_FIELD_NUMBER: _ClassVar[int]
        stdout_file: str
        stderr_file: str
        stdout_start: int
        stdout_end: int
        stderr_start: int
        stderr_end: int
        def __init__(self, stdout_file: _Optional[str] = ..., stderr_file: _Optional[str] = ..., stdout_start: _Optional[int] = ..., stdout_end: _Optional[int] = ..., stderr_start: _Optional[int] = ..., stderr_end: _Optional[int] = ...) -> None: ...
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    STATE_TRANSITIONS_FIELD_NUMBER: _ClassVar[int]
    RAY_ERROR_INFO_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    WORKER_PID_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    IS_DEBUGGER_PAUSED_FIELD_NUMBER: _ClassVar[int]
    ACTOR_REPR_NAME_FIELD_NUMBER: _ClassVar[int]
    TASK_LOG_INFO_FIELD_NUMBER: _ClassVar[int]
    task_id: bytes
    task_attempt: int
    state_transitions: _containers.RepeatedCompositeFieldContainer[TaskLifecycleEvent.StateTransition]
    ray_error_info: _tasks_pb2.RayErrorInfo
    node_id: bytes
    worker_id: bytes
    worker_pid: int
    job_id: bytes
    is_debugger_paused: bool
    actor_repr_name: str
    task_log_info: TaskLifecycleEvent.TaskLogInfo
    def __init__(self, task_id: _Optional[bytes] = ..., task_attempt: _Optional[int] = ..., state_transitions: _Optional[_Iterable[_Union[TaskLifecycleEvent.StateTransition, _Mapping]]] = ..., ray_error_info: _Optional[_Union[_tasks_pb2.RayErrorInfo, _Mapping]] = ..., node_id: _Optional[bytes] = ..., worker_id: _Optional[bytes] = ..., worker_pid: _Optional[int] = ..., job_id: _Optional[bytes] = ..., is_debugger_paused: bool = ..., actor_repr_name: _Optional[str] = ..., task_log_info: _Optional[_Union[TaskLifecycleEvent.TaskLogInfo, _Mapping]] = ...) -> None: ...

class TaskProfileEvents(_message.Message):
    __slots__ = ("task_id", "attempt_number", "job_id", "profile_events")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_NUMBER_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    PROFILE_EVENTS_FIELD_NUMBER: _ClassVar[int]
    task_id: bytes
    attempt_number: int
    job_id: bytes
    profile_events: _tasks_pb2.ProfileEvents
    def __init__(self, task_id: _Optional[bytes] = ..., attempt_number: _Optional[int] = ..., job_id: _Optional[bytes] = ..., profile_events: _Optional[_Union[_tasks_pb2.ProfileEvents, _Mapping]] = ...) -> None: ...

class RayEvent(_message.Message):
    __slots__ = ("event_type", "task_definition_event", "task_lifecycle_event", "actor_task_definition_event", "task_profile_events")
    class EventType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        EVENT_TYPE_UNSPECIFIED: _ClassVar[RayEvent.EventType]
        TASK_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        TASK_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        ACTOR_TASK_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        TASK_PROFILE_EVENT: _ClassVar[RayEvent.EventType]
        DRIVER_JOB_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        DRIVER_JOB_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        NODE_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        NODE_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        ACTOR_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        ACTOR_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        PLACEMENT_GROUP_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        PLACEMENT_GROUP_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        SUBMISSION_JOB_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
        SUBMISSION_JOB_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        PLATFORM_EVENT: _ClassVar[RayEvent.EventType]
        WORKER_LIFECYCLE_EVENT: _ClassVar[RayEvent.EventType]
        WORKER_DEFINITION_EVENT: _ClassVar[RayEvent.EventType]
    EVENT_TYPE_UNSPECIFIED: RayEvent.EventType
    TASK_DEFINITION_EVENT: RayEvent.EventType
    TASK_LIFECYCLE_EVENT: RayEvent.EventType
    ACTOR_TASK_DEFINITION_EVENT: RayEvent.EventType
    TASK_PROFILE_EVENT: RayEvent.EventType
    DRIVER_JOB_DEFINITION_EVENT: RayEvent.EventType
    DRIVER_JOB_LIFECYCLE_EVENT: RayEvent.EventType
    NODE_DEFINITION_EVENT: RayEvent.EventType
    NODE_LIFECYCLE_EVENT: RayEvent.EventType
    ACTOR_DEFINITION_EVENT: RayEvent.EventType
    ACTOR_LIFECYCLE_EVENT: RayEvent.EventType
    PLACEMENT_GROUP_DEFINITION_EVENT: RayEvent.EventType
    PLACEMENT_GROUP_LIFECYCLE_EVENT: RayEvent.EventType
    SUBMISSION_JOB_DEFINITION_EVENT: RayEvent.EventType
    SUBMISSION_JOB_LIFECYCLE_EVENT: RayEvent.EventType
    PLATFORM_EVENT: RayEvent.EventType
    WORKER_LIFECYCLE_EVENT: RayEvent.EventType
    WORKER_DEFINITION_EVENT: RayEvent.EventType
    EVENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    TASK_DEFINITION_EVENT_FIELD_NUMBER: _ClassVar[int]
    TASK_LIFECYCLE_EVENT_FIELD_NUMBER: _ClassVar[int]
    ACTOR_TASK_DEFINITION_EVENT_FIELD_NUMBER: _ClassVar[int]
    TASK_PROFILE_EVENTS_FIELD_NUMBER: _ClassVar[int]
    event_type: RayEvent.EventType
    task_definition_event: TaskDefinitionEvent
    task_lifecycle_event: TaskLifecycleEvent
    actor_task_definition_event: ActorTaskDefinitionEvent
    task_profile_events: TaskProfileEvents
    def __init__(self, event_type: _Optional[_Union[RayEvent.EventType, str]] = ..., task_definition_event: _Optional[_Union[TaskDefinitionEvent, _Mapping]] = ..., task_lifecycle_event: _Optional[_Union[TaskLifecycleEvent, _Mapping]] = ..., actor_task_definition_event: _Optional[_Union[ActorTaskDefinitionEvent, _Mapping]] = ..., task_profile_events: _Optional[_Union[TaskProfileEvents, _Mapping]] = ...) -> None: ...

class TaskEventsMetadata(_message.Message):
    __slots__ = ("dropped_task_attempts",)
    DROPPED_TASK_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    dropped_task_attempts: _containers.RepeatedCompositeFieldContainer[_tasks_pb2.TaskAttempt]
    def __init__(self, dropped_task_attempts: _Optional[_Iterable[_Union[_tasks_pb2.TaskAttempt, _Mapping]]] = ...) -> None: ...

class RayEventsData(_message.Message):
    __slots__ = ("events", "task_events_metadata")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    TASK_EVENTS_METADATA_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[RayEvent]
    task_events_metadata: TaskEventsMetadata
    def __init__(self, events: _Optional[_Iterable[_Union[RayEvent, _Mapping]]] = ..., task_events_metadata: _Optional[_Union[TaskEventsMetadata, _Mapping]] = ...) -> None: ...

class AddEventsRequest(_message.Message):
    __slots__ = ("events_data",)
    EVENTS_DATA_FIELD_NUMBER: _ClassVar[int]
    events_data: RayEventsData
    def __init__(self, events_data: _Optional[_Union[RayEventsData, _Mapping]] = ...) -> None: ...
