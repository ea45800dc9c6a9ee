"""The events that Ray's dashboard lists."""

from typing import Literal, Protocol

Severity = Literal["INFO", "WARNING", "ERROR"]


class EventSink(Protocol):
    def write(
        self, severity: Severity, label: str, message: str, custom_fields: dict[str, str]
    ) -> None: ...
