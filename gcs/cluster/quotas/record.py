"""A quota, and whom it is for."""

import json
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from gcs.base.holdings import GROUPS, LIVE_ACTORS, RESOURCE, Account, Holder
from gcs.placement import shapes

NAMESPACE, JOB, EACH_JOB = "namespace", "job", "each_job"
COUNTED = ("actors", "groups", "bytes")
_MAX_RESOURCES = 100
_LONGEST_NAME = 1000


class Scope(NamedTuple):
    kind: str
    name: str = ""
    """A namespace, or a job's id in lower-case hex."""

    def __str__(self) -> str:
        if self.kind == EACH_JOB:
            return "each job"
        return f"job {self.name}" if self.kind == JOB else f"namespace {self.name[:100]!r}"


@dataclass(frozen=True, slots=True)
class Quota:
    """None is no limit."""

    actors: int | None = None
    groups: int | None = None
    bytes: int | None = None
    resources: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in COUNTED:
            if (limit := getattr(self, name)) is not None and limit < 0:
                raise ValueError(f"a quota of {name} cannot be negative")
        if len(self.resources) > _MAX_RESOURCES:
            raise ValueError(f"a quota may name {_MAX_RESOURCES} resources")
        if not all(0 < len(name) <= _LONGEST_NAME for name in self.resources):
            raise ValueError(f"a resource's name has 1 to {_LONGEST_NAME} characters")
        shapes.require_amounts(self.resources)

    def over(self, base: "Quota") -> "Quota":
        """With `base`'s limit wherever this has none."""
        counts = {
            name: getattr(base if getattr(self, name) is None else self, name) for name in COUNTED
        }
        return Quota(**counts, resources=base.resources | self.resources)

    def encode(self) -> str:
        return json.dumps(asdict(self))


def counted_use(holder: Holder) -> dict[str, int]:
    return {
        "actors": holder.get(LIVE_ACTORS).entries,
        "groups": holder.get(GROUPS).entries,
        "bytes": holder.stored_bytes,
    }


def resource_use(holder: Holder, name: str) -> int:
    """In Ray's fixed point."""
    return holder.get(Account(RESOURCE, name)).bytes
