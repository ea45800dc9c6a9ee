"""Ray's two publishers: the control plane, which loses nothing, and observability, which may."""

from collections.abc import Callable

from gcs import ids
from gcs.protos import pubsub_pb2 as pb
from gcs.tables.ports import Environment
from gcs.tables.pubsub.backlog import Backlog, LosslessBacklog
from gcs.tables.pubsub.publisher import Publisher
from gcs.tables.pubsub.spooled_backlog import SpooledBacklog
from gcs.tables.resumable import Steps


class Publishers:
    def __init__(self, env: Environment) -> None:
        self._env = env
        self.control = Publisher(env, "control", LosslessBacklog(env))
        capacity = env.settings.log_buffer
        if env.ray.publisher_entity_buffer_max_bytes > 0:
            capacity = min(capacity, env.ray.publisher_entity_buffer_max_bytes)
        backlog = SpooledBacklog(capacity, env.log_spool) if env.log_spool else Backlog(capacity)
        self.logs = Publisher(env, "log", backlog)
        self.both = (self.control, self.logs)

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
        for publisher in self.both:
            publisher.owner_ended(owner_id)

    def sweep(self, is_alive: Callable[[bytes], bool | None]) -> Steps:
        for publisher in self.both:
            yield from publisher.sweep(is_alive)

    def is_listening(self, owner_id: bytes, since: float) -> bool:
        return any(publisher.is_listening(owner_id, since) for publisher in self.both)
