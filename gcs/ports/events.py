"""The events that Ray's dashboard lists."""

from typing import Protocol


class EventSink(Protocol):
    def error(self, label: str, message: str, custom_fields: dict[str, str]) -> None: ...
