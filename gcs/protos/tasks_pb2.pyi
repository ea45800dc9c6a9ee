from gcs.protos import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FilterPredicate(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EQUAL: _ClassVar[FilterPredicate]
    NOT_EQUAL: _ClassVar[FilterPredicate]
EQUAL: FilterPredicate
NOT_EQUAL: FilterPredicate

class ActorUnavailableContext(_message.Message):
    __slots__ = ("actor_id",)
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    actor_id: bytes
    def __init__(self, actor_id: _Optional[bytes] = ...) -> None: ...

class RayErrorInfo(_message.Message):
    __slots__ = ("actor_died_error", "runtime_env_setup_failed_error", "actor_unavailable_error", "error_message", "error_type")
    ACTOR_DIED_ERROR_FIELD_NUMBER: _ClassVar[int]
    RUNTIME_ENV_SETUP_FAILED_ERROR_FIELD_NUMBER: _ClassVar[int]
    ACTOR_UNAVAILABLE_ERROR_FIELD_NUMBER: _ClassVar[int]
    ERROR_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    ERROR_TYPE_FIELD_NUMBER: _ClassVar[int]
    actor_died_error: _common_pb2.ActorDeathCause
    runtime_env_setup_failed_error: _common_pb2.RuntimeEnvFailedContext
    actor_unavailable_error: ActorUnavailableContext
    error_message: str
    error_type: _common_pb2.ErrorType
    def __init__(self, actor_died_error: _Optional[_Union[_common_pb2.ActorDeathCause, _Mapping]] = ..., runtime_env_setup_failed_error: _Optional[_Union[_common_pb2.RuntimeEnvFailedContext, _Mapping]] = ..., actor_unavailable_error: _Optional[_Union[ActorUnavailableContext, _Mapping]] = ..., error_message: _Optional[str] = ..., error_type: _Optional[_Union[_common_pb2.ErrorType, str]] = ...) -> None: ...

class TaskInfoEntry(_message.Message):
    __slots__ = ("type", "name", "language", "func_or_class_name", "scheduling_state", "job_id", "task_id", "parent_task_id", "required_resources", "runtime_env_info", "node_id", "actor_id", "placement_group_id", "call_site", "label_selector", "fallback_strategy", "is_detached_actor")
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
    TYPE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    FUNC_OR_CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    SCHEDULING_STATE_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_TASK_ID_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RUNTIME_ENV_INFO_FIELD_NUMBER: _ClassVar[int]
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_GROUP_ID_FIELD_NUMBER: _ClassVar[int]
    CALL_SITE_FIELD_NUMBER: _ClassVar[int]
    LABEL_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    IS_DETACHED_ACTOR_FIELD_NUMBER: _ClassVar[int]
    type: _common_pb2.TaskType
    name: str
    language: _common_pb2.Language
    func_or_class_name: str
    scheduling_state: _common_pb2.TaskStatus
    job_id: bytes
    task_id: bytes
    parent_task_id: bytes
    required_resources: _containers.ScalarMap[str, float]
    runtime_env_info: _common_pb2.RuntimeEnvInfo
    node_id: bytes
    actor_id: bytes
    placement_group_id: bytes
    call_site: str
    label_selector: _containers.ScalarMap[str, str]
    fallback_strategy: _common_pb2.FallbackStrategy
    is_detached_actor: bool
    def __init__(self, type: _Optional[_Union[_common_pb2.TaskType, str]] = ..., name: _Optional[str] = ..., language: _Optional[_Union[_common_pb2.Language, str]] = ..., func_or_class_name: _Optional[str] = ..., scheduling_state: _Optional[_Union[_common_pb2.TaskStatus, str]] = ..., job_id: _Optional[bytes] = ..., task_id: _Optional[bytes] = ..., parent_task_id: _Optional[bytes] = ..., required_resources: _Optional[_Mapping[str, float]] = ..., runtime_env_info: _Optional[_Union[_common_pb2.RuntimeEnvInfo, _Mapping]] = ..., node_id: _Optional[bytes] = ..., actor_id: _Optional[bytes] = ..., placement_group_id: _Optional[bytes] = ..., call_site: _Optional[str] = ..., label_selector: _Optional[_Mapping[str, str]] = ..., fallback_strategy: _Optional[_Union[_common_pb2.FallbackStrategy, _Mapping]] = ..., is_detached_actor: bool = ...) -> None: ...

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

class TaskStateUpdate(_message.Message):
    __slots__ = ("node_id", "worker_id", "error_info", "task_log_info", "actor_repr_name", "worker_pid", "is_debugger_paused", "state_ts_ns")
    class StateTsNsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    ERROR_INFO_FIELD_NUMBER: _ClassVar[int]
    TASK_LOG_INFO_FIELD_NUMBER: _ClassVar[int]
    ACTOR_REPR_NAME_FIELD_NUMBER: _ClassVar[int]
    WORKER_PID_FIELD_NUMBER: _ClassVar[int]
    IS_DEBUGGER_PAUSED_FIELD_NUMBER: _ClassVar[int]
    STATE_TS_NS_FIELD_NUMBER: _ClassVar[int]
    node_id: bytes
    worker_id: bytes
    error_info: RayErrorInfo
    task_log_info: TaskLogInfo
    actor_repr_name: str
    worker_pid: int
    is_debugger_paused: bool
    state_ts_ns: _containers.ScalarMap[int, int]
    def __init__(self, node_id: _Optional[bytes] = ..., worker_id: _Optional[bytes] = ..., error_info: _Optional[_Union[RayErrorInfo, _Mapping]] = ..., task_log_info: _Optional[_Union[TaskLogInfo, _Mapping]] = ..., actor_repr_name: _Optional[str] = ..., worker_pid: _Optional[int] = ..., is_debugger_paused: bool = ..., state_ts_ns: _Optional[_Mapping[int, int]] = ...) -> None: ...

class ProfileEventEntry(_message.Message):
    __slots__ = ("start_time", "end_time", "extra_data", "event_name")
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    EXTRA_DATA_FIELD_NUMBER: _ClassVar[int]
    EVENT_NAME_FIELD_NUMBER: _ClassVar[int]
    start_time: int
    end_time: int
    extra_data: str
    event_name: str
    def __init__(self, start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., extra_data: _Optional[str] = ..., event_name: _Optional[str] = ...) -> None: ...

class ProfileEvents(_message.Message):
    __slots__ = ("component_type", "component_id", "node_ip_address", "events")
    COMPONENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    COMPONENT_ID_FIELD_NUMBER: _ClassVar[int]
    NODE_IP_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    component_type: str
    component_id: bytes
    node_ip_address: str
    events: _containers.RepeatedCompositeFieldContainer[ProfileEventEntry]
    def __init__(self, component_type: _Optional[str] = ..., component_id: _Optional[bytes] = ..., node_ip_address: _Optional[str] = ..., events: _Optional[_Iterable[_Union[ProfileEventEntry, _Mapping]]] = ...) -> None: ...

class TaskEvents(_message.Message):
    __slots__ = ("task_id", "attempt_number", "task_info", "state_updates", "profile_events", "job_id")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_NUMBER_FIELD_NUMBER: _ClassVar[int]
    TASK_INFO_FIELD_NUMBER: _ClassVar[int]
    STATE_UPDATES_FIELD_NUMBER: _ClassVar[int]
    PROFILE_EVENTS_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    task_id: bytes
    attempt_number: int
    task_info: TaskInfoEntry
    state_updates: TaskStateUpdate
    profile_events: ProfileEvents
    job_id: bytes
    def __init__(self, task_id: _Optional[bytes] = ..., attempt_number: _Optional[int] = ..., task_info: _Optional[_Union[TaskInfoEntry, _Mapping]] = ..., state_updates: _Optional[_Union[TaskStateUpdate, _Mapping]] = ..., profile_events: _Optional[_Union[ProfileEvents, _Mapping]] = ..., job_id: _Optional[bytes] = ...) -> None: ...

class TaskAttempt(_message.Message):
    __slots__ = ("task_id", "attempt_number")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_NUMBER_FIELD_NUMBER: _ClassVar[int]
    task_id: bytes
    attempt_number: int
    def __init__(self, task_id: _Optional[bytes] = ..., attempt_number: _Optional[int] = ...) -> None: ...

class TaskEventData(_message.Message):
    __slots__ = ("events_by_task", "dropped_task_attempts", "num_profile_events_dropped", "job_id")
    EVENTS_BY_TASK_FIELD_NUMBER: _ClassVar[int]
    DROPPED_TASK_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    NUM_PROFILE_EVENTS_DROPPED_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    events_by_task: _containers.RepeatedCompositeFieldContainer[TaskEvents]
    dropped_task_attempts: _containers.RepeatedCompositeFieldContainer[TaskAttempt]
    num_profile_events_dropped: int
    job_id: bytes
    def __init__(self, events_by_task: _Optional[_Iterable[_Union[TaskEvents, _Mapping]]] = ..., dropped_task_attempts: _Optional[_Iterable[_Union[TaskAttempt, _Mapping]]] = ..., num_profile_events_dropped: _Optional[int] = ..., job_id: _Optional[bytes] = ...) -> None: ...

class AddTaskEventDataRequest(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: TaskEventData
    def __init__(self, data: _Optional[_Union[TaskEventData, _Mapping]] = ...) -> None: ...

class GetTaskEventsRequest(_message.Message):
    __slots__ = ("limit", "filters")
    class Filters(_message.Message):
        __slots__ = ("job_filters", "task_filters", "actor_filters", "task_name_filters", "exclude_driver", "state_filters")
        class JobIdFilter(_message.Message):
            __slots__ = ("predicate", "job_id")
            PREDICATE_FIELD_NUMBER: _ClassVar[int]
            JOB_ID_FIELD_NUMBER: _ClassVar[int]
            predicate: FilterPredicate
            job_id: bytes
            def __init__(self, predicate: _Optional[_Union[FilterPredicate, str]] = ..., job_id: _Optional[bytes] = ...) -> None: ...
        class TaskIdFilter(_message.Message):
            __slots__ = ("predicate", "task_id")
            PREDICATE_FIELD_NUMBER: _ClassVar[int]
            TASK_ID_FIELD_NUMBER: _ClassVar[int]
            predicate: FilterPredicate
            task_id: bytes
            def __init__(self, predicate: _Optional[_Union[FilterPredicate, str]] = ..., task_id: _Optional[bytes] = ...) -> None: ...
        class ActorIdFilter(_message.Message):
            __slots__ = ("predicate", "actor_id")
            PREDICATE_FIELD_NUMBER: _ClassVar[int]
            ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
            predicate: FilterPredicate
            actor_id: bytes
            def __init__(self, predicate: _Optional[_Union[FilterPredicate, str]] = ..., actor_id: _Optional[bytes] = ...) -> None: ...
        class TaskNameFilter(_message.Message):
            __slots__ = ("predicate", "task_name")
            PREDICATE_FIELD_NUMBER: _ClassVar[int]
            TASK_NAME_FIELD_NUMBER: _ClassVar[int]
            predicate: FilterPredicate
            task_name: str
            def __init__(self, predicate: _Optional[_Union[FilterPredicate, str]] = ..., task_name: _Optional[str] = ...) -> None: ...
        class StateFilter(_message.Message):
            __slots__ = ("predicate", "state")
            PREDICATE_FIELD_NUMBER: _ClassVar[int]
            STATE_FIELD_NUMBER: _ClassVar[int]
            predicate: FilterPredicate
            state: str
            def __init__(self, predicate: _Optional[_Union[FilterPredicate, str]] = ..., state: _Optional[str] = ...) -> None: ...
        JOB_FILTERS_FIELD_NUMBER: _ClassVar[int]
        TASK_FILTERS_FIELD_NUMBER: _ClassVar[int]
        ACTOR_FILTERS_FIELD_NUMBER: _ClassVar[int]
        TASK_NAME_FILTERS_FIELD_NUMBER: _ClassVar[int]
        EXCLUDE_DRIVER_FIELD_NUMBER: _ClassVar[int]
        STATE_FILTERS_FIELD_NUMBER: _ClassVar[int]
        job_filters: _containers.RepeatedCompositeFieldContainer[GetTaskEventsRequest.Filters.JobIdFilter]
        task_filters: _containers.RepeatedCompositeFieldContainer[GetTaskEventsRequest.Filters.TaskIdFilter]
        actor_filters: _containers.RepeatedCompositeFieldContainer[GetTaskEventsRequest.Filters.ActorIdFilter]
        task_name_filters: _containers.RepeatedCompositeFieldContainer[GetTaskEventsRequest.Filters.TaskNameFilter]
        exclude_driver: bool
        state_filters: _containers.RepeatedCompositeFieldContainer[GetTaskEventsRequest.Filters.StateFilter]
        def __init__(self, job_filters: _Optional[_Iterable[_Union[GetTaskEventsRequest.Filters.JobIdFilter, _Mapping]]] = ..., task_filters: _Optional[_Iterable[_Union[GetTaskEventsRequest.Filters.TaskIdFilter, _Mapping]]] = ..., actor_filters: _Optional[_Iterable[_Union[GetTaskEventsRequest.Filters.ActorIdFilter, _Mapping]]] = ..., task_name_filters: _Optional[_Iterable[_Union[GetTaskEventsRequest.Filters.TaskNameFilter, _Mapping]]] = ..., exclude_driver: bool = ..., state_filters: _Optional[_Iterable[_Union[GetTaskEventsRequest.Filters.StateFilter, _Mapping]]] = ...) -> None: ...
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    limit: int
    filters: GetTaskEventsRequest.Filters
    def __init__(self, limit: _Optional[int] = ..., filters: _Optional[_Union[GetTaskEventsRequest.Filters, _Mapping]] = ...) -> None: ...

class GetTaskEventsReply(_message.Message):
    __slots__ = ("status", "events_by_task", "num_profile_task_events_dropped", "num_status_task_events_dropped", "num_total_stored", "num_filtered_on_gcs", "num_truncated")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_BY_TASK_FIELD_NUMBER: _ClassVar[int]
    NUM_PROFILE_TASK_EVENTS_DROPPED_FIELD_NUMBER: _ClassVar[int]
    NUM_STATUS_TASK_EVENTS_DROPPED_FIELD_NUMBER: _ClassVar[int]
    NUM_TOTAL_STORED_FIELD_NUMBER: _ClassVar[int]
    NUM_FILTERED_ON_GCS_FIELD_NUMBER: _ClassVar[int]
    NUM_TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    status: _common_pb2.GcsStatus
    events_by_task: _containers.RepeatedCompositeFieldContainer[TaskEvents]
    num_profile_task_events_dropped: int
    num_status_task_events_dropped: int
    num_total_stored: int
    num_filtered_on_gcs: int
    num_truncated: int
    def __init__(self, status: _Optional[_Union[_common_pb2.GcsStatus, _Mapping]] = ..., events_by_task: _Optional[_Iterable[_Union[TaskEvents, _Mapping]]] = ..., num_profile_task_events_dropped: _Optional[int] = ..., num_status_task_events_dropped: _Optional[int] = ..., num_total_stored: _Optional[int] = ..., num_filtered_on_gcs: _Optional[int] = ..., num_truncated: _Optional[int] = ...) -> None: ...
