"""Builds what answers `gcs why`, for a running server and for a stored cluster."""

from gcs.cluster.cluster import Cluster
from gcs.diagnostics.why.actors import ActorExplainer
from gcs.diagnostics.why.group_waits import GroupWaits
from gcs.diagnostics.why.groups import GroupExplainer
from gcs.diagnostics.why.jobs import JobExplainer
from gcs.diagnostics.why.lookup import Explainer, Finder
from gcs.diagnostics.why.nodes import NodeExplainer
from gcs.diagnostics.why.resource_holders import ResourceHolders
from gcs.diagnostics.why.tasks import TaskExplainer
from gcs.ports.environment import Environment


def build_explainer(env: Environment, cluster: Cluster) -> Explainer:
    store, nodes, view = env.store, cluster.nodes, cluster.view
    actors, groups, tasks = cluster.actor_table, cluster.group_table, cluster.tasks
    holders = ResourceHolders(store, actors, tasks)
    waits = build_group_waits(env, cluster)
    jobs = JobExplainer(env, cluster.jobs, cluster.kv, cluster.quotas, cluster.inventory)
    attempts = TaskExplainer(store, nodes, view, tasks, cluster.task_archive, holders)
    return Explainer(
        env.journal,
        Finder(store, nodes, actors, groups, jobs, attempts),
        {
            "actor": ActorExplainer(
                store, nodes, view, actors, groups, waits, cluster.gate, holders
            ).explain,
            "placement group": GroupExplainer(store, env.journal, nodes, groups, waits).explain,
            "node": NodeExplainer(store, nodes, view, actors).explain,
            "job": jobs.explain,
            "submission": jobs.explain_submission,
            "task": attempts.explain,
        },
    )


def build_group_waits(env: Environment, cluster: Cluster) -> GroupWaits:
    holders = ResourceHolders(env.store, cluster.actor_table, cluster.tasks)
    groups, scheduler = cluster.group_table, cluster.group_scheduler
    return GroupWaits(env.settings, cluster.view, groups, scheduler, cluster.gate, holders)
