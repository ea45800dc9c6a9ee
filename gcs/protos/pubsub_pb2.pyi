from gcs.protos import actors_pb2 as _actors_pb2
from gcs.protos import common_pb2 as _common_pb2
from gcs.protos import jobs_pb2 as _jobs_pb2
from gcs.protos import nodes_pb2 as _nodes_pb2
from gcs.protos import workers_pb2 as _workers_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ChannelType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NOT_A_GCS_CHANNEL: _ClassVar[ChannelType]
    GCS_ACTOR_CHANNEL: _ClassVar[ChannelType]
    GCS_JOB_CHANNEL: _ClassVar[ChannelType]
    GCS_NODE_INFO_CHANNEL: _ClassVar[ChannelType]
    GCS_WORKER_DELTA_CHANNEL: _ClassVar[ChannelType]
    RAY_ERROR_INFO_CHANNEL: _ClassVar[ChannelType]
    RAY_LOG_CHANNEL: _ClassVar[ChannelType]
    RAY_NODE_RESOURCE_USAGE_CHANNEL: _ClassVar[ChannelType]
    GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL: _ClassVar[ChannelType]
NOT_A_GCS_CHANNEL: ChannelType
GCS_ACTOR_CHANNEL: ChannelType
GCS_JOB_CHANNEL: ChannelType
GCS_NODE_INFO_CHANNEL: ChannelType
GCS_WORKER_DELTA_CHANNEL: ChannelType
RAY_ERROR_INFO_CHANNEL: ChannelType
RAY_LOG_CHANNEL: ChannelType
RAY_NODE_RESOURCE_USAGE_CHANNEL: ChannelType
GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL: ChannelType

class ErrorTableData(_message.Message):
    __slots__ = ("job_id", "type", "error_message", "timestamp")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ERROR_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    job_id: bytes
    type: str
    error_message: str
    timestamp: float
    def __init__(self, job_id: _Optional[bytes] = ..., type: _Optional[str] = ..., error_message: _Optional[str] = ..., timestamp: _Optional[float] = ...) -> None: ...

class LogBatch(_message.Message):
    __slots__ = ("ip", "pid", "job_id", "is_error", "lines", "actor_name", "task_name")
    IP_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    IS_ERROR_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    ACTOR_NAME_FIELD_NUMBER: _ClassVar[int]
    TASK_NAME_FIELD_NUMBER: _ClassVar[int]
    ip: str
    pid: str
    job_id: str
    is_error: bool
    lines: _containers.RepeatedScalarFieldContainer[str]
    actor_name: str
    task_name: str
    def __init__(self, ip: _Optional[str] = ..., pid: _Optional[str] = ..., job_id: _Optional[str] = ..., is_error: bool = ..., lines: _Optional[_Iterable[str]] = ..., actor_name: _Optional[str] = ..., task_name: _Optional[str] = ...) -> None: ...

class NodeResourceUsage(_message.Message):
    __slots__ = ("json",)
    JSON_FIELD_NUMBER: _ClassVar[int]
    json: str
    def __init__(self, json: _Optional[str] = ...) -> None: ...

class PubMessage(_message.Message):
    __slots__ = ("channel_type", "key_id", "actor_message", "job_message", "node_info_message", "worker_delta_message", "error_info_message", "log_batch_message", "node_resource_usage_message", "node_address_and_liveness_message", "sequence_id")
    CHANNEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    ACTOR_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    JOB_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NODE_INFO_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    WORKER_DELTA_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    ERROR_INFO_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    LOG_BATCH_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NODE_RESOURCE_USAGE_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NODE_ADDRESS_AND_LIVENESS_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_ID_FIELD_NUMBER: _ClassVar[int]
    channel_type: ChannelType
    key_id: bytes
    actor_message: _actors_pb2.ActorTableData
    job_message: _jobs_pb2.JobTableData
    node_info_message: _nodes_pb2.GcsNodeInfo
    worker_delta_message: _workers_pb2.WorkerDeltaData
    error_info_message: ErrorTableData
    log_batch_message: LogBatch
    node_resource_usage_message: NodeResourceUsage
    node_address_and_liveness_message: _nodes_pb2.GcsNodeAddressAndLiveness
    sequence_id: int
    def __init__(self, channel_type: _Optional[_Union[ChannelType, str]] = ..., key_id: _Optional[bytes] = ..., actor_message: _Optional[_Union[_actors_pb2.ActorTableData, _Mapping]] = ..., job_message: _Optional[_Union[_jobs_pb2.JobTableData, _Mapping]] = ..., node_info_message: _Optional[_Union[_nodes_pb2.GcsNodeInfo, _Mapping]] = ..., worker_delta_message: _Optional[_Union[_workers_pb2.WorkerDeltaData, _Mapping]] = ..., error_info_message: _Optional[_Union[ErrorTableData, _Mapping]] = ..., log_batch_message: _Optional[_Union[LogBatch, _Mapping]] = ..., node_resource_usage_message: _Optional[_Union[NodeResourceUsage, _Mapping]] = ..., node_address_and_liveness_message: _Optional[_Union[_nodes_pb2.GcsNodeAddressAndLiveness, _Mapping]] = ..., sequence_id: _Optional[int] = ...) -> None: ...

