"""What a store tells of its server's last hours."""

from collections.abc import Callable
from contextlib import suppress

from google.protobuf.message import DecodeError

from gcs.base.json_types import Json
from gcs.base.ledger import Ledger
from gcs.cluster.actors import causes
from gcs.cluster.workers.record import describe_exit
from gcs.diagnostics.holders import HolderReport
from gcs.diagnostics.owners import describe_job
from gcs.diagnostics.recorder import read_samples
from gcs.ports.store import Table
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.protos.jobs_pb2 import JobTableData
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.workers_pb2 import WorkerTableData
from gcs.storage.ending import Ending
from gcs.storage.sqlite_store import SqliteStore

_LIVE = ("nodes", "jobs", "workers", "actors", "placement_groups")
_LONGEST_TEXT = 300


def examine(
    store: SqliteStore,
    ledger: Ledger,
    holders: HolderReport,
    ending: Ending | None,
    written_ms: int,
    top: int,
) -> Json:
    """`written_ms` is when the files were last written, which a copy of them loses."""
    samples = list(read_samples(store))
    deaths = _last_deaths(store, top)
    last = samples[-1] if samples else None
    times = [last["time_ms"] if last else written_ms, ending.time_ms if ending else 0]
    stored, accounts = holders.largest(top), ledger.usage()
    described = (
        job["job"] for found in (stored, last and last["holders"]) if found for job in found["jobs"]
    )
    return {
        "last_alive_ms": max(times + [each["time_ms"] for each in deaths]),
        "ending": ending._asdict() if ending else None,
        "last_sample": last and {name: last[name] for name in last if name != "notes"},
        "live": {name: accounts[name].entries for name in _LIVE},
        "holders": stored,
        "jobs": {job: describe_job(store, bytes.fromhex(job)) for job in described},
        "last_deaths": deaths,
        "notes": [note for sample in samples for note in sample["notes"]],
        "history": _history(samples),
    }


def _history(samples: list[Json]) -> Json:
    series: Json = {"ram": {}, "ram_by_job": {}, "disk_by_job": {}}

    def put(chart: str, name: str, index: int, size: int) -> None:
        if name not in series[chart]:
            series[chart][name] = [0] * len(samples)
        series[chart][name][index] = size

    for index, sample in enumerate(samples):
        for name, size in sample["ram"].items():
            put("ram", name, index, size)
        for job in sample["holders"]["jobs"]:
            put("ram_by_job", job["job"], index, job["ram_bytes"])
            put("disk_by_job", job["job"], index, job["disk_bytes"])
    for chart in ("ram_by_job", "disk_by_job"):  # A busy cluster has had thousands.
        ranked = sorted(series[chart].items(), key=lambda item: -max(item[1]))
        series[chart] = dict(ranked[:20])
    return series | {name: [each[name] for each in samples] for name in ("time_ms", "rss_bytes")}


def _last_deaths(store: SqliteStore, top: int) -> list[Json]:
    deaths = []
    for table, (kind, describe) in _DEATHS.items():
        sql = (
            f"SELECT ended / 1000, key, row FROM {table} WHERE ended > 0 "
            "ORDER BY ended DESC LIMIT ?"
        )
        for time_ms, key, row in store.query(sql, (top,)):
            with suppress(DecodeError):
                what = describe(row)[:_LONGEST_TEXT]
                deaths.append({"time_ms": time_ms, "kind": kind, "id": key.hex(), "what": what})
    return sorted(deaths, key=lambda death: -death["time_ms"])[:top]


def _actor(row: bytes) -> str:
    actor = ActorTableData.FromString(row)
    return (
        f"{actor.class_name[:80]} of job {actor.job_id.hex()}. {causes.explain(actor.death_cause)}"
    )


def _group(row: bytes) -> str:
    group = PlacementGroupTableData.FromString(row)
    return f"{group.name[:80]} of job {group.creator_job_id.hex()} was removed.".lstrip()


def _node(row: bytes) -> str:
    node = GcsNodeInfo.FromString(row)
    return f"{node.node_manager_address}: {node.death_info.reason_message or 'no reason was given'}"


_DEATHS: dict[Table, tuple[str, Callable[[bytes], str]]] = {
    Table.NODES: ("node", _node),
    Table.JOBS: ("job", lambda row: JobTableData.FromString(row).entrypoint),
    Table.ACTORS: ("actor", _actor),
    Table.GROUPS: ("placement group", _group),
    Table.WORKERS: ("worker", lambda row: describe_exit(WorkerTableData.FromString(row))),
}
