"""The status as Prometheus metrics. Labels are names in our code, but for a few jobs and quotas."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from gcs.base.json_types import Json
from gcs.base.latency import BOUNDS_SECONDS, Latency

_PREFIX = "lean_gcs_"
_BUCKET_STRIDE = 3

# Each metric's name, help, and path in the status. A `*` in a path is the value of its label.
_GAUGES = (
    ("uptime_seconds", "Time since the server started", "uptime_seconds"),
    ("resident_bytes", "RSS of the server and its supervisor", "memory.rss_bytes"),
    ("budget_bytes", "MEMORY_BUDGET", "memory.budget_bytes"),
    ("baseline_bytes", "Resident at the start, outside the tables", "memory.baseline_bytes"),
    ("unexplained_bytes", "RSS beyond the baseline and the tables", "memory.unexplained_bytes"),
    ("refusing", "1 while new work is refused", "memory.is_refusing"),
    ("table_bytes table", "Memory of a table or buffer", "accounts.*.bytes"),
    ("table_entries table", "Entries of a table or buffer", "accounts.*.entries"),
    ("store_bytes", "Size of the store's files", "store.disk_bytes"),
    ("log_spool_bytes", "Disk used by logs that wait to be fetched", "store.log_spool_bytes"),
    ("disk_full", "1 while the store's disk is full", "store.disk_is_full"),
    ("history_bytes table", "Ended records on disk", "store.history.*.bytes"),
    ("history_entries table", "Count of ended records on disk", "store.history.*.entries"),
    ("records_set_aside", "Stored records that could not be read", "store.records_set_aside"),
    ("redis_reachable", "1 while Redis answers", "store.redis.is_reachable"),
    ("redis_waiting_bytes", "Writes that wait for Redis", "store.redis.waiting_bytes"),
    ("leader", "With leader election, 1 on the leader and 0 elsewhere", "leadership.is_leader"),
    ("lease_held", "1 while the leader's lease is fresh", "leadership.holds_lease"),
    ("epoch", "The leader's epoch, which rises at each failover", "leadership.epoch"),
    ("standbys", "Standbys that report to this leader", "leadership.standby_count"),
    (
        "standby_lag_seconds",
        "Age of a standby's copy; on the leader, of the oldest",
        "leadership.lag_seconds",
    ),
    ("slots", "MAX_CONCURRENT_CALLS", "slots.total"),
    ("slots_posted", "Call slots that wait for a call", "slots.posted"),
    ("slots_busy", "Call slots in use", "slots.busy"),
    ("waiting_calls", "Calls that wait for a slot", "slots.waiting"),
    ("parked_calls method", "Calls that are open without a slot", "methods.*.parked"),
    ("queue_depth queue", "Items in a work queue", "queues.*.depth"),
    ("asyncio_tasks", "Live asyncio tasks", "asyncio_tasks"),
    ("channels", "Outgoing gRPC channels", "channels"),
    ("descriptors", "Open file descriptors", "descriptors"),
)
_COUNTERS = (
    ("restarts", "Starts on this store after its first", "restarts"),
    ("cpu_seconds", "CPU time of the server", "cpu_seconds"),
    ("shed_bytes", "Logs and task events given up for the budget", "memory.shed_bytes"),
    ("refusals", "New work refused for the budget", "memory.refusals"),
    ("surges measure", "Slow requests that were cancelled", "memory.surges.*"),
    ("commits", "Commits of the store", "store.commits"),
    ("calls method", "Calls accepted", "methods.*.calls"),
    ("call_errors method", "Calls that ended with a gRPC error", "methods.*.errors"),
    ("calls_turned_away", "Calls over MAX_WAITING_CALLS", "slots.refused"),
    ("unauthenticated_calls", "Calls with a wrong token or cluster id", "unauthenticated_calls"),
    ("queue_retries queue", "Turns of a work queue that failed", "queues.*.retries"),
    ("drops kind", "Messages and events dropped", "drops.*"),
    ("events event", "Things that happened, such as node failures", "counters.*"),
)
# Each metric's name and labels, help, a list in the status, and the key of its figure there.
_OF_LISTS = (
    ("job_ram_bytes job_id", "Memory of each of the 20 largest jobs", "largest_jobs", "ram_bytes"),
    (
        "job_disk_bytes job_id",
        "Stored bytes and waiting logs of those",
        "largest_jobs",
        "disk_bytes",
    ),
    ("job_actors job_id", "Live actors of those", "largest_jobs", "actors"),
    ("job_groups job_id", "Placement groups of those", "largest_jobs", "groups"),
    ("quota_limit scope name of", "The 50 fullest limits of quotas", "fullest_quotas", "limit"),
    ("quota_used scope name of", "What is in use of those", "fullest_quotas", "used"),
)
_CALL_SECONDS = ("call_seconds method", "Time to answer, parked time included")
_LOOP_LAG_SECONDS = ("loop_lag_seconds", "How late the event loop's timer fired")


def reference() -> Iterator[tuple[str, str, list[str], str]]:
    """Each metric's name, type, labels and meaning, for the manual."""
    for kind, suffix, definitions in (
        ("gauge", "", (*_GAUGES, *_OF_LISTS)),
        ("counter", "_total", _COUNTERS),
        ("histogram", "", (_CALL_SECONDS, _LOOP_LAG_SECONDS)),
    ):
        for name_and_labels, text, *_ in definitions:
            name, *labels = name_and_labels.split()
            yield _PREFIX + name + suffix, kind, labels, text


