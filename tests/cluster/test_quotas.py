"""Quotas and evictions, with the invariants on."""

from gcs.ports.keys import PID_KEY
from gcs.ports.store import Table
from gcs.protos.actors_pb2 import CreateActorReply, RegisterActorReply
from tests.simulation.stage import states


def status_of(call):
    return RegisterActorReply.FromString(call.reply).status.message


def test_past_a_count_work_is_refused_in_the_quotas_name_until_some_ends(stage):
    stage.node(CPU=4)
    stage.command("SetQuota", each_job=True, actors=1, groups=1)
    first, _ = stage.actor(), stage.group(1)

    unnamed, named, group = stage.actor(), stage.actor(name="n"), stage.group(1)

    refusal = "The quota of each job allows 1 live actors, and 1 are in use"
    assert refusal in unnamed.row.death_cause.actor_unschedulable_context.error_message
    assert refusal in status_of(named.registration)
    assert "allows 1 placement groups" in status_of(group.creation)
    assert stage.actor(by=stage.job()).state == "ALIVE"
    first.kill()
    stage.run()
    assert stage.actor().state == "ALIVE"


def test_a_jobs_own_limit_replaces_only_that_default_and_its_namespace_counts_too(stage):
    stage.node(CPU=4)
    one, other = stage.job(namespace="team"), stage.job(namespace="team")
    stage.command("SetQuota", each_job=True, actors=1, groups=0)
    stage.command("SetQuota", job=one.job_id.hex(), actors=5)
    stage.command("SetQuota", namespace="team", actors=3)

    actors = [stage.actor(by=job) for job in (one, one, other, one)]

    assert states(*actors) == ["ALIVE", "ALIVE", "ALIVE", "DEAD"]
    assert "namespace 'team' allows 3" in stage.why_actor(actors[-1])
    assert "allows 0 placement groups" in status_of(stage.group(1, by=one).creation)


def test_stored_bytes_count_growth_only(stage):
    stage.command("SetQuota", each_job=True, bytes=1000)

    def refusal(number, size):
        call = stage.driver.put(number, size)
        stage.run()
        return status_of(call)

    assert [refusal(0, 900), refusal(0, 950)] == ["", ""]
    assert "allows 1000 B of stored bytes" in refusal(1, 100)
    stage.command("SetQuota", each_job=True, bytes=10)
    assert refusal(0, 500) == ""


def test_past_a_resource_quota_work_waits_unseen_and_starts_when_there_is_room(stage):
    raylet, team = stage.node(CPU=8, GPU=12), stage.job(namespace="team")
    stage.command("SetQuota", namespace="team", resources={"GPU": 3})
    holder = stage.group({"GPU": 2}, by=team)

    actor, group = stage.actor({"GPU": 2}, by=team), stage.group({"GPU": 1}, {"GPU": 1}, by=team)

    assert states(actor, group) == ["PENDING_CREATION", "PENDING"]
    assert "quota of namespace 'team' allows 3 GPU; 2 is in use" in stage.why_actor(actor)
    assert "It waits for a quota" in stage.why(group)
    assert not raylet.queued and not list(stage.cluster.group_demand.rows())
    others = stage.actor({"GPU": 1}, by=team), stage.group({"GPU": 4})
    assert states(*others) == ["ALIVE", "CREATED"]
    assert stage.actor({"GPU": 1}, by=team, group=holder).state == "ALIVE"

    stage.restart()
    stage.run()
    assert states(actor, group) == ["PENDING_CREATION", "PENDING"]
    holder.remove()
    stage.run(3)
    assert states(actor, group) in (["ALIVE", "PENDING"], ["PENDING_CREATION", "CREATED"])
    stage.command("UnsetQuota", namespace="team")
    stage.settle()
    assert states(actor, group) == ["ALIVE", "CREATED"]


def test_lowering_a_quota_ends_nothing_and_keeps_no_actor_from_restarting(stage):
    stage.node(CPU=4)
    actor, group = stage.actor({"CPU": 1}, max_actor_restarts=1), stage.group(1)
    stage.command("SetQuota", each_job=True, actors=0, groups=0, resources={"CPU": 0})

    actor.kill(no_restart=False)
    stage.run(3)
    stage.restart()
    stage.settle()

    assert (states(actor, group), actor.row.num_restarts) == (["ALIVE", "CREATED"], 1)


def test_rays_own_jobs_are_exempt(stage):
    stage.node(CPU=1)
    stage.command("SetQuota", each_job=True, actors=0, resources={"CPU": 0})
    stage.after_step.pop()  # The invariant knows no exemption.

    assert (
        stage.actor({"CPU": 1}, by=stage.job(namespace="_ray_internal_dashboard")).state == "ALIVE"
    )


def test_what_an_expired_job_left_still_counts_for_its_namespace(new_stage):
    stage = new_stage(history_age="1s")
    stage.node(CPU=2)
    past = stage.job(namespace="team")
    stage.group(1, by=past, is_detached=True)
    stage.command("SetQuota", namespace="team", groups=1)
    past.exit()
    stage.run(30)
    assert not stage.cluster.jobs.is_finished(past.job_id), "Its record has expired"

    stage.restart()

    assert "1 are in use" in status_of(stage.group(1, by=stage.job(namespace="team")).creation)


