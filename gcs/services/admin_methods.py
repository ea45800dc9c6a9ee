"""How a method of `lean_gcs.Admin` takes and returns JSON."""

import json
import math
import re
from collections.abc import Callable, Generator
from dataclasses import MISSING, dataclass, fields
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from gcs.base import ids
from gcs.base.errors import BadRequestError, CallError, GrpcCode
from gcs.base.json_types import Json
from gcs.diagnostics.scans import Scan, run_in_slices
from gcs.ports.replies import Reply
from gcs.protos.own_pb2 import Document
from gcs.transport.methods import Access, Method, Routes, routes

A = TypeVar("A")

_LARGEST_REQUEST = 1 << 20
_MAX_SCANS = 4
_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can spell one, but UTF-8 cannot.
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True, slots=True)
class NoArguments:
    pass


class ScanLimit:
    """Operators' calls park beyond every other limit, so each service has this one."""

    def __init__(self) -> None:
        self._running = 0

    def limit(self, steps: Scan) -> Scan:
        self.require_room()
        self._running += 1
        try:
            return (yield from steps)
        finally:
            self._running -= 1

    def require_room(self) -> None:
        if self._running >= _MAX_SCANS:
            raise CallError(
                GrpcCode.RESOURCE_EXHAUSTED, f"{_MAX_SCANS} scans are running. Try again soon."
            )


def require_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise BadRequestError(f"The argument {name} must be from {least:g} to {most:g}.")


def require_job(text: str) -> bytes:
    if not (job_id := ids.parse_job(text.strip())):
        raise BadRequestError(
            f"{text[:100]!r} is not a job's id, which has 8 hex digits, such as 01000000. "
            "`gcs memory` lists jobs, and `gcs why` finds that of a submission."
        )
    return job_id


def admin_routes(**methods: Method) -> Routes:
    return routes("lean_gcs.Admin", **methods)


def json_method(
    handler: Callable[[A, Reply], Json | Scan | bytes | None],
    arguments: type[A],
    *,
    access: Access = Access.READS,
) -> Method:
    """`arguments` is a dataclass with fields of bool, int, float or str, lists or dicts of those,
    or optional ones. The handler returns the answer or the steps to it; or it parks the call,
    returns None, and later does `call.send(encode(answer))`. Bytes are sent as they are."""

    def serve(request: Document, call: Reply) -> bytes | None:
        answer = handler(_parse(request.json, arguments), call)
        if isinstance(answer, Generator):
            call.park(answer.close)
            # Not `send_in_pieces`: Ray's listings would wait behind an operator's scan.
            run_in_slices(answer, lambda result: call.send(encode(result)), call.fail)
            return None
        return encode(answer) if isinstance(answer, dict) else answer

    return Method(serve, Document, access=access, has_status_field=False, for_operators=True)


def encode(answer: Json) -> bytes:
    return Document(json=json.dumps(answer)).SerializeToString()


def _parse(text: str, arguments: Any) -> Any:
    if len(text) > _LARGEST_REQUEST:
        raise BadRequestError("The arguments are too long.")
    try:
        given = json.loads(text or "{}")
    except (ValueError, RecursionError):
        raise BadRequestError("The arguments are not JSON.") from None
    if not isinstance(given, dict):
        raise BadRequestError("The arguments must be a JSON object.")
    known = {item.name: item for item in fields(arguments)}
    for name, value in given.items():
        if name not in known:
            choices = ", ".join(known) or "none"
            raise BadRequestError(f"Unknown argument {name[:80]!r}. This method takes {choices}.")
        if not _fits(value, known[name].type):
            raise BadRequestError(f"The argument {name} must be {_describe(known[name].type)}.")
    for name, item in known.items():
        if name not in given and item.default is MISSING and item.default_factory is MISSING:
            raise BadRequestError(f"The argument {name} is missing.")
    return arguments(**given)


def _fits(value: object, kind: Any) -> bool:
    if isinstance(kind, UnionType):
        return any(_fits(value, choice) for choice in get_args(kind))
    if get_origin(kind) is list:
        return isinstance(value, list) and all(_fits(each, get_args(kind)[0]) for each in value)
    if get_origin(kind) is dict:
        items = value.items() if isinstance(value, dict) else None
        return items is not None and all(
            _fits(k, str) and _fits(v, get_args(kind)[1]) for k, v in items
        )
    if isinstance(value, str) and _SURROGATE.search(value):
        return False
    if type(value) is int and kind in (int, float):
        return abs(value) < 1 << 63
    return type(value) is kind and not (isinstance(value, float) and not math.isfinite(value))


def _describe(kind: Any) -> str:
    if isinstance(kind, UnionType):
        return " or ".join(map(_describe, get_args(kind)))
    if get_origin(kind) is list:
        return f"a list, each item {_describe(get_args(kind)[0])}"
    if get_origin(kind) is dict:
        return f"an object, each value {_describe(get_args(kind)[1])}"
    return _KINDS.get(kind, "null")
