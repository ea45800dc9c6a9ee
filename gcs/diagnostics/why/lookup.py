"""From what an operator typed to the answer."""

import re
from collections.abc import Callable

from gcs.base import ids
from gcs.base.errors import BadRequestError, CallError, GrpcCode
from gcs.base.journal import Journal
from gcs.base.sliced import Sliced
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.nodes import Nodes
from gcs.diagnostics.scans import Scan
from gcs.diagnostics.why.explanation import Explanation
from gcs.diagnostics.why.jobs import JobExplainer
from gcs.diagnostics.why.tasks import TaskExplainer
from gcs.ports.store import Store, Table

_KINDS = {Table.ACTORS: "actor", Table.GROUPS: "placement group", Table.NODES: "node"}
_ID_PREFIX = re.compile(r"[0-9a-fA-F]{6,56}")
_CHOICES_SHOWN = 5
_LONGEST_LINE = 2000

Subjects = list[tuple[str, bytes]]
"""The kind and the id of each."""
Explain = Callable[[bytes], Explanation | Sliced[Explanation]]


class Finder:
    def __init__(
        self,
        store: Store,
        nodes: Nodes,
        actors: ActorTable,
        groups: GroupTable,
        jobs: JobExplainer,
        tasks: TaskExplainer,
    ) -> None:
        self._store = store
        self._nodes = nodes
        self._actors = actors
        self._groups = groups
        self._jobs = jobs
        self._tasks = tasks

    def find(self, subject: str) -> Sliced[Subjects]:
        """The searches that read much come last."""
        if (job_id := ids.parse_job(subject)) and self._jobs.knows(job_id):
            return [("job", job_id)]
        digits = subject.lower() if _ID_PREFIX.fullmatch(subject) else ""
        by_id = [(kind, key) for table, kind in _KINDS.items() for key in self._keys(table, digits)]
        if found := by_id or self._by_name(subject):
            return found
        task_ids = []
        if digits:
            task_ids = yield from self._tasks.find(digits, self._keys(Table.TASK_EVENTS, digits))
        if task_ids or not subject:
            return [("task", task_id) for task_id in task_ids]
        return (yield from self._jobs.find_submission(subject))

    def _keys(self, table: Table, digits: str) -> list[bytes]:
        whole_bytes = bytes.fromhex(digits[: len(digits) & ~1])
        start = bytes.fromhex(digits + "0" * (len(digits) % 2))
        keys = self._store.keys(table, whole_bytes, start, _CHOICES_SHOWN + 1) if digits else []
        return [key for key in keys if key.hex().startswith(digits)]

    def _by_name(self, subject: str) -> Subjects:
        named = [
            (kind, record.id)
            for kind, by_name in (
                ("actor", self._actors.by_name),
                ("placement group", self._groups.by_name),
            )
            for (_, name), record in by_name.items()
            if name == subject
        ]
        nodes = self._nodes.alive.values() if subject else ()
        return named + [("node", n.id) for n in nodes if subject in (n.name, n.ip, n.address)]


class Explainer:
    def __init__(self, journal: Journal, finder: Finder, by_kind: dict[str, Explain]) -> None:
        self._journal = journal
        self._finder = finder
        self._by_kind = by_kind

    def explain(self, subject: str) -> Scan:
        found = yield from self._finder.find(subject)
        if not found:
            raise CallError(
                GrpcCode.NOT_FOUND,
                f"No actor, placement group, node, job or task is known as {subject[:100]!r}. Give "
                "an id or its first 6 or more digits, or a submission id; or, for one that is "
                "alive, its name or a node's address.",
            )
        if len(found) > 1:
            choices = ", ".join(f"{kind} {key.hex()}" for kind, key in found[:_CHOICES_SHOWN])
            more = " and more" if len(found) > _CHOICES_SHOWN else ""
            raise BadRequestError(f"{subject[:100]!r} fits several: {choices}{more}.")
        ((kind, key),) = found
        answer = self._by_kind[kind](key)
        explanation = answer if isinstance(answer, Explanation) else (yield from answer)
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
            "kind": kind,
            "id": subject if kind == "submission" else key.hex(),
            "state": explanation.state,
            "facts": {
                name: text[:_LONGEST_LINE] for name, text in explanation.facts.items() if text
            },
            "why": [line[:_LONGEST_LINE] for line in explanation.why],
            "transitions": [
                {"time_ms": time_ms, "what": text} for time_ms, text in earlier + noted
            ],
        }
