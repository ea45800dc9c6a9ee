"""Who holds most, and how full each quota is, from the running counts."""

import heapq
from collections.abc import Iterator, Mapping
from typing import TypeVar

from gcs.base.holdings import (
    DISK,
    GROUPS,
    LIVE_ACTORS,
    LIVE_JOB,
    RAM,
    RESOURCE,
    TASK_ATTEMPTS,
    Holder,
    Usage,
)
from gcs.base.json_types import Json
from gcs.base.ledger import Ledger
from gcs.cluster.kv.owners import split_client_name
from gcs.cluster.quotas.quotas import Quotas
from gcs.cluster.quotas.record import COUNTED, NAMESPACE, Quota, counted_use, resource_use
from gcs.placement.shapes import UNIT

K = TypeVar("K")

_LONGEST_NAME = 200
_MAX_RESOURCES = 20
_JOBS_IN_STATUS, _LIMITS_IN_STATUS = 20, 50


class HolderReport:
    def __init__(self, ledger: Ledger, quotas: Quotas) -> None:
        self._ledger = ledger
        self._holdings = ledger.holdings
        self._quotas = quotas

    def largest(self, top: int) -> Json:
        """By RAM and disk together."""
        accounts, holdings = self._ledger.usage(), self._holdings
        attempt_bytes = _attempt_bytes(accounts)

        def largest_of(holders: Mapping[K, Holder]) -> Iterator[tuple[K, Json]]:
            def weight(key: K) -> int:
                holder = holders[key]
                attempts = holder.accounts.get(TASK_ATTEMPTS, (0,))[0]
                return holder.ram_bytes + holder.disk_bytes + attempts * attempt_bytes

            for key in heapq.nlargest(top, holders, key=weight):
                yield key, describe_holder(holders[key], accounts)

        return {
            "jobs": [
                {"job": job_id.hex(), "namespace": holdings.jobs[job_id].namespace[:_LONGEST_NAME]}
                | held
                for job_id, held in largest_of(holdings.jobs)
            ],
            "namespaces": [
                {"namespace": name[:_LONGEST_NAME]} | held
                for name, held in largest_of(holdings.namespaces)
            ],
            "clients": [_name_client(name) | held for name, held in largest_of(holdings.clients)],
        }

    def limits(self) -> Iterator[Json]:
        """One for each limit of each live job, or namespace, that a quota applies to."""
        holdings, quotas = self._holdings, self._quotas
        for scope, quota in quotas.by_scope.items():
            if scope.kind == NAMESPACE:
                yield from _limits_of(
                    NAMESPACE, scope.name, quota, holdings.of_namespace(scope.name)
                )
        live = (key for key, holder in holdings.jobs.items() if LIVE_JOB in holder.accounts)
        for job_id in live if quotas.by_scope else ():
            for scope, quota, holder in quotas.limits_on(job_id):
                if scope.kind != NAMESPACE:
                    yield from _limits_of("job", job_id.hex(), quota, holder)

    def status(self) -> Json:
        """It is bounded, since it becomes metrics."""
        return {
            "largest_jobs": [
                {"job_id": job["job"]}  # Prometheus has its own label `job`.
                | {name: job[name] for name in ("ram_bytes", "disk_bytes", "actors", "groups")}
                for job in self.largest(_JOBS_IN_STATUS)["jobs"]
            ],
            "fullest_quotas": heapq.nlargest(_LIMITS_IN_STATUS, self.limits(), key=fullness),
        }


def describe_holder(holder: Holder, accounts: Mapping[str, Usage]) -> Json:
    """`accounts` are the ledger's."""
    tables: dict[str, dict[str, int]] = {RAM: {}, DISK: {}}
    for place, name, size in _sizes(holder, accounts):
        tables[place][name] = size
    resources = sorted(account.name for account in holder.accounts if account.place == RESOURCE)
    return {
        "ram_bytes": sum(tables[RAM].values()),
        "disk_bytes": sum(tables[DISK].values()),
        **tables,
        "actors": holder.get(LIVE_ACTORS).entries,
        "groups": holder.get(GROUPS).entries,
        "resources": {
            name[:_LONGEST_NAME]: resource_use(holder, name) / UNIT
            for name in resources[:_MAX_RESOURCES]
        },
    }


def fullness(limit: Json) -> float:
    return float(limit["used"] / limit["limit"] if limit["limit"] else limit["used"] > 0)


def _sizes(holder: Holder, accounts: Mapping[str, Usage]) -> Iterator[tuple[str, str, int]]:
    for (place, name), (entries, size) in holder.accounts.items():
        if (place, name) == TASK_ATTEMPTS:
            yield place, name, entries * _attempt_bytes(accounts)
        elif place in (RAM, DISK):
            yield place, name, size


def _attempt_bytes(accounts: Mapping[str, Usage]) -> int:
    entries, size = accounts[TASK_ATTEMPTS.name]
    return size // max(1, entries)


def _limits_of(kind: str, name: str, quota: Quota, holder: Holder) -> Iterator[Json]:
    who, used = {"scope": kind, "name": name[:_LONGEST_NAME]}, counted_use(holder)
    for what in COUNTED:
        if (limit := getattr(quota, what)) is not None:
            yield who | {"of": what, "limit": limit, "used": used[what]}
    for resource, limit in quota.resources.items():
        amount = resource_use(holder, resource) / UNIT
        yield who | {"of": f"resource:{resource[:_LONGEST_NAME]}", "limit": limit, "used": amount}


def _name_client(name: bytes) -> Json:
    namespace, host = (each.decode(errors="backslashreplace") for each in split_client_name(name))
    return {"kv_namespace": namespace, "address": host}
