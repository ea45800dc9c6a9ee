"""The findings of `gcs memory` in sentences, for the terminal and for the page."""

from gcs.base.json_types import Json
from gcs.base.quantities import format_size
from gcs.cli.display import duration, growth

_NOTABLE_GROWTH_BYTES = 1 << 20
_PLACES = {"ram": "in RAM", "disk": "on disk"}
_LONGEST_ENTRYPOINT = 60


def findings(holdings: Json) -> list[tuple[str, str]]:
    memory, store = holdings["memory"], holdings["store"]
    # Accounts are estimates, and count a cache as full, so they may exceed what is resident.
    unexplained = max(0, memory["unexplained_bytes"])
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
    if holdings["by_job"]:
        first = holdings["by_job"][0]
        driver = describe_job(holdings["jobs"][first["job"]])
        job = f"job {first['job']} ({driver})" if driver else f"job {first['job']}"
        held = f"{format_size(first['bytes'])} in {first['table']}, {_PLACES[first['place']]}"
        lines.append(("Largest", f"{job} holds {held}"))
    return [*lines, ("Growing", _growing(holdings))]


def describe_job(job: Json | None) -> str:
    if job is None:
        return ""
    entrypoint = job["entrypoint"]
    if len(entrypoint) > _LONGEST_ENTRYPOINT:
        entrypoint = f"{entrypoint[:20]}…{entrypoint[21 - _LONGEST_ENTRYPOINT :]}"
    process = "finished" if job["is_finished"] else f"pid {job['driver_pid']} on {job['driver_ip']}"
    return ", ".join(filter(None, [entrypoint, job["submission_id"], process]))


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
