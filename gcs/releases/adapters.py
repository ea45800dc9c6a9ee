"""Where an older release speaks otherwise: at the edges, so that the cluster's logic is one."""

from collections import deque
from collections.abc import Iterable

from gcs.base import wire
from gcs.base.errors import GrpcCode
from gcs.base.sliced import Sliced
from gcs.base.streams import StreamReader, StreamWriter
from gcs.base.wire import Field
from gcs.protos import common_pb2, peers_pb2
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.protos.own_pb2 import LabelDomainRow
from gcs.protos.syncer_pb2 import RaySyncMessageBatch
from gcs.releases.profiles import Profile

_GROUP_ID = Field(peers_pb2.RemovePlacementGroupBundlesRequest, "placement_group_id")
_BUNDLES = Field(peers_pb2.RemovePlacementGroupBundlesRequest, "bundle_specs")
_ONE_BUNDLE = Field(peers_pb2.CancelResourceReserveRequest, "bundle_spec")
_SYNC_MESSAGES = Field(RaySyncMessageBatch, "messages")
_ACCELERATOR_LABEL, _GPU_DOMAIN_LABEL = "ray.io/accelerator-type", "ray.io/gpu-domain"


def removal_batches(profile: Profile, indexes: list[int]) -> list[list[int]]:
    """The bundles on one node that can go in one call."""
    return [indexes] if profile.removes_bundles_together else [[index] for index in indexes]


def removal_call(
    profile: Profile, group_id: bytes, spec_batches: Iterable[Iterable[bytes]]
) -> Sliced[tuple[str, bytes]]:
    """The raylet's method and its request, for one of `removal_batches`."""
    if profile.removes_bundles_together:
        method, field, parts = "RemovePlacementGroupBundles", _BUNDLES, [_GROUP_ID.frame(group_id)]
    else:
        method, field, parts = "CancelResourceReserve", _ONE_BUNDLE, []
    for specs in spec_batches:
        parts.append(field.repeated(specs))
        yield
    return method, b"".join(parts)


def add_implied_topology(profile: Profile, row: PlacementGroupTableData) -> None:
    """For a new group. Later releases state the same in its spec."""
    accelerators = profile.gpu_domain_accelerators
    selectors = (bundle.label_selector for bundle in row.bundles)
    if accelerators and any(each.get(_ACCELERATOR_LABEL) in accelerators for each in selectors):
        row.topology_strategy[_GPU_DOMAIN_LABEL] = common_pb2.STRICT_PACK
        row.MergeFromString(LabelDomainRow(label_domain_key=_GPU_DOMAIN_LABEL).SerializeToString())


class UnbatchedStream:
    """Stands between a syncer that deals in batches, and a stream of single messages."""

    def __init__(self, stream: StreamWriter) -> None:
        self._stream = stream
        self._unsent: deque[memoryview] = deque()

    def reading_into(self, reader: StreamReader) -> StreamReader:
        self._reader = reader
        return self

    def peer(self) -> bytes:
        return self._stream.peer()

    def write(self, message: bytes) -> None:
        self._unsent.extend(part for _, part in wire.scan(message) if not isinstance(part, int))
        self.written()

    def close(self, code: GrpcCode, details: str) -> None:
        self._stream.close(code, details)

    def received(self, message: bytes) -> None:
        self._reader.received(_SYNC_MESSAGES.frame(message))

    def written(self) -> None:
        if self._unsent:
            self._stream.write(bytes(self._unsent.popleft()))
        else:
            self._reader.written()

    def closed(self) -> None:
        self._unsent.clear()
        self._reader.closed()
        del self._reader  # It refers to this, so neither would be freed.
