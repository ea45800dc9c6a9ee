"""The settings in force, and the changes that an operator has made to a running server.

Changes are in a file beside the store, since some are needed before the store is opened. So they
last as long as the store's folder.
"""

import json
import logging
import os
from typing import Any

from gcs.base.errors import StartupError
from gcs.base.json_types import Json
from gcs.base.quantities import format_size
from gcs.settings.definition import DEFINITIONS, Settings
from gcs.settings.listener import open_listener
from gcs.settings.loading import PREFIX, Given, nearest, parse_setting, resolve
from gcs.settings.mistakes import excess_of_budget

log = logging.getLogger(__name__)

FILE_NAME = ".settings.json"
_ORIGIN = "gcs settings set"
_LONGEST_TEXT = 1000


class LiveSettings:
    def __init__(self, given: Given, folder: str, *, is_falling_back: bool = False) -> None:
        """`is_falling_back` leaves out the changes that may have made the last restart fail."""
        self.given = given
        self._path = os.path.join(folder, FILE_NAME)
        self._changes = self._read()
        usable = {
            name: text
            for name, text in self._changes.items()
            if DEFINITIONS[name].applies == "at once" or not is_falling_back
        }
        self.in_force = resolve(self._with(usable))

    def log_changes(self) -> None:
        for name, text in self._changes.items():
            origin = self.given[name][1] if name in self.given else "its default"
            log.warning(
                "%s is %r by `gcs settings set`, which beats %s until it is unset, or %s deleted.",
                *(name.upper(), text, origin, self._path),
            )

    def describe(self) -> list[Json]:
        given = self._with(self._changes)
        wanted, rows = resolve(given), list[Json]()
        for name, setting in DEFINITIONS.items():
            value, later = getattr(self.in_force, name), getattr(wanted, name)
            rows.append(
                {
                    "name": name.upper(),
                    "value": value,
                    "text": _as_text(name, value),
                    "source": given[name][1] if name in given else "default",
                    "is_live": setting.applies == "at once",
                    "after_restart": None if later == value else _as_text(name, later),
                }
            )
        return rows

    def change(self, typed_name: str, text: str | None) -> str:
        """With no text, undo a change. Raises `StartupError` if it is refused, and then changes
        nothing. Returns the setting's own name."""
        name = _known_name(typed_name)
        changes = {key: each for key, each in self._changes.items() if key != name}
        if text is not None:
            value = _parse_change(name, text)
            if name == "memory_budget" and (excess := excess_of_budget(value)):
                raise StartupError(excess)
            changes[name] = text
        elif name not in self._changes:
            raise StartupError(f"{name.upper()} has not been changed with `gcs settings set`.")
        wanted = resolve(self._with(changes))
        if name in ("metrics_host", "metrics_port") and text is not None:
            self._try_endpoint(wanted)
        self._write(changes)
        self._changes = changes
        for key, setting in DEFINITIONS.items():
            if setting.applies == "at once":
                setattr(self.in_force, key, getattr(wanted, key))
        return name.upper()

    def has_changed(self, *names: str) -> bool:
        return any(name in self._changes for name in names)

    def _try_endpoint(self, wanted: Settings) -> None:
        is_ours = wanted.metrics_port == self.in_force.metrics_port
        open_listener(wanted.metrics_host, 0 if is_ours else wanted.metrics_port).close()

    def _with(self, changes: dict[str, str]) -> Given:
        return self.given | {name: (text, _ORIGIN) for name, text in changes.items()}

    def _read(self) -> dict[str, str]:
        try:
            with open(self._path, encoding="utf-8-sig") as file:
                changes = {_known_name(name): str(text) for name, text in json.load(file).items()}
            for name, text in changes.items():
                _parse_change(name, text)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, AttributeError, StartupError) as error:
            log.warning("Ignoring the changed settings in %s: %s", self._path, error)
            return {}
        budget = changes.get("memory_budget")
        if budget and (excess := excess_of_budget(_parse_change("memory_budget", budget))):
            log.warning("Ignoring the budget in %s. %s", self._path, excess)  # A smaller head.
            del changes["memory_budget"]
        return changes

    def _write(self, changes: dict[str, str]) -> None:
        try:
            with open(draft := self._path + ".new", "w") as file:
                json.dump(changes, file, indent=1)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, self._path)
        except OSError as error:
            raise StartupError(f"Cannot write {self._path}: {error.strerror}.") from None


def _known_name(typed: str) -> str:
    name = typed[:100].strip().lower().replace("-", "_").removeprefix(PREFIX.lower())
    if name not in DEFINITIONS:
        meant = nearest(name, DEFINITIONS).upper()
        raise StartupError(f"Unknown setting {typed[:100]!r}. Did you mean {meant}?")
    return name


def _parse_change(name: str, text: str) -> Any:
    if DEFINITIONS[name].applies == "at a head's start":
        raise StartupError(
            f"{name.upper()} needs a restart of the head, with {PREFIX}{name.upper()} set."
        )
    if len(text) > _LONGEST_TEXT:
        raise StartupError(f"A value may have {_LONGEST_TEXT} characters.")
    return parse_setting(name, text, name.upper())


def _as_text(name: str, value: Any) -> str:
    match DEFINITIONS[name].kind:
        case "size":
            return format_size(value)
        case "duration":
            units = ((86400, "d"), (3600, "h"), (60, "m"))
            seconds, unit = next(((s, u) for s, u in units if value and not value % s), (1, "s"))
            return f"{value / seconds:g}{unit}"
        case "switch":
            return str(value).lower()
    return str(value)
