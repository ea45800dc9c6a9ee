"""Compares the model with the server, and both with what the raylets really hold."""

from collections import Counter

from ray.core.generated.gcs_pb2 import ActorTableData, PlacementGroupTableData

from tests.storage.crash.traffic import NAMESPACE

_HISTORY_ON_A_FULL_DISK_S = 60
_REDIS_PREFIX = "RAYdefault@"


class ViolationError(AssertionError):
    """The server has broken a promise."""


async def lost_writes(cluster, model, redis):
    """What must hold as soon as the clients rest."""
    found = await _in_values(cluster.gcs, model)
    if len(set(model.job_numbers)) != len(model.job_numbers):
        found.append("lost: a job number was given out twice")
    return found + (_in_redis_values(redis.client, model) if redis else [])


async def differences(cluster, model, redis):
    """What must come to hold: raylets learn of a kill or a removal after its acknowledgement."""
    return [
        *await _in_actors(cluster, model),
        *await _in_groups(cluster, model),
        *(_in_redis_records(redis.client, model) if redis else []),
    ]


def _compare(complaint, expected, actual):
    return [
        f"{complaint}: {key!r} should be {expected.get(key)!r:.80} and is {actual.get(key)!r:.80}"
        for key in expected.keys() | actual.keys()
        if expected.get(key) != actual.get(key)
    ]


def _state(record):
    return record.DESCRIPTOR.fields_by_name["state"].enum_type.values_by_number[record.state].name


def _compare_states(complaint, modelled, states, model):
    """A record may be missing only if it was old history while the disk was full."""
    cutoff = model.disk_was_full_at - _HISTORY_ON_A_FULL_DISK_S
    expected = {
        key: each.state
        for key, each in modelled.items()
        if key in states or not (each.ended_at and each.ended_at < cutoff)
    }
    return _compare(complaint, expected, states)


def _in_redis_values(client, model):
    """The server reads from its file, which would hide a loss in Redis until the head is lost."""
    prefix = b"@namespace_%s:" % NAMESPACE
    rows = client.hgetall(_REDIS_PREFIX + "KV").items()
    stored = {key.removeprefix(prefix): value for key, value in rows if key.startswith(prefix)}
    found = _compare("lost value in Redis", model.values, stored)
    if int(client.get(_REDIS_PREFIX + "JobCounter") or 0) < max(model.job_numbers, default=0):
        found.append("lost in Redis: a job number would be given out twice")
    return found


def _in_redis_records(client, model):
    def states(table, message):
        rows = client.hgetall(_REDIS_PREFIX + table).items()
        return {key: _state(message.FromString(row)) for key, row in rows}

    actors = states("ACTOR", ActorTableData)
    groups = states("PLACEMENT_GROUP", PlacementGroupTableData)
    return [
        *_compare_states("lost actor in Redis", model.actors, actors, model),
        *_compare_states("lost group in Redis", model.groups, groups, model),
    ]


async def _in_values(gcs, model):
    keys = (await gcs.call("InternalKVKeys", namespace=NAMESPACE)).results
    stored = (await gcs.call("InternalKVMultiGet", namespace=NAMESPACE, keys=keys)).results
    return _compare("lost value", model.values, {each.key: each.value for each in stored})


async def _in_actors(cluster, model):
    records = (await cluster.gcs.call("GetAllActorInfo")).actor_table_data
    names = (await cluster.gcs.call("ListNamedActors", all_namespaces=True)).named_actors_list
    states = {record.actor_id: _state(record) for record in records}
    living = {key: actor for key, actor in model.actors.items() if not actor.ended_at}
    return [
        *_compare_states("lost actor", model.actors, states, model),
        *_compare(
            "lost name",
            {actor.name: True for actor in living.values()},
            {each.name: True for each in names},
        ),
        *_compare(
            "lost address",
            {key: actor.worker_id for key, actor in living.items()},
            {each.actor_id: each.address.worker_id for each in records if each.actor_id in living},
        ),
        *_compare(
            "leaked worker",
            {actor.worker_id: key for key, actor in living.items()},
            {worker.id: worker.actor_id for worker in cluster.workers.values()},
        ),
        *_compare(
            "actor placed twice",
            {key: actor.constructions for key, actor in model.actors.items()},
            Counter(worker.actor_id for worker in cluster.all_workers if worker.actor_id),
        ),
    ]


async def _in_groups(cluster, model):
    records = (await cluster.gcs.call("GetAllPlacementGroup")).placement_group_table_data
    states = {record.placement_group_id: _state(record) for record in records}
    placed = {
        key: each.nodes for key, each in model.groups.items() if each.nodes and not each.ended_at
    }
    return [
        *_compare_states("lost group", model.groups, states, model),
        *_compare(
            "group placed twice",
            placed,
            {
                record.placement_group_id: [bundle.node_id for bundle in record.bundles]
                for record in records
                if record.placement_group_id in placed
            },
        ),
        *_compare(
            "leaked bundle",
            {
                (key, index, node_id): True
                for key, nodes in placed.items()
                for index, node_id in enumerate(nodes)
            },
            {
                (*key, raylet.id): bundle.is_committed
                for raylet in cluster.raylets.values()
                for key, bundle in raylet.ledger.bundles.items()
            },
        ),
    ]
