"""`gcs quota`: the admin methods that show and change them."""

import heapq
from dataclasses import asdict, dataclass, field

from gcs.base.errors import BadRequestError, CallError, GrpcCode
from gcs.base.json_types import Json
from gcs.cluster.quotas.gate import ResourceGate
from gcs.cluster.quotas.quotas import Quotas
from gcs.cluster.quotas.record import EACH_JOB, JOB, NAMESPACE, Quota, Scope
from gcs.diagnostics.holders import HolderReport, fullness
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.services.admin_methods import NoArguments, admin_routes, json_method, require_job
from gcs.transport.methods import Access, Routes

_LONGEST_NAMESPACE = 200
_MAX_USES = 1000


@dataclass(frozen=True, slots=True)
class WhoArguments:
    namespace: str | None = None
    job: str | None = None
    each_job: bool = False


@dataclass(frozen=True, slots=True)
class QuotaArguments(WhoArguments):
    actors: int | None = None
    groups: int | None = None
    bytes: int | None = None
    resources: dict[str, float] = field(default_factory=dict)


class QuotaService:
    def __init__(self, env: Environment, quotas: Quotas, gate: ResourceGate) -> None:
        self._env = env
        self._quotas = quotas
        self._gate = gate

    def routes(self) -> Routes:
        return admin_routes(
            GetQuotas=json_method(self._get, NoArguments),
            SetQuota=json_method(self._set, QuotaArguments, access=Access.WRITES),
            UnsetQuota=json_method(self._unset, WhoArguments, access=Access.WRITES),
        )

    def _get(self, arguments: NoArguments, call: Reply) -> Json:
        limits = HolderReport(self._env.ledger, self._quotas).limits()
        return {
            "quotas": [_describe(*each) for each in sorted(self._quotas.by_scope.items())],
            "use": heapq.nlargest(_MAX_USES, limits, key=fullness),
            "waiting": self._gate.waiting,
        }

    def _set(self, arguments: QuotaArguments, call: Reply) -> Json:
        scope = _scope(arguments)
        job_id = bytes.fromhex(scope.name) if scope.kind == JOB else b""
        if job_id and job_id not in self._env.holdings.jobs:
            raise CallError(GrpcCode.NOT_FOUND, f"No job {scope.name} runs or holds anything.")
        try:
            limits = Quota(arguments.actors, arguments.groups, arguments.bytes, arguments.resources)
            if limits == Quota():
                raise ValueError("give a limit of actors, groups, bytes or resources")
            whole = self._quotas.set(scope, limits)
        except ValueError as error:
            raise BadRequestError(f"Bad quota: {error}.") from None
        self._changed(f"An operator set the quota of {scope} to {whole.encode()}.", job_id)
        return _describe(scope, whole)

    def _unset(self, arguments: WhoArguments, call: Reply) -> Json:
        if not self._quotas.unset(scope := _scope(arguments)):
            raise CallError(GrpcCode.NOT_FOUND, f"There is no quota for {scope}.")
        self._changed(f"An operator removed the quota of {scope}.", b"")
        return _describe(scope, Quota())

    def _changed(self, text: str, job_id: bytes) -> None:
        self._env.audit.act("LEAN_GCS_QUOTA_CHANGED", text, job_id)
        self._gate.reconsider()


def _scope(who: WhoArguments) -> Scope:
    if (who.namespace is not None) + (who.job is not None) + who.each_job != 1:
        raise BadRequestError("A quota is for one of: a namespace, a job, or each job.")
    if who.job is not None:
        return Scope(JOB, require_job(who.job).hex())
    if who.namespace is None:
        return Scope(EACH_JOB)
    if not 0 < len(who.namespace) <= _LONGEST_NAMESPACE:
        raise BadRequestError(f"A quota's namespace has 1 to {_LONGEST_NAMESPACE} characters.")
    return Scope(NAMESPACE, who.namespace)


def _describe(scope: Scope, quota: Quota) -> Json:
    return {"scope": scope.kind, "name": scope.name} | asdict(quota)
