"""Answers from a store that no server has open. It works on a copy, since even a reader of
SQLite's log writes beside it."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gcs.base.errors import StartupError
from gcs.base.json_types import Json
from gcs.base.sliced import run_to_end
from gcs.releases.schemas import use_schemas_of
from gcs.settings.loading import load_settings
from gcs.settings.ray_config import load_ray_config
from gcs.storage import schema
from gcs.storage.ending import read_ending
from gcs.storage.folder import FILE_NAME, is_in_use

if TYPE_CHECKING:
    from gcs.server.offline import Loaded

_WAITING_STATES = ("PENDING", "PENDING_CREATION", "RESTARTING", "PREPARED", "RESCHEDULING")
_NOT_STORED = (
    "It was waiting when the server was last alive. What the nodes had free is not stored, so the "
    "store cannot say for what."
)


def find_store(given: Path) -> Path:
    """The store's folder, from itself, its file or Ray's session folder."""
    given = Path(os.path.expanduser(given)).absolute()
    for folder in (given, given / "lean_gcs", given / "session_latest/lean_gcs"):
        if os.path.isfile(folder / FILE_NAME):
            return folder
    if given.name == FILE_NAME and os.path.isfile(given):
        return given.parent
    raise StartupError(
        f"No {FILE_NAME} can be read in {given}. Name a store's folder, a backup, or Ray's session "
        "folder, such as /tmp/ray/session_latest."
    )


def inspect_store(folder: Path, top: int) -> Json:
    with _load_copy(folder) as (env, cluster, store):
        from gcs.diagnostics.holders import HolderReport
        from gcs.diagnostics.post_mortem import examine

        written_ms = max(int(1000 * path.stat().st_mtime) for path in _files(folder))
        holders, ending = HolderReport(env.ledger, cluster.quotas), read_ending(str(folder))
        found = examine(store, env.ledger, holders, ending, written_ms, top)
        session = schema.stored_session_name(store.connection).decode(errors="replace")
        return {"folder": str(folder), "session_name": session} | found


def explain_from_store(folder: Path, subject: str) -> Json:
    with _load_copy(folder) as (env, cluster, _):
        from gcs.server.explaining import build_explainer

        for node in cluster.nodes.alive.values():
            node.reconciled = True
        answer = run_to_end(build_explainer(env, cluster).explain(subject))
        if answer["kind"] in ("actor", "placement group") and answer["state"] in _WAITING_STATES:
            answer["why"] = [_NOT_STORED]
        return answer


def _files(folder: Path) -> list[Path]:
    return [path for path in (folder / FILE_NAME, folder / f"{FILE_NAME}-wal") if path.exists()]


@contextlib.contextmanager
def _load_copy(folder: Path) -> Iterator["Loaded"]:
    """The schemas, and all that imports them, load only once the store's release is known."""
    original = str(folder / FILE_NAME)
    with tempfile.TemporaryDirectory(prefix="gcs-inspect-") as scratch:
        path = os.path.join(scratch, FILE_NAME)
        try:
            if is_in_use(str(folder)):
                raise StartupError(
                    f"A server is using the store in {folder}. Ask it with `gcs memory` or "
                    "`gcs why`, or inspect a copy from `gcs backup`."
                )
            for file in _files(folder):
                shutil.copyfile(file, os.path.join(scratch, file.name))
            database = schema.open_database(path, durable=False, must_exist=True)
            with contextlib.closing(database):
                ray = load_ray_config("", {}, schema.stored_ray_version(database))
                use_schemas_of(ray.profile)
                from gcs.server.offline import load_cluster

                loaded = load_cluster(database, load_settings({}), ray)
                for _ in loaded.cluster.kv_owners.reconcile():
                    pass
                yield loaded
        except OSError as error:
            raise StartupError(f"Cannot copy {original} to {scratch}: {error.strerror}.") from None
        except sqlite3.Error as error:
            raise schema.explain_failure(original, error) from None
        except StartupError as error:
            raise StartupError(str(error).replace(path, original)) from None
