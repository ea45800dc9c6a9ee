"""Why a placement group waits, or was removed."""

from collections import Counter

from gcs.base.journal import Journal
from gcs.base.sliced import Sliced
from gcs.cluster.groups.record import CREATED, STATE_NAMES
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.nodes import Nodes
from gcs.diagnostics.owners import name_node
from gcs.diagnostics.why.explanation import Explanation, amounts, job_line
from gcs.diagnostics.why.group_waits import GroupWaits
from gcs.ports.store import Store, Table
from gcs.protos.common_pb2 import PlacementStrategy
from gcs.protos.groups_pb2 import PlacementGroupTableData

_SHOWN = 8


class GroupExplainer:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        nodes: Nodes,
        groups: GroupTable,
        group_waits: GroupWaits,
    ) -> None:
        self._store = store
        self._journal = journal
        self._nodes = nodes
        self._groups = groups
        self._group_waits = group_waits

    def explain(self, group_id: bytes) -> Sliced[Explanation]:
        row = PlacementGroupTableData.FromString(self._store.get(Table.GROUPS, group_id) or b"")
        group = self._groups.by_id.get(group_id)
        if group is None:
            why = [self._removal(row)]
        elif group.state == CREATED:
            places = Counter(name_node(self._nodes, node_id) for node_id in group.node_ids)
            why = [f"Every bundle is placed: {_counted(places, 'on')}."]
        else:
            why = yield from self._group_waits.explain(group)
        bundles = Counter(f"({amounts(bundle.unit_resources)})" for bundle in row.bundles)
        facts = {
            "name": row.name,
            "namespace": row.ray_namespace if row.name else "",
            "job": job_line(self._store, row.creator_job_id),
            "lifetime": "detached" if row.is_detached else "",
            "strategy": PlacementStrategy.Name(row.strategy),
            "bundles": _counted(bundles, "of"),
        }
        dates = [
            (row.placement_group_creation_timestamp_ms, "PENDING"),
            (row.placement_group_final_bundle_placement_timestamp_ms, "CREATED"),
        ]
        return Explanation(STATE_NAMES[row.state], facts, why, dates)

    def _removal(self, row: PlacementGroupTableData) -> str:
        for _, note in self._journal.about(row.placement_group_id):
            if note.startswith("REMOVED: "):
                return f"It was removed: {note.removeprefix('REMOVED: ').rstrip('.')}."
        if row.creator_job_dead and row.creator_actor_dead and not row.is_detached:
            return "It was removed: its creator ended, and it was not detached."
        return (
            "It was removed while its creator lived, or was detached, so a client asked for that."
        )


def _counted(counts: Counter[str], word: str) -> str:
    text = ", ".join(f"{count} {word} {what}" for what, count in counts.most_common(_SHOWN))
    return f"{text} and more" if len(counts) > _SHOWN else text
