"""The page of `gcs memory --html`."""

import time

from gcs.base.json_types import Json
from gcs.base.quantities import format_size
from gcs.cli.display import growth
from gcs.cli.memory_words import describe_job, findings
from gcs.cli.page import BASELINE, UNEXPLAINED, chart, largest_layers, page, table


def render_page(address: str, holdings: Json) -> str:
    history = holdings["history"]
    times = history["time_ms"]
    ram = [("Python, gRPC and code", BASELINE, [holdings["memory"]["baseline_bytes"]] * len(times))]
    ram += largest_layers(history["ram"])
    explained = map(sum, zip(*(sizes for _, _, sizes in ram), strict=True))
    rest = [max(0, rss - known) for rss, known in zip(history["rss_bytes"], explained, strict=True)]
    ram.append(("not explained", UNEXPLAINED, rest))
    by_job = table(
        ["Job", "Driver", "Table", "Where", ">Size", ">Growth"],
        (
            [
                *(each["job"], describe_job(holdings["jobs"][each["job"]]), each["table"]),
                "RAM" if each["place"] == "ram" else "disk",
                *(format_size(each["bytes"]), growth(each["growth_bytes"])),
            ]
            for each in holdings["by_job"]
        ),
    )
    largest = table(
        ["Entry", "Table", "Job", ">Size"],
        (
            [each["key"], each["table"], each["job"] or "", format_size(each["bytes"])]
            for each in holdings["largest"]
        ),
    )
    taken = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(times[-1] / 1000))
    body = f"""<div class="charts">
<section><h2>RAM by table</h2>{chart("RAM by table", times, ram)}</section>
<section><h2>Disk by table <small>present rows, by when they were added</small></h2>
{chart("Disk by table", times, largest_layers(history["disk"]))}</section>
</div>
<h2>By job</h2>{by_job}
<h2>Largest entries on disk</h2>{largest}"""
    return page("gcs memory", f"{address}, {taken}", findings(holdings), body)
