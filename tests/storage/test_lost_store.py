"""A store that goes missing or stale, under a running server or between two."""

import os
import shutil

import pytest

from tests.real_ray.harness import wait_until
from tests.storage import state


def replace_with_an_empty_file(path):
    (path.parent / "other").touch()
    (path.parent / "other").replace(path)


@pytest.mark.parametrize(
    "lose",
    [
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.unlink(),
        lambda path: path.with_name("gcs.sqlite3-wal").unlink(),
        replace_with_an_empty_file,
    ],
    ids=["folder", "file", "log", "replaced"],
)
def test_a_store_that_is_deleted_in_use_is_written_again_whole(new_server, lose):
    server = new_server().start_supervised()
    client = server.connect()
    state.populate(client)
    expected = state.describe(client)

    lose(state.store_file(server))
    for number in range(100):
        if not state.start_put(client, key := b"%d" % number).exception():
            expected["values"][key] = b"value"

    server.serving(life=2).kill()
    server.serving(life=3)
    found = state.describe(server.connect())
    assert found["values"].items() >= expected["values"].items()
    assert found | {"values": None} == expected | {"values": None}
    assert "It has been written again" in server.errors


def test_a_file_that_is_cut_short_in_use_stops_the_server_and_is_not_taken_for_new(new_server):
    server = new_server().start()
    state.populate(server.connect())

    os.truncate(state.store_file(server), 0)

    assert server.process.wait(10) == 1
    assert "was cut to 0 bytes while in use" in server.errors
    for as_restart in (True, False):
        assert not server.try_start(as_restart=as_restart)
        assert "is damaged (it was cut to 0 bytes)" in server.errors.splitlines()[-1]
    assert state.store_file(server).with_name("gcs.sqlite3-wal").stat().st_size


def test_a_restart_never_creates_a_store(new_server):
    server = new_server().start()
    server.kill()
    shutil.rmtree(state.store_file(server).parent)

    assert not server.try_start(as_restart=True)

    assert "a restart does not create one" in server.errors
    assert not state.store_file(server).exists()


def test_a_restart_without_its_file_loads_redis_only_while_that_is_its_own(new_server, redis):
    server = new_server(flags=redis.flags).start()
    state.put(server.connect(), b"key")

    def restart_without_file():
        server.kill()
        shutil.rmtree(state.store_file(server).parent)
        return server.try_start(as_restart=True)

    assert restart_without_file()
    assert state.get(server.connect(), b"key") == b"value"

    server.kill()
    redis.client.flushall()
    assert not restart_without_file()
    assert "the local store is lost" in server.errors


def test_a_store_that_shrinks_by_itself_is_not_taken_for_cut(new_server):
    server = new_server().start()
    client = server.connect()
    for number in range(60):
        state.put(client, b"large/%d" % number, bytes(1 << 20))
    client.call("InternalKVDel", namespace=b"tests", key=b"large/", del_by_prefix=True)

    def has_shrunk():
        state.put(client, b"key", os.urandom(500_000))
        return state.store_file(server).stat().st_size < 45 << 20

    wait_until(has_shrunk, "the file has shrunk")
    assert server.errors == ""


def test_a_durable_folder_that_rays_server_has_used_since_is_refused(new_server, tmp_path):
    config = {"gcs_storage": "rocksdb", "gcs_storage_path": str(tmp_path / "volume")}
    new_server(ray_config=config).start().kill()
    for name in ("kv", "tables"):
        (tmp_path / "volume" / name).mkdir()
    server = new_server(ray_config=config)

    assert not server.try_start()

    assert "has also been used by Ray's own server" in server.errors
