"""Why a placement group waits, or was removed."""

from collections import Counter

from gcs.observe.owners import name_node
from gcs.observe.why.account import Account, amounts, job_line
from gcs.observe.why.group_waits import explain_wait
from gcs.protos.common_pb2 import PlacementStrategy
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.tables.cluster import Cluster
from gcs.tables.groups.record import CREATED, STATE_NAMES
from gcs.tables.ports import Table

_SHOWN = 8


def explain_group(cluster: Cluster, group_id: bytes) -> Account:
    row = PlacementGroupTableData.FromString(cluster.env.store.get(Table.GROUPS, group_id) or b"")
    group = cluster.groups.table.by_id.get(group_id)
    if group is None:
        why = [_removal(cluster, row)]
    elif group.state == CREATED:
        places = Counter(name_node(cluster, node_id) for node_id in group.node_ids)
        why = [f"Every bundle is placed: {_counted(places, 'on')}."]
    else:
        why = explain_wait(cluster, group)
    bundles = Counter(f"({amounts(bundle.unit_resources)})" for bundle in row.bundles)
    facts = {
        "name": row.name,
        "namespace": row.ray_namespace if row.name else "",
        "job": job_line(cluster, row.creator_job_id),
        "lifetime": "detached" if row.is_detached else "",
        "strategy": PlacementStrategy.Name(row.strategy),
        "bundles": _counted(bundles, "of"),
    }
    dates = [
        (row.placement_group_creation_timestamp_ms, "PENDING"),
        (row.placement_group_final_bundle_placement_timestamp_ms, "CREATED"),
    ]
    return Account(STATE_NAMES[row.state], facts, why, dates)


def _removal(cluster: Cluster, row: PlacementGroupTableData) -> str:
    for _, note in cluster.env.journal.about(row.placement_group_id):
        if note.startswith("REMOVED: "):
            return f"It was removed: {note.removeprefix('REMOVED: ').rstrip('.')}."
    if row.creator_job_dead and row.creator_actor_dead and not row.is_detached:
        return "It was removed: its creator ended, and it was not detached."
    return "It was removed while its creator lived, or was detached, so a client asked for that."


def _counted(counts: Counter[str], word: str) -> str:
    text = ", ".join(f"{count} {word} {what}" for what, count in counts.most_common(_SHOWN))
    return f"{text} and more" if len(counts) > _SHOWN else text