class Snapshot:
    """A collector of one status, which must have its buckets. A standby's has few figures."""

    def __init__(self, status: Json, lag: Latency | None) -> None:
        self._status = status
        self._lag = lag

    def collect(self) -> Iterator[Metric]:
        for kind, definitions in ((GaugeMetricFamily, _GAUGES), (CounterMetricFamily, _COUNTERS)):
            for name_and_label, text, path in definitions:
                name, *label = name_and_label.split()
                family = kind(_PREFIX + name, text, labels=label)
                for label_values, value in _follow(self._status, path.split("."), []):
                    family.add_metric(label_values, value)
                yield family
        if self._lag is None:
            return
        for name_and_labels, text, listing, figure in _OF_LISTS:
            name, *labels = name_and_labels.split()
            family = GaugeMetricFamily(_PREFIX + name, text, labels=labels)
            # Names that were cut may have become the same, which would spoil the whole page.
            rows = {tuple(row[each] for each in labels): row for row in self._status[listing]}
            for names, row in rows.items():
                family.add_metric(names, row[figure])
            yield family
        name, *labels = _CALL_SECONDS[0].split()
        calls = HistogramMetricFamily(_PREFIX + name, _CALL_SECONDS[1], labels=labels)
        for name, method in self._status["methods"].items():
            calls.add_metric([name], _cumulative(method["buckets"]), method["seconds"])
        yield calls
        yield HistogramMetricFamily(
            _PREFIX + _LOOP_LAG_SECONDS[0],
            _LOOP_LAG_SECONDS[1],
            _cumulative(self._lag.counts),
            self._lag.total_seconds,
        )


def _follow(
    node: Mapping[str, Json] | float | None, path: list[str], labels: list[str]
) -> Iterator[tuple[list[str], float]]:
    if node is None:  # A part that is not in use, such as Redis.
        return
    if not isinstance(node, Mapping):
        yield labels, float(node)
    elif path[0] == "*":
        for name, child in node.items():
            yield from _follow(child, path[1:], [*labels, name])
    else:
        yield from _follow(node.get(path[0]), path[1:], labels)


def _cumulative(counts: list[int]) -> list[tuple[str, float]]:
    sums = list(accumulate(counts))
    bounded = [(f"{bound:.3g}", sums[index]) for index, bound in enumerate(BOUNDS_SECONDS)]
    return [*bounded[::_BUCKET_STRIDE], ("+Inf", sums[-1])]