def test_an_eviction_first_says_what_would_go_and_spares_the_detached_and_other_jobs(stage):
    stage.node(CPU=4)
    job = stage.job()
    running, pending = stage.actor(by=job), stage.actor({"GPU": 1}, by=job)
    detached, other = stage.actor(by=job, is_detached=True), stage.actor()
    placed, waiting = stage.group(1, by=job), stage.group({"GPU": 1}, by=job)
    everything = (running, pending, placed, waiting, detached, other)
    job.put(0, 500)
    before = states(*everything)

    plan = stage.command("Evict", job=job.job_id.hex())
    assert [plan[n] for n in ("actors", "groups", "detached_actors_kept")] == [2, 2, 1]
    assert states(*everything) == before

    done = stage.command("Evict", job=job.job_id.hex(), apply=True)
    assert (done["kv_entries"], done["is_running"]) == (1, True)
    assert states(*everything) == ["DEAD", "DEAD", "REMOVED", "REMOVED", "ALIVE", "ALIVE"]
    cause = CreateActorReply.FromString(pending.creation.reply).death_cause
    for reason in (cause.actor_died_error_context.error_message, status_of(waiting.ready)):
        assert f"an operator evicted its job {job.job_id.hex()}" in reason

    job.exit()
    stage.command("Evict", job=job.job_id.hex(), detached=True, apply=True)
    stage.settle()
    assert states(detached, other) == ["DEAD", "ALIVE"]
    assert job.job_id not in stage.env.holdings.jobs


def test_why_names_the_job_that_holds_what_is_waited_for(stage):
    stage.node(CPU=4, GPU=3)
    hog = stage.job()
    stage.actor({"GPU": 1}, by=hog), stage.group({"GPU": 2}, by=hog)

    actor, group = stage.actor({"GPU": 1}), stage.group({"GPU": 1})

    line = f"Job {hog.job_id.hex()} holds 3 GPU there, in 1 actor(s), 1 bundle(s)."
    assert line in stage.why_actor(actor)
    assert line in stage.why(group)


def test_beyond_a_cap_the_smallest_past_jobs_give_their_entries_to_the_namespace(
    stage, monkeypatch
):
    monkeypatch.setattr("gcs.cluster.kv.owners._MAX_PAST_JOBS", 4)
    stage.after_step.pop()  # The recount takes a key's owner from its name.
    jobs = [stage.job() for _ in range(6)]
    for size, job in enumerate(jobs):
        job.put(0, 100 * size)
    stage.run()
    for job in jobs:
        job.exit()

    stage.run(60)

    holdings = stage.env.holdings
    assert {*holdings.jobs} - {stage.driver.job_id} == {job.job_id for job in jobs[-2:]}
    assert stage.command("RemoveKeys", namespace="simulated")["kv_entries"] == 6


def test_owners_are_put_right_after_another_server_has_written(stage):
    stage.after_step.pop()
    stage.driver.put(0, 100), stage.driver.put(1, 100)
    stage.run()
    store = stage.server.store
    gone, grown = store.keys(Table.KV, b"@namespace_simulated:")
    store.delete(Table.KV, gone)
    store.put(Table.KV, grown, bytes(900))
    store.put(Table.KV, b"@namespace_simulated:new", b"")
    store.put(Table.KV, PID_KEY, b"7")
    stage.run()

    stage.restart()
    stage.run()

    assert stage.env.holdings.of_job(stage.driver.job_id).stored_bytes == len(grown) + 900
    assert stage.command("RemoveKeys", namespace="simulated")["kv_entries"] == 2


def test_an_actor_that_restarts_keeps_its_quota_through_our_crash(stage):
    first = stage.node(GPU=1)
    actor = stage.actor({"GPU": 1}, max_actor_restarts=1)
    stage.command("SetQuota", each_job=True, resources={"GPU": 0})
    stage.lose(first)
    stage.run()

    stage.restart()
    stage.node(GPU=1)
    stage.settle()

    assert actor.state == "ALIVE"


def test_an_eviction_spares_the_group_of_a_detached_actor_and_counts_other_jobs_actors(stage):
    stage.node(CPU=4)
    job = stage.job()
    home, lent = stage.group(1, by=job), stage.group(1, by=job)
    detached = stage.actor({"CPU": 1}, by=job, group=home, is_detached=True)
    stage.actor({"CPU": 1}, group=lent)

    done = stage.command("Evict", job=job.job_id.hex(), apply=True)

    assert (done["groups"], done["actors_of_other_jobs"]) == (1, 1)
    assert states(detached, home, lent) == ["ALIVE", "CREATED", "REMOVED"]


def test_a_write_that_lands_after_its_jobs_end_counts_for_the_namespace(stage):
    driver = stage.job(namespace="team")
    driver.exit()
    stage.run(30)

    stage.cluster.kv.put(b"app", b"late", bytes(100), owner=driver.job_id)

    assert stage.env.holdings.of_namespace("team").stored_bytes > 100
