"""From what an operator typed to the answer."""

import re

from gcs.base.errors import BadRequestError, CallError, GrpcCode
from gcs.base.json_types import Json
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.scheduler import GroupScheduler
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.diagnostics.why.actors import ActorExplainer
from gcs.diagnostics.why.group_waits import GroupWaits
from gcs.diagnostics.why.groups import GroupExplainer
from gcs.diagnostics.why.nodes import NodeExplainer
from gcs.ports.environment import Environment
from gcs.ports.store import Table

_KINDS = {Table.ACTORS: "actor", Table.GROUPS: "placement group", Table.NODES: "node"}
_ID_PREFIX = re.compile(r"[0-9a-fA-F]{6,56}")
_CHOICES_SHOWN = 5
_LONGEST_LINE = 2000


class Explainer:
    def __init__(
        self,
        env: Environment,
        nodes: Nodes,
        view: ResourceView,
        actors: ActorTable,
        groups: GroupTable,
        scheduler: GroupScheduler,
    ) -> None:
        self._store = store = env.store
        self._journal = env.journal
        self._nodes = nodes
        self._actors = actors
        self._groups = groups
        waits = GroupWaits(env.settings, view, groups, scheduler)
        self._explainers = {
            Table.ACTORS: ActorExplainer(store, nodes, view, actors, groups, waits).explain,
            Table.GROUPS: GroupExplainer(store, env.journal, nodes, groups, waits).explain,
            Table.NODES: NodeExplainer(store, nodes, view, actors).explain,
        }

    def explain(self, subject: str) -> Json:
        found = self._by_id(subject) or self._by_name(subject)
        if not found:
            raise CallError(
                GrpcCode.NOT_FOUND,
                f"No actor, placement group or node is known as {subject[:100]!r}. Give an id or "
                "its first 6 or more digits; or, for one that is alive, its name or a node's "
                "address.",
            )
        if len(found) > 1:
            choices = ", ".join(f"{_KINDS[t]} {key.hex()}" for t, key in found[:_CHOICES_SHOWN])
            more = " and more" if len(found) > _CHOICES_SHOWN else ""
            raise BadRequestError(f"{subject[:100]!r} fits several: {choices}{more}.")
        ((table, key),) = found
        explanation = self._explainers[table](key)
        noted = self._journal.about(key)
        # The journal is short and does not outlive a restart. The row still has the main dates.
        first_noted_ms = noted[0][0] if noted else float("inf")
        noted_states = {text.partition(":")[0] for _, text in noted}
        earlier = [
            (time_ms, text)
            for time_ms, text in explanation.dates
            if 0 < time_ms < first_noted_ms and text not in noted_states
        ]
        return {
            "kind": _KINDS[table],
            "id": key.hex(),
            "state": explanation.state,
            "facts": {
                name: text[:_LONGEST_LINE] for name, text in explanation.facts.items() if text
            },
            "why": [line[:_LONGEST_LINE] for line in explanation.why],
            "transitions": [
                {"time_ms": time_ms, "what": text} for time_ms, text in earlier + noted
            ],
        }

    def _by_id(self, subject: str) -> list[tuple[Table, bytes]]:
        if not _ID_PREFIX.fullmatch(subject):
            return []
        subject = subject.lower()
        whole_bytes = bytes.fromhex(subject[: len(subject) & ~1])
        start = bytes.fromhex(subject + "0" * (len(subject) % 2))
        return [
            (table, key)
            for table in _KINDS
            for key in self._store.keys(table, whole_bytes, start, _CHOICES_SHOWN + 1)
            if key.hex().startswith(subject)
        ]

    def _by_name(self, subject: str) -> list[tuple[Table, bytes]]:
        named = [
            (table, record.id)
            for table, by_name in (
                (Table.ACTORS, self._actors.by_name),
                (Table.GROUPS, self._groups.by_name),
            )
            for (_, name), record in by_name.items()
            if name == subject
        ]
        nodes = self._nodes.alive.values() if subject else ()
        return named + [(Table.NODES, n.id) for n in nodes if subject in (n.name, n.ip, n.address)]
