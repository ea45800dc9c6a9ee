"""From what an operator typed to the answer."""

import re

from gcs.errors import BadRequestError, CallError, GrpcCode
from gcs.observe.steps import Json
from gcs.observe.why.actors import explain_actor
from gcs.observe.why.groups import explain_group
from gcs.observe.why.nodes import explain_node
from gcs.tables.cluster import Cluster
from gcs.tables.ports import Table

_KINDS = {
    Table.ACTORS: ("actor", explain_actor),
    Table.GROUPS: ("placement group", explain_group),
    Table.NODES: ("node", explain_node),
}
_ID_PREFIX = re.compile(r"[0-9a-fA-F]{6,56}")
_CHOICES_SHOWN = 5
_LONGEST_LINE = 2000


def explain(cluster: Cluster, subject: str) -> Json:
    found = _by_id(cluster, subject) or _by_name(cluster, subject)
    if not found:
        raise CallError(
            GrpcCode.NOT_FOUND,
            f"No actor, placement group or node is known as {subject[:100]!r}. Give an id or its "
            "first 6 or more digits; or, for one that is alive, its name or a node's address.",
        )
    if len(found) > 1:
        choices = ", ".join(f"{_KINDS[t][0]} {key.hex()}" for t, key in found[:_CHOICES_SHOWN])
        more = " and more" if len(found) > _CHOICES_SHOWN else ""
        raise BadRequestError(f"{subject[:100]!r} fits several: {choices}{more}.")
    ((table, key),) = found
    kind, explain_kind = _KINDS[table]
    account = explain_kind(cluster, key)
    noted = cluster.env.journal.about(key)
    # The journal is short and does not outlive a restart. The row still has the main dates.
    first_noted_ms = noted[0][0] if noted else float("inf")
    noted_states = {text.partition(":")[0] for _, text in noted}
    earlier = [
        (time_ms, text)
        for time_ms, text in account.dates
        if 0 < time_ms < first_noted_ms and text not in noted_states
    ]
    return {
        "kind": kind,
        "id": key.hex(),
        "state": account.state,
        "facts": {name: text[:_LONGEST_LINE] for name, text in account.facts.items() if text},
        "why": [line[:_LONGEST_LINE] for line in account.why],
        "transitions": [{"time_ms": time_ms, "what": text} for time_ms, text in earlier + noted],
    }


def _by_id(cluster: Cluster, subject: str) -> list[tuple[Table, bytes]]:
    if not _ID_PREFIX.fullmatch(subject):
        return []
    subject = subject.lower()
    whole_bytes = bytes.fromhex(subject[: len(subject) & ~1])
    start = bytes.fromhex(subject + "0" * (len(subject) % 2))
    return [
        (table, key)
        for table in _KINDS
        for key in cluster.env.store.keys(table, whole_bytes, start, _CHOICES_SHOWN + 1)
        if key.hex().startswith(subject)
    ]


def _by_name(cluster: Cluster, subject: str) -> list[tuple[Table, bytes]]:
    named = [
        (table, record.id)
        for table, by_name in (
            (Table.ACTORS, cluster.actors.table.by_name),
            (Table.GROUPS, cluster.groups.table.by_name),
        )
        for (_, name), record in by_name.items()
        if name == subject
    ]
    nodes = cluster.nodes.alive.values() if subject else ()
    return named + [(Table.NODES, n.id) for n in nodes if subject in (n.name, n.ip, n.address)]
