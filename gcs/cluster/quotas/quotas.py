"""The quotas that are set, and whether more work would pass one."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gcs.base.errors import BadRequestError, CallError, GrpcCode
from gcs.base.holdings import Holder
from gcs.base.ledger import Usage
from gcs.base.quantities import format_size
from gcs.cluster.quotas.record import (
    EACH_JOB,
    JOB,
    NAMESPACE,
    Quota,
    Scope,
    counted_use,
    resource_use,
)
from gcs.cluster.rows import RowLoader
from gcs.placement.shapes import UNIT, Shape
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.ports.store import Table

_PREFIX = b"quota/"
_MAX_QUOTAS = 10_000
_QUOTA_BYTES = 500
_NOUNS = {"actors": "live actors", "groups": "placement groups"}


class Limit(NamedTuple):
    """A quota as it applies to one job."""

    scope: Scope
    quota: Quota
    holder: Holder


class Quotas:
    def __init__(self, env: Environment) -> None:
        self._env = env
        self.by_scope: dict[Scope, Quota] = {}
        self._text_bytes = 0
        env.ledger.open("quotas", self._usage)

    def load(self, loader: RowLoader) -> None:
        for key, row in self._env.store.items(Table.META, _PREFIX):
            try:
                kind, name = key.removeprefix(_PREFIX).decode().split("/", 1)
                if kind not in (NAMESPACE, JOB, EACH_JOB):
                    raise ValueError("it is for nobody")
                bytes.fromhex(name if kind == JOB else "")
                self._keep(Scope(kind, name), Quota(**json.loads(row)))
            except (ValueError, TypeError, AttributeError, BadRequestError) as error:
                loader.note_bad(Table.META, key, f"it is not a quota: {error}")

    def set(self, scope: Scope, quota: Quota) -> Quota:
        """Limits that `quota` does not name stay as they are. Returns the whole."""
        if scope not in self.by_scope and len(self.by_scope) >= _MAX_QUOTAS:
            raise CallError(GrpcCode.RESOURCE_EXHAUSTED, f"There may be {_MAX_QUOTAS} quotas.")
        whole = quota.over(self.by_scope.get(scope, Quota()))
        self._keep(scope, whole)
        self._env.store.put(Table.META, _key(scope), whole.encode().encode())
        return whole

    def unset(self, scope: Scope) -> bool:
        if old := self.by_scope.pop(scope, None):
            self._text_bytes -= len(scope.name) + len(old.encode())
        return self._env.store.delete(Table.META, _key(scope))

    def limits_on(self, job_id: bytes) -> Iterator[Limit]:
        holdings, quotas = self._env.holdings, self.by_scope
        holder = holdings.of_job(job_id)
        if not quotas or not job_id or holder.is_rays_own:
            return
        default = quotas.get(Scope(EACH_JOB))
        if own := quotas.get(scope := Scope(JOB, job_id.hex())):
            yield Limit(scope, own.over(default) if default else own, holder)
        elif default:
            yield Limit(Scope(EACH_JOB), default, holder)
        if shared := quotas.get(scope := Scope(NAMESPACE, holder.namespace)):
            yield Limit(scope, shared, holdings.of_namespace(holder.namespace))

    def refusal(self, job_id: bytes, **more: int) -> str | None:
        """`more` has what the work adds, by the names in `COUNTED`."""
        for scope, quota, holder in self.limits_on(job_id):
            for name, used in counted_use(holder).items():
                limit = getattr(quota, name)
                if limit is not None and more[name] > 0 and used + more[name] > limit:
                    if name == "bytes":
                        sizes = map(format_size, (limit, used, more[name]))
                        what = "{} of stored bytes; {} is in use, and this needs {}".format(*sizes)
                    else:
                        what = f"{limit} {_NOUNS[name]}, and {used} are in use"
                    return (
                        f"The Ray control store (lean-gcs) refuses new work of job {job_id.hex()}. "
                        f"The quota of {scope} allows {what}. End some work, or raise the quota "
                        "(`gcs quota set`)."
                    )
        return None

    def shortage(self, job_id: bytes, shape: Shape) -> str | None:
        """Why the job cannot have these resources as well, if it cannot."""
        for scope, quota, holder in self.limits_on(job_id):
            for name, amount in shape:
                limit, used = quota.resources.get(name), resource_use(holder, name)
                if limit is not None and used + amount > round(limit * UNIT):
                    return (
                        f"the quota of {scope} allows {limit:g} {name}; {used / UNIT:g} is in use, "
                        f"and it needs {amount / UNIT:g}"
                    )
        return None

    def sweep(self, is_job_gone: Callable[[bytes], bool]) -> Steps:
        """A job's quota goes once the job has, and holds nothing."""
        for scope in list(self.by_scope):
            if scope.kind == JOB:
                job_id = bytes.fromhex(scope.name)
                if job_id not in self._env.holdings.jobs and is_job_gone(job_id):
                    self.unset(scope)
            yield

    def _keep(self, scope: Scope, quota: Quota) -> None:
        old, self.by_scope[scope] = self.by_scope.get(scope), quota
        self._text_bytes += len(quota.encode()) + (-len(old.encode()) if old else len(scope.name))

    def _usage(self) -> Usage:
        return Usage(len(self.by_scope), len(self.by_scope) * _QUOTA_BYTES + 4 * self._text_bytes)


def _key(scope: Scope) -> bytes:
    return _PREFIX + f"{scope.kind}/{scope.name}".encode()
