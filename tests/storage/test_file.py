"""The SQLite file: what a restart finds in it, and which files a start refuses."""

import random
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from gcs.base.errors import StartupError
from gcs.ports.store import HISTORY_TABLES, Table
from gcs.storage.schema import FORMAT_VERSION, open_database
from gcs.storage.sqlite_store import SqliteStore
from tests.storage import state
from tests.storage.state import query, store_file

FOR_EVER = {"HISTORY_AGE": "36500d"}


def write_fixture(path, version=FORMAT_VERSION):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(Path(__file__).with_name(f"format_{version}.sql").read_text())
    return path


def contents(folder):
    """Without the log's index, which any reader may rebuild."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".sqlite3-shm"]
    return {path: (path.read_bytes(), path.stat().st_mode) for path in files}


def refusal(server):
    """The one line with which it refuses to start, having changed nothing."""
    folder = store_file(server).parent
    before = contents(folder)
    assert not server.try_start()
    assert server.process.returncode == 1
    assert contents(folder) == before
    [line] = server.errors.splitlines()
    return line


@pytest.mark.parametrize("durable", [False, True])
def test_a_restart_finds_everything_and_subscribers_need_not_ask_again(
    new_server, tmp_path, durable
):
    config = {"gcs_storage": "rocksdb", "gcs_storage_path": str(tmp_path / "volume")}
    server = new_server(ray_config=config if durable else {}).start()
    client = server.connect()
    job = state.populate(client)
    before = state.describe(client)

    server.kill()
    client = server.start().connect()

    assert state.describe(client) == before
    assert client.call("GetNextJobID").job_id == 3
    actor_id = state.add_actor(client, job)
    assert actor_id in [each.key_id for each in state.start_poll(client).result().pub_messages]
    assert (tmp_path / "volume/gcs.sqlite3").exists() == durable


def test_only_a_durable_store_waits_for_the_disk(tmp_path):
    for durable, synchronous in ((True, 2), (False, 0)):
        with closing(open_database(str(tmp_path / "file"), durable=durable)) as database:
            assert database.execute("PRAGMA synchronous").fetchone() == (synchronous,)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_so_far_is_opened(new_server, version):
    server = new_server(settings=FOR_EVER)
    write_fixture(store_file(server), version)
    client = server.start().connect()

    found = state.describe(client)

    assert found["values"] == {b"key": b"value", b"empty": b""}
    assert found["names"] == ["named"]
    assert sorted(found["nodes"].values()) == ["ALIVE", "DEAD"]
    assert sorted(found["jobs"].values()) == sorted(found["workers"].values()) == [False, True]
    assert sorted(found["actors"].values()) == ["DEAD", "DEPENDENCIES_UNREADY"]
    assert sorted(found["groups"].values()) == ["PENDING", "REMOVED"]
    assert client.call("GetNextJobID").job_id == 3
    assert "Set aside" not in server.log


def test_a_change_of_schema_needs_a_new_format(tmp_path):
    open_database(str(tmp_path / "new"), durable=False).close()
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert query(tmp_path / "new", schema) == query(write_fixture(tmp_path / "old"), schema)
    assert query(tmp_path / "new", "PRAGMA user_version") == [(FORMAT_VERSION,)]


@pytest.mark.parametrize("restored", [False, True])
def test_only_its_owner_can_read_it(new_server, restored):
    server = new_server()
    if restored:
        write_fixture(store_file(server)).chmod(0o644)
    state.put(server.start().connect(), b"secret")

    folder = store_file(server).parent
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {
        f"gcs.sqlite3{suffix}": 0o600 for suffix in ("", "-wal", "-shm")
    }
    assert restored or stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_a_second_server_is_refused_and_the_first_goes_on(new_server):
    first = new_server().start()
    second = new_server(settings={"STORAGE_PATH": store_file(first).parent})

    assert not second.try_start()

    assert "Another server is using the store" in second.errors
    state.put(first.connect(), b"key")


def newer_format(path):
    query(write_fixture(path), f"PRAGMA user_version = {FORMAT_VERSION + 1}")


def cut_short(path):
    path.write_bytes(write_fixture(path).read_bytes()[:20_000])


def rocksdb_folder(path):
    (path.parent / "kv").mkdir()
    (path.parent / "kv/CURRENT").write_text("MANIFEST-000005\n")


@pytest.mark.parametrize(
    ("prepare", "fragment"),
    [
        (newer_format, f"has format {FORMAT_VERSION + 1}, but this release reads up to"),
        (cut_short, "is damaged"),
        (lambda path: path.write_text("Not a database. " * 100), "is damaged"),
        (lambda path: query(write_fixture(path), "DROP TABLE actors"), "is damaged"),
        (lambda path: query(path, "CREATE TABLE recipes (name)"), "is not a lean-gcs store"),
        (lambda path: path.with_name("gcs.sqlite3-wal").write_text("log"), "only its -wal file"),
        (rocksdb_folder, "is not a lean-gcs store: it has no gcs.sqlite3, but holds kv"),
    ],
    ids=["newer", "cut short", "text", "table missing", "foreign file", "log", "foreign folder"],
)
def test_what_we_cannot_use_is_refused_and_left_untouched(new_server, prepare, fragment):
    server = new_server()
    store_file(server).parent.mkdir()
    prepare(store_file(server))

    line = refusal(server)

    assert fragment in line
    assert "left untouched" in line


def test_a_newer_format_that_is_only_in_the_log_so_far_is_refused(new_server):
    server = new_server()
    with closing(sqlite3.connect(write_fixture(store_file(server)))) as newer_release:
        newer_release.execute("PRAGMA journal_mode = WAL")
        newer_release.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
        assert "upgrade lean-gcs" in refusal(server)


def test_damage_to_any_page_is_refused_or_spares_what_a_start_reads(tmp_path):
    path = write_fixture(tmp_path / "store")
    query(path, "INSERT INTO actor_specs VALUES (?, ?)", b"long", bytes(20_000))
    query(path, "INSERT INTO meta VALUES (?, ?)", b"k" * 20_000, b"of a long key")
    whole, [(size,)] = path.read_bytes(), query(path, "PRAGMA page_size")
    refused = 0
    for start in range(0, len(whole), size):
        damaged = whole[:start] + random.Random(start).randbytes(size) + whole[start + size :]
        path.write_bytes(damaged)
        try:
            database = open_database(str(path), durable=False)
        except StartupError as error:
            assert "is damaged" in str(error)
            assert path.read_bytes() == damaged
            refused += 1
            continue
        with closing(database):
            store = SqliteStore(database)
            for table in Table:
                store.keys(table)
                list(store.live(table))
    assert refused > len(Table)


def test_another_sessions_store_is_refused(new_server):
    first = new_server(flags=["--session-name=session_1"]).start()
    first.connect().call(
        "InternalKVPut", namespace=b"session", key=b"session_name", value=b"session_1"
    )
    first.kill()
    settings = {"STORAGE_PATH": store_file(first).parent}
    second = new_server(flags=["--session-name=session_2"], settings=settings)

    assert not second.try_start()

    assert "belongs to session_1, but Ray is starting session_2" in second.errors
    first.start()


@pytest.mark.parametrize(
    ("options", "fragment"),
    [
        ({"ray_config": {"gcs_storage": "rocksdb"}}, "gcs_storage_path is empty"),
        ({"ray_config": {"gcs_storage": "redis"}}, "RAY_REDIS_ADDRESS is not set"),
        (
            {"ray_config": {"gcs_storage": "rocksdb"}, "flags": ["--redis_address=127.0.0.1"]},
            "Choose one",
        ),
        ({"settings": {"STORAGE_PATH": __file__}}, "for the store"),
    ],
)
def test_settings_that_name_no_usable_store_get_one_line(new_server, options, fragment):
    assert fragment in refusal(new_server(**options))


def test_senseless_records_are_set_aside_and_reported(new_server):
    server = new_server(settings=FOR_EVER)
    path = write_fixture(store_file(server))
    expected = {}
    for table in set(HISTORY_TABLES) - {Table.TASK_EVENTS}:
        [(sound,)] = query(path, f"SELECT row FROM {table} WHERE ended IS NULL")
        for key, row in ((b"junk", b"\xff\xff"), (b"empty", b""), (b"misfiled", sound)):
            query(path, f"INSERT INTO {table} VALUES (?, NULL, 0, ?)", key, row)
            expected[table.encode() + b"/" + key] = row
    for table, key in (
        (Table.PINS, b"gcs://junk"),
        (Table.SUBSCRIBERS, b"control/junk"),
        (Table.META, b"job_counter"),
    ):
        query(path, f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", key, b"\xff\xff")
        expected[table.encode() + b"/" + key] = b"\xff\xff"

    client = server.start().connect()

    assert dict(query(path, "SELECT key, row FROM set_aside")) == expected
    assert client.status()["counters"]["records_set_aside"] == len(expected)
    assert server.log.count("Set aside record") == len(expected)
    found = state.describe(client)
    assert found["jobs"].pop(b"junk"), "That is a job's id, so the job counts as ended"
    assert [len(found[kind]) for kind in ("nodes", "jobs", "actors", "groups")] == [2] * 4
    assert client.call("GetNextJobID").job_id > 2


@pytest.mark.parametrize(
    "damage", ["DELETE FROM actor_specs", "UPDATE actor_specs SET row = x'ff'"]
)
def test_an_actor_without_a_usable_spec_dies_and_frees_its_name(new_server, damage):
    server = new_server(settings=FOR_EVER)
    query(write_fixture(store_file(server)), damage)

    found = state.describe(server.start().connect())

    assert list(found["actors"].values()) == ["DEAD", "DEAD"]
    assert found["names"] == []
