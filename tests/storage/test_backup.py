"""`gcs backup`, and starting from what it wrote."""

import json
import os
import shutil
import stat
import subprocess
import sysconfig
import threading

import grpc
import pytest

from tests.real_ray.harness import wait_until
from tests.storage import state


@pytest.fixture
def server(new_server):
    return new_server().start()


def back_up(server, folder, *options):
    command = [f"{sysconfig.get_path('scripts')}/gcs", "backup", folder, *options]
    return subprocess.run(
        [*command, f"--address={server.address}"],
        env=server.environment,
        capture_output=True,
        text=True,
        check=False,
    )


def restore(new_server, backup):
    volume = shutil.copytree(backup, backup.with_name("volume"))
    return new_server(ray_config={"gcs_storage": "rocksdb", "gcs_storage_path": str(volume)})


def test_a_server_starts_from_a_backup(new_server, server, tmp_path):
    client = server.connect()
    state.populate(client)
    client.call("InternalKVPut", namespace=b"session", key=b"session_name", value=b"session_1")
    before = state.describe(client)

    report = json.loads(back_up(server, tmp_path / "backup", "--json").stdout)
    state.put(client, b"later")

    files = {path.name: path.stat() for path in (tmp_path / "backup").iterdir()}
    assert {name: stat.S_IMODE(each.st_mode) for name, each in files.items()} == {
        "gcs.sqlite3": 0o600,
        "session_name": 0o600,
    }
    assert report["bytes"] == files["gcs.sqlite3"].st_size
    assert report["records"]["actors"] == 2
    assert report["session_name"] == (tmp_path / "backup/session_name").read_text() == "session_1"
    assert state.describe(restore(new_server, tmp_path / "backup").start().connect()) == before
    assert len(os.listdir(state.store_file(server).parent)) == 3  # The file, its log and its index.


def test_a_backup_under_traffic_is_one_moments_state_and_is_never_in_memory(
    new_server, server, tmp_path
):
    client = server.connect()
    for number in range(128):
        state.put(client, b"large-%d" % number, bytes(1 << 20))
    peak_before, written, stop = peak_rss(server), [], threading.Event()

    def write():
        while not stop.wait(0.002):
            state.put(client, b"%d" % len(written))
            written.append(len(written))

    writer = threading.Thread(target=write)
    writer.start()
    wait_until(lambda: written, "writes are under way")
    acknowledged_before = len(written)
    result = back_up(server, tmp_path / "backup")
    stop.set()
    writer.join()

    assert result.stdout.startswith("Copied 1"), result
    assert peak_rss(server) - peak_before < 32 << 20
    restored = restore(new_server, tmp_path / "backup").start().connect()
    keys = restored.call("InternalKVKeys", namespace=b"tests").results
    copied = sorted(int(key) for key in keys if key.isdigit())
    assert copied == written[: len(copied)]
    assert acknowledged_before <= len(copied) < len(written)
    assert len(keys) - len(copied) == 128


def peak_rss(server):
    with open(f"/proc/{server.process.pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(server, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes").write_text("mine")
    for path, fragment in (("taken", "is in the way"), ("taken/notes/below", "Cannot write")):
        result = back_up(server, tmp_path / path)
        assert result.returncode == 1
        assert fragment in result.stderr
    assert os.listdir(tmp_path / "taken") == ["notes"]

    server.kill()
    assert "Cannot reach a server" in back_up(server, tmp_path / "new").stderr
    assert not (tmp_path / "new").exists()


def test_damage_that_a_start_does_not_see_fails_the_backup(server, tmp_path):
    state.put(server.connect(), b"large", b"\xff" * 100_000)
    server.kill()
    path = state.store_file(server)
    state.query(path, "PRAGMA wal_checkpoint(TRUNCATE)")
    content = path.read_bytes()
    page = content.index(b"\xff" * 4092) // 4096 * 4096
    path.write_bytes(content[:page] + b"\xff" * 4 + content[page + 4 :])

    result = back_up(server.start(), tmp_path / "backup")

    assert "The copy is damaged" in result.stderr
    assert not (tmp_path / "backup").exists()


def test_there_is_one_copy_at_a_time_and_only_its_id_reads_it(server):
    client = server.connect()
    copy = client.admin("StartBackup")

    for method, arguments, fragment in (
        ("StartBackup", {}, "Another backup is under way"),
        ("StartBackup", {"path": "elsewhere"}, "Unknown argument"),
        ("ReadBackup", {"id": "other", "offset": 0}, "no longer has this backup"),
        ("ReadBackup", {"id": copy["id"], "offset": -1}, "outside the backup"),
    ):
        with pytest.raises(grpc.RpcError, match=fragment):
            client.admin(method, **arguments)

    client.admin("EndBackup", id=copy["id"])
    wait_until(lambda: not holds_a_copy(server), "the copy's space is free again")
    assert client.admin("StartBackup")["id"] != copy["id"]
    assert holds_a_copy(server)


@pytest.mark.slow
def test_a_copy_that_nobody_fetches_is_dropped(server):
    client = server.connect()
    client.admin("StartBackup")
    wait_until(lambda: not holds_a_copy(server), "the copy is dropped")
    client.admin("StartBackup")


def holds_a_copy(server):
    folder = f"/proc/{server.process.pid}/fd"
    return any(".backup" in os.path.realpath(f"{folder}/{each}") for each in os.listdir(folder))
