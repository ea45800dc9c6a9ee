"""`lean_gcs.Admin`: what the operator's commands ask. Requests and replies are JSON."""

from typing import TYPE_CHECKING

from gcs.observe.status import describe_status
from gcs.rpc.methods import Routes
from gcs.services.admin_methods import Json, NoArguments, admin_routes, json_method
from gcs.tables.ports import Reply

if TYPE_CHECKING:
    from gcs.runtime.app import App


class AdminService:
    def __init__(self, app: "App") -> None:
        self._app = app

    def routes(self) -> Routes:
        return admin_routes(GetStatus=json_method(self._status, NoArguments))

    def _status(self, arguments: NoArguments, call: Reply) -> Json:
        return describe_status(self._app)
