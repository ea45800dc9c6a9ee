"""The event file that Ray's dashboard shows."""

import json
import logging
import os
import socket
import time

from gcs.ports.events import Severity

log = logging.getLogger(__name__)

_ROTATE_BYTES = 20 << 20


class EventLog:
    def __init__(self, log_dir: str) -> None:
        self._path = os.path.join(log_dir, "events", "event_GCS.log")
        self._append("")

    def write(
        self, severity: Severity, label: str, message: str, custom_fields: dict[str, str]
    ) -> None:
        event = {
            "event_id": os.urandom(18).hex(),
            "source_type": "GCS",
            "severity": severity,
            "label": label,
            "message": message,
            "timestamp": int(time.time()),
            "pid": str(os.getpid()),
            "host_name": socket.gethostname(),
            "custom_fields": custom_fields,
        }
        self._append(json.dumps(event) + "\n")

    def _append(self, text: str) -> None:
        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(self._path, "a") as file:
                file.write(text)
                if file.tell() > _ROTATE_BYTES:
                    os.replace(self._path, self._path + ".1")
        except OSError as error:
            log.warning("Cannot write to %s: %s.", self._path, error.strerror)
