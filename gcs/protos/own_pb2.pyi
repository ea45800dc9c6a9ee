from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Document(_message.Message):
    __slots__ = ("json",)
    JSON_FIELD_NUMBER: _ClassVar[int]
    json: str
    def __init__(self, json: _Optional[str] = ...) -> None: ...

class ProfileReply(_message.Message):
    __slots__ = ("json", "file")
    JSON_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    json: str
    file: bytes
    def __init__(self, json: _Optional[str] = ..., file: _Optional[bytes] = ...) -> None: ...

class SubscriberRow(_message.Message):
    __slots__ = ("owner_id", "channels")
    OWNER_ID_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    owner_id: bytes
    channels: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, owner_id: _Optional[bytes] = ..., channels: _Optional[_Iterable[int]] = ...) -> None: ...

class PinRow(_message.Message):
    __slots__ = ("expires_ms",)
    EXPIRES_MS_FIELD_NUMBER: _ClassVar[int]
    expires_ms: int
    def __init__(self, expires_ms: _Optional[int] = ...) -> None: ...

class PreemptionState(_message.Message):
    __slots__ = ("priority", "evictions", "nominated_node_ids", "has_warned")
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    EVICTIONS_FIELD_NUMBER: _ClassVar[int]
    NOMINATED_NODE_IDS_FIELD_NUMBER: _ClassVar[int]
    HAS_WARNED_FIELD_NUMBER: _ClassVar[int]
    priority: float
    evictions: int
    nominated_node_ids: _containers.RepeatedScalarFieldContainer[bytes]
    has_warned: bool
    def __init__(self, priority: _Optional[float] = ..., evictions: _Optional[int] = ..., nominated_node_ids: _Optional[_Iterable[bytes]] = ..., has_warned: bool = ...) -> None: ...

class GroupRow(_message.Message):
    __slots__ = ("preemption_state",)
    PREEMPTION_STATE_FIELD_NUMBER: _ClassVar[int]
    preemption_state: PreemptionState
    def __init__(self, preemption_state: _Optional[_Union[PreemptionState, _Mapping]] = ...) -> None: ...

class LabelDomainRow(_message.Message):
    __slots__ = ("label_domain_key",)
    LABEL_DOMAIN_KEY_FIELD_NUMBER: _ClassVar[int]
    label_domain_key: str
    def __init__(self, label_domain_key: _Optional[str] = ...) -> None: ...

class UnparsedTaskEvents(_message.Message):
    __slots__ = ("data",)
    class Data(_message.Message):
        __slots__ = ("events_by_task",)
        EVENTS_BY_TASK_FIELD_NUMBER: _ClassVar[int]
        events_by_task: _containers.RepeatedScalarFieldContainer[bytes]
        def __init__(self, events_by_task: _Optional[_Iterable[bytes]] = ...) -> None: ...
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: UnparsedTaskEvents.Data
    def __init__(self, data: _Optional[_Union[UnparsedTaskEvents.Data, _Mapping]] = ...) -> None: ...
