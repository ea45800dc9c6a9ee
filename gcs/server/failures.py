"""What happens when a step fails: nothing of it is committed, and the process exits.

The supervisor then starts another from the last commit. So that the same cause cannot end that one
too, each failure counts against the record, request or sweep that it came from. An error of the
disk or of a lock may have met it by chance, so those count only until it next succeeds.
"""

import asyncio
import contextlib
import json
import logging
import os
import sqlite3
import time
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn

from gcs.base.errors import blamed
from gcs.base.log import fatal
from gcs.cluster.actors.record import Actor
from gcs.cluster.groups.record import Group
from gcs.cluster.jobs.record import Job
from gcs.cluster.nodes.record import Node
from gcs.cluster.rows import record_name
from gcs.cluster.workers.record import Worker
from gcs.ports.store import Table
from gcs.server.supervisor import REPLACED_EXIT_CODE
from gcs.storage.ending import write_ending
from gcs.storage.errors import ReplacedError, StoreError
from gcs.storage.folder import FILE_NAME as STORE_NAME
from gcs.storage.schema import explain_failure

log = logging.getLogger(__name__)

_FILE_NAME = ".failures"
_REMEMBER_SECONDS = 3600
_MAX_SUSPECTS = 100
_BY_THE_DISK = ", by the disk"
# A record goes first: once it is quarantined, the request or the sweep may well succeed.
_FAILURES_OF_RECORD, _FAILURES_OF_OTHERS = 2, 3
_RECORDS = (
    (Actor, Table.ACTORS),
    (Group, Table.GROUPS),
    (Job, Table.JOBS),
    (Worker, Table.WORKERS),
    (Node, Table.NODES),
)


class Failures:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._store_path = os.path.join(folder, STORE_NAME)
        self._path = os.path.join(folder, _FILE_NAME)
        self._times = self._load()
        self.quarantined = frozenset(
            suspect.removesuffix(_BY_THE_DISK)
            for suspect, times in self._times.items()
            if len(times)
            >= (_FAILURES_OF_RECORD if suspect.startswith("record ") else _FAILURES_OF_OTHERS)
        )
        for suspect in sorted(self.quarantined):
            log.warning("Leaving out the %s, which has made earlier servers fail.", suspect)
        is_any_in_doubt = any(suspect.endswith(_BY_THE_DISK) for suspect in self._times)
        self.succeeded = self._forgive if is_any_in_doubt else None

    def handle_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Steps are the loop's callbacks. Its tasks and sockets change no table."""
        if "exception" in context and not context.keys() & {"future", "task", "transport"}:
            self.stop(context["exception"])
        loop.default_exception_handler(context)

    @contextlib.contextmanager
    def stopping_on_error(self) -> Iterator[None]:
        """For the steps of a start, which the loop does not run."""
        try:
            yield
        except Exception as error:
            self.stop(error)

    def stop(self, error: BaseException) -> NoReturn:
        try:
            if isinstance(error, StoreError):
                reason = str(error)
            elif isinstance(error, sqlite3.Error):  # No record is to blame for the disk.
                may_pass = isinstance(error, sqlite3.OperationalError)  # Damage is not of these.
                self._count([each + (_BY_THE_DISK if may_pass else "") for each in blamed(error)])
                reason = str(explain_failure(self._store_path, error))
            else:
                log.error("A step failed.", exc_info=error)
                self._count(blamed(error) + _record_at_work(error))
                reason = (
                    f"A step failed with {type(error).__name__}, so none of it is committed and "
                    "the server stops; see gcs_server.out."
                )
            fatal(reason)
            write_ending(self._folder, reason)
        finally:
            os._exit(REPLACED_EXIT_CODE if isinstance(error, ReplacedError) else 1)

    def _load(self) -> dict[str, list[float]]:
        cutoff = time.time() - _REMEMBER_SECONDS
        try:
            with open(self._path) as file:
                stored = json.load(file).items()
            return {suspect: times for suspect, times in stored if times[-1] > cutoff}
        except (OSError, ValueError, TypeError, AttributeError, LookupError):
            return {}

    def _count(self, suspects: list[str]) -> None:
        for suspect in dict.fromkeys(suspects):
            self._times[suspect] = [*self._times.pop(suspect, []), time.time()]
        self._save()

    def _forgive(self, subject: str) -> None:
        if self._times.pop(subject + _BY_THE_DISK, None):
            self._save()

    def _save(self) -> None:
        with contextlib.suppress(OSError), open(self._path, "w") as file:
            json.dump(dict(list(self._times.items())[-_MAX_SUSPECTS:]), file)


def _record_at_work(error: BaseException) -> list[str]:
    """The one that the innermost function had in hand, of the kind that costs least to lose."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    values = [value for frame in reversed(frames) for value in frame.f_locals.values()]
    for kind, table in _RECORDS:
        for value in values:
            if isinstance(value, kind) and (key := getattr(value, "id", None)):
                return [record_name(table, key)]
    return []
