"""Turns on the lifecycle events or the export files, if Ray's settings ask for them."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gcs.diagnostics.head_agent import HeadAgent
from gcs.diagnostics.ray_metrics import Labels, Metric
from gcs.ports.environment import Environment
from gcs.ports.transitions import Move, Observer, Row
from gcs.protos.jobs_pb2 import JobTableData
from gcs.settings.ray_flags import RayFlags

if TYPE_CHECKING:
    from gcs.diagnostics.export.queue import ExportQueue

_INTERNAL_NAMESPACES = "_ray_internal_"


class Exports:
    def __init__(self, env: Environment, flags: RayFlags, agent: HeadAgent) -> None:
        ray = env.ray
        self._queues: dict[str, ExportQueue] = {}
        self._starts: list[Callable[[], object]] = []
        if (sources := ray.export_sources) and flags.log_dir and ray.event_log_reporter_enabled:
            from gcs.diagnostics.export.files import ExportFiles

            files = ExportFiles(env, flags.log_dir, sources)
            self._queues["export_lines"] = files.queue
            self._starts.append(files.start)
            env.observe = _without_internal_jobs(files.observe)
        if ray.enable_ray_event:  # As in Ray, the files then stay empty.
            from gcs.diagnostics.export.aggregator import EventSender

            sender = EventSender(env, flags.session_name)
            self._queues["lifecycle_events"] = sender.queue
            self._starts.append(lambda: sender.start(agent))
            env.observe = _without_internal_jobs(sender.observe)

    def start(self) -> None:
        for start in self._starts:
            start()

    def drops(self) -> dict[str, int]:
        return {name: queue.dropped for name, queue in self._queues.items()}

    def metrics(self) -> Iterator[Metric]:
        if queue := self._queues.get("lifecycle_events"):
            lost: dict[Labels, int] = {(("Source", "gcs"),): queue.dropped}
            yield Metric("ray_event_recorder_dropped_events", "Events lost.", lost, is_counter=True)


def _without_internal_jobs(observe: Observer) -> Observer:
    def filtered(row: Row, move: Move) -> None:
        namespace = row.config.ray_namespace if isinstance(row, JobTableData) else ""
        if not namespace.startswith(_INTERNAL_NAMESPACES):
            observe(row, move)

    return filtered
