"""What is said of one subject."""

from collections.abc import Mapping
from typing import NamedTuple

from gcs.diagnostics.owners import describe_job
from gcs.diagnostics.why.group_waits import amount_of
from gcs.ports.store import Store


class Explanation(NamedTuple):
    state: str
    facts: dict[str, str]
    why: list[str]
    dates: list[tuple[int, str]]
    """From its row, in the journal's words. A time of 0 is not known."""


def amounts(resources: Mapping[str, float]) -> str:
    return ", ".join(amount_of(*item) for item in sorted(resources.items()))


def job_line(store: Store, job_id: bytes) -> str:
    job = describe_job(store, job_id) or {}
    details = [job.get("entrypoint"), job.get("is_finished") and "finished"]
    text = ", ".join(filter(None, details))
    return f"{job_id.hex()} ({text})" if text else job_id.hex()
