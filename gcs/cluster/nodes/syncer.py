"""The raylets' syncer streams: each one's resource view comes in, and the others' go out."""

from collections.abc import Callable

from google.protobuf.message import DecodeError

from gcs.base.errors import BadRequestError, GrpcCode
from gcs.base.ledger import Usage
from gcs.base.streams import StreamWriter
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.relay import Reader, Relay
from gcs.cluster.nodes.sync_messages import SyncMessages
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.protos import syncer_pb2 as pb

_WORKING_SECONDS = 30  # Longer than it takes to ask every node for its load.


class SyncStream(Reader):
    __slots__ = ("_syncer",)

    def __init__(self, syncer: "Syncer", node_id: bytes, writer: StreamWriter) -> None:
        super().__init__(node_id, writer)
        self._syncer = syncer

    def received(self, message: bytes) -> None:
        try:
            self._syncer.receive(self.node_id, pb.RaySyncMessageBatch.FromString(message))
        except DecodeError:
            raise BadRequestError("The syncer message is malformed.") from None

    def written(self) -> None:
        self._syncer.relay.write_ended(self)

    def closed(self) -> None:
        self._syncer.detach(self)


class Syncer:
    def __init__(
        self, env: Environment, nodes: Nodes, apply_view: Callable[[bytes, bytes], object]
    ) -> None:
        self._env = env
        self._nodes = nodes
        self._apply_view = apply_view
        self._messages = SyncMessages()
        self.relay = Relay(env, self._messages)
        self.streams: dict[bytes, SyncStream] = {}
        env.ledger.open("syncer", self._usage)

    def attach(self, sync: SyncStream) -> None:
        if self._nodes.is_dead(sync.node_id):
            sync.writer.close(GrpcCode.OK, "")  # Only OK stops a raylet from reconnecting.
            return
        if previous := self.streams.get(sync.node_id):
            previous.writer.close(GrpcCode.OK, "")
        self._messages.forget(sync.node_id)  # A new process counts its versions from 0 again.
        self.streams[sync.node_id] = sync
        if node := self._nodes.alive.get(sync.node_id):
            node.connected(sync.writer.peer())
        self.relay.add(sync)

    def detach(self, sync: SyncStream) -> None:
        if self.streams.get(sync.node_id) is sync:
            del self.streams[sync.node_id]
        self.relay.remove(sync)

    def receive(self, sender_id: bytes, batch: pb.RaySyncMessageBatch) -> None:
        if sender := self._nodes.alive.get(sender_id):
            sender.last_heard = self._env.clock.monotonic()
        try:
            for message in batch.messages:
                is_news = message.node_id in self._nodes.alive and self._messages.add(message)
                if is_news and message.message_type == pb.RESOURCE_VIEW:
                    self._apply_view(message.node_id, message.sync_message)
        finally:
            self.relay.news_arrived()

    def note_work_on(self, node_id: bytes) -> None:
        """Its raylet chooses nodes for work, so for a while it gets the others' views first."""
        if sync := self.streams.get(node_id):
            self.relay.prefer(sync, self._env.clock.monotonic() + _WORKING_SECONDS)

    def sweep(self) -> Steps:
        for sync in list(self.streams.values()):
            yield
            if sync.node_id not in self._nodes.alive:
                sync.writer.close(GrpcCode.UNAVAILABLE, "This node is not registered.")

    def remove_node(self, node: Node) -> None:
        self._messages.forget(node.id)
        if sync := self.streams.get(node.id):
            sync.writer.close(GrpcCode.UNAVAILABLE, "This node is marked dead.")

    def _usage(self) -> Usage:
        size = self._messages.memory_bytes + 2 * self.relay.writing_bytes
        return Usage(len(self.streams), size)
