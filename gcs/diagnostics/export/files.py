"""Ray's export files: a line of JSON for each move of a node, a job or an actor."""

import asyncio
import json
import logging
import os
import time
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from gcs.diagnostics.export.queue import ExportQueue
from gcs.ports.environment import Environment
from gcs.ports.transitions import Move, Row
from gcs.protos import exports_pb2 as pb
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.jobs_pb2 import JobTableData
from gcs.protos.nodes_pb2 import GcsNodeInfo

log = logging.getLogger(__name__)

_SOURCES: dict[type[Row], str] = {
    ActorTableData: "EXPORT_ACTOR",
    GcsNodeInfo: "EXPORT_NODE",
    JobTableData: "EXPORT_DRIVER_JOB",
}
_ROW_TYPES = {source: row_type for row_type, source in _SOURCES.items()}
_PERIOD_SECONDS = 0.1
ROTATE_BYTES = 100 << 20
ROTATED_FILES = 20


class ExportFiles:
    """The loop only queues rows. A thread turns them into lines and writes them."""

    def __init__(self, env: Environment, log_dir: str, sources: Collection[str]) -> None:
        self._folder = os.path.join(log_dir, "export_events")
        self._sources = sources
        self.queue = ExportQueue(env, "export_lines")

    def observe(self, row: Row, move: Move) -> None:
        if (source := _SOURCES.get(type(row))) and source in self._sources:
            self.queue.add(b"%b %d %b" % (source.encode(), time.time(), row.SerializeToString()))

    def start(self) -> None:
        self._task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1, "export files")
        for source in self._sources:
            await loop.run_in_executor(thread, self._append, source, [])
        while True:
            if batch := self.queue.take():
                lost = await loop.run_in_executor(thread, self._write, batch.records)
                self.queue.finish(batch)
                self.queue.dropped += lost
            if not (batch and batch.is_full):
                await asyncio.sleep(_PERIOD_SECONDS)

    def _write(self, records: list[bytes]) -> int:
        """Returns how many were lost."""
        lines = defaultdict[str, list[str]](list)
        for record in records:
            name, seconds, row = record.split(b" ", 2)
            source = name.decode()
            lines[source].append(_line(source, int(seconds), _ROW_TYPES[source].FromString(row)))
        return sum(self._append(source, each) for source, each in lines.items())

    def _append(self, source: str, lines: list[str]) -> int:
        stem, text = os.path.join(self._folder, f"event_{source}"), "".join(lines).encode()
        try:
            os.makedirs(self._folder, exist_ok=True)
            with suppress(FileNotFoundError):
                if os.path.getsize(f"{stem}.log") + len(text) > ROTATE_BYTES:
                    _rotate(stem)
            with open(f"{stem}.log", "ab") as file:
                file.write(text)
        except OSError as error:
            log.warning("Cannot write to %s.log: %s.", stem, error.strerror)
            return len(lines)
        return 0


def _rotate(stem: str) -> None:
    paths = [f"{stem}.log", *(f"{stem}.{number}.log" for number in range(1, ROTATED_FILES + 1))]
    for newer, older in reversed(list(pairwise(paths))):
        with suppress(FileNotFoundError):
            os.replace(newer, older)


def _line(source: str, seconds: int, row: Row) -> str:
    # The option for printing defaults has another name before protobuf 5.26, but the same place.
    data = MessageToDict(_export_data(row), True, preserving_proto_field_name=True)
    event_id = os.urandom(18).hex()
    line = {"event_data": data, "event_id": event_id, "source_type": source, "timestamp": seconds}
    return json.dumps(line, sort_keys=True, separators=(",", ":")) + "\n"


def _export_data(row: Row) -> Message:
    """Each field has the value of its namesake in the row."""
    if isinstance(row, ActorTableData):
        return pb.ExportActorData(**_namesakes(row, pb.ExportActorData))
    if isinstance(row, JobTableData):
        config = _namesakes(row.config, pb.ExportDriverJobEventData.JobConfig)
        fields = _namesakes(row, pb.ExportDriverJobEventData)
        fields["config"] = config
        job = pb.ExportDriverJobEventData(**fields)
        job.config.runtime_env_info.uris.SetInParent()
        job.config.runtime_env_info.runtime_env_config.SetInParent()
        return job
    node = pb.ExportNodeData(**_namesakes(row, pb.ExportNodeData))
    if node.state == GcsNodeInfo.ALIVE:
        node.ClearField("death_info")
    return node


def _namesakes(row: Message, wanted: type[Message]) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in wanted.DESCRIPTOR.fields}
