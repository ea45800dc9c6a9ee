"""How a method of `lean_gcs.Admin` takes and returns JSON."""

import json
import math
from collections.abc import Callable, Generator
from dataclasses import MISSING, dataclass, fields
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from gcs.base.errors import BadRequestError
from gcs.base.json_types import Json
from gcs.diagnostics.scans import Scan, run_in_slices
from gcs.ports.replies import Reply
from gcs.protos.own_pb2 import Document
from gcs.transport.methods import Access, Method, Routes, routes

A = TypeVar("A")

_LARGEST_REQUEST = 1 << 20
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True, slots=True)
class NoArguments:
    pass


def admin_routes(**methods: Method) -> Routes:
    return routes("lean_gcs.Admin", **methods)


def json_method(
    handler: Callable[[A, Reply], Json | Scan | bytes | None],
    arguments: type[A],
    *,
    access: Access = Access.READS,
) -> Method:
    """`arguments` is a dataclass with fields of bool, int, float or str, lists of those, or
    optional ones. The handler returns the answer or the steps to it; or it parks the call,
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
    if type(value) is int and kind in (int, float):
        return abs(value) < 1 << 63
    return type(value) is kind and not (isinstance(value, float) and not math.isfinite(value))


def _describe(kind: Any) -> str:
    if isinstance(kind, UnionType):
        return " or ".join(map(_describe, get_args(kind)))
    if get_origin(kind) is list:
        return f"a list, each item {_describe(get_args(kind)[0])}"
    return _KINDS.get(kind, "null")
