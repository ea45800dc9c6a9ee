"""`gcs list`, `gcs remove` and `gcs evict`: their admin methods."""

import heapq
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from operator import attrgetter

from gcs.base import ids
from gcs.base.errors import BadRequestError, CallError, GrpcCode
from gcs.base.json_types import Json
from gcs.cluster.actors import record as actors
from gcs.cluster.groups import record as groups
from gcs.cluster.inventory import Found, Inventory, KeyFilter, R, RecordFilter
from gcs.cluster.kv.owners import Entry, split_client_name
from gcs.cluster.removals import Removal, Removals
from gcs.diagnostics.owners import describe_job
from gcs.diagnostics.scans import Scan
from gcs.placement.shapes import UNIT
from gcs.ports.environment import Environment
from gcs.ports.keys import split_key
from gcs.ports.replies import Reply
from gcs.ports.resumable import Steps
from gcs.services.admin_methods import (
    ScanLimit,
    admin_routes,
    encode,
    json_method,
    require_job,
    require_range,
)
from gcs.transport.methods import Access, Routes

_MAX_PAGE = 1000
_LONGEST_TEXT = 200
_LONGEST_CURSOR_BYTES = 4096
_HEX = re.compile("[0-9a-f]*")


@dataclass(frozen=True, slots=True)
class Records:
    job: str | None = None
    state: str | None = None
    name: str | None = None
    namespace: str | None = None
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Keys:
    job: str | None = None
    namespace: str | None = None
    prefix: str | None = None


@dataclass(frozen=True, slots=True)
class ListRecords(Records):
    limit: int = 100
    after: str = ""


@dataclass(frozen=True, slots=True)
class ListKeys(Keys):
    limit: int = 100
    after: str = ""


@dataclass(frozen=True, slots=True)
class RemoveRecords(Records):
    apply: bool = False


@dataclass(frozen=True, slots=True)
class RemoveKeys(Keys):
    apply: bool = False


@dataclass(frozen=True, slots=True)
class Evict:
    job: str
    detached: bool = False
    apply: bool = False


class InventoryService:
    def __init__(self, env: Environment, inventory: Inventory, removals: Removals) -> None:
        self._env = env
        self._inventory = inventory
        self._removals = removals
        self._scans = ScanLimit()

    def routes(self) -> Routes:
        return admin_routes(
            ListActors=json_method(self._list_actors, ListRecords),
            ListGroups=json_method(self._list_groups, ListRecords),
            ListKeys=json_method(
                lambda wanted, call: self._scans.limit(self._keys(wanted)), ListKeys
            ),
            RemoveActors=json_method(self._remove_actors, RemoveRecords, access=Access.WRITES),
            RemoveGroups=json_method(self._remove_groups, RemoveRecords, access=Access.WRITES),
            RemoveKeys=json_method(self._remove_keys, RemoveKeys, access=Access.DELETES),
            Evict=json_method(self._evict, Evict, access=Access.DELETES),
        )

    def _list_actors(self, wanted: ListRecords, call: Reply) -> Scan:
        def describe(actor: actors.Actor) -> Json:
            return {"state": actors.STATE_NAMES[actor.state], "class": actor.class_name}

        found = self._inventory.actors(_record_filter(wanted, actors.STATE_NAMES))
        return self._scans.limit(self._records(found, wanted, describe))

    def _list_groups(self, wanted: ListRecords, call: Reply) -> Scan:
        def describe(group: groups.Group) -> Json:
            return {"state": groups.STATE_NAMES[group.state], "bundles": len(group.needs)}

        found = self._inventory.groups(_record_filter(wanted, groups.STATE_NAMES))
        return self._scans.limit(self._records(found, wanted, describe))

    def _records(self, found: Found[R], page: ListRecords, describe: Callable[[R], Json]) -> Scan:
        after, matches = _cursor(page), (yield from found)
        later = (each for each in matches if each.id > after)
        records = heapq.nsmallest(page.limit + 1, later, key=attrgetter("id"))
        rows = [
            {
                "id": each.id.hex(),
                "job": ids.job_of(each.id).hex(),
                "name": each.name[1][:_LONGEST_TEXT] if each.name else "",
                "namespace": self._inventory.namespace_of(each)[:_LONGEST_TEXT],
                "is_detached": each.detached,
                "resources": {
                    name[:_LONGEST_TEXT]: amount / UNIT for name, amount in each.shape[:20]
                },
                **describe(each),
            }
            for each in records[: page.limit]
        ]
        has_more = len(records) > page.limit
        return {"rows": rows, "total": len(matches), "next": rows[-1]["id"] if has_more else None}

    def _keys(self, page: ListKeys) -> Scan:
        after, entries = _cursor(page), list[Entry]()
        # A cursor that was cut stands for every key that begins with it.
        start = after and after + (b"\xff" * 8 if len(after) == _LONGEST_CURSOR_BYTES else b"\0")
        for found in self._inventory.entries(_key_filter(page), start):
            entries += (each._replace(key=each.key[:_LONGEST_CURSOR_BYTES]) for each in found)
            if len(entries) > page.limit:
                break
            yield
        return {
            "rows": [_describe_entry(each) for each in entries[: page.limit]],
            "next": entries[page.limit - 1].key.hex() if len(entries) > page.limit else None,
        }

    def _remove_actors(self, wanted: RemoveRecords, call: Reply) -> None:
        chosen = _record_filter(wanted, actors.STATE_NAMES)
        removal = self._removals.actors(chosen, apply=wanted.apply)
        self._run(removal, f"removed the actors {_chosen_by(wanted)}", wanted.apply, call)

    def _remove_groups(self, wanted: RemoveRecords, call: Reply) -> None:
        chosen = _record_filter(wanted, groups.STATE_NAMES)
        removal = self._removals.groups(chosen, apply=wanted.apply)
        self._run(removal, f"removed the groups {_chosen_by(wanted)}", wanted.apply, call)

    def _remove_keys(self, wanted: RemoveKeys, call: Reply) -> None:
        removal = self._removals.entries(_key_filter(wanted), apply=wanted.apply)
        self._run(removal, f"removed the KV entries {_chosen_by(wanted)}", wanted.apply, call)

    def _evict(self, wanted: Evict, call: Reply) -> None:
        job_id = require_job(wanted.job)
        job = describe_job(self._env.store, job_id)
        if job is None and job_id not in self._env.holdings.jobs:
            raise CallError(GrpcCode.NOT_FOUND, f"No job is known as {job_id.hex()}.")
        if self._env.holdings.of_job(job_id).is_rays_own:
            raise BadRequestError(
                f"Job {job_id.hex()} is Ray's own, and runs the jobs and Serve applications of "
                "every user. End single things with `ray job stop` or `gcs remove`."
            )
        removal = self._removals.evict(job_id, detached=wanted.detached, apply=wanted.apply)
        about = {"job": job_id.hex(), "driver": job}
        self._run(removal, f"evicted job {job_id.hex()}", wanted.apply, call, about)

    def _run(
        self, removal: Removal, act: str, apply: bool, call: Reply, about: Json | None = None
    ) -> None:
        """It goes on if the caller leaves."""

        def steps() -> Steps:
            counts = yield from self._scans.limit(removal)
            if apply:
                gone = [
                    f"{counts[n]} {n}" for n in ("actors", "groups", "kv_entries") if n in counts
                ]
                self._env.audit.act("LEAN_GCS_REMOVED", f"An operator {act}: {', '.join(gone)}.")
            call.send(encode(counts | {"is_applied": apply} | (about or {})))

        self._scans.require_room()
        call.park()
        self._env.resumable.run(steps())


