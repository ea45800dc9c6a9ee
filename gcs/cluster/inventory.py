"""Finds the live actors, groups and KV entries that an operator means, a slice at a time."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from gcs.base import ids
from gcs.base.holdings import Holdings
from gcs.cluster.actors.record import Actor
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.record import Group
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.kv.owners import Entry, KvOwners
from gcs.ports.keys import NAMESPACE_PREFIX, split_key

R = TypeVar("R", Actor, Group)
Found = Generator[None, None, list[R]]

_RECORDS_PER_STEP = 200


@dataclass(frozen=True, slots=True)
class RecordFilter:
    """What is None, or empty, matches anything."""

    job_id: bytes = b""
    state: int | None = None
    name: str | None = None
    namespace: str | None = None
    """A named one's own, and otherwise its job's."""
    id_prefix: str = ""


@dataclass(frozen=True, slots=True)
class KeyFilter:
    job_id: bytes = b""
    namespace: bytes | None = None
    prefix: bytes = b""


class Inventory:
    def __init__(
        self, holdings: Holdings, actors: ActorTable, groups: GroupTable, owners: KvOwners
    ) -> None:
        self._holdings = holdings
        self._actors = actors
        self._groups = groups
        self._owners = owners

    def actors(self, wanted: RecordFilter) -> Found[Actor]:
        return self._select(self._actors.by_id.values(), wanted)

    def groups(self, wanted: RecordFilter) -> Found[Group]:
        return self._select(self._groups.by_id.values(), wanted)

    def entries(self, wanted: KeyFilter, start: bytes = b"") -> Iterator[list[Entry]]:
        """Pages in the order of their keys. Some are empty."""
        prefix = b"" if wanted.namespace is None else wanted.prefix
        if wanted.namespace:
            prefix = NAMESPACE_PREFIX + wanted.namespace + b":" + prefix

        def matches(entry: Entry) -> bool:
            if wanted.job_id and entry.owner != wanted.job_id:
                return False
            if wanted.namespace:  # The range of keys has seen to the rest.
                return True
            namespace, key = split_key(entry.key)
            return wanted.namespace in (None, namespace) and key.startswith(wanted.prefix)

        return (list(filter(matches, page)) for page in self._owners.pages(prefix, start))

    def namespace_of(self, record: Actor | Group) -> str:
        if record.name:
            return record.name[0]
        return self._holdings.of_job(ids.job_of(record.id)).namespace

    def _select(self, live: Iterable[R], wanted: RecordFilter) -> Found[R]:
        records = list(live)
        found: list[R] = []
        for start in range(0, len(records), _RECORDS_PER_STEP):
            found += (
                each
                for each in records[start : start + _RECORDS_PER_STEP]
                if each.id.endswith(wanted.job_id)
                and wanted.state in (None, each.state)
                and (wanted.name is None or wanted.name == (each.name or ("", ""))[1])
                and (wanted.namespace is None or wanted.namespace == self.namespace_of(each))
                and (not wanted.id_prefix or each.id.hex().startswith(wanted.id_prefix))
            )
            yield
        return found
