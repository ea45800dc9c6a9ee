"""Relays each raylet's resource view to all the others.

Only the newest message per node and type is kept. Broadcasts go out in rounds, each serialized
once, so the cost of a round follows the number of nodes and not its square. gRPC copies each
write, so a round is paced to keep a bounded number of bytes in flight.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from google.protobuf.message import DecodeError

from gcs.base.errors import BadRequestError, GrpcCode
from gcs.base.ledger import Usage
from gcs.base.streams import StreamWriter
from gcs.base.wire import Field
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.protos import syncer_pb2 as pb

_MESSAGES = Field(pb.RaySyncMessageBatch, "messages")
_ROUND_SECONDS_PER_STREAM = 0.0008
_ENTRY_BYTES = 350
# A raylet's connections keep larger buffers than a worker's. Measured with 250 raylets, beyond the
# ordinary costs of their connections and calls: 28 KiB each when quiet, and 100 KiB when busy.
_RAYLET_BUFFER_BYTES = 64 << 10
_PACED_BYTES = 2 << 20
_SLOW_WRITE_SECONDS = 0.1
_CACHED_BATCHES = 4
_Key = tuple[bytes, int]


class _Entry(NamedTuple):
    version: int
    serial: int
    frame: bytes


class SyncStream:
    """The stream to one raylet."""

    __slots__ = ("node_id", "sent_serial", "syncer", "writer", "writing_bytes")

    def __init__(self, syncer: "Syncer", node_id: bytes, writer: StreamWriter) -> None:
        self.syncer = syncer
        self.node_id = node_id
        self.writer = writer
        self.sent_serial = 0
        self.writing_bytes = 0

    def received(self, message: bytes) -> None:
        try:
            self.syncer.receive(self.node_id, pb.RaySyncMessageBatch.FromString(message))
        except DecodeError:
            raise BadRequestError("The syncer message is malformed.") from None

    def written(self) -> None:
        self.syncer.write_ended(self)
        if self.sent_serial < self.syncer.serial:
            self.syncer.request_round()

    def closed(self) -> None:
        self.syncer.detach(self)


class _Batch:
    """All messages newer than some serial, and where each node's own lie among them."""

    def __init__(self, latest: dict[_Key, _Entry], after: int, serial: int) -> None:
        self.serial = serial
        frames: list[bytes] = []
        self._own: dict[bytes, list[tuple[int, int]]] = {}
        offset = 0
        for (node_id, _), entry in reversed(latest.items()):
            if entry.serial <= after:
                break
            frames.append(entry.frame)
            self._own.setdefault(node_id, []).append((offset, offset + len(entry.frame)))
            offset += len(entry.frame)
        self._whole = b"".join(frames)

    def for_node(self, node_id: bytes) -> bytes:
        if (own := self._own.get(node_id)) is None:
            return self._whole
        whole, parts, position = memoryview(self._whole), [], 0
        for start, end in own:
            parts.append(whole[position:start])
            position = end
        return b"".join([*parts, whole[position:]])


