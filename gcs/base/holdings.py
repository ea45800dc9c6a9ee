"""Running counts of what each job, and each namespace of jobs, holds.

Whoever adds or removes something charges it here in the same step, so reading costs nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

from gcs.base import ids

RAM, DISK, COUNT, RESOURCE = "ram", "disk", "count", "resource"


class Usage(NamedTuple):
    entries: int
    bytes: int


class Account(NamedTuple):
    place: str
    name: str
    """In RAM, that of the ledger's account which it is part of."""


# Those that others read. A resource's account is `Account(RESOURCE, name)`, in Ray's fixed point.
LIVE_ACTORS = Account(COUNT, "live_actors")
GROUPS = Account(RAM, "placement_groups")
ACTOR_SPECS = Account(DISK, "actor_specs")
FUNCTIONS = Account(DISK, "kv/functions")
PACKAGES = Account(DISK, "kv/packages")
VALUES = Account(DISK, "kv")
KV_ACCOUNTS = (FUNCTIONS, PACKAGES, VALUES)
LIVE_JOB = Account(RAM, "jobs")
TASK_ATTEMPTS = Account(RAM, "task_events")
"""It counts entries only, since the attempts of several jobs are compressed together."""

_HOLDER_BYTES, _ACCOUNT_BYTES = 400, 150


class Holder:
    __slots__ = ("accounts", "disk_bytes", "namespace", "ram_bytes")

    def __init__(self) -> None:
        self.accounts: dict[Account, list[int]] = {}
        self.namespace = ""
        self.ram_bytes = self.disk_bytes = 0

    def get(self, account: Account) -> Usage:
        return Usage(*self.accounts.get(account, (0, 0)))

    def sum_of(self, *accounts: Account) -> Usage:
        parts = [self.get(account) for account in accounts]
        return Usage(sum(each.entries for each in parts), sum(each.bytes for each in parts))

    @property
    def is_rays_own(self) -> bool:
        """Such as the dashboard's job, which runs the supervisors of submitted jobs."""
        return self.namespace.startswith("_ray_internal_")

    @property
    def stored_bytes(self) -> int:
        return self.sum_of(ACTOR_SPECS, *KV_ACCOUNTS).bytes


_NOBODY = Holder()


class Holdings:
    def __init__(self) -> None:
        self.jobs: dict[bytes, Holder] = {}
        self.clients: dict[bytes, Holder] = {}
        """The owners of KV entries that are no job's."""
        self.namespaces: dict[str, Holder] = {}
        self._accounts = 0
        self._find_namespace: Callable[[bytes], str] = lambda job_id: ""

    def find_namespaces_with(self, find: Callable[[bytes], str]) -> None:
        """For a job that comes to hold something, which it may do again after its end."""
        self._find_namespace = find

    def of_job(self, job_id: bytes) -> Holder:
        return self.jobs.get(job_id, _NOBODY)

    def of_namespace(self, namespace: str) -> Holder:
        return self.namespaces.get(namespace, _NOBODY)

    def charge(self, owner: bytes, account: Account, entries: int, size: int = 0) -> None:
        """Negative figures give back. An empty `owner` is unknown, and is not counted."""
        if not owner:
            return
        holders = self.jobs if len(owner) == ids.JOB else self.clients
        if (holder := holders.get(owner)) is None:
            holder = holders[owner] = Holder()
            holder.namespace = self._find_namespace(owner) if holders is self.jobs else ""
        self._add(holder, account, entries, size)
        if holder.namespace:
            self._add_to_namespace(holder.namespace, account, entries, size)
        if not holder.accounts:
            del holders[owner]

    def set_namespace(self, job_id: bytes, namespace: str) -> None:
        """It lasts while the job holds anything."""
        holder = self.jobs.get(job_id)
        if holder and namespace and not holder.namespace:
            holder.namespace = namespace
            for account, (entries, size) in holder.accounts.items():
                self._add_to_namespace(namespace, account, entries, size)

    def usage(self) -> Usage:
        count = len(self.jobs) + len(self.clients) + len(self.namespaces)
        return Usage(count, count * _HOLDER_BYTES + self._accounts * _ACCOUNT_BYTES)

    def _add_to_namespace(self, namespace: str, account: Account, entries: int, size: int) -> None:
        if (holder := self.namespaces.get(namespace)) is None:
            holder = self.namespaces[namespace] = Holder()
        self._add(holder, account, entries, size)
        if not holder.accounts:
            del self.namespaces[namespace]

    def _add(self, holder: Holder, account: Account, entries: int, size: int) -> None:
        if (sums := holder.accounts.get(account)) is None:
            sums = holder.accounts[account] = [0, 0]
            self._accounts += 1
        sums[0] += entries
        sums[1] += size
        if account.place == RAM:
            holder.ram_bytes += size
        elif account.place == DISK:
            holder.disk_bytes += size
        if not (sums[0] or sums[1]):
            del holder.accounts[account]
            self._accounts -= 1
