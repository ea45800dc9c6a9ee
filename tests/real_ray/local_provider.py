"""A node provider for Ray's autoscalers whose machines are raylets on this one."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading

from ray._private.node import Node
from ray._private.parameter import RayParams
from ray.autoscaler import tags as tag
from ray.autoscaler.node_provider import NodeProvider

HEAD_ID = "ab" * 28
HEAD_TYPE = "head"


def identity(node_id, node_type):
    """The variables by which the autoscalers match a raylet to its machine."""
    return {
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": node_id,
        "RAY_CLOUD_INSTANCE_ID": node_id,
        "RAY_NODE_TYPE_NAME": node_type,
    }


def provider_config(gcs_address):
    return {
        "type": "external",
        "module": f"{__name__}.LocalProvider",
        "gcs_address": gcs_address,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    }


class LocalProvider(NodeProvider):
    def __init__(self, provider_config, cluster_name):
        super().__init__(provider_config, cluster_name)
        self._lock = threading.Lock()
        self._tags = {
            HEAD_ID: {
                tag.TAG_RAY_NODE_KIND: tag.NODE_KIND_HEAD,
                tag.TAG_RAY_USER_NODE_TYPE: HEAD_TYPE,
                tag.TAG_RAY_NODE_STATUS: tag.STATUS_UP_TO_DATE,
            }
        }

    def non_terminated_nodes(self, tag_filters):
        with self._lock:
            return [key for key, tags in self._tags.items() if tag_filters.items() <= tags.items()]

    def is_running(self, node_id):
        return node_id in self._tags

    def is_terminated(self, node_id):
        return node_id not in self._tags

    def node_tags(self, node_id):
        return self._tags.get(node_id, {})

    def set_node_tags(self, node_id, tags):
        self.node_tags(node_id).update(tags)

    def internal_ip(self, node_id):
        return node_id

    external_ip = internal_ip

    def create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        address = self.provider_config["gcs_address"]
        for _ in range(count):
            node_id = secrets.token_hex(28)
            subprocess.Popen(
                [sys.executable, "-m", __name__, address, json.dumps(resources)],
                env=os.environ | identity(node_id, tags[tag.TAG_RAY_USER_NODE_TYPE]),
            )
            with self._lock:
                self._tags[node_id] = {**tags, tag.TAG_RAY_NODE_STATUS: tag.STATUS_UP_TO_DATE}

    def terminate_node(self, node_id):
        """Leaves the raylet running, so that only a drain through the GCS can end it."""
        with self._lock:
            self._tags.pop(node_id, None)


def start_raylet(gcs_address, resources):
    """`ray start --address` refuses to run while Ray is held to loopback."""
    # Raylets that start together would all choose the same socket names.
    sockets = tempfile.mkdtemp(dir=os.environ["RAY_TMPDIR"])
    parameters = RayParams(
        raylet_socket_name=f"{sockets}/raylet",
        plasma_store_socket_name=f"{sockets}/plasma",
        gcs_address=gcs_address,
        num_cpus=resources.pop("CPU", 0),
        resources=resources,
        object_store_memory=80_000_000,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
    )
    Node(parameters, head=False, shutdown_at_exit=False, spawn_reaper=False)


if __name__ == "__main__":
    start_raylet(sys.argv[1], json.loads(sys.argv[2]))
