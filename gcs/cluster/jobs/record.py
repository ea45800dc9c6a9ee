"""What we keep in memory of a live job."""

import math

from gcs.base import ids
from gcs.cluster.kv.runtime_envs import package_uris
from gcs.protos.jobs_pb2 import JobTableData

PRIORITY_KEY = "gcs.priority"
REBALANCE_KEY = "gcs.rebalance"


class Job:
    __slots__ = (
        "allows_moves",
        "bad_priority",
        "driver_address",
        "driver_id",
        "finished",
        "finished_ms",
        "id",
        "namespace",
        "node_id",
        "priority",
        "started_ms",
        "uris",
    )

    def __init__(self, data: JobTableData) -> None:
        driver = data.driver_address
        self.id = ids.require(data.job_id, ids.JOB, "job_id")
        self.node_id = ids.allow_empty(driver.node_id, ids.NODE, "driver_address.node_id")
        self.driver_id = ids.allow_empty(driver.worker_id, ids.WORKER, "driver_address.worker_id")
        self.driver_address = ids.endpoint(driver.ip_address, driver.port)
        self.finished = data.is_dead
        self.started_ms, self.finished_ms = data.start_time, data.end_time
        self.namespace = data.config.ray_namespace
        self.uris = () if data.is_dead else package_uris(data.config.runtime_env_info)
        metadata = data.config.metadata
        self.allows_moves = metadata.get(REBALANCE_KEY, "").strip().lower() in ("true", "1", "yes")
        priority = _number(text := metadata.get(PRIORITY_KEY, "0"))
        self.priority = priority or 0.0
        self.bad_priority = text[:100] if priority is None else None
        """Kept until the job's first placement group has been warned of it."""


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
