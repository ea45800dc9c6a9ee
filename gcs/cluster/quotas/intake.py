"""The one place where a job's new work is taken or refused: by its quotas, and then for room."""

from gcs.cluster.quotas.quotas import Quotas
from gcs.ports.environment import Environment


class Intake:
    def __init__(self, env: Environment, quotas: Quotas) -> None:
        self._env = env
        self._quotas = quotas

    def has_quota(self, job_id: bytes) -> bool:
        return bool(self._quotas.by_scope) and any(self._quotas.limits_on(job_id))

    def refusal(
        self,
        job_id: bytes,
        memory_bytes: int | None,
        *,
        actors: int = 0,
        groups: int = 0,
        stored_bytes: int = 0,
    ) -> str | None:
        """`memory_bytes` is the most that it takes at any moment. With None, only quotas apply."""
        env = self._env
        if reason := self._quotas.refusal(job_id, actors=actors, groups=groups, bytes=stored_bytes):
            env.counters["refused_by_quota"] += 1
        elif memory_bytes is not None:
            reason = env.admission.check(memory_bytes, job_id)
        if reason:
            env.audit.refusal(job_id, reason)
        return reason
