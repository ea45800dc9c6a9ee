"""What holds the server's memory and disk, whose it is, and what is growing."""

import heapq
from collections import Counter

from gcs.base.json_types import Json
from gcs.base.ledger import Ledger
from gcs.cluster.jobs.jobs import Jobs
from gcs.diagnostics.disk_scan import DiskScan
from gcs.diagnostics.holders import HolderReport
from gcs.diagnostics.owners import describe_job
from gcs.diagnostics.sampler import RAM_PREFIX, ROW_ID_PREFIX, Sampler
from gcs.diagnostics.scans import Scan
from gcs.diagnostics.status import StatusReport
from gcs.storage.sqlite_store import SqliteStore


class MemoryReport:
    def __init__(
        self,
        ledger: Ledger,
        store: SqliteStore,
        jobs: Jobs,
        sampler: Sampler,
        status: StatusReport,
        holders: HolderReport,
    ) -> None:
        self._holders = holders
        self._ledger = ledger
        self._store = store
        self._jobs = jobs
        self._sampler = sampler
        self._status = status

    def describe(self, window_seconds: float, top: int) -> Scan:
        series = self._sampler.series(window_seconds)
        times = series["time_ms"]
        accounts = self._ledger.usage()
        in_ram, largest = _named(series, RAM_PREFIX), self._holders.largest(top)
        memory = self._status.describe_memory(sum(sizes[-1] for sizes in in_ram.values()))
        _fit_to_resident(in_ram, largest, memory)
        holders = [
            _holder(bytes.fromhex(job["job"]), name, place, None, size, None)
            for job in largest["jobs"]
            for place in ("ram", "disk")
            for name, size in job[place].items()
            if place == "ram" or name == "log_spool"  # The scan finds the rest, with its growth.
        ]

        scan = DiskScan(self._store, _named(series, ROW_ID_PREFIX), self._job_of_package(), top)
        yield from scan.run()
        of_jobs = (item for item in scan.holders.items() if item[0][0])
        for (job_id, name), sums in heapq.nlargest(top, of_jobs, key=lambda item: item[1][1]):
            holders.append(_holder(job_id, name, "disk", *sums))
        holders = heapq.nlargest(top, holders, key=lambda holder: holder["bytes"])
        on_disk = scan.bytes_over_time()
        return {
            "memory": memory | {"growth_bytes": series["rss"][-1] - series["rss"][0]},
            "store": {
                "disk_bytes": series["disk"][-1],
                "row_bytes": sum(sizes[-1] for sizes in on_disk.values()),
                "growth_bytes": series["disk"][-1] - series["disk"][0],
            },
            "window_seconds": (times[-1] - times[0]) / 1000,
            "ram": _tables(
                in_ram, Counter({name: each.entries for name, each in accounts.items()})
            ),
            "disk": _tables(on_disk, scan.rows),
            "by_job": holders,
            "holders": largest,
            "jobs": {
                job: describe_job(self._store, bytes.fromhex(job))
                for job in {holder["job"]: None for holder in (*holders, *largest["jobs"])}
            },
            "largest": scan.largest(),
            "history": {
                "time_ms": times,
                "rss_bytes": series["rss"],
                "ram": {name: sizes for name, sizes in in_ram.items() if any(sizes)},
                "disk": on_disk,
            },
        }

    def _job_of_package(self) -> dict[bytes, bytes]:
        """A package that no job uploaded itself counts for the oldest job that uses it."""
        jobs = reversed(self._jobs.live.values())
        return {uri.encode(): job.id for job in jobs for uri in job.uris}


def _fit_to_resident(in_ram: dict[str, list[int]], largest: Json, memory: Json) -> None:
    """If the estimates come to more than is resident, each gives way in proportion."""
    estimated, accounted = memory["estimated_bytes"], memory["accounted_bytes"]
    if estimated <= accounted:
        return
    for sizes in in_ram.values():
        sizes[:] = [size * accounted // estimated for size in sizes]
    rounded_off = accounted - sum(sizes[-1] for sizes in in_ram.values())
    max(in_ram.values(), key=lambda sizes: sizes[-1])[-1] += rounded_off
    for holder in (*largest["jobs"], *largest["namespaces"]):
        holder["ram"] = {
            name: size * accounted // estimated for name, size in holder["ram"].items()
        }
        holder["ram_bytes"] = sum(holder["ram"].values())


def _holder(
    job_id: bytes, table: str, place: str, entries: int | None, size: int, growth: int | None
) -> Json:
    return {
        "job": job_id.hex(),
        "table": table,
        "place": place,
        "entries": entries,
        "bytes": size,
        "growth_bytes": growth,
    }


def _tables(series: dict[str, list[int]], entries: Counter[str]) -> list[Json]:
    return [
        {
            "table": name,
            "entries": int(entries[name]),
            "bytes": sizes[-1],
            "growth_bytes": sizes[-1] - sizes[0],
        }
        for name, sizes in sorted(series.items(), key=lambda item: -item[1][-1])
        if sizes[-1] or sizes[0]
    ]


def _named(series: dict[str, list[int]], prefix: str) -> dict[str, list[int]]:
    return {
        name.removeprefix(prefix): values
        for name, values in series.items()
        if name.startswith(prefix)
    }
