"""Ray's two publishers: the control plane, which loses nothing, and observability, which may."""

from collections.abc import Callable

from gcs.base import ids
from gcs.cluster.pubsub.backlog import Backlog, LosslessBacklog
from gcs.cluster.pubsub.publisher import Publisher
from gcs.cluster.pubsub.spooled_backlog import SpooledBacklog
from gcs.cluster.pubsub.subscribers import Subscriber
from gcs.cluster.rows import RowLoader
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.protos import pubsub_pb2 as pb


class Publishers:
    def __init__(self, env: Environment, on_loss: Callable[[Subscriber], object]) -> None:
        """`on_loss` is told of a subscriber that has lost control-plane messages after all."""
        self._env = env
        self._control_backlog = LosslessBacklog(env)
        hold = env.outbox.after_commit if env.outbox.has_mirror else None
        self.control = Publisher(env, "control", self._control_backlog, on_loss, hold)
        capacity, holdings, spool = self._log_capacity(), env.holdings, env.log_spool
        self._log_backlog = (
            SpooledBacklog(capacity, holdings, spool) if spool else Backlog(capacity, holdings)
        )
        self.logs = Publisher(env, "log", self._log_backlog)
        self._both = (self.control, self.logs)

    def load(self, loader: RowLoader) -> None:
        for publisher in self._both:
            publisher.load(loader)

    def resume(self) -> None:
        self._control_backlog.resume()

    def apply_settings(self) -> None:
        self._log_backlog.resize(self._log_capacity())

    def drops(self) -> dict[str, int]:
        return {"log_messages": self.logs.dropped, "control_messages": self.control.dropped}

    def publish(self, channel: int, key: bytes, payload: bytes) -> None:
        self.control.publish(channel, key, payload)

    def end_topic(self, channel: int, key: bytes) -> None:
        self.control.end_topic(channel, key)

    def is_subscriber(self, subscriber_id: bytes) -> bool:
        return self.control.is_subscriber(subscriber_id)

    def warn_drivers(self, kind: str, message: str, job_id: bytes = b"", key: bytes = b"") -> None:
        """Print a message in the driver of a job or, with no job, in every driver."""
        error = pb.ErrorTableData(
            job_id=job_id or ids.nil(ids.JOB),
            type=kind,
            error_message=message,
            timestamp=self._env.clock.now_ms(),
        )
        key = (key or job_id).hex().encode()
        self.logs.publish(pb.RAY_ERROR_INFO_CHANNEL, key, error.SerializeToString())

    def owner_ended(self, owner_id: bytes) -> None:
        for publisher in self._both:
            publisher.owner_ended(owner_id)

    def raylet_died(self, node_id: bytes, peer: bytes) -> None:
        """`peer` is its connection, if no live raylet shares that."""
        self.owner_ended(node_id)
        if peer:
            self.control.remove_raylet_on(peer)

    def sweep(self, is_alive: Callable[[bytes], bool | None]) -> Steps:
        for publisher in self._both:
            yield from publisher.sweep(is_alive)

    def is_listening(self, owner_id: bytes, since: float) -> bool:
        return any(publisher.is_listening(owner_id, since) for publisher in self._both)

    def _log_capacity(self) -> int:
        ours, rays = self._env.settings.log_buffer, self._env.ray.publisher_entity_buffer_max_bytes
        return min(ours, rays) if rays > 0 else ours
