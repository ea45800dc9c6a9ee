"""Compares the model with the server, and both with what the raylets really hold."""

from collections import Counter

from tests.storage.crash.traffic import NAMESPACE


async def differences(cluster, model, all_workers):
    found = [
        *await _in_values(cluster.gcs, model),
        *await _in_actors(cluster, model, all_workers),
        *await _in_groups(cluster, model),
    ]
    if len(set(model.job_numbers)) != len(model.job_numbers):
        found.append("lost: a job number was given out twice")
    return found


def _compare(complaint, expected, actual):
    return [
        f"{complaint}: {key!r} should be {expected.get(key)!r:.80} and is {actual.get(key)!r:.80}"
        for key in expected.keys() | actual.keys()
        if expected.get(key) != actual.get(key)
    ]


def _state(record):
    return record.DESCRIPTOR.fields_by_name["state"].enum_type.values_by_number[record.state].name


async def _in_values(gcs, model):
    keys = (await gcs.call("InternalKVKeys", namespace=NAMESPACE)).results
    stored = (await gcs.call("InternalKVMultiGet", namespace=NAMESPACE, keys=keys)).results
    return _compare("lost value", model.values, {each.key: each.value for each in stored})


async def _in_actors(cluster, model, all_workers):
    records = (await cluster.gcs.call("GetAllActorInfo")).actor_table_data
    names = (await cluster.gcs.call("ListNamedActors", all_namespaces=True)).named_actors_list
    living = {key: actor for key, actor in model.actors.items() if not actor.is_killed}
    return [
        *_compare(
            "lost actor",
            {key: "ALIVE" if key in living else "DEAD" for key in model.actors},
            {record.actor_id: _state(record) for record in records},
        ),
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
            Counter(worker.actor_id for worker in all_workers if worker.actor_id),
        ),
    ]


async def _in_groups(cluster, model):
    records = (await cluster.gcs.call("GetAllPlacementGroup")).placement_group_table_data
    placed = {
        key: each.nodes for key, each in model.groups.items() if each.nodes and not each.is_removed
    }
    return [
        *_compare(
            "lost group",
            {
                key: "REMOVED" if group.is_removed else "CREATED" if group.nodes else "PENDING"
                for key, group in model.groups.items()
            },
            {record.placement_group_id: _state(record) for record in records},
        ),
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
