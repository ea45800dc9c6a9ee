"""`gcs settings`: the admin methods that show and change them."""

from collections.abc import Callable
from dataclasses import dataclass

from gcs.base.errors import BadRequestError, StartupError
from gcs.base.json_types import Json
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.services.admin_methods import NoArguments, admin_routes, json_method
from gcs.settings.live import LiveSettings
from gcs.transport.methods import Access, Routes


@dataclass(frozen=True, slots=True)
class _SetArguments:
    name: str
    value: str


@dataclass(frozen=True, slots=True)
class _UnsetArguments:
    name: str


class SettingsService:
    def __init__(
        self,
        env: Environment,
        settings: LiveSettings,
        mistakes: list[str],
        apply: Callable[[], object],
    ) -> None:
        self._audit = env.audit
        self._settings = settings
        self._mistakes = mistakes
        self._apply = apply

    def routes(self) -> Routes:
        return admin_routes(
            GetSettings=json_method(self._get, NoArguments),
            SetSetting=json_method(self._set, _SetArguments, access=Access.LOCAL),
            UnsetSetting=json_method(self._unset, _UnsetArguments, access=Access.LOCAL),
        )

    def _get(self, arguments: NoArguments, call: Reply) -> Json:
        return {"settings": self._settings.describe(), "warnings_at_start": self._mistakes}

    def _set(self, arguments: _SetArguments, call: Reply) -> Json:
        return self._change(arguments.name, arguments.value)

    def _unset(self, arguments: _UnsetArguments, call: Reply) -> Json:
        return self._change(arguments.name, None)

    def _change(self, typed_name: str, text: str | None) -> Json:
        """Answers with that setting, and with those whose default has followed it."""
        before = self._settings.describe()
        try:
            name = self._settings.change(typed_name, text)
        except StartupError as error:
            raise BadRequestError(str(error)) from None
        act = f"unset {name}" if text is None else f"set {name} to {text!r}"
        self._audit.act("LEAN_GCS_SETTING_CHANGED", f"An operator {act}.")
        self._apply()
        after = self._settings.describe()
        return {
            "setting": next(row for row in after if row["name"] == name),
            "derived": [row for row in after if row not in before and row["name"] != name],
        }