class Syncer:
    def __init__(
        self, env: Environment, nodes: Nodes, apply_view: Callable[[bytes, bytes], object]
    ) -> None:
        self._env = env
        self._nodes = nodes
        self._apply_view = apply_view
        self._latest: dict[_Key, _Entry] = {}  # In order of serial.
        self.streams: dict[bytes, SyncStream] = {}
        self._frame_bytes = 0
        self._round_requested = False
        self._next_round = 0.0
        self._due: deque[SyncStream] = deque()
        self._batches: dict[int, _Batch] = {}
        self._paced: set[SyncStream] = set()
        """Those whose write holds up the round. A slow one is soon let go."""
        self._paced_bytes = self._writing_bytes = 0
        self._slow_timer: Cancellable | None = None
        self.serial = 0
        env.ledger.open("syncer", self._usage)

    def attach(self, sync: SyncStream) -> None:
        if self._nodes.is_dead(sync.node_id):
            sync.writer.close(GrpcCode.OK, "")  # Only OK stops a raylet from reconnecting.
            return
        if previous := self.streams.get(sync.node_id):
            previous.writer.close(GrpcCode.OK, "")
        self._forget(sync.node_id)  # A new process counts its versions from 0 again.
        self.streams[sync.node_id] = sync
        if node := self._nodes.alive.get(sync.node_id):
            node.connected(sync.writer.peer())
        self._due.appendleft(sync)
        self._write_due()

    def detach(self, sync: SyncStream) -> None:
        if self.streams.get(sync.node_id) is sync:
            del self.streams[sync.node_id]
        self.write_ended(sync)

    def write_ended(self, sync: SyncStream) -> None:
        size, sync.writing_bytes = sync.writing_bytes, 0
        self._writing_bytes -= size
        if sync in self._paced:
            self._paced.remove(sync)
            self._paced_bytes -= size
            self._write_due()

    def receive(self, sender_id: bytes, batch: pb.RaySyncMessageBatch) -> None:
        if sender := self._nodes.alive.get(sender_id):
            sender.last_heard = self._env.clock.monotonic()
        for message in batch.messages:
            node_id, kind = key = (message.node_id, message.message_type)
            known = self._latest.get(key)
            if node_id not in self._nodes.alive or (known and known.version >= message.version):
                continue
            if kind == pb.RESOURCE_VIEW:
                view = message.sync_message
                pb.ResourceViewSyncMessage.FromString(view)  # Never relay what nobody can read.
                self._apply_view(node_id, view)
            elif kind != pb.COMMANDS:
                raise BadRequestError(f"The syncer has no message type {kind}.")
            self._drop(key)
            self.serial += 1
            frame = _MESSAGES.frame(message.SerializeToString())
            self._latest[key] = _Entry(message.version, self.serial, frame)
            self._frame_bytes += len(frame)
            self.request_round()

    def request_round(self) -> None:
        if not self._round_requested:
            self._round_requested = True
            least = self._env.ray.gcs_resource_broadcast_max_batch_delay_ms / 1000
            wait = max(least, self._next_round - self._env.clock.monotonic())
            self._env.clock.call_later(wait, self._broadcast)

    def sweep(self) -> Steps:
        for sync in list(self.streams.values()):
            yield
            if sync.node_id not in self._nodes.alive:
                sync.writer.close(GrpcCode.UNAVAILABLE, "This node is not registered.")

    def _broadcast(self) -> None:
        self._round_requested = False
        pause = len(self.streams) * _ROUND_SECONDS_PER_STREAM
        self._next_round = self._env.clock.monotonic() + pause
        if self._due:
            self.request_round()  # The last one is still under way.
        else:
            self._due.extend(self.streams.values())
            self._write_due()

    def _write_due(self) -> None:
        while self._due and self._paced_bytes < _PACED_BYTES:
            sync = self._due.popleft()
            is_open = self.streams.get(sync.node_id) is sync
            if is_open and not sync.writing_bytes and sync.sent_serial < self.serial:
                self._write(sync)
        if not self._due:
            self._batches.clear()
        elif self._slow_timer is None:
            self._slow_timer = self._env.clock.call_later(
                _SLOW_WRITE_SECONDS, self._stop_waiting_for_slow
            )

    def _stop_waiting_for_slow(self) -> None:
        self._slow_timer = None
        self._paced.clear()
        self._paced_bytes = 0
        self._write_due()

    def _write(self, sync: SyncStream) -> None:
        if (batch := self._batches.get(sync.sent_serial)) is None:
            if len(self._batches) == _CACHED_BATCHES:
                del self._batches[next(iter(self._batches))]
            batch = _Batch(self._latest, sync.sent_serial, self.serial)
            self._batches[sync.sent_serial] = batch
        sync.sent_serial = batch.serial
        if message := batch.for_node(sync.node_id):
            sync.writing_bytes = len(message)
            self._writing_bytes += len(message)
            self._paced_bytes += len(message)
            self._paced.add(sync)
            sync.writer.write(message)
        elif batch.serial < self.serial:
            self.request_round()

    def remove_node(self, node: Node) -> None:
        self._forget(node.id)
        if sync := self.streams.get(node.id):
            sync.writer.close(GrpcCode.UNAVAILABLE, "This node is marked dead.")

    def _forget(self, node_id: bytes) -> None:
        for kind in (pb.RESOURCE_VIEW, pb.COMMANDS):
            self._drop((node_id, kind))

    def _drop(self, key: _Key) -> None:
        if entry := self._latest.pop(key, None):
            self._frame_bytes -= len(entry.frame)

    def _usage(self) -> Usage:
        size = self._frame_bytes + len(self._latest) * _ENTRY_BYTES + 2 * self._writing_bytes
        return Usage(len(self.streams), size + len(self.streams) * _RAYLET_BUFFER_BYTES)