def _chosen_by(wanted: RemoveRecords | RemoveKeys) -> str:
    given = {name: text for name, text in asdict(wanted).items() if isinstance(text, str)}
    if not any(given.values()):
        raise BadRequestError("Say what to remove, with at least one filter that is not empty.")
    return "with " + json.dumps({name: text[:_LONGEST_TEXT] for name, text in given.items()})


def _record_filter(wanted: Records, state_names: Mapping[int, str]) -> RecordFilter:
    state = None
    if wanted.state is not None:
        numbers = {name: number for number, name in state_names.items() if name != "REMOVED"}
        typed = wanted.state.strip().upper().replace("-", "_")
        if len(close := [name for name in numbers if name.startswith(typed)]) != 1:
            raise BadRequestError(f"The state must be one of {', '.join(numbers)}.")
        state = numbers[close[0]]
    digits = (wanted.id or "").strip().lower()
    if wanted.id is not None and (len(digits) < 6 or not _HEX.fullmatch(digits)):
        raise BadRequestError("Give an id in hex, or its first 6 or more digits.")
    return RecordFilter(_job_of(wanted), state, wanted.name, wanted.namespace, digits)


def _key_filter(wanted: Keys) -> KeyFilter:
    namespace = None if wanted.namespace is None else wanted.namespace.encode()
    return KeyFilter(_job_of(wanted), namespace, (wanted.prefix or "").encode())


def _job_of(wanted: Records | Keys) -> bytes:
    return b"" if wanted.job is None else require_job(wanted.job)


def _cursor(page: ListRecords | ListKeys) -> bytes:
    require_range("limit", page.limit, 1, _MAX_PAGE)
    try:
        return bytes.fromhex(page.after)
    except ValueError:
        raise BadRequestError("The argument after must be the `next` of the last page.") from None


def _describe_entry(entry: Entry) -> Json:
    is_jobs = len(entry.owner) == ids.JOB
    namespace, key, host = (
        each[:_LONGEST_TEXT].decode(errors="backslashreplace")
        for each in (*split_key(entry.key), b"" if is_jobs else split_client_name(entry.owner)[1])
    )
    job = entry.owner.hex() if is_jobs else None
    return {"namespace": namespace, "key": key, "bytes": entry.size, "job": job, "address": host}
