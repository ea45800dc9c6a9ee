"""Prices a large request before it is parsed, since parsing can take sixty times its size."""

from collections.abc import Callable

from google.protobuf.message import Message

from gcs.base import wire
from gcs.base.errors import CallError, GrpcCode
from gcs.base.quantities import format_size
from gcs.settings.definition import Settings
from gcs.transport.methods import Method

_COPIES = 5  # Parsed, as a handler's values, serialized again, and in the store's page buffers.
_FIELD_BYTES = 200  # In protobuf's arena, and as the object that a handler makes of it.
_MAX_FIELDS_SEEN = 20_000
_DEEPEST = 16


def large_request_threshold(budget: int) -> int:
    """Whatever a smaller request holds, it fits in what the budget keeps free."""
    return budget >> 10


class LargeRequests:
    def __init__(self, settings: Settings, over_budget: Callable[[int], str | None]) -> None:
        self._settings = settings
        self._max_size = settings.max_message_size
        self.reports_dropped = 0
        self._over_budget = over_budget

    def is_large(self, size: int) -> bool:
        return size > self._max_size or size > large_request_threshold(self._settings.memory_budget)

    def refusal(self, method: Method, request: bytes) -> CallError | None:
        if len(request) > self._max_size:
            return CallError(
                GrpcCode.RESOURCE_EXHAUSTED,
                f"This request is larger than max ({len(request)} vs. {self._max_size} bytes): "
                "see MAX_MESSAGE_SIZE.",
            )
        cost = method.cost(request) if method.cost else usual_cost(method.request_type, request)
        if cost > (budget := self._settings.memory_budget) // 3:
            return CallError(
                GrpcCode.RESOURCE_EXHAUSTED,
                f"This request of {format_size(len(request))} would take {format_size(cost)} to "
                f"serve, over a third of the MEMORY_BUDGET of {format_size(budget)}.",
            )
        reason = self._over_budget(cost) if cost else None
        return CallError(GrpcCode.UNAVAILABLE, reason) if reason else None


def usual_cost(kind: type[Message] | None, message: bytes | memoryview) -> int:
    return _COPIES * len(message) + (cost_of_fields(kind, message) if kind else 0)


def cost_of_fields(kind: type[Message], message: bytes | memoryview) -> int:
    """It looks at the first fields only, and takes the rest to be like them."""
    fields = seen_bytes = 0
    open_messages = [(kind.DESCRIPTOR, wire.scan(message))]
    while open_messages and fields < _MAX_FIELDS_SEEN:
        schema, rest = open_messages[-1]
        try:
            number, value = next(rest)
        except (StopIteration, ValueError):  # Parsing will report damage.
            open_messages.pop()
            continue
        fields += 1
        seen_bytes += 2
        if isinstance(value, int):
            continue
        field = schema.fields_by_number.get(number)
        if field and field.message_type and len(open_messages) < _DEEPEST:
            open_messages.append((field.message_type, wire.scan(value)))
        else:
            seen_bytes += len(value)
    if open_messages:
        fields = fields * len(message) // seen_bytes
    return fields * _FIELD_BYTES
