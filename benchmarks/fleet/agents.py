"""The Python processes beside the raylets: each node's agents, and the head's services."""

import json
import random

from benchmarks.fleet import protos, records
from benchmarks.fleet.gcs_client import GcsClient
from benchmarks.fleet.process import Host, Process
from benchmarks.fleet.protos import pubsub
from benchmarks.fleet.subscriber import CONTROL_PLANE, OBSERVABILITY, Subscriber

_PERIOD_S = 5


async def start_node_agents(host: Host, node_id: bytes, shared: GcsClient | None) -> list[Process]:
    """The log monitor only holds a connection. The dashboard agent reports the node's usage."""
    log_monitor, agent = Process(host, shared), Process(host, shared)
    await log_monitor.gcs.identify()
    await log_monitor.gcs.get(b"__autoscaler", b"__autoscaler_v2_enabled")

    address = json.dumps(["127.0.0.1", 52365, 52366]).encode()
    for prefix in ("DASHBOARD_AGENT_ADDR_NODE_ID_PREFIX", "DASHBOARD_AGENT_ADDR_IP_PREFIX"):
        await agent.gcs.put(b"dashboard", f"{prefix}:{node_id.hex()}".encode(), address)
    usage = {
        "channel_type": pubsub.RAY_NODE_RESOURCE_USAGE_CHANNEL,
        "key_id": f"RAY_REPORTER:{node_id.hex()}".encode(),
        "node_resource_usage_message": {"json": records.text_of_size(records.RESOURCE_USAGE_BYTES)},
    }
    report = protos.service.GcsPublishRequest(pub_messages=[usage]).SerializeToString()
    # Real nodes start far enough apart that their reports do not arrive together.
    period_s = _PERIOD_S * random.uniform(0.9, 1.1)
    agent.every(period_s, lambda: agent.gcs.call_raw(OBSERVABILITY + "GcsPublish", report))
    return [log_monitor, agent]


async def start_head_services(host: Host) -> None:
    """The autoscaler's monitor reads demand, and the dashboard follows actors and nodes."""
    monitor, dashboard = Process(host), Process(host)
    await monitor.gcs.identify()
    metadata = {"ray_version": "2.61.0", "python_version": "3.11", "ray_init_cluster": False}
    await monitor.gcs.put(b"cluster", b"CLUSTER_METADATA", json.dumps(metadata).encode())
    await monitor.gcs.put(b"session", b"session_name", records.SESSION_DIR.encode())
    monitor.every(_PERIOD_S, lambda: monitor.gcs.call_raw("GetClusterResourceState"))

    await Subscriber(dashboard, CONTROL_PLANE).subscribe(pubsub.GCS_ACTOR_CHANNEL)
    await Subscriber(dashboard, CONTROL_PLANE).subscribe(pubsub.GCS_NODE_INFO_CHANNEL)
    await Subscriber(dashboard, OBSERVABILITY).subscribe(pubsub.RAY_NODE_RESOURCE_USAGE_CHANNEL)
