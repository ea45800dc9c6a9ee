import os
import sqlite3
from html.parser import HTMLParser

from gcs.diagnostics import disk_scan, history
from gcs.diagnostics.disk_scan import DiskScan, last_row_ids
from gcs.ports.keys import flat_key
from gcs.ports.store import Table
from gcs.storage.schema import open_database
from gcs.storage.sqlite_store import SqliteStore
from tests.diagnostics.operating import HOSTILE, add_actor, export_function
from tests.real_ray.harness import wait_until


def test_it_names_the_job_and_the_table(gcs, client, members):
    quiet, busy = members.job(), members.job(entrypoint="python sweep.py", driver_pid=77)
    export_function(client, quiet, "etl.clean", 1000)
    for size in range(6):
        export_function(client, busy, "sweep.score", (1 << 20) + size)

    text = gcs.text("memory")

    assert (
        "Largest job 02000000 (python sweep.py, pid 77 on 127.0.0.1) "
        "holds 6 MiB in kv/functions, on disk"
    ) in text
    assert "kv/functions on disk +6 MiB" in text.partition("\nGrowing ")[2]
    assert "1 MiB kv/functions 02000000 RemoteFunction sweep.score" in text


def test_the_figures_add_up(gcs, server, client, members):
    uri = "gcs://_ray_pkg_1.zip"
    job_id = members.job(config={"runtime_env_info": {"uris": {"working_dir_uri": uri}}})
    client.call("InternalKVPut", key=uri.encode(), value=bytes(50_000))
    client.call("InternalKVPut", namespace=b"serve", key=b"checkpoint", value=bytes(9000))
    for _ in range(3):
        add_actor(members, job_id, create=False)

    found = gcs.json("memory", "--top", 100)

    memory = found["memory"]
    parts = ("baseline_bytes", "accounted_bytes", "unexplained_bytes")
    assert sum(memory[part] for part in parts) == memory["rss_bytes"]
    assert sum(each["bytes"] for each in found["ram"]) == memory["accounted_bytes"]
    store = sqlite3.connect(client.status()["store"]["path"])
    sums = (f"SELECT total(length(key) + length(row)) FROM {table}" for table in Table)
    assert found["store"]["row_bytes"] == sum(store.execute(sql).fetchone()[0] for sql in sums)
    store.close()
    of_job = {(each["table"], each["place"]): each for each in found["by_job"]}
    assert of_job["kv/packages", "disk"]["bytes"] == 50_000 + len(uri)
    assert of_job["actors", "disk"]["entries"] == 3
    assert of_job["actors", "ram"]["bytes"] == client.status()["accounts"]["actors"]["bytes"]
    assert [(each["table"], each["key"]) for each in found["largest"][:2]] == [
        ("kv/packages", uri),
        ("kv:serve", "checkpoint"),
    ]


def test_growth_leaves_out_what_came_before_the_window(gcs, client, members):
    export_function(client, members.job(), "old", 2 << 20)

    def functions(since):
        (table,) = [t for t in gcs.json("memory", "--since", since)["disk"] if "func" in t["table"]]
        return table

    wait_until(lambda: functions("0s")["growth_bytes"] == 0, "a sample follows the export")
    assert functions("1h")["growth_bytes"] == functions("1h")["bytes"] > 2 << 20


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_and_the_page_fetches_nothing(gcs, server, client, members, tmp_path):
    export_function(client, members.job(entrypoint=HOSTILE), HOSTILE, 5000)
    namespace = b"<img src=x>\x1b[2J\xff"
    server.connect().call(
        "InternalKVPut", namespace=namespace, key=HOSTILE.encode(), value=bytes(9000)
    )

    text = gcs.text("memory", "--html", tmp_path / "memory.html")

    page = Page((tmp_path / "memory.html").read_text())
    for shown in (text, page.text):
        assert "\x1b" not in shown
        assert shown.count(HOSTILE.replace("\x1b", "\\x1b")) == shown.count("onerror") >= 5
        assert "kv:<img src=x>\\x1b[2J\\xff" in shown
    assert page.tags.count("svg") == 2
    assert not {"img", "script", "link"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes


def test_bad_options_are_refused_before_the_scan(gcs, client, tmp_path):
    assert "not a folder" in gcs.error("memory", "--html", tmp_path / "missing/page.html")
    assert "expected a duration" in gcs.error("memory", "--since", "yesterday")
    assert client.status()["calls"]["GetMemory"] == 0


def new_scan(store, *earlier):
    moments = [*earlier, last_row_ids(store)]
    return DiskScan(store, {t: [each[t] for each in moments] for t in Table}, {}, 3)


def test_a_scan_goes_a_page_at_a_time_and_ends_despite_writes():
    store = SqliteStore(open_database(":memory:", durable=False))
    keys = [flat_key(b"fun", b"ActorClass:01000000:%d" % number) for number in range(1000)]
    for key in keys:
        store.put(Table.KV, key, bytes(100))
    scan, counted = new_scan(store), [0]

    for _ in scan.run():
        counted.append(scan.rows.total())
        assert counted[-1] - counted[-2] <= 128
        for _ in range(200):
            store.put(Table.KV, os.urandom(8), b"")
    for key in keys:
        store.delete(Table.KV, key)

    assert scan.rows == {"kv/functions": 1000}
    assert [each["job"] for each in scan.largest()] == ["01000000"] * 3


def test_rows_that_reuse_the_ids_of_deleted_ones_are_new():
    store = SqliteStore(open_database(":memory:", durable=False))
    for key in (b"a", b"b", b"c"):
        store.put(Table.KV, key, bytes(9))
    full = last_row_ids(store)
    for key in (b"b", b"c"):
        store.delete(Table.KV, key)
    emptied = last_row_ids(store)
    store.put(Table.KV, b"d", bytes(99))
    scan = new_scan(store, full, emptied)

    list(scan.run())

    assert scan.bytes_over_time() == {"kv": [10, 10, 110]}


def test_a_scan_stays_small_with_many_jobs_and_namespaces(monkeypatch):
    monkeypatch.setattr(disk_scan, "_MAX_HOLDERS", 400)
    store = SqliteStore(open_database(":memory:", durable=False))
    store.put(Table.ACTORS, bytes(12) + b"HUGE", bytes(5000))
    for number in range(3000):
        store.put(Table.ACTORS, number.to_bytes(16), b"x")
        store.put(Table.KV, flat_key(b"%d" % number, b"k"), b"x")
    scan = new_scan(store)

    assert max(len(scan.holders) for _ in scan.run()) <= 400
    assert len(scan.rows) == 52
    assert scan.rows.total() == 6001
    assert scan.holders[b"HUGE", "actors"][:2] == [1, 5016]


def test_the_history_is_bounded_and_thins_out_with_age():
    record, step_ms = history.History(), 1000 * history.SAMPLE_SECONDS
    sizes = set()
    for number in range(20_000):
        record.add(number * step_ms, {"rss": number} | ({"late": 1} if number > 19_990 else {}))
        sizes.add(record.usage().entries)

    kept = record.since(0)

    assert max(sizes) == 390
    assert kept["time_ms"] == sorted(set(kept["time_ms"])) == [n * step_ms for n in kept["rss"]]
    assert 3.9 < (kept["time_ms"][-1] - kept["time_ms"][0]) / 3_600_000 <= 4
    assert kept["late"][0] == 0
    assert record.since(19_998 * step_ms)["rss"] == [19_998, 19_999]
    assert record.since(10**12)["rss"] == [19_999]
