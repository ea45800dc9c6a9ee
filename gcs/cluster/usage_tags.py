"""The counters that Ray's usage reports read from the key-value store."""

from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.tasks.buffer import TaskEventBuffer
from gcs.ports.environment import Environment
from gcs.protos import common_pb2


class UsageTags:
    def __init__(self, env: Environment, kv: KeyValues, tasks: TaskEventBuffer) -> None:
        self._counters = env.counters
        self._kv = kv
        self._tasks = tasks
        self._saved: dict[str, int] = {}

    def save(self) -> None:
        by_type = self._tasks.first_attempts_by_type
        counts = {
            "actor_num_created": self._counters["actors_registered"],
            "pg_num_created": self._counters["groups_created"],
            "worker_crash_system_error": self._counters["workers_crashed"],
            "worker_crash_oom": self._counters["workers_out_of_memory"],
            "num_normal_tasks": by_type[common_pb2.NORMAL_TASK],
            "num_actor_creation_tasks": by_type[common_pb2.ACTOR_CREATION_TASK],
            "num_actor_tasks": by_type[common_pb2.ACTOR_TASK],
            "num_drivers": by_type[common_pb2.DRIVER_TASK],
        }
        for name, count in counts.items():
            if self._saved.get(name) != count:
                self._kv.put(b"usage_stats", f"extra_usage_tag_{name}".encode(), b"%d" % count)
        self._saved = counts
