"""The newest syncer messages of each node, sorted by how soon other raylets need them.

A view that changes a node's *layout* (its totals, and so its bundles; its labels; its draining)
decides where work can run. One that changes only its *usage* says how busy it is.
"""

from typing import NamedTuple

from gcs.base.errors import BadRequestError
from gcs.base.wire import Field
from gcs.cluster.nodes.sync_log import SyncLog
from gcs.protos import syncer_pb2 as pb

_MESSAGES = Field(pb.RaySyncMessageBatch, "messages")
_ENTRY_BYTES = 350
_BATCH_BYTES = 512 << 10  # A write holds the loop while gRPC copies it.
_USAGE_FIELDS = ("resources_available", "idle_duration_ms", "node_activity")


class _View(NamedTuple):
    version: int
    layout_hash: int


class SyncMessages:
    def __init__(self) -> None:
        self._views: dict[bytes, _View] = {}
        self._command_versions: dict[bytes, int] = {}
        self._layouts, self._usages, self._commands = SyncLog(), SyncLog(), SyncLog()
        self.serial = 0

    @property
    def urgent_serial(self) -> int:
        """That of the last layout or command."""
        return max(self._layouts.last_serial, self._commands.last_serial)

    @property
    def memory_bytes(self) -> int:
        logs = (self._layouts, self._usages, self._commands)
        return sum(log.frame_bytes + len(log) * _ENTRY_BYTES for log in logs)

    def add(self, message: pb.RaySyncMessage) -> bool:
        """False if it is no news. Raises for one that nobody could read."""
        node_id, version, kind = message.node_id, message.version, message.message_type
        if kind == pb.RESOURCE_VIEW:
            return self._add_view(node_id, version, message)
        if kind != pb.COMMANDS:
            raise BadRequestError(f"The syncer has no message type {kind}.")
        if version <= self._command_versions.get(node_id, version - 1):
            return False
        self.serial += 1
        self._command_versions[node_id] = version
        self._commands.put(node_id, self.serial, _MESSAGES.frame(message.SerializeToString()))
        return True

    def forget(self, node_id: bytes) -> None:
        self._views.pop(node_id, None)
        self._command_versions.pop(node_id, None)
        for log in (self._layouts, self._usages, self._commands):
            log.drop(node_id)

    def urgent_since(self, serial: int, reader_id: bytes) -> list[bytes]:
        return self._layouts.since(serial, reader_id) + self._commands.since(serial, reader_id)

    def usages_since(self, serial: int, reader_id: bytes) -> list[bytes]:
        """Each is newer than its node's layout, and so must not be sent before that."""
        return self._usages.since(serial, reader_id)

    def _add_view(self, node_id: bytes, version: int, message: pb.RaySyncMessage) -> bool:
        if (known := self._views.get(node_id)) and known.version >= version:
            return False
        frame = _MESSAGES.frame(message.SerializeToString())
        view = self._views[node_id] = _View(version, _layout_hash(message.sync_message))
        self.serial += 1
        if known and known.layout_hash == view.layout_hash:
            self._usages.put(node_id, self.serial, frame)
        else:
            self._usages.drop(node_id)
            self._layouts.put(node_id, self.serial, frame)
        return True


def in_batches(pieces: list[bytes]) -> list[list[bytes]]:
    batches: list[list[bytes]] = []
    room = 0
    for piece in pieces:
        if len(piece) > room:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(piece)
        room -= len(piece)
    return batches


def _layout_hash(payload: bytes) -> int:
    view = pb.ResourceViewSyncMessage.FromString(payload)
    for name in _USAGE_FIELDS:
        view.ClearField(name)
    view.DiscardUnknownFields()
    return hash(view.SerializeToString(deterministic=True))
