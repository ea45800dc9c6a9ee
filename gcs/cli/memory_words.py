"""The findings of `gcs memory` in sentences, for the terminal and for the page."""

from collections import Counter
from collections.abc import Iterator

from gcs.base.json_types import Json
from gcs.base.quantities import format_size
from gcs.cli.display import duration, growth

_NOTABLE_GROWTH_BYTES = 1 << 20
_NOTABLE_CLIENT_BYTES = 64 << 10
_PLACES = {"ram": "in RAM", "disk": "on disk"}
_LONGEST_ENTRYPOINT = 60


def findings(holdings: Json) -> list[tuple[str, str]]:
    memory, store = holdings["memory"], holdings["store"]
    unexplained = memory["unexplained_bytes"]
    resident = (
        f"{format_size(memory['rss_bytes'])} of a budget of {format_size(memory['budget_bytes'])}: "
        f"{format_size(memory['baseline_bytes'])} from the start, "
        f"{format_size(memory['accounted_bytes'])} in tables, "
        f"{format_size(unexplained)} not explained ({unexplained / memory['rss_bytes']:.0%})"
    )
    stored = (
        f"{format_size(store['row_bytes'])} of rows, in {format_size(store['disk_bytes'])} of files"
    )
    lines = [("RAM", resident), ("Disk", stored)]
    if largest := _largest(holdings):
        lines.append(("Largest", largest))
    return [*lines, ("Growing", _growing(holdings))]


def describe_job(job: Json | None) -> str:
    if job is None:
        return ""
    entrypoint = job["entrypoint"]
    if len(entrypoint) > _LONGEST_ENTRYPOINT:
        entrypoint = f"{entrypoint[:20]}…{entrypoint[21 - _LONGEST_ENTRYPOINT :]}"
    process = "finished" if job["is_finished"] else f"pid {job['driver_pid']} on {job['driver_ip']}"
    return ", ".join(filter(None, [entrypoint, job["submission_id"], process]))


def holder_tables(holders: Json, jobs: Json) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """The title, headings and rows of each that has any. `jobs` describes their drivers."""
    figures = [">RAM", ">Disk", ">Actors", ">Groups", "Mostly"]
    tables = (
        (
            "Largest jobs",
            ["Job", *figures, "Namespace", "Driver"],
            [
                [job["job"], *_figures(job), job["namespace"], describe_job(jobs.get(job["job"]))]
                for job in holders["jobs"]
            ],
        ),
        (
            "Largest namespaces",
            ["Namespace", *figures],
            [[each["namespace"], *_figures(each)] for each in holders["namespaces"]],
        ),
        (
            "KV entries of no job",
            ["KV namespace", "Written from", ">Disk"],
            [
                [each["kv_namespace"], each["address"], format_size(each["disk_bytes"])]
                for each in holders["clients"]
                if each["disk_bytes"] >= _NOTABLE_CLIENT_BYTES
            ],
        ),
    )
    return (table for table in tables if table[2])


def _figures(holder: Json) -> list[str]:
    tables = holder["ram"] | holder["disk"]
    return [
        *(format_size(holder[name]) for name in ("ram_bytes", "disk_bytes")),
        *(f"{holder[name]:,}" for name in ("actors", "groups")),
        max(tables, key=tables.get, default=""),
    ]


def _largest(holdings: Json) -> str:
    """The job that holds most in all, and its largest part; or else a client that holds more."""
    totals: Counter[str] = Counter()
    for part in holdings["by_job"]:
        totals[part["job"]] += part["bytes"]
    holders = holdings.get("holders", {"jobs": [], "clients": []})  # Release 0.1 has none.
    for job in holders["jobs"]:
        if job["job"] in totals:
            totals[job["job"]] = max(totals[job["job"]], job["ram_bytes"] + job["disk_bytes"])
    job_id, total = max(totals.items(), key=lambda item: item[1], default=("", 0))
    for client in holders["clients"][:1]:
        if client["disk_bytes"] > max(total, _NOTABLE_GROWTH_BYTES):
            return (
                f"the KV namespace {client['kv_namespace']!r} holds "
                f"{format_size(client['disk_bytes'])} on disk, of no known job, written from "
                f"{client['address'] or 'an unknown address'}"
            )
    if not job_id:
        return ""
    first = next(part for part in holdings["by_job"] if part["job"] == job_id)
    driver = describe_job(holdings["jobs"][job_id])
    job = f"job {job_id} ({driver})" if driver else f"job {job_id}"
    held = f"{format_size(first['bytes'])} in {first['table']}, {_PLACES[first['place']]}"
    rest = f", and {format_size(total)} in all" if total > 1.1 * first["bytes"] else ""
    return f"{job} holds {held}{rest}"


def _growing(holdings: Json) -> str:
    grown = [
        (each["growth_bytes"], f"{each['table']} {_PLACES[place]}")
        for place in _PLACES
        for each in holdings[place]
    ]
    in_tables = sum(each["growth_bytes"] for each in holdings["ram"])
    grown.append((holdings["memory"]["growth_bytes"] - in_tables, "RAM that is not explained"))
    notable = [
        f"{name} {growth(size)}"
        for size, name in sorted(grown, reverse=True)[:3]
        if size >= _NOTABLE_GROWTH_BYTES
    ]
    what = ", ".join(notable) or "nothing by 1 MiB or more"
    return f"{what} in the last {duration(holdings['window_seconds'])}"
