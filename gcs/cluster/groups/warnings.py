"""Tells a driver, once, that no node of the cluster could ever hold its placement group."""

from collections import Counter
from collections.abc import Callable, Container

from gcs.base import ids
from gcs.base.ledger import Usage
from gcs.cluster.groups.record import Group
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.placement.reasons import why_infeasible
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps

_KIND = "infeasible_placement_group"
_SECONDS_FOR_NODES_TO_JOIN = 2.0
_EXPLAINED_AT_ONCE = 5
_ID_BYTES = 100


class InfeasibleWarnings:
    def __init__(
        self,
        env: Environment,
        table: GroupTable,
        view: ResourceView,
        infeasible: Container[Group],
        warn_driver: Callable[[str, str, bytes], object],
    ) -> None:
        self._env = env
        self._table = table
        self._view = view
        self._infeasible = infeasible
        self._warn_driver = warn_driver
        self._newest: dict[bytes, None] = {}
        """Ids, so that a group which is removed meanwhile is not kept in memory."""
        self._count = 0
        env.ledger.open("group_warnings", lambda: Usage(self._count, self._count * _ID_BYTES))

    def warn_soon(self, group: Group) -> None:
        if not group.has_warned and group.id not in self._newest:
            if not self._newest:
                self._env.clock.call_later(_SECONDS_FOR_NODES_TO_JOIN / 2, self._close_batch)
            self._newest[group.id] = None
            self._count += 1

    def _close_batch(self) -> None:
        group_ids, self._newest = list(self._newest), {}
        self._env.clock.call_later(
            _SECONDS_FOR_NODES_TO_JOIN, lambda: self._env.resumable.run(self._warn(group_ids))
        )

    def _warn(self, group_ids: list[bytes]) -> Steps:
        by_job: Counter[bytes] = Counter()
        for group_id in group_ids:
            self._count -= 1
            group = self._table.by_id.get(group_id)
            if group and group in self._infeasible and not group.has_warned:
                group.has_warned = True
                self._table.save(group)
                by_job[job_id := ids.job_of(group.id)] += 1
                if by_job[job_id] <= _EXPLAINED_AT_ONCE:
                    demand = yield from group.demand()
                    why = yield from why_infeasible(demand, self._view.not_draining())
                    text = f"Placement group {group.title} does not fit this cluster."
                    self._warn_driver(_KIND, " ".join([text, *why]), job_id)
            yield
        for job_id, count in by_job.items():
            if (more := count - _EXPLAINED_AT_ONCE) > 0:
                text = f"{more} more placement groups do not fit this cluster. Ask `gcs why ID`."
                self._warn_driver(_KIND, text, job_id)
