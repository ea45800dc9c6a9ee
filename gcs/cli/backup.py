"""`gcs backup`: copies a running server's store into a folder that a server can start from."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

import click

from gcs.base.quantities import format_size
from gcs.cli.remote import Remote, address_option, json_option, print_json, printable
from gcs.ports.store import Table
from gcs.storage.folder import FILE_NAME, SESSION_FILE_NAME
from gcs.storage.schema import open_snapshot, stored_session_name

_COPY_TIMEOUT_SECONDS = 3600


@click.command("backup")
@click.argument("folder", type=click.Path(path_type=Path))
@address_option
@json_option
def command(folder: Path, address: str | None, as_json: bool) -> None:
    """Copy a running server's store into FOLDER, which must be new or empty.

    The copy holds every write acknowledged before the command began. To restore it, start
    the head with Ray's gcs_storage=rocksdb and a copy of FOLDER as gcs_storage_path.
    """
    folder = folder.resolve()
    try:
        report = _back_up(Remote(address), folder)
    except OSError as error:
        raise click.ClickException(f"Cannot write {folder}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise click.ClickException(f"The copy is damaged, and was not kept: {error}.") from None
    if as_json:
        print_json(report)
    else:
        click.echo(printable(f"Copied {format_size(report['bytes'])} to {folder}."))


def _back_up(remote: Remote, folder: Path) -> dict[str, Any]:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise click.ClickException(f"{folder} is in the way. Name a new or empty folder.")
    is_new = not folder.exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The store's file appears last, so a folder that has it has a whole backup.
    drafts = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=folder))
    try:
        size = _fetch(remote, drafts / FILE_NAME)
        session_name, records = _inspect(drafts / FILE_NAME)
        if session_name:
            with _create(folder / SESSION_FILE_NAME) as file:
                file.write(session_name)
        (drafts / FILE_NAME).rename(folder / FILE_NAME)
    finally:
        shutil.rmtree(drafts)
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
    for path in (*folder.iterdir(), folder):
        _sync(path)
    return {
        "folder": str(folder),
        "bytes": size,
        "session_name": session_name.decode(errors="replace"),
        "records": records,
    }


def _fetch(remote: Remote, path: Path) -> int:
    copy = remote.ask("StartBackup", timeout=_COPY_TIMEOUT_SECONDS)
    try:
        with _create(path) as file:
            while piece := remote.ask_for_bytes("ReadBackup", id=copy["id"], offset=file.tell()):
                file.write(piece)
            return file.tell()
    finally:
        with contextlib.suppress(click.ClickException):  # The server drops it soon anyway.
            remote.ask("EndBackup", timeout=5, id=copy["id"])


def _inspect(path: Path) -> tuple[bytes, dict[str, int]]:
    with contextlib.closing(open_snapshot(str(path))) as database:
        (feasibility,) = database.execute("PRAGMA quick_check(1)").fetchone()
        if feasibility != "ok":
            raise sqlite3.DatabaseError(" ".join(feasibility.split()))
        records = {
            str(table): database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            for table in Table
        }
        return stored_session_name(database), records


def _create(path: Path) -> BinaryIO:
    return open(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "wb")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
