"""Gives a server some of everything, and reads it back, with no raylet to answer."""

import sqlite3
from contextlib import closing

from ray.core.generated import common_pb2, gcs_pb2, pubsub_pb2

from benchmarks.fleet import records

# Nothing listens at the nodes' addresses, so their health must not be checked.
NO_HEALTH_CHECKS = {"health_check_initial_delay_ms": 3_600_000}
SUBSCRIBER = b"s" * 28
_STATE = gcs_pb2.ActorTableData


def store_file(server):
    return server.folder / "lean_gcs/gcs.sqlite3"


def query(path, sql, *parameters):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(sql, parameters).fetchall()


def put(client, key, value=b"value"):
    reply = start_put(client, key, value).result()
    assert not reply.status.code, reply.status.message


def start_put(client, key, value=b"value"):
    return client.start("InternalKVPut", namespace=b"tests", key=key, value=value, overwrite=True)


def get(client, key):
    reply = client.call("InternalKVGet", namespace=b"tests", key=key)
    return None if reply.status.code else reply.value


def add_node(client):
    node_id = records.new_id()
    info = records.node_info(node_id, "127.0.0.1", 1, {"CPU": 0}, is_head=False)
    client.call("RegisterNode", node_info=info)
    return node_id


def add_job(client, node_id):
    driver = common_pb2.Address(
        node_id=node_id, ip_address="127.0.0.1", port=1, worker_id=records.new_id()
    )
    job_id = client.call("GetNextJobID").job_id.to_bytes(4, "little")
    job = records.job_info(job_id, driver, pid=1000, runtime_env_bytes=0)
    client.call("AddJob", data=job)
    client.call("AddWorkerInfo", worker_data=records.worker_info(driver, 1000, "DRIVER"))
    return job


def add_actor(client, job, name=""):
    spec = records.actor_spec(job, argument_bytes=0, name=name, is_detached=bool(name))
    assert not client.call("RegisterActor", task_spec=spec).status.code
    return spec.actor_creation_task_spec.actor_id


def kill_actor(client, actor_id):
    client.call("KillActorViaGcs", actor_id=actor_id, force_kill=True, no_restart=True)


def add_group(client, job):
    spec = records.group_spec(job.job_id, 1, "PACK")
    client.call("CreatePlacementGroup", placement_group_spec=spec)
    return spec.placement_group_id


def subscribe_to_actors(client):
    command = {"channel_type": pubsub_pb2.GCS_ACTOR_CHANNEL, "subscribe_message": {}}
    client.call(
        "ControlPlanePubSubGcsService/GcsSubscriberCommandBatch",
        subscriber_id=SUBSCRIBER,
        commands=[command],
    )


def start_poll(client):
    return client.start("ControlPlanePubSubGcsService/GcsSubscriberPoll", subscriber_id=SUBSCRIBER)


def populate(client):
    """A live and an ended record of each kind. Returns the live job."""
    node_id = add_node(client)
    client.call("UnregisterNode", node_id=add_node(client))
    job, finished = add_job(client, node_id), add_job(client, node_id)
    exit_report = records.worker_exit(
        finished.driver_address, finished.job_id, "INTENDED_USER_EXIT", "It was done."
    )
    client.call("ReportWorkerFailure", worker_failure=exit_report)
    client.call("MarkJobFinished", job_id=finished.job_id)
    add_actor(client, job, "named")
    kill_actor(client, add_actor(client, job))
    add_group(client, job)
    client.call("RemovePlacementGroup", placement_group_id=add_group(client, job))
    put(client, b"key")
    put(client, b"empty", b"")
    client.call("PinRuntimeEnvURI", uri="gcs://package.zip", expiration_s=2**31 - 1)
    subscribe_to_actors(client)
    return job


def describe(client):
    """All that a restart must keep."""
    keys = client.call("InternalKVKeys", namespace=b"tests").results
    nodes = client.call("GetAllNodeInfo").node_info_list
    jobs = client.call("GetAllJobInfo", skip_is_running_tasks_field=True).job_info_list
    workers = client.call("GetAllWorkerInfo").worker_table_data
    actors = client.call("GetAllActorInfo").actor_table_data
    groups = client.call("GetAllPlacementGroup").placement_group_table_data
    names = client.call("ListNamedActors", all_namespaces=True).named_actors_list
    return {
        "cluster": client.call("GetClusterId").cluster_id,
        "values": {key: get(client, key) for key in keys},
        "nodes": {node.node_id: node.GcsNodeState.Name(node.state) for node in nodes},
        "jobs": {job.job_id: job.is_dead for job in jobs},
        "workers": {worker.worker_address.worker_id: worker.is_alive for worker in workers},
        "actors": {actor.actor_id: _STATE.ActorState.Name(actor.state) for actor in actors},
        "names": sorted(each.name for each in names),
        "groups": {
            group.placement_group_id: group.PlacementGroupState.Name(group.state)
            for group in groups
        },
    }


def history_counts(client):
    return {name: each["entries"] for name, each in client.status()["store"]["history"].items()}
