"""Makes a server's SQLite statements fail on demand. The server runs this file at its start."""

import json
import os
import sqlite3

ORDER_FILE = "store-error.json"
"""In the server's home folder. The server deletes it when the first statement fails."""
_TEXTS = {"SQLITE_IOERR": "disk I/O error", "SQLITE_PROTOCOL": "locking protocol"}


def order(folder, verb, skipped, error, *, lasts=False, takes_effect=False):
    """Fails a statement that begins with `verb` and, if it `lasts`, every statement after it."""
    draft = folder / "draft"
    draft.write_text(json.dumps([verb, skipped, error, lasts, takes_effect]))
    draft.replace(folder / ORDER_FILE)


class _Saboteur:
    def __init__(self):
        self._path = os.path.expanduser(f"~/{ORDER_FILE}")
        self._seen = 0
        self._lasting_error = None

    def execute(self, execute, sql, *parameters):
        if self._lasting_error:
            raise _error(self._lasting_error)
        try:
            with open(self._path) as file:
                verb, skipped, error, lasts, takes_effect = json.load(file)
        except FileNotFoundError:
            return execute(sql, *parameters)
        self._seen += sql.startswith(verb)
        if self._seen <= skipped:
            return execute(sql, *parameters)
        os.unlink(self._path)
        self._seen, self._lasting_error = 0, error if lasts else None
        if takes_effect:
            execute(sql, *parameters)
        raise _error(error)


def _error(name):
    error = sqlite3.OperationalError(_TEXTS[name])
    error.sqlite_errorcode, error.sqlite_errorname = getattr(sqlite3, name), name
    return error


def _install():
    saboteur, connect = _Saboteur(), sqlite3.connect

    class Cursor(sqlite3.Cursor):
        def execute(self, *arguments):
            return saboteur.execute(super().execute, *arguments)

    class Connection(sqlite3.Connection):
        def cursor(self):
            return super().cursor(Cursor)

        def execute(self, *arguments):
            return self.cursor().execute(*arguments)

    sqlite3.connect = lambda *arguments, **options: connect(
        *arguments, factory=Connection, **options
    )


if __name__ == "sitecustomize":
    _install()
