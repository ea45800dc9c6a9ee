"""A store is served only to releases that can read its rows."""

import pytest

from gcs.ports.keys import RAY_VERSION_KEY
from gcs.releases.profiles import VERSION_VARIABLE
from tests.storage import state


@pytest.fixture(params=["file", "redis"])
def store(request, new_server, tmp_path):
    redis = request.getfixturevalue("redis") if request.param == "redis" else None
    return Store(new_server, tmp_path / "session", redis)


class Store:
    def __init__(self, new_server, folder, redis):
        self._new_server, self._folder, self._redis = new_server, folder, redis

    def server_for(self, version):
        return self._new_server(
            None if self._redis else self._folder,
            flags=self._redis.flags if self._redis else (),
            environment={VERSION_VARIABLE: version},
        )

    def write_for(self, version):
        server = self.server_for(version).start()
        state.put(server.connect(), b"key")
        server.kill()

    def contents(self):
        if self._redis:
            return {key: self._redis.client.dump(key) for key in self._redis.client.scan_iter()}
        # Any reader of SQLite's log rebuilds its index, the file that ends in -shm.
        files = (self._folder / "lean_gcs").glob("gcs.sqlite3*")
        return {file.name: file.read_bytes() for file in files if not file.name.endswith("-shm")}

    def forget_the_release(self):
        """As the first release of lean-gcs left it."""
        if self._redis:
            hashes = [key for key in self._redis.client.scan_iter() if key.endswith(b"META")]
            assert sum(self._redis.client.hdel(key, RAY_VERSION_KEY) for key in hashes) == 1
        else:
            path = self._folder / "lean_gcs/gcs.sqlite3"
            assert state.query(path, "DELETE FROM meta WHERE key = ? RETURNING 1", RAY_VERSION_KEY)


def assert_refused(store, version, written_for):
    before, server = store.contents(), store.server_for(version)
    assert not server.try_start()
    [line] = server.errors.splitlines()
    assert f"written for Ray {written_for}, and Ray {version} cannot" in line
    assert store.contents() == before


def assert_served(store, version):
    assert state.get(store.server_for(version).start().connect(), b"key") == b"value"


@pytest.mark.parametrize(
    ("first", "unable", "able"), [("2.55.1", "2.57.0", "2.56.0"), ("2.57.1", "2.53.0", "2.61.0")]
)
def test_another_row_format_is_refused_untouched(store, first, unable, able):
    store.write_for(first)
    assert_refused(store, unable, written_for=first)
    assert_served(store, able)


def test_a_store_that_names_no_release_is_of_2_61(store):
    store.write_for("2.61.0")
    store.forget_the_release()
    assert_refused(store, "2.56.1", written_for="2.61.0")
    assert_served(store, "2.61.1")
