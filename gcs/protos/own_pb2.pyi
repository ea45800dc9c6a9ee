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
    __slots__ = ("bundles", "state", "creator_job_dead", "creator_actor_dead", "stats", "placement_group_final_bundle_placement_timestamp_ms", "topology_assignments", "preemption_state")
    class Bundle(_message.Message):
        __slots__ = ("node_id",)
        NODE_ID_FIELD_NUMBER: _ClassVar[int]
        node_id: bytes
        def __init__(self, node_id: _Optional[bytes] = ...) -> None: ...
    class TopologyAssignmentsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    BUNDLES_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CREATOR_JOB_DEAD_FIELD_NUMBER: _ClassVar[int]
    CREATOR_ACTOR_DEAD_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_GROUP_FINAL_BUNDLE_PLACEMENT_TIMESTAMP_MS_FIELD_NUMBER: _ClassVar[int]
    TOPOLOGY_ASSIGNMENTS_FIELD_NUMBER: _ClassVar[int]
    PREEMPTION_STATE_FIELD_NUMBER: _ClassVar[int]
    bundles: _containers.RepeatedCompositeFieldContainer[GroupRow.Bundle]
    state: int
    creator_job_dead: bool
    creator_actor_dead: bool
    stats: bytes
    placement_group_final_bundle_placement_timestamp_ms: int
    topology_assignments: _containers.ScalarMap[str, str]
    preemption_state: PreemptionState
    def __init__(self, bundles: _Optional[_Iterable[_Union[GroupRow.Bundle, _Mapping]]] = ..., state: _Optional[int] = ..., creator_job_dead: bool = ..., creator_actor_dead: bool = ..., stats: _Optional[bytes] = ..., placement_group_final_bundle_placement_timestamp_ms: _Optional[int] = ..., topology_assignments: _Optional[_Mapping[str, str]] = ..., preemption_state: _Optional[_Union[PreemptionState, _Mapping]] = ...) -> None: ...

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
