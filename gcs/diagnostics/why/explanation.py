"""What is said of one subject."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gcs.diagnostics.owners import describe_job
from gcs.placement import shapes
from gcs.placement.reasons import amount_of
from gcs.ports.store import Store

# Inside a placement group, Ray asks for `CPU_group_<id>` or `CPU_group_<index>_<id>`.
_GROUP_SUFFIX = re.compile(r"_group(_\d+)?_[0-9a-f]{36}$")


class Explanation(NamedTuple):
    state: str
    facts: dict[str, str]
    why: list[str]
    dates: list[tuple[int, str]]
    """From its row, in the journal's words. A time of 0 is not known."""


def lack(shape: shapes.Shape, offers: list[shapes.Amounts], scope: str, how: str) -> str | None:
    if any(shapes.fits(shape, offer) for offer in offers):
        return None
    for name, amount in shape:
        if (most := max(offer.get(name, 0) for offer in offers)) < amount:
            if most <= 0:
                return f"No {scope} has any {name} {how}."
            return (
                f"No {scope} has {amount_of(name, amount / shapes.UNIT)} {how}; "
                f"the most is {amount_of(name, most / shapes.UNIT)}."
            )
    wanted = amounts({name: amount / shapes.UNIT for name, amount in shape})
    return f"No single {scope} has {wanted} {how}."


def without_group(resources: Mapping[str, float]) -> dict[str, float]:
    return {
        _GROUP_SUFFIX.sub("", name): amount
        for name, amount in resources.items()
        if not name.startswith("bundle_group_")
    }


def quota_wait(shortage: str) -> list[str]:
    return [
        f"It waits for a quota: {shortage}.",
        "It starts when the quota has room, and asks the autoscaler for nothing. See `gcs quota`.",
    ]


def amounts(resources: Mapping[str, float]) -> str:
    return ", ".join(amount_of(*item) for item in sorted(resources.items()))


def job_line(store: Store, job_id: bytes) -> str:
    job = describe_job(store, job_id) or {}
    details = [job.get("entrypoint"), job.get("is_finished") and "finished"]
    text = ", ".join(filter(None, details))
    return f"{job_id.hex()} ({text})" if text else job_id.hex()
