"""Finds workers and drivers whose death nobody reported."""

from collections import deque
from collections.abc import Callable

from gcs.base.ledger import Usage
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.requests import RAYLET, WORKER, parse_reply
from gcs.cluster.pubsub.publishers import Publishers
from gcs.cluster.workers.record import Worker
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.ports.resumable import Steps
from gcs.ports.work_queue import Work, WorkQueue
from gcs.protos import common_pb2
from gcs.protos.peers_pb2 import IsLocalWorkerDeadReply, IsLocalWorkerDeadRequest
from gcs.protos.workers_pb2 import WorkerTableData

_ROUTINE_CHECKS_PER_SWEEP = 16
_TIMEOUT_SECONDS = 5.0
_PAGE_WORKERS = 1000


class LostWorkers:
    """A worker is lost when two sweeps in a row find it gone; by then the raylet's own report,
    which has the reason, would have come. One that polls us is never taken for lost."""

    def __init__(
        self,
        env: Environment,
        publishers: Publishers,
        nodes: Nodes,
        workers: Workers,
        found_dead: Callable[[WorkerTableData], object],
    ) -> None:
        self._env = env
        self._publishers = publishers
        self._nodes = nodes
        self._workers = workers
        self._found_dead = found_dead
        self._suspects = workers.suspects
        self._found_gone: set[bytes] = set()
        self._unchecked: deque[bytes] = deque()
        self.queue = WorkQueue(
            env, "cleanup", lambda: env.settings.cleanup_concurrency, self._check
        )
        env.ledger.open(
            "worker_checks",
            lambda: Usage(
                len(self._suspects), 300 * len(self._suspects) + 8 * len(self._unchecked)
            ),
        )

    def sweep(self) -> Steps:
        live = self._workers.live
        if not self._unchecked:
            self._unchecked.extend(live)
        routine = [
            self._unchecked.pop()
            for _ in range(min(len(self._unchecked), _ROUTINE_CHECKS_PER_SWEEP))
        ]
        # Drivers, and workers that subscribed, poll for as long as they live.
        is_subscriber = self._publishers.is_subscriber
        everyone = list(live.values())
        for start in range(0, len(everyone), _PAGE_WORKERS):
            page = everyone[start : start + _PAGE_WORKERS]
            routine += [each.id for each in page if each.may_be_driver or is_subscriber(each.id)]
            yield
        for worker_id in routine:
            if worker_id in live and not self._is_listening(worker_id):
                self._suspects[worker_id] = live[worker_id]
            yield
        for worker_id in list(self._suspects):
            self.queue.add(worker_id)
            yield

    def _is_listening(self, worker_id: bytes) -> bool:
        since = self._env.clock.monotonic() - self._env.settings.sweep_interval
        return self._publishers.is_listening(worker_id, since)

    def _check(self, work: Work) -> None:
        worker = self._suspects.get(work.key)
        node = self._nodes.alive.get(worker.node_id) if worker else None
        if not worker or not node or self._workers.is_dead(worker.id):
            self._conclude(work, gone=False)
            return

        def raylet_answered(reply: PeerReply) -> None:
            answer = parse_reply(reply, IsLocalWorkerDeadReply)
            if not answer or not answer.is_dead or self._is_listening(worker.id):
                self._conclude(work, gone=False)
            elif worker.may_be_driver:
                self._probe_driver(work, worker)
            else:
                self._conclude(work, gone=True)

        request = IsLocalWorkerDeadRequest(worker_id=worker.id).SerializeToString()
        self._env.peers.call(
            node.address,
            RAYLET + "IsLocalWorkerDead",
            request,
            raylet_answered,
            CallKind.PROBE,
            _TIMEOUT_SECONDS,
        )

    def _probe_driver(self, work: Work, worker: Worker) -> None:
        """A raylet may call a live driver dead. A frozen driver's port still takes connections."""
        self._env.peers.call(
            worker.address,
            WORKER + "NumPendingTasks",
            b"",
            lambda reply: self._conclude(work, gone=reply.was_refused),
            CallKind.PROBE,
            _TIMEOUT_SECONDS,
        )

    def _conclude(self, work: Work, *, gone: bool) -> None:
        work.finish()
        if gone and work.key in self._suspects and work.key not in self._found_gone:
            self._found_gone.add(work.key)
            return
        self._found_gone.discard(work.key)
        worker = self._suspects.pop(work.key, None)
        if gone and worker and not self._workers.is_dead(worker.id):
            self._env.counters["workers_found_lost"] += 1
            report = WorkerTableData(
                worker_address=common_pb2.Address(worker_id=worker.id, node_id=worker.node_id),
                exit_type=common_pb2.SYSTEM_ERROR,
                exit_detail="The process is gone, and its exit was never reported.",
                end_time_ms=self._env.clock.now_ms(),
            )
            self._found_dead(report)
