"""Naming the right job, and acting on it, with the operator's commands."""

import json
import os

import pytest

from tests.diagnostics.operating import HOSTILE, add_actor, add_group, export_function
from tests.real_ray.harness import wait_until
from tests.wire.ballast import JOB_ID, Ballast, actor_spec
from tests.wire.members import Members, with_server

MIB = 1 << 20


def new_job(server, peer, **fields):
    """A job with a connection of its own."""
    members = Members(server.connect(), peer)
    return members, members.job(**fields)


def put(client, namespace, key, size):
    request = {"namespace": namespace, "key": key, "value": bytes(size), "overwrite": True}
    return client.call("InternalKVPut", **request).status.message


def events(server):
    lines = (server.folder / "logs/events/event_GCS.log").read_text().splitlines()
    return [json.loads(line)["message"] for line in lines]


def test_values_functions_and_open_calls_are_each_charged_to_their_job(gcs, server, peer):
    storer, _ = new_job(server, peer, config={"ray_namespace": "team"})
    exporter, exporter_id = new_job(server, peer, config={"ray_namespace": "team"})
    waiter, waiter_id = new_job(server, peer)
    for number in range(200):
        put(storer.client, b"cache", b"%d" % number, 50_000)
    export_function(exporter.client, exporter_id, "f", 2 * MIB)
    calls = [add_actor(waiter, waiter_id) for _ in range(300)]
    put(server.connect(), b"loose", b"key", MIB)
    wait_until(lambda: gcs.json("status")["slots"]["parked"] >= len(calls), "the calls wait")

    found, text = gcs.json("memory", "--top", 100), gcs.text("memory")

    first, second, third = found["holders"]["jobs"]
    assert [each["job"] for each in (first, second, third)] == ["01000000", "03000000", "02000000"]
    assert 10_000_000 < first["disk"]["kv"] < 10_010_000
    assert max(second["ram"], key=second["ram"].get) == "incoming_calls"
    assert (
        found["holders"]["namespaces"][0]["disk_bytes"] == first["disk_bytes"] + third["disk_bytes"]
    )
    assert "Largest job 01000000 (pid 0 on 127.0.0.1) holds 9.5 MiB in kv:cache, on disk" in text
    assert "loose 127.0.0.1 1 MiB" in text
    parts = [found["memory"][f"{name}_bytes"] for name in ("baseline", "accounted", "unexplained")]
    assert (sum(parts), min(parts) >= 0) == (found["memory"]["rss_bytes"], True)
    assert sum(each["bytes"] for each in found["ram"]) == parts[1]

    server.kill()
    server.start()
    assert gcs.json("memory")["holders"]["jobs"][0]["disk"] == first["disk"]


def test_estimates_beyond_what_is_resident_are_cut_to_it(new_server, peer):
    server = new_server().inject(
        "import gcs.cluster.actors.table as table; table._ACTOR_BYTES = 50 << 20"
    )
    members, job_id = new_job(server.start(), peer)
    add_actor(members, job_id, create=False)

    found = members.client.admin("GetMemory", top=100)

    memory = found["memory"]
    assert memory["baseline_bytes"] + memory["accounted_bytes"] == memory["rss_bytes"]
    assert sum(each["bytes"] for each in found["ram"]) == memory["accounted_bytes"]
    assert found["holders"]["jobs"][0]["ram_bytes"] <= memory["accounted_bytes"]


