"""What holds the server's memory and disk, whose it is, and what is growing."""

import heapq
from collections import Counter

from gcs.base.json_types import Json
from gcs.base.ledger import Ledger
from gcs.cluster.jobs.jobs import Jobs
from gcs.diagnostics.disk_scan import DiskScan
from gcs.diagnostics.owners import describe_job
from gcs.diagnostics.sampler import RAM_PREFIX, ROW_ID_PREFIX, Sampler
from gcs.diagnostics.scans import Scan
from gcs.diagnostics.status import StatusReport
from gcs.storage.sqlite_store import SqliteStore


class MemoryReport:
    def __init__(
        self, ledger: Ledger, store: SqliteStore, jobs: Jobs, sampler: Sampler, status: StatusReport
    ) -> None:
        self._ledger = ledger
        self._store = store
        self._jobs = jobs
        self._sampler = sampler
        self._status = status

    def describe(self, window_seconds: float, top: int) -> Scan:
        series = self._sampler.series(window_seconds)
        times = series["time_ms"]
        memory = self._status.describe_memory()
        accounts = self._ledger.usage()
        holders = []
        for name in accounts:
            for job_id, size in self._ledger.by_job(name).most_common(top):
                holders.append(_holder(job_id, name, "ram", None, size, None))
            yield

        scan = DiskScan(self._store, _named(series, ROW_ID_PREFIX), self._job_of_package(), top)
        yield from scan.run()
        of_jobs = (item for item in scan.holders.items() if item[0][0])
        for (job_id, name), sums in heapq.nlargest(top, of_jobs, key=lambda item: item[1][1]):
            holders.append(_holder(job_id, name, "disk", *sums))
        holders = heapq.nlargest(top, holders, key=lambda holder: holder["bytes"])
        in_ram, on_disk = _named(series, RAM_PREFIX), scan.bytes_over_time()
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
            "jobs": {
                job: describe_job(self._store, bytes.fromhex(job))
                for job in {holder["job"]: None for holder in holders}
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
        """A package that several jobs use counts for the oldest of them."""
        jobs = reversed(self._jobs.live.values())
        return {uri.encode(): job.id for job in jobs for uri in job.uris}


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
