"""Hands each service the parts of the cluster that it uses."""

from gcs.cluster.actors.movable import MoveRules
from gcs.cluster.autoscaler.state import ResourceState
from gcs.cluster.cluster import Cluster
from gcs.ports.admission import Budget
from gcs.ports.environment import Environment
from gcs.services.actors import ActorService
from gcs.services.autoscaler import AutoscalerService
from gcs.services.groups import GroupService
from gcs.services.health import health_routes
from gcs.services.inventory import InventoryService
from gcs.services.jobs import JobService
from gcs.services.kv import KvService
from gcs.services.nodes import NodeService
from gcs.services.pubsub import pubsub_routes
from gcs.services.quotas import QuotaService
from gcs.services.rebalance import RebalanceService
from gcs.services.resources import ResourceService
from gcs.services.syncer import syncer_routes
from gcs.services.tasks import TaskService
from gcs.services.workers import WorkerService
from gcs.transport.methods import Routes


def cluster_routes(env: Environment, cluster: Cluster, budget: Budget, session_name: str) -> Routes:
    """Call once the cluster is loaded."""
    nodes, view, loads, membership = cluster.nodes, cluster.view, cluster.loads, cluster.membership
    reports, demand, publishers = cluster.autoscaler, cluster.group_demand, cluster.publishers
    state = ResourceState(env.store, view, loads, demand, reports)
    return (
        health_routes()
        | syncer_routes(cluster.syncer, env.ray.profile)
        | pubsub_routes(
            publishers,
            cluster.actor_table,
            membership,
            budget,
            env.clients,
            env.resumable,
            env.ray.profile,
        )
        | KvService(
            env, cluster.kv, cluster.kv_owners, cluster.runtime_envs, cluster.intake
        ).routes()
        | NodeService(env, cluster.id, nodes, view, membership).routes()
        | ResourceService(view, loads, demand).routes()
        | JobService(env, cluster.jobs, membership, cluster.kv, publishers.control).routes()
        | WorkerService(env, cluster.workers, membership).routes()
        | ActorService(env, cluster.actors, cluster.actor_table).routes()
        | GroupService(env, cluster.groups, cluster.group_table).routes()
        | rebalance_service(env, cluster).routes()
        | InventoryService(env, cluster.inventory, cluster.removals).routes()
        | QuotaService(env, cluster.quotas, cluster.gate).routes()
        | TaskService(env, cluster.tasks, cluster.task_archive).routes()
        | AutoscalerService(env, nodes, membership, loads, reports, state, session_name).routes()
    )


def rebalance_service(env: Environment, cluster: Cluster) -> RebalanceService:
    rules = MoveRules(cluster.jobs, cluster.actor_table, cluster.group_table)
    return RebalanceService(
        rules,
        cluster.actors,
        cluster.actor_table,
        cluster.view,
        cluster.group_scheduler,
        env.resumable,
    )
