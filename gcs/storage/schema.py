"""The format of the SQLite file, and opening one."""

import os
import sqlite3

from gcs.base.errors import StartupError
from gcs.ports.keys import CLUSTER_ID_KEY, RAY_VERSION_KEY, flat_key
from gcs.ports.store import HISTORY_TABLES, Table
from gcs.releases.profiles import FORMAT_1_VERSION, store_conflict

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"LGCS")
CACHE_KIB = 2048


class DamagedStoreError(StartupError):
    pass


def open_database(
    path: str, *, durable: bool, must_exist: bool = False, ray_version: str | None = None
) -> sqlite3.Connection:
    """Open or create the file. One that we cannot use is refused before anything is written."""
    try:
        if path != ":memory:":
            _refuse_emptied(path, must_exist)
            # SQLite gives its other files the mode of this one.
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            if os.path.getsize(path):
                inspect(path, ray_version)
            os.chmod(path, 0o600)
        connection = sqlite3.connect(path, isolation_level=None, cached_statements=256)
        _configure(connection, durable)
        if _pragma(connection, "user_version") == 0:
            _create(connection)
    except OSError as error:
        raise StartupError(f"Cannot open the store {path}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise explain_failure(path, error) from None
    return connection


def inspect(path: str, ray_version: str | None) -> bytes:
    """Raises if the file cannot be served, to that release if one is given. It only reads, and
    returns the session's name."""
    # Without a log to replay, `immutable` keeps SQLite from creating files beside this one.
    mode = "mode=ro" if os.path.exists(path + "-wal") else "immutable=1"
    connection = _open_read_only(path, mode)
    try:
        version = _pragma(connection, "user_version")
        if not version and not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            return b""  # A first start was cut short.
        if _pragma(connection, "application_id") != APPLICATION_ID:
            raise StartupError(f"{path} is not a lean-gcs store. It was left untouched.")
        if version > FORMAT_VERSION:
            raise StartupError(
                f"The store {path} has format {version}, but this release reads up to "
                f"{FORMAT_VERSION}. It was left untouched: upgrade lean-gcs."
            )
        _read_what_a_start_needs(connection)
        if ray_version and _get(connection, Table.KV, CLUSTER_ID_KEY):
            conflict = store_conflict(stored_ray_version(connection), ray_version)
            if conflict:
                raise StartupError(
                    f"Cannot use the store {path}: {conflict}. It was left untouched; choose an "
                    "empty folder."
                )
        return stored_session_name(connection)
    finally:
        connection.close()


def open_reader(path: str) -> sqlite3.Connection:
    """Each statement sees what is committed by then."""
    return _open_read_only(path, "mode=ro")


def open_snapshot(path: str) -> sqlite3.Connection:
    """What is committed now. Later commits neither show in it nor wait for it."""
    connection = open_reader(path)
    connection.execute("BEGIN")
    connection.execute("SELECT 1 FROM sqlite_master").fetchall()
    return connection


def stored_session_name(connection: sqlite3.Connection) -> bytes:
    return _get(connection, Table.KV, flat_key(b"session", b"session_name"))


def stored_ray_version(connection: sqlite3.Connection) -> str:
    return (
        _get(connection, Table.META, RAY_VERSION_KEY).decode(errors="replace") or FORMAT_1_VERSION
    )


def explain_failure(path: str, error: sqlite3.Error) -> StartupError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "no such table" in str(error):
        return _damaged(path, str(error))
    return StartupError(f"Cannot use the store {path}: {error}.")


def _damaged(path: str, how: str) -> DamagedStoreError:
    return DamagedStoreError(
        f"The store {path} is damaged ({how}). It was left untouched: "
        "restore a backup, or move it away to start empty."
    )


def _refuse_emptied(path: str, must_exist: bool) -> None:
    """SQLite would take such a file for a new one, and delete the log."""
    size, log_size = (
        os.path.getsize(p) if os.path.exists(p) else None for p in (path, path + "-wal")
    )
    if size is None and must_exist:
        raise StartupError(
            f"The store {path} is gone, and a restart does not create one. Restore a backup, or "
            "start a new cluster."
        )
    if size is None and log_size:
        raise _damaged(path, "only its -wal file is left")
    if size == 0 and (log_size or must_exist):
        raise _damaged(path, "it was cut to 0 bytes")


def _open_read_only(path: str, mode: str) -> sqlite3.Connection:
    escaped = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    return sqlite3.connect(f"file:{escaped}?{mode}", uri=True, isolation_level=None)


def _read_what_a_start_needs(connection: sqlite3.Connection) -> None:
    """Find damage now, in the live rows and the keys. A full check would read all history."""
    for table in Table:
        live = "WHERE ended IS NULL" if table in HISTORY_TABLES else ""
        # Values can be large, and a start reads none of them.
        read = "length(row)" if table in (Table.KV, Table.BACKLOG) else "substr(row, -1)"
        connection.execute(
            f"SELECT max(substr(key, -1)), max({read}) FROM {table} {live}"
        ).fetchone()
        # A walk of the whole index is much quicker than a search for each live key.
        connection.execute(f"SELECT max(substr(key, -1)) FROM {table} WHERE key >= x''").fetchone()


def _configure(connection: sqlite3.Connection, durable: bool) -> None:
    for pragma in (
        "auto_vacuum = INCREMENTAL",
        "journal_mode = WAL",
        # A commit that reached the kernel outlives the process; only an fsync outlives the power.
        f"synchronous = {'FULL' if durable else 'OFF'}",
        f"cache_size = -{CACHE_KIB}",
        f"journal_size_limit = {8 << 20}",
        "secure_delete = OFF",
    ):
        connection.execute(f"PRAGMA {pragma}").fetchall()


def _create(connection: sqlite3.Connection) -> None:
    statements = ["BEGIN"]
    for table in Table:
        if table in HISTORY_TABLES:
            # `ended` is a unique stamp in microseconds, or NULL while the row is live.
            statements += [
                (
                    f"CREATE TABLE {table} (key BLOB PRIMARY KEY, "
                    "ended INTEGER, size INTEGER NOT NULL, row BLOB NOT NULL)"
                ),
                f"CREATE INDEX {table}_by_end ON {table} (ended, size)",
            ]
        else:
            statements.append(f"CREATE TABLE {table} (key BLOB PRIMARY KEY, row BLOB NOT NULL)")
    statements += [
        f"CREATE INDEX {table}_by_job ON {table} (substr(key, -4), ended, size) "
        "WHERE ended IS NOT NULL"
        for table in (Table.ACTORS, Table.TASK_EVENTS)
    ]
    statements += [
        f"PRAGMA application_id = {APPLICATION_ID}",
        f"PRAGMA user_version = {FORMAT_VERSION}",
        "COMMIT",
    ]
    for statement in statements:
        connection.execute(statement)


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])


def _get(connection: sqlite3.Connection, table: Table, key: bytes) -> bytes:
    found = connection.execute(f"SELECT row FROM {table} WHERE key = ?", (key,)).fetchone()
    return bytes(found[0]) if found else b""
