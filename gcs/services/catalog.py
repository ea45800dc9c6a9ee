"""Every method that works on the tables alone."""

from gcs.rpc.methods import Routes
from gcs.services.actors import ActorService
from gcs.services.autoscaler import AutoscalerService
from gcs.services.groups import GroupService
from gcs.services.health import health_routes
from gcs.services.jobs import JobService
from gcs.services.kv import KvService
from gcs.services.nodes import NodeService
from gcs.services.pubsub import pubsub_routes
from gcs.services.rebalance import RebalanceService
from gcs.services.resources import ResourceService
from gcs.services.syncer import syncer_routes
from gcs.services.tasks import TaskService
from gcs.services.workers import WorkerService
from gcs.tables.cluster import Cluster


def cluster_routes(cluster: Cluster, session_name: str) -> Routes:
    return (
        health_routes()
        | syncer_routes(cluster)
        | pubsub_routes(cluster)
        | KvService(cluster).routes()
        | NodeService(cluster).routes()
        | ResourceService(cluster).routes()
        | JobService(cluster).routes()
        | WorkerService(cluster).routes()
        | ActorService(cluster).routes()
        | GroupService(cluster).routes()
        | RebalanceService(cluster).routes()
        | TaskService(cluster).routes()
        | AutoscalerService(cluster, session_name).routes()
    )
