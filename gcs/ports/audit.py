"""What an operator will want to know afterwards. It goes to the log, to Ray's cluster events, and
to the notes that the recorder saves."""

import logging
from collections import deque
from typing import NamedTuple

from gcs.base.ledger import Usage
from gcs.ports.clock import Clock
from gcs.ports.events import EventSink, Severity

log = logging.getLogger(__name__)

_MAX_NOTES = 100
_LONGEST_NOTE = 500
_NOTE_BYTES = 700
_MAX_REFUSED_JOBS = 100
_SUMMARY_SECONDS = 10


class Note(NamedTuple):
    time_ms: int
    kind: str
    text: str


class Audit:
    def __init__(self, clock: Clock, events: EventSink | None) -> None:
        self._clock = clock
        self._events = events
        self._notes: deque[Note] = deque()
        self._left_out = 0
        self._refusals: dict[bytes, tuple[int, str]] = {}
        """By job: how many are not reported yet, and the last reason."""

    def note(self, kind: str, text: str) -> None:
        """For the recorder alone."""
        if len(self._notes) < _MAX_NOTES:
            self._notes.append(Note(self._clock.now_ms(), kind, text[:_LONGEST_NOTE]))
        else:
            self._left_out += 1

    def act(self, label: str, text: str, job_id: bytes = b"") -> None:
        """An operator has changed something. Users' names must be in `text` as their repr."""
        log.info("%s", text)
        self._report("INFO", label, "act", text, job_id)

    def refusal(self, job_id: bytes, reason: str) -> None:
        """A job's first is reported at once. Those that follow it closely are summed up."""
        if job_id not in self._refusals and len(self._refusals) >= _MAX_REFUSED_JOBS:
            job_id = b""
        if job_id in self._refusals:
            self._refusals[job_id] = self._refusals[job_id][0] + 1, reason
        else:
            self._report_refusals(job_id, 1, reason)

    def take_notes(self) -> list[Note]:
        notes, self._notes = list(self._notes), deque()
        if self._left_out:
            notes.append(
                Note(self._clock.now_ms(), "gap", f"{self._left_out} notes were left out.")
            )
            self._left_out = 0
        return notes

    def usage(self) -> Usage:
        count = len(self._notes) + len(self._refusals)
        return Usage(count, count * _NOTE_BYTES)

    def _report_refusals(self, job_id: bytes, count: int, reason: str) -> None:
        whose = f"job {job_id.hex()}" if job_id else "other clients"
        text = f"Refused {count} request(s) of {whose}. {reason}"
        log.warning("%s", text)
        self._report("WARNING", "LEAN_GCS_WORK_REFUSED", "refusal", text, job_id)
        self._refusals[job_id] = 0, ""
        self._clock.call_later(_SUMMARY_SECONDS, lambda: self._sum_up(job_id))

    def _sum_up(self, job_id: bytes) -> None:
        count, reason = self._refusals.pop(job_id)
        if count:
            self._report_refusals(job_id, count, reason)

    def _report(self, severity: Severity, label: str, kind: str, text: str, job_id: bytes) -> None:
        self.note(kind, text)
        if self._events:
            self._events.write(severity, label, text, {"job_id": job_id.hex()} if job_id else {})
