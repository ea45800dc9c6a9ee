"""Writes the current format's fixture: `python -m tests.storage.make_fixture`.

Run it once for each new format. An older format's fixture is never written again.
"""

import sqlite3
import tempfile
from pathlib import Path

from gcs.storage.schema import APPLICATION_ID, FORMAT_VERSION
from tests.storage import state
from tests.wire.server import Server


def main():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder, ray_config=state.NO_HEALTH_CHECKS).start()
        try:
            state.populate(server.connect())
        finally:
            server.close()
        lines = [
            "PRAGMA auto_vacuum = INCREMENTAL;",
            f"PRAGMA application_id = {APPLICATION_ID};",
            f"PRAGMA user_version = {FORMAT_VERSION};",
            *sqlite3.connect(state.store_file(server)).iterdump(),
        ]
    with Path(__file__).with_name(f"format_{FORMAT_VERSION}.sql").open("x") as fixture:
        fixture.write("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
