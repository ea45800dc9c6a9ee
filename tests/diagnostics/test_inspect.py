"""`gcs inspect` and `gcs why --from`, on the stores of servers that are gone."""

import json

from click.testing import CliRunner

from gcs.cli.main import main
from gcs.diagnostics import recorder
from gcs.diagnostics.holders import HolderReport
from tests.diagnostics.operating import HOSTILE, Operator, add_actor, export_function
from tests.diagnostics.test_memory import Page
from tests.real_ray.harness import wait_until
from tests.simulation.world import World
from tests.storage import state
from tests.storage.test_file import write_fixture
from tests.wire.members import Members

OFTEN = "import gcs.diagnostics.recorder as recorder; recorder.PERIOD_SECONDS = 0.2"


def run(*words, succeeds=True):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.output


def every_byte(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def test_after_a_kill_it_tells_who_held_what_and_what_died_and_changes_nothing(
    new_server, peer, tmp_path
):
    server = new_server().inject(OFTEN).start()
    members = Members(client := server.connect(), peer)
    job_id = members.job(entrypoint=HOSTILE)
    export_function(client, job_id, "f", 1 << 20)
    actor_id, _ = add_actor(members, job_id, create=False)
    state.kill_actor(client, actor_id)
    client.admin("SetQuota", each_job=True, actors=0)
    add_actor(members, job_id, create=False)
    assert "A server is using the store" in run("inspect", server.folder, succeeds=False)
    commits = client.status()["store"]["commits"]
    wait_until(lambda: client.status()["store"]["commits"] > commits + 1, "a sample is saved")
    server.kill()
    before = every_byte(folder := state.store_file(server).parent)

    found = json.loads(run("inspect", server.folder, "--json"))
    text = run("inspect", folder, "--html", tmp_path / "last.html")
    why = run("why", actor_id.hex(), "--from", folder)

    assert every_byte(folder) == before
    assert found["ending"] is None
    assert found["last_sample"]["holders"]["jobs"][0]["disk"]["kv/functions"] > 1 << 20
    assert [note["kind"] for note in found["notes"]] == ["start", "job", "act", "refusal"]
    assert found["last_deaths"][1]["id"] == actor_id.hex()
    assert "killed by `ray.kill`" in why
    page = Page((tmp_path / "last.html").read_text())
    assert (page.tags.count("svg"), {"img", "script"} & set(page.tags)) == (3, set())
    for shown in (text, page.text):
        assert "Not recorded. It was killed" in shown
        assert "\x1b" not in shown


def test_it_tells_of_a_stop_and_of_the_crash_before_it(new_server):
    server = new_server().start_supervised()
    server.serving(life=1).kill()
    server.serving(life=2)
    assert server.connect().status()["restarts"] == 1
    server.process.terminate()
    server.process.wait(30)

    found = json.loads(run("inspect", server.folder, "--json"))

    assert found["ending"]["text"] == "It was stopped by SIGTERM."
    assert found["last_alive_ms"] == found["ending"]["time_ms"]
    assert "The server before it was killed by signal 9." in found["notes"][-1]["text"]


def test_it_reads_a_backup(server, client, tmp_path):
    job = state.populate(client)
    Operator(server).text("backup", tmp_path / "backup")

    assert json.loads(run("inspect", tmp_path / "backup", "--json"))["live"]["jobs"] == 1
    assert f"Job {job.job_id.hex()} is RUNNING" in run(
        "why", job.job_id.hex(), "--from", tmp_path / "backup"
    )


def test_it_reads_a_store_of_the_first_release(tmp_path):
    path = write_fixture(tmp_path / "old/gcs.sqlite3", version=1)

    found = json.loads(
        run("inspect", path, "--json", "--html", tmp_path / "page.html").partition("Wrote")[0]
    )

    assert found["last_sample"] is None
    assert set(found["live"].values()) == {1}
    assert found["holders"]["jobs"][0]["actors"] == 1
    assert "tests" in [each["kv_namespace"] for each in found["holders"]["clients"]]
    assert {each["kind"] for each in found["last_deaths"]} >= {"node", "job", "actor"}
    assert "Not recorded by that release" in run("inspect", path.parent)
    assert "is DEPENDENCIES_UNREADY" in run("why", "named", "--from", path.parent)


def test_a_folder_with_no_store_or_a_damaged_one_gets_a_line(tmp_path):
    assert "No gcs.sqlite3 can be read" in run("inspect", tmp_path, succeeds=False)
    (tmp_path / "gcs.sqlite3").write_text("Not a database. " * 100)
    assert f"{tmp_path}/gcs.sqlite3 is damaged" in run("inspect", tmp_path, succeeds=False)


def test_the_samples_are_capped_across_restarts(monkeypatch):
    monkeypatch.setattr(recorder, "_MAX_SAMPLES", 5)
    world = World()
    for _ in range(3):
        env = world.env
        holders = HolderReport(env.ledger, world.cluster.quotas)
        saver = recorder.Recorder(env, world.server.governor, holders, lambda: 0)
        for _ in range(3):
            saver.save()
            world.run(1)
        world.restart()

    times = [sample["time_ms"] % 100_000 for sample in recorder.read_samples(world.env.store)]
    assert times == [4000, 5000, 6000, 7000, 8000]