class Command(_message.Message):
    __slots__ = ("channel_type", "key_id", "unsubscribe_message", "subscribe_message")
    CHANNEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    UNSUBSCRIBE_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIBE_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    channel_type: ChannelType
    key_id: bytes
    unsubscribe_message: bytes
    subscribe_message: bytes
    def __init__(self, channel_type: _Optional[_Union[ChannelType, str]] = ..., key_id: _Optional[bytes] = ..., unsubscribe_message: _Optional[bytes] = ..., subscribe_message: _Optional[bytes] = ...) -> None: ...

class GcsPublishRequest(_message.Message):
    __slots__ = ("pub_messages",)
    PUB_MESSAGES_FIELD_NUMBER: _ClassVar[int]
    pub_messages: _containers.RepeatedCompositeFieldContainer[PubMessage]
    def __init__(self, pub_messages: _Optional[_Iterable[_Union[PubMessage, _Mapping]]] = ...) -> None: ...

class GcsPublishReply(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: _common_pb2.GcsStatus
    def __init__(self, status: _Optional[_Union[_common_pb2.GcsStatus, _Mapping]] = ...) -> None: ...

class GcsSubscriberCommandBatchRequest(_message.Message):
    __slots__ = ("subscriber_id", "commands", "sender_id")
    SUBSCRIBER_ID_FIELD_NUMBER: _ClassVar[int]
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    SENDER_ID_FIELD_NUMBER: _ClassVar[int]
    subscriber_id: bytes
    commands: _containers.RepeatedCompositeFieldContainer[Command]
    sender_id: bytes
    def __init__(self, subscriber_id: _Optional[bytes] = ..., commands: _Optional[_Iterable[_Union[Command, _Mapping]]] = ..., sender_id: _Optional[bytes] = ...) -> None: ...

class ReportJobErrorRequest(_message.Message):
    __slots__ = ("job_error",)
    JOB_ERROR_FIELD_NUMBER: _ClassVar[int]
    job_error: ErrorTableData
    def __init__(self, job_error: _Optional[_Union[ErrorTableData, _Mapping]] = ...) -> None: ...

class GcsSubscriberPollRequest(_message.Message):
    __slots__ = ("subscriber_id", "max_processed_sequence_id", "publisher_id")
    SUBSCRIBER_ID_FIELD_NUMBER: _ClassVar[int]
    MAX_PROCESSED_SEQUENCE_ID_FIELD_NUMBER: _ClassVar[int]
    PUBLISHER_ID_FIELD_NUMBER: _ClassVar[int]
    subscriber_id: bytes
    max_processed_sequence_id: int
    publisher_id: bytes
    def __init__(self, subscriber_id: _Optional[bytes] = ..., max_processed_sequence_id: _Optional[int] = ..., publisher_id: _Optional[bytes] = ...) -> None: ...

class GcsSubscriberPollReply(_message.Message):
    __slots__ = ("pub_messages", "publisher_id", "status")
    PUB_MESSAGES_FIELD_NUMBER: _ClassVar[int]
    PUBLISHER_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    pub_messages: _containers.RepeatedCompositeFieldContainer[PubMessage]
    publisher_id: bytes
    status: _common_pb2.GcsStatus
    def __init__(self, pub_messages: _Optional[_Iterable[_Union[PubMessage, _Mapping]]] = ..., publisher_id: _Optional[bytes] = ..., status: _Optional[_Union[_common_pb2.GcsStatus, _Mapping]] = ...) -> None: ...
