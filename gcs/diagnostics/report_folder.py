"""The files of the automatic reports, of which there are never more than the cap."""

import contextlib
import json
import logging
import os
import re
import threading
import time

from gcs.base.json_types import Json

log = logging.getLogger(__name__)

_NAME = re.compile(r"gcs_report_\d{8}T\d{6}\.\d{3}Z_(\w+)\.json")


class ReportFolder:
    def __init__(self, path: str, most: int) -> None:
        self._path = path
        self._most = most
        self._lock = threading.Lock()  # The watchdog writes too.

    def new_path(self, kind: str) -> str:
        seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))
        return os.path.join(self._path, f"gcs_report_{stamp}.{milliseconds:03}Z_{kind}.json")

    def write(self, path: str, report: Json) -> None:
        """Create the file or replace it whole. A failure is logged, and costs nothing else."""
        draft = os.path.join(self._path, ".gcs_report")
        with self._lock:
            try:
                os.makedirs(self._path, exist_ok=True)
                with open(draft, "w") as file:
                    json.dump(report, file, indent=1)
                self._make_room_for(os.path.basename(path))
                os.replace(draft, path)
            except OSError as error:
                log.warning("Cannot write the report %s: %s.", path, error.strerror)
                with contextlib.suppress(OSError):
                    os.unlink(draft)

    def _make_room_for(self, name: str) -> None:
        """The oldest of the commoner kind goes, so that many stalls push out no memory report."""
        by_kind: dict[str, list[str]] = {}
        for other in sorted({name, *os.listdir(self._path)}):
            if match := _NAME.fullmatch(other):
                by_kind.setdefault(match[1], []).append(other)
        while sum(map(len, by_kind.values())) > self._most:
            names = max(by_kind.values(), key=lambda names: (len(names), names != [name]))
            oldest = next(other for other in names if other != name)
            names.remove(oldest)
            os.unlink(os.path.join(self._path, oldest))
