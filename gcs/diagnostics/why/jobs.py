"""What a job holds, and what holds it back."""

import json
from collections import Counter
from collections.abc import Generator
from contextlib import suppress

from gcs.base.quantities import format_size
from gcs.cluster import rows
from gcs.cluster.actors import record as actors
from gcs.cluster.groups import record as groups
from gcs.cluster.inventory import Inventory, RecordFilter
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.listing import pages_of
from gcs.cluster.quotas.quotas import Quotas
from gcs.cluster.quotas.record import COUNTED, counted_use, resource_use
from gcs.diagnostics.holders import describe_holder
from gcs.diagnostics.why.explanation import Explanation, amounts
from gcs.placement.reasons import amount_of
from gcs.placement.shapes import UNIT
from gcs.ports.environment import Environment
from gcs.ports.store import Table
from gcs.protos.jobs_pb2 import JobTableData

_SUBMISSION_ID = "job_submission_id"
_SUBMISSION_PREFIX = b"_ray_internal_job_info_"
_WAITING_ACTORS = (actors.UNREADY, actors.PENDING, actors.RESTARTING)


class JobExplainer:
    def __init__(
        self, env: Environment, jobs: Jobs, kv: KeyValues, quotas: Quotas, inventory: Inventory
    ) -> None:
        self._env = env
        self._jobs = jobs
        self._kv = kv
        self._quotas = quotas
        self._inventory = inventory

    def knows(self, job_id: bytes) -> bool:
        """Also one whose record has expired, while it holds anything."""
        return job_id in self._env.holdings.jobs or self._jobs.is_finished(job_id)

    def find_submission(self, text: str) -> Generator[None, None, list[tuple[str, bytes]]]:
        """Its jobs or, if it has started no driver, the submission itself."""
        store, found = self._env.store, list[tuple[str, bytes]]()
        live, wanted = pages_of(store, Table.JOBS, list(self._jobs.live)), text.encode()
        for pages in (live, store.history(Table.JOBS)):
            for page in pages:
                jobs = (JobTableData.FromString(row) for row in page if wanted in row)
                found += (
                    ("job", j.job_id) for j in jobs if j.config.metadata.get(_SUBMISSION_ID) == text
                )
                yield
            if found:
                return found
        return [("submission", wanted)] if self._submission(text) else []

    def explain(self, job_id: bytes) -> Generator[None, None, Explanation]:
        its_actors = yield from self._inventory.actors(RecordFilter(job_id))
        its_groups = yield from self._inventory.groups(RecordFilter(job_id))
        row = rows.load(self._env.store, Table.JOBS, job_id, JobTableData) or JobTableData()
        holder = self._env.holdings.of_job(job_id)
        held = describe_holder(holder, self._env.ledger.usage())
        is_running = self._jobs.is_live(job_id) and not self._jobs.is_finished(job_id)
        driver = f"process {row.driver_pid} on {row.driver_address.ip_address}"
        why = [f"Its driver is {driver}." if is_running else "Its driver has ended."]
        if detached := sum(a.detached for a in its_actors) + sum(g.detached for g in its_groups):
            why.append(
                f"It has {detached} detached actor(s) and group(s), which outlive the driver. "
                f"`gcs evict {job_id.hex()} --detached` ends them."
            )
        waiting = [a.id for a in its_actors if a.state in _WAITING_ACTORS]
        waiting += (g.id for g in its_groups if g.state != groups.CREATED)
        if waiting:
            why.append(
                f"{len(waiting)} of its actors and groups wait: see `gcs why {waiting[0].hex()}`."
            )
        submission_id = row.config.metadata.get(_SUBMISSION_ID, "")
        submission = self._submission(submission_id)
        facts = {
            "entrypoint": row.entrypoint,
            "submission": " ".join(filter(None, [submission_id, submission.get("status")])),
            "namespace": holder.namespace or row.config.ray_namespace,
            "actors": _by_state(Counter(actors.STATE_NAMES[a.state] for a in its_actors)),
            "groups": _by_state(Counter(groups.STATE_NAMES[g.state] for g in its_groups)),
            "resources": amounts(held["resources"]),
            "memory": _sizes(held["ram"]),
            "disk": _sizes(held["disk"]),
        }
        why += [*self._limits(job_id), *filter(None, [submission.get("message")])]
        dates = [(row.start_time, "started"), (row.end_time, "ended")]
        return Explanation("RUNNING" if is_running else "FINISHED", facts, why, dates)

    def explain_submission(self, submission_id: bytes) -> Explanation:
        submission = self._submission(submission_id.decode())
        why = ["No driver of it is known: it has not called ray.init(), or that has expired."]
        why += filter(None, [submission.get("message")])
        facts = {
            "submission": submission_id.decode(),
            "entrypoint": submission.get("entrypoint", ""),
        }
        return Explanation(submission.get("status", "UNKNOWN"), facts, why, [])

    def _submission(self, submission_id: str) -> dict[str, str]:
        """The texts in the record that Ray's job manager keeps."""
        with suppress(ValueError, AttributeError, RecursionError):
            record = json.loads(
                self._kv.get(b"job", _SUBMISSION_PREFIX + submission_id.encode()) or b""
            )
            return {name: text for name, text in record.items() if isinstance(text, str)}
        return {}

    def _limits(self, job_id: bytes) -> list[str]:
        lines = []
        for scope, quota, holder in self._quotas.limits_on(job_id):
            used, parts = counted_use(holder), []
            for name in COUNTED:
                if (limit := getattr(quota, name)) is None:
                    continue
                if name == "bytes":
                    parts.append(f"{format_size(used[name])} of {format_size(limit)} stored")
                else:
                    parts.append(f"{used[name]} of {limit} {name}")
            for name, limit in quota.resources.items():
                parts.append(f"{resource_use(holder, name) / UNIT:g} of {amount_of(name, limit)}")
            lines.append(f"Under the quota of {scope}, in use: {', '.join(parts)}.")
        return lines


def _by_state(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {state}" for state, count in counts.most_common())


def _sizes(by_table: dict[str, int]) -> str:
    ranked = sorted(by_table.items(), key=lambda item: -item[1])
    return ", ".join(f"{format_size(size)} in {name}" for name, size in ranked)
