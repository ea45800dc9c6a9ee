from gcs.protos import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class WorkerTableData(_message.Message):
    __slots__ = ("is_alive", "worker_address", "timestamp", "worker_type", "worker_info", "creation_task_exception", "exit_type", "exit_detail", "pid", "start_time_ms", "end_time_ms", "worker_launch_time_ms", "worker_launched_time_ms", "debugger_port", "num_paused_threads", "memory_used_bytes_at_death", "job_id")
    class WorkerInfoEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    IS_ALIVE_FIELD_NUMBER: _ClassVar[int]
    WORKER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    WORKER_TYPE_FIELD_NUMBER: _ClassVar[int]
    WORKER_INFO_FIELD_NUMBER: _ClassVar[int]
    CREATION_TASK_EXCEPTION_FIELD_NUMBER: _ClassVar[int]
    EXIT_TYPE_FIELD_NUMBER: _ClassVar[int]
    EXIT_DETAIL_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    START_TIME_MS_FIELD_NUMBER: _ClassVar[int]
    END_TIME_MS_FIELD_NUMBER: _ClassVar[int]
    WORKER_LAUNCH_TIME_MS_FIELD_NUMBER: _ClassVar[int]
    WORKER_LAUNCHED_TIME_MS_FIELD_NUMBER: _ClassVar[int]
    DEBUGGER_PORT_FIELD_NUMBER: _ClassVar[int]
    NUM_PAUSED_THREADS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_BYTES_AT_DEATH_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    is_alive: bool
    worker_address: _common_pb2.Address
    timestamp: int
    worker_type: _common_pb2.WorkerType
    worker_info: _containers.ScalarMap[str, bytes]
    creation_task_exception: _common_pb2.RayException
    exit_type: _common_pb2.WorkerExitType
    exit_detail: str
    pid: int
    start_time_ms: int
    end_time_ms: int
    worker_launch_time_ms: int
    worker_launched_time_ms: int
    debugger_port: int
    num_paused_threads: int
    memory_used_bytes_at_death: int
    job_id: bytes
    def __init__(self, is_alive: bool = ..., worker_address: _Optional[_Union[_common_pb2.Address, _Mapping]] = ..., timestamp: _Optional[int] = ..., worker_type: _Optional[_Union[_common_pb2.WorkerType, str]] = ..., worker_info: _Optional[_Mapping[str, bytes]] = ..., creation_task_exception: _Optional[_Union[_common_pb2.RayException, _Mapping]] = ..., exit_type: _Optional[_Union[_common_pb2.WorkerExitType, str]] = ..., exit_detail: _Optional[str] = ..., pid: _Optional[int] = ..., start_time_ms: _Optional[int] = ..., end_time_ms: _Optional[int] = ..., worker_launch_time_ms: _Optional[int] = ..., worker_launched_time_ms: _Optional[int] = ..., debugger_port: _Optional[int] = ..., num_paused_threads: _Optional[int] = ..., memory_used_bytes_at_death: _Optional[int] = ..., job_id: _Optional[bytes] = ...) -> None: ...

class WorkerDeltaData(_message.Message):
    __slots__ = ("node_id", "worker_id")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    node_id: bytes
    worker_id: bytes
    def __init__(self, node_id: _Optional[bytes] = ..., worker_id: _Optional[bytes] = ...) -> None: ...

class AddWorkerInfoRequest(_message.Message):
    __slots__ = ("worker_data",)
    WORKER_DATA_FIELD_NUMBER: _ClassVar[int]
    worker_data: WorkerTableData
    def __init__(self, worker_data: _Optional[_Union[WorkerTableData, _Mapping]] = ...) -> None: ...

class ReportWorkerFailureRequest(_message.Message):
    __slots__ = ("worker_failure",)
    WORKER_FAILURE_FIELD_NUMBER: _ClassVar[int]
    worker_failure: WorkerTableData
    def __init__(self, worker_failure: _Optional[_Union[WorkerTableData, _Mapping]] = ...) -> None: ...

class UpdateWorkerDebuggerPortRequest(_message.Message):
    __slots__ = ("worker_id", "debugger_port")
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    DEBUGGER_PORT_FIELD_NUMBER: _ClassVar[int]
    worker_id: bytes
    debugger_port: int
    def __init__(self, worker_id: _Optional[bytes] = ..., debugger_port: _Optional[int] = ...) -> None: ...

class UpdateWorkerNumPausedThreadsRequest(_message.Message):
    __slots__ = ("worker_id", "num_paused_threads_delta")
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    NUM_PAUSED_THREADS_DELTA_FIELD_NUMBER: _ClassVar[int]
    worker_id: bytes
    num_paused_threads_delta: int
    def __init__(self, worker_id: _Optional[bytes] = ..., num_paused_threads_delta: _Optional[int] = ...) -> None: ...

class GetWorkerInfoRequest(_message.Message):
    __slots__ = ("worker_id",)
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    worker_id: bytes
    def __init__(self, worker_id: _Optional[bytes] = ...) -> None: ...

class GetWorkerInfoReply(_message.Message):
    __slots__ = ("status", "worker_table_data")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    WORKER_TABLE_DATA_FIELD_NUMBER: _ClassVar[int]
    status: _common_pb2.GcsStatus
    worker_table_data: WorkerTableData
    def __init__(self, status: _Optional[_Union[_common_pb2.GcsStatus, _Mapping]] = ..., worker_table_data: _Optional[_Union[WorkerTableData, _Mapping]] = ...) -> None: ...

class GetAllWorkerInfoRequest(_message.Message):
    __slots__ = ("limit", "filters")
    class Filters(_message.Message):
        __slots__ = ("exist_paused_threads", "is_alive")
        EXIST_PAUSED_THREADS_FIELD_NUMBER: _ClassVar[int]
        IS_ALIVE_FIELD_NUMBER: _ClassVar[int]
        exist_paused_threads: bool
        is_alive: bool
        def __init__(self, exist_paused_threads: bool = ..., is_alive: bool = ...) -> None: ...
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    limit: int
    filters: GetAllWorkerInfoRequest.Filters
    def __init__(self, limit: _Optional[int] = ..., filters: _Optional[_Union[GetAllWorkerInfoRequest.Filters, _Mapping]] = ...) -> None: ...

class GetAllWorkerInfoReply(_message.Message):
    __slots__ = ("status", "worker_table_data", "total", "num_filtered")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    WORKER_TABLE_DATA_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    NUM_FILTERED_FIELD_NUMBER: _ClassVar[int]
    status: _common_pb2.GcsStatus
    worker_table_data: _containers.RepeatedCompositeFieldContainer[WorkerTableData]
    total: int
    num_filtered: int
    def __init__(self, status: _Optional[_Union[_common_pb2.GcsStatus, _Mapping]] = ..., worker_table_data: _Optional[_Iterable[_Union[WorkerTableData, _Mapping]]] = ..., total: _Optional[int] = ..., num_filtered: _Optional[int] = ...) -> None: ...
