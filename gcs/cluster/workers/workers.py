"""The live workers and drivers: their rows and their publications."""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain, islice

from google.protobuf.message import DecodeError

from gcs.base.ledger import Usage
from gcs.base.sparse import remove_member
from gcs.cluster import rows
from gcs.cluster.limits import require_room
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.pubsub.publishers import Publishers
from gcs.cluster.rows import RowLoader
from gcs.cluster.workers.record import Worker
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.ports.store import Table
from gcs.ports.transitions import Move
from gcs.protos import common_pb2
from gcs.protos.common_pb2 import Address
from gcs.protos.pubsub_pb2 import GCS_WORKER_DELTA_CHANNEL
from gcs.protos.workers_pb2 import WorkerDeltaData, WorkerTableData

_WORKER_BYTES = 370
_RECENT_MS = 90_000  # Ray's clients wait a minute for a restart.
_MAX_RECENT_DEATHS = 2000
_CRASH_COUNTERS = {
    common_pb2.SYSTEM_ERROR: "workers_crashed",
    common_pb2.NODE_OUT_OF_MEMORY: "workers_out_of_memory",
}


class Workers:
    def __init__(self, env: Environment, publishers: Publishers, nodes: Nodes) -> None:
        self._env = env
        self._publishers = publishers
        self._nodes = nodes
        self.live: dict[bytes, Worker] = {}
        self._by_node: dict[bytes, dict[Worker, None]] = {}
        self.suspects: dict[bytes, Worker] = {}
        """Those that may have died unreported."""
        env.ledger.open("workers", lambda: Usage(len(self.live), len(self.live) * _WORKER_BYTES))
        env.ledger.keep_compact(self.live)

    def load(self, loader: RowLoader) -> None:
        def load_row(key: bytes, data: WorkerTableData) -> None:
            worker = _worker_of(data)
            rows.require_key(key, worker.id)
            if data.is_alive:
                self._add_live(worker)
            else:
                loader.note_ended(Table.WORKERS, key, data.end_time_ms)

        loader.read(Table.WORKERS, WorkerTableData, load_row)

    def resume(self) -> None:
        self._env.resumable.run(self._repeat_recent_deaths())

    def is_alive(self, worker_id: bytes) -> bool | None:
        """None if we never heard of it, or it has left our history."""
        if worker_id in self.live:
            return True
        return None if self._env.store.size(Table.WORKERS, worker_id) is None else False

    def is_dead(self, worker_id: bytes) -> bool:
        return self.is_alive(worker_id) is False

    def row(self, worker_id: bytes) -> WorkerTableData | None:
        return rows.load(self._env.store, Table.WORKERS, worker_id, WorkerTableData)

    def add(self, data: WorkerTableData, peer: bytes) -> None:
        worker = _worker_of(data)
        worker.peer = peer
        if self.is_dead(worker.id):
            # Its raylet's report overtook its own greeting.
            data.MergeFromString(self._env.store.get(Table.WORKERS, worker.id) or b"")
            data.is_alive = False
        else:
            require_room(self._env, self.live, worker.id, "workers")
            data.is_alive = True
            if self._env.observe and worker.id not in self.live:
                self._env.observe(data, Move.FIRST)
            self._add_live(worker)
        self._save(data)

    def update(self, worker_id: bytes, change: Callable[[WorkerTableData], object]) -> None:
        if data := self.row(worker_id):
            change(data)
            self._save(data)

    def suspect(self, worker: Worker) -> None:
        """A call to it failed."""
        self.suspects.setdefault(worker.id, self.live.get(worker.id, worker))

    def end(self, report: WorkerTableData) -> WorkerTableData:
        """Returns its whole record."""
        worker = _worker_of(report)
        if report.exit_type in _CRASH_COUNTERS and not self.is_dead(worker.id):
            self._env.counters[_CRASH_COUNTERS[report.exit_type]] += 1
        return self._end(worker.id, report)

    def end_with_node(self, worker: Worker) -> None:
        report = WorkerTableData(
            exit_type=common_pb2.SYSTEM_ERROR,
            exit_detail=f"Its node {worker.node_id.hex()} is gone.",
            end_time_ms=self._env.clock.now_ms(),
        )
        self._end(worker.id, report)

    def dead_hosts(self) -> list[bytes]:
        """The dead nodes that still have live workers."""
        return sorted(filter(self._nodes.is_dead, self._by_node))

    def on(self, node_id: bytes) -> list[Worker]:
        return list(self._by_node.get(node_id, ()))

    def publish_death(self, address: Address) -> None:
        delta = WorkerDeltaData(worker_id=address.worker_id, node_id=address.node_id)
        self._publishers.publish(
            GCS_WORKER_DELTA_CHANNEL, address.worker_id, delta.SerializeToString()
        )
        self._publishers.end_topic(GCS_WORKER_DELTA_CHANNEL, address.worker_id)

    def _repeat_recent_deaths(self) -> Steps:
        """A crash loses unsent messages. Raylets then fetch nodes and jobs again, but not workers,
        and would keep a dead owner's leases."""
        pages = self._env.store.history(
            Table.WORKERS, since_ms=self._env.clock.now_ms() - _RECENT_MS
        )
        for row in islice(chain.from_iterable(pages), _MAX_RECENT_DEATHS):
            with suppress(DecodeError):
                address = WorkerTableData.FromString(row).worker_address
                if address.node_id in self._nodes.alive:
                    self.publish_death(address)
            yield

    def _end(self, worker_id: bytes, report: WorkerTableData) -> WorkerTableData:
        data = self.row(worker_id) or WorkerTableData()
        is_news = data.is_alive or not data.worker_address.worker_id
        data.MergeFrom(report)
        data.is_alive = False
        if self._env.observe and is_news:
            self._env.observe(data, Move.ORDINARY)
        if worker := self._remove_live(worker_id):
            self._env.clients.forget(worker.peer)
        self._save(data)
        return data

    def _add_live(self, worker: Worker) -> None:
        self._remove_live(worker.id)
        if node := self._nodes.alive.get(worker.node_id):
            worker.node_id = node.id  # One copy serves all its workers.
        self.live[worker.id] = worker
        self._by_node.setdefault(worker.node_id, {})[worker] = None

    def _remove_live(self, worker_id: bytes) -> Worker | None:
        if worker := self.live.pop(worker_id, None):
            remove_member(self._by_node, worker.node_id, worker)
        return worker

    def _save(self, data: WorkerTableData) -> None:
        worker_id = data.worker_address.worker_id
        ended_ms = None if worker_id in self.live else self._env.clock.now_ms()
        self._env.store.put(Table.WORKERS, worker_id, data.SerializeToString(), ended_ms)


def _worker_of(data: WorkerTableData) -> Worker:
    return Worker(data.worker_address, may_be_driver=data.worker_type == common_pb2.DRIVER)
