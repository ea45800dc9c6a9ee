import os

from tests.diagnostics.operating import HOSTILE, add_actor, add_group
from tests.real_ray.harness import wait_until


def why(gcs, subject):
    return " ".join(gcs.json("why", subject)["why"])


def test_a_waiting_actor_is_told_what_it_lacks(gcs, members):
    members.node(resources_total={"CPU": 4}, labels={"zone": "a"})
    members.node(resources_total={"CPU": 1, "GPU": 1})
    job_id, gone = members.job(), os.urandom(28)
    group_id = add_group(members, job_id, "", {"TPU": 1})
    in_group = {"placement_group_scheduling_strategy": {"placement_group_id": group_id}}
    pinned = {"node_affinity_scheduling_strategy": {"node_id": gone}}

    def zone(name):
        operator = "LABEL_OPERATOR_IN"
        constraint = {"label_key": "zone", "operator": operator, "label_values": [name]}
        return {"label_selector": {"label_constraints": [constraint]}}

    def hard(key, **operator):
        rules = {"hard": {"expressions": [{"key": key, "operator": operator}]}}
        return {"scheduling_strategy": {"node_label_scheduling_strategy": rules}}

    gpu = {"required_resources": {"GPU": 1}}
    cases = [
        (hard("zone", label_in={"values": ["b", "c"]}), "No node has the label zone=b or c."),
        (hard("rack", label_exists={}), "No node has the label rack."),
        (hard("zone", label_in={"values": ["a"]}) | gpu, "No node it may run on has any GPU"),
        (hard("zone", label_not_in={"values": ["a"]}) | gpu, "There is room for it."),
        (
            hard("zone", label_does_not_exist={}) | {"required_resources": {"CPU": 2}},
            "No node it may run on has 2 CPU in all",
        ),
        ({"create": False}, "waits for its constructor's arguments"),
        ({"required_resources": {"CPU": 8}}, "No node has 8 CPU in all; the most is 4 CPU."),
        ({"required_resources": {"CPU": 2, "GPU": 1}}, "No single node has 2 CPU, 1 GPU in all."),
        ({"required_resources": {"memory": 1 << 30}}, "No node has any memory in all"),
        (zone("b"), "No node has the label zone=b."),
        ({"required_resources": {"GPU": 1}, **zone("a")}, "No node it may run on has any GPU"),
        ({"scheduling_strategy": pinned}, f"only on node {gone.hex()[:12]}, which is gone"),
        ({"scheduling_strategy": in_group}, f"waits for its placement group {group_id.hex()}"),
        ({"required_resources": {"CPU": 1}}, "There is room for it."),
    ]
    for fields, words in cases:
        actor_id, _creation = add_actor(members, job_id, **fields)
        wait_until(lambda a=actor_id, w=words: w in why(gcs, a.hex()), words, 10)


def test_a_death_is_explained_after_a_restart_too(gcs, server, client, members):
    actor_id, _ = add_actor(members, members.job(entrypoint="python app.py"), create=False)
    node_id = members.node(start_time_ms=1000)
    client.call("KillActorViaGcs", actor_id=actor_id, no_restart=True)
    members.remove_node(node_id, "AUTOSCALER_DRAIN_PREEMPTED", "spot instance reclaimed")

    def transitions(subject):
        return [each["what"].partition(":")[0] for each in gcs.json("why", subject)["transitions"]]

    assert transitions(actor_id.hex()) == ["DEPENDENCIES_UNREADY", "DEAD"]
    assert transitions(node_id.hex()) == ["joined the cluster", "died"]
    server.kill()
    server.start()

    text = gcs.text("why", actor_id.hex())
    assert f"Actor {actor_id.hex()} is DEAD" in text
    assert "killed by `ray.kill`" in text
    assert "Job 01000000 (python app.py)" in text
    assert why(gcs, node_id.hex()) == "Its machine was preempted: spot instance reclaimed."
    assert transitions(actor_id.hex()) == ["DEAD"]
    assert transitions(node_id.hex()) == ["joined the cluster", "died"]


def test_a_group_is_told_its_bundle_and_resource_and_then_its_end(gcs, client, members):
    members.node(resources_total={"CPU": 4})
    job_id = members.job()
    group_id = add_group(members, job_id, "trainers", {"CPU": 1}, {"GPU": 2})

    wait_until(lambda: "GPU" in why(gcs, "trainers"), "the group's lack is known", 10)
    assert "undle 1" in why(gcs, "trainers")
    assert gcs.json("why", "trainers")["facts"]["bundles"] == "1 of (1 CPU), 1 of (2 GPU)"
    client.call("MarkJobFinished", job_id=job_id)

    assert gcs.json("why", group_id.hex())["state"] == "REMOVED"
    assert "creator" in why(gcs, group_id.hex())


def test_a_subject_is_found_by_prefix_name_or_address_unless_that_is_ambiguous(gcs, members):
    first = members.node(node_id=bytes.fromhex("abcdef01") + bytes(24), node_name="head")

    for subject in ("ABCDEF", "abcdef0", first.hex(), "head", "127.0.0.1"):
        assert gcs.json("why", subject)["id"] == first.hex()
    second = members.node(node_id=bytes.fromhex("abcdef11") + bytes(24))
    assert gcs.json("why", "abcdef1")["id"] == second.hex()
    assert f"fits several: node {first.hex()}, node {second.hex()}" in gcs.error("why", "abcdef")
    for subject in ("", "abcde", "abcdef2", "f" * 56, "f" * 5000, "\udcff"):
        assert "No actor, placement group, node, job or task is known" in gcs.error("why", subject)


def test_names_stay_text(gcs, members):
    add_actor(members, members.job(), HOSTILE, create=False, class_name=HOSTILE)

    text = gcs.text("why", HOSTILE)

    assert "\x1b" not in text + gcs.error("why", HOSTILE + "?")
    assert text.count(HOSTILE.replace("\x1b", "\\x1b")) == 2
