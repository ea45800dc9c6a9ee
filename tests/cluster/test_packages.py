"""Whatever lives holds its packages, and the rest expire as history."""

import pytest

from gcs.ports.store import Table
from tests.simulation.driver import Driver

KEY = b"gcs://a.zip"


def using(key=KEY):
    return {"runtime_env_info": {"uris": {"working_dir_uri": key}}}


def start_job(stage, key=KEY, upload=None):
    driver = Driver(stage.head, namespace="team", **using(key))
    stage.run(0.1)
    if upload is not None:
        stage.cluster.kv.put(b"", key, upload, owner=driver.job_id)
    return driver


def run_job(stage, key=KEY, upload=b"zip"):
    start_job(stage, key, upload).exit()
    stage.run()


def stored(stage):
    return stage.server.store.keys(Table.KV, b"gcs://")


def listed(stage):
    return [key for page in stage.cluster.kv.key_pages(b"", b"gcs://") for key in page]


@pytest.fixture
def stage(new_stage):
    stage = new_stage(history_age="60s", history_size="100KiB")
    stage.after_step.clear()  # The recount of quotas knows no packages.
    return stage


def test_a_package_can_be_fetched_until_its_age_is_up_whatever_restarts(stage):
    run_job(stage)
    stage.run(40)
    stage.restart()
    stage.run(15)
    assert stage.cluster.kv.get(b"", KEY) == b"zip"
    assert (listed(stage), stage.cluster.kv.size(b"", KEY)) == ([], None)

    stage.run(15)

    assert not stored(stage) + stage.server.store.keys(Table.META, b"unused_package/")
    assert stage.env.ledger.usage()["unused_packages"] == (0, 0)


@pytest.mark.parametrize("holder", ["job", "actor", "detached actor"])
def test_whatever_names_an_unused_package_holds_it_again(stage, holder):
    run_job(stage)
    if holder == "job":
        end = start_job(stage).exit
    else:
        end = stage.actor(spec=using(), is_detached=holder != "actor").kill
    stage.run(100)
    stage.restart()
    stage.run(100)
    assert listed(stage) == [KEY]

    end()
    stage.run(50)
    assert (stored(stage), listed(stage)) == ([KEY], [])
    stage.run(30)
    assert not stored(stage)


def test_the_oldest_unused_packages_make_room_and_no_held_one(stage):
    start_job(stage, b"gcs://held", bytes(200_000))
    for name in b"abc":
        run_job(stage, b"gcs://%c" % name, bytes(40_000))
    run_job(stage, b"gcs://huge", bytes(200_000))

    stage.run(10)

    assert stored(stage) == [b"gcs://b", b"gcs://c", b"gcs://held"]


def test_unused_packages_leave_room_in_a_store_that_fills(stage):
    for name in b"abc":
        run_job(stage, b"gcs://%c" % name, bytes(10_000))
    stage.env.admission.check_storage = lambda size: "full" if size > 15_000 else None

    stage.run(10)

    assert stored(stage) == [b"gcs://c"]


def test_an_unused_package_counts_for_no_quota(stage):
    driver = start_job(stage, upload=bytes(1000))
    assert stage.env.holdings.of_namespace("team").stored_bytes > 1000
    driver.exit()
    stage.run()
    assert (stored(stage), stage.env.holdings.of_namespace("team").stored_bytes) == ([KEY], 0)


def test_an_uploader_replaces_an_unused_package_of_the_same_name(stage):
    run_job(stage, upload=b"old wheel")
    cluster = stage.cluster

    cluster.runtime_envs.pin(KEY.decode(), 600)
    stage.run(100)
    assert (stored(stage), cluster.kv.size(b"", KEY)) == ([KEY], None)
    assert cluster.kv.put(b"", KEY, b"new wheel", overwrite=False)

    assert (listed(stage), cluster.kv.get(b"", KEY)) == ([KEY], b"new wheel")
    assert cluster.runtime_envs.unused == (0, 0)


def test_an_upload_that_nothing_ever_holds_expires_too(stage):
    stage.cluster.kv.put(b"", KEY, b"zip")
    stage.run(55)
    assert listed(stage) == [KEY]
    stage.run(30)
    assert not stored(stage)


def test_a_stray_upload_that_is_larger_than_all_history_pushes_none_out(stage):
    run_job(stage)
    stage.cluster.kv.put(b"", b"gcs://huge", bytes(200_000))
    stage.run(25)
    assert stored(stage) == [KEY]