def test_subscriptions_and_waiting_logs_are_charged_and_given_back(gcs, server, peer):
    members, job_id = new_job(server, peer)
    subscriber = {"subscriber_id": os.urandom(28)}
    service = "ObservabilityPubSubService/"

    def subscribe(kind):
        commands = [{"channel_type": "RAY_LOG_CHANNEL", kind: {}}]
        members.client.call(service + "GcsSubscriberCommandBatch", **subscriber, commands=commands)

    def held():
        (job,) = gcs.json("status")["largest_jobs"]
        return job["disk_bytes"], "log_subscribers" in gcs.json("memory")["holders"]["jobs"][0][
            "ram"
        ]

    subscribe("subscribe_message")
    message = {"channel_type": "RAY_LOG_CHANNEL", "key_id": job_id.hex().encode()}
    for _ in range(5):
        batch = {"log_batch_message": {"lines": ["x" * MIB]}}
        members.client.call(service + "GcsPublish", pub_messages=[message | batch])

    size, has_subscription = held()
    assert (size // MIB, has_subscription) == (5, True)
    subscribe("unsubscribe_message")
    assert held() == (0, False)


def test_listings_are_paged_and_filtered_and_names_stay_text(gcs, server, peer):
    (one, one_id), (other, other_id) = new_job(server, peer), new_job(server, peer)
    wanted = sorted(add_actor(one, one_id, create=False)[0].hex() for _ in range(25))
    _, call = add_actor(other, other_id, HOSTILE)
    add_group(other, other_id, "g", {"GPU": 2})
    for number in range(25):
        put(one.client, b"cache", b"a/%02d" % number, 10)
    put(one.client, b"", b"a/default", 10)

    def every(kind, column, *filters):
        found, after = [], ""
        while after is not None:
            page = gcs.json("list", kind, *filters, "--limit", 10, "--after", after)
            found, after = found + [row[column] for row in page["rows"]], page["next"]
        return found

    assert every("actors", "id", "--job", one_id.hex()) == wanted
    assert every("actors", "name", "--state", "pending") == [HOSTILE]
    assert every("groups", "resources", "--name", "g") == [{"GPU": 2}]
    assert every("kv", "key", "--namespace", "cache") == [f"a/{n:02}" for n in range(25)]
    assert every("kv", "key", "--namespace", "", "--prefix", "a/") == ["a/default"]
    assert len(every("kv", "job", "--prefix", "a/")) == 26
    assert "For the next page, add --after" in gcs.text("list", "actors", "--limit", 1)
    assert "\x1b" not in gcs.text("list", "actors", "--name", HOSTILE)
    assert not call.done()


def test_removals_need_a_filter_and_a_yes_and_are_reported(gcs, server, peer):
    members, job_id = new_job(server, peer)
    add_actor(members, job_id, "kept", create=False)
    _, call = add_actor(members, job_id, "doomed\n")
    add_group(members, job_id, "g", {"GPU": 2})
    for namespace in (b"cache", b"session", b"dashboard", b"fun", b"serve"):
        put(members.client, namespace, b"key", 10)

    assert "at least one filter" in gcs.error("remove", "actors", "--yes")
    assert "at least one filter" in gcs.error("remove", "kv", "--prefix", "", "--yes")
    assert "would remove 2 actor(s)" in gcs.text("remove", "actors", "--job", job_id.hex())
    assert "Removed 1 actor(s)" in gcs.text("remove", "actors", "--name", "doomed\n", "--yes")
    assert "Removed 1 group(s)" in gcs.text("remove", "groups", "--state", "pending", "--yes")
    assert "Removed 1 KV entries" in gcs.text("remove", "kv", "--prefix", "key", "--yes")
    assert "Removed 0 KV entries" in gcs.text("remove", "kv", "--namespace", "session", "--yes")

    assert "`gcs remove`" in call.result().death_cause.actor_died_error_context.error_message
    assert [row["name"] for row in gcs.json("list", "actors")["rows"]] == ["kept"]
    assert (
        events(server)[0] == 'An operator removed the actors with {"name": "doomed\\n"}: 1 actors.'
    )
    assert [line in server.log for line in events(server)] == [True] * 4


def test_an_eviction_keeps_what_others_and_detached_actors_need(gcs, server, peer):
    package = {"runtime_env_info": {"uris": {"working_dir_uri": "gcs://shared.zip"}}}
    members, job_id = new_job(server, peer)
    new_job(server, peer, config=package)
    export_function(members.client, job_id, "f", 100)
    for namespace, key in ((b"", b"gcs://shared.zip"), (b"", b"gcs://own.zip"), (b"cache", b"k")):
        put(members.client, namespace, key, 100)
    add_actor(members, job_id, create=False)

    def left():
        rows = gcs.json("list", "kv", "--job", job_id.hex())["rows"]
        return [row["namespace"] or row["key"] for row in rows]

    assert "Nothing was changed. Add --yes" in gcs.text("evict", job_id.hex())
    assert len(left()) == 4
    assert "1 actor(s) and 0 group(s) stay" in gcs.text("evict", job_id.hex(), "--yes")
    assert left() == ["fun", "gcs://shared.zip"]
    gcs.text("evict", job_id.hex().upper(), "--detached", "--yes")
    assert left() == ["gcs://shared.zip"]


@with_server(settings={"MEMORY_BUDGET": "128MiB"})
def test_with_the_budget_full_a_small_job_starts_and_the_large_one_can_be_evicted(
    gcs, server, peer
):
    assert f"job {JOB_ID.hex()} has" in Ballast(server.connect()).fill()
    members, job_id = new_job(server, peer)

    actor_id, _ = add_actor(members, job_id, "small", create=False)

    assert gcs.json("status")["memory"]["is_refusing"]
    assert gcs.json("why", "small")["id"] == actor_id.hex()
    assert f"Refused 1 request(s) of job {JOB_ID.hex()}" in events(server)[0]
    assert gcs.json("list", "actors", "--job", JOB_ID.hex())["total"] > 50
    gcs.text("evict", JOB_ID.hex(), "--detached", "--yes")
    wait_until(lambda: not gcs.json("status")["memory"]["is_refusing"], "it takes work again")


def test_quotas_show_their_use_and_outlast_a_crash(gcs, server, peer):
    members, job_id = new_job(server, peer, config={"ray_namespace": "team"})
    gcs.text("quota", "set", "--namespace", "team", "--actors", "1,000")
    shown = gcs.text(
        "quota", "set", "--namespace", "team", "--bytes", "1 KiB", "--resources", '{"GPU": 8}'
    )
    assert shown.strip() == "The quota of namespace team allows 1,000 actors, 1 KiB stored, 8 GPU."

    assert put(members.client, b"cache", b"a", 600) == ""
    assert "quota of namespace 'team'" in put(members.client, b"cache", b"b", 600)
    assert put(members.client, b"usage_stats", b"tag", 600) == ""
    server.kill()
    server.start()

    assert "namespace team bytes 618 B 1 KiB" in gcs.text("quota")
    assert "618 B of 1 KiB stored" in gcs.text("why", job_id.hex())
    gcs.text("quota", "unset", "--namespace", "team")
    assert gcs.json("quota")["quotas"] == []


@pytest.mark.parametrize(
    ("words", "fragment"),
    [
        ("quota set --actors 1", "one of: a namespace, a job, or each job"),
        ("quota set --each-job", "give a limit"),
        ("quota set --each-job --actors -1", "a whole number"),
        ("quota set --each-job --resources {GPU:8}", "with the double quotes"),
        ('quota set --each-job --resources {"GPU":-1}', "is no amount"),
        ('quota set --each-job --resources {"GPU":"8"}', "each value a number"),
        ("quota set --job 09000000 --actors 1", "No job 09000000"),
        ("quota set --namespace \udcff --actors 1", "must be text"),
        ("quota unset --each-job", "no quota for each job"),
        ("evict raysubmit_1 --yes", "is not a job's id"),
        ("evict 09000000 --yes", "No job is known"),
        ("list actors --state gone", "The state must be one of"),
        ("list kv --after x", "the last page"),
        ("remove groups --id 12 --yes", "first 6 or more digits"),
    ],
)
def test_a_mistake_gets_a_line_and_changes_nothing(gcs, server, words, fragment):
    assert fragment in gcs.error(*words.split())
    assert gcs.json("quota")["quotas"] == events(server) == []


def test_rays_own_job_is_not_evicted(gcs, members):
    job_id = members.job(config={"ray_namespace": "_ray_internal_dashboard"})
    assert "is Ray's own" in gcs.error("evict", job_id.hex(), "--yes")


def test_why_takes_a_job_a_submission_and_a_task(gcs, client, members):
    job_id = members.job(
        entrypoint="python a.py", config={"metadata": {"job_submission_id": "run"}}
    )
    add_actor(members, job_id, create=False)
    record = json.dumps({"status": "FAILED", "message": "No such file.", "entrypoint": "b.py"})
    client.call(
        "InternalKVPut", namespace=b"job", key=b"_ray_internal_job_info_bad", value=record.encode()
    )
    members.node(resources_total={"CPU": 1})
    task_id = os.urandom(20) + job_id
    info = {"name": "train", "required_resources": {"GPU": 1}}
    event = {"task_id": task_id, "task_info": info, "state_updates": {"state_ts_ns": {1: 1, 2: 2}}}
    client.call("AddTaskEventData", data={"events_by_task": [event]})

    assert gcs.json("why", "run")["id"] == gcs.json("why", job_id.hex())["id"] == job_id.hex()
    assert "1 detached actor(s) and group(s)" in gcs.text("why", "run")
    assert "Submission bad is FAILED" in gcs.text("why", "bad")
    task = gcs.text("why", task_id.hex()[:10])
    assert "is PENDING_NODE_ASSIGNMENT\nNo node it may run on has any GPU in all." in task


@pytest.mark.slow
@pytest.mark.timeout(900)
@with_server(settings={"MEMORY_BUDGET": "1GiB"})
def test_100000_of_each_are_listed_and_removed_with_the_budget_full(gcs, server, peer):
    members, job_id = new_job(server, peer)
    client, owner_id = members.client, members.worker()
    group = {"creator_job_id": job_id, "bundles": [{"unit_resources": {"GPU": 1}}]}
    client.admin("SetQuota", each_job=True, resources={"GPU": 0})
    for _ in range(500):
        calls = []
        for _ in range(200):
            spec = group | {"placement_group_id": os.urandom(14) + job_id}
            calls += (
                client.start("RegisterActor", task_spec=actor_spec(owner_id, job_id)),
                client.start("CreatePlacementGroup", placement_group_spec=spec),
                client.start("InternalKVPut", namespace=b"cache", key=os.urandom(8)),
            )
        assert not any(call.result().status.code for call in calls)
    client.admin("SetSetting", name="MEMORY_BUDGET", value=str(server.rss))
    assert client.status()["memory"]["is_refusing"]

    for kind in ("Actors", "Groups", "Keys"):
        count, after = 0, ""
        while after is not None:
            page = client.admin(f"List{kind}", job=job_id.hex(), limit=1000, after=after)
            count, after = count + len(page["rows"]), page["next"]
        assert count == 100_000
    done = gcs.json("evict", job_id.hex(), "--detached", "--yes")

    assert [done[kind] for kind in ("actors", "groups", "kv_entries")] == [100_000] * 3
    assert gcs.json("status")["largest_jobs"][0]["disk_bytes"] == 0
    wait_until(lambda: not client.status()["memory"]["is_refusing"], "it takes work again")
    print("Worst lag in the last minute:", client.status()["worst_loop_lag_seconds"])
