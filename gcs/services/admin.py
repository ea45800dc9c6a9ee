"""`lean_gcs.Admin`: what the operator's commands ask. Requests and replies are JSON."""

import json
from typing import TYPE_CHECKING

from gcs import wire
from gcs.observe.status import describe_status
from gcs.rpc.methods import Method, Routes, routes
from gcs.tables.ports import Reply

if TYPE_CHECKING:
    from gcs.runtime.app import App


class AdminService:
    def __init__(self, app: "App") -> None:
        self._app = app

    def routes(self) -> Routes:
        return routes("lean_gcs.Admin", GetStatus=Method(self._status, reads_only=True))

    def _status(self, request: bytes, call: Reply) -> bytes:
        return wire.field(1, json.dumps(describe_status(self._app)).encode())
