"""Servers that elect a leader on one Redis."""

import secrets
import urllib.error
import urllib.request

import grpc

from benchmarks.harness.redis_server import free_port
from tests.real_ray.harness import wait_until
from tests.storage.state import NO_HEALTH_CHECKS

ELECTION = {"RAY_ENABLE_GCS_LEADER_ELECTION": "1"}
MARK = "RAYdefault@LEAN_GCS"
_NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Heads:
    def __init__(self, new_server, redis):
        self._new_server = new_server
        self._redis = redis
        self._token = secrets.token_hex(16)

    def new(self, flags=None, lease="2s", ray_config=NO_HEALTH_CHECKS, **settings):
        metrics_port = free_port()
        server = self._new_server(
            flags=flags or self._redis.flags,
            settings={"LEASE_DURATION": lease, "METRICS_PORT": metrics_port, **settings},
            ray_config=ray_config,
            environment=ELECTION | {"RAY_AUTH_TOKEN": self._token},
        )
        server.token, server.metrics_port = self._token, metrics_port
        return server

    def start(self, flags=None, **options):
        return self.new(flags, **options).start()

    def start_pair(self, **options):
        leader, standby = self.start(**options), self.start(**options)
        wait_until(lambda: leadership(leader)["standbys"], "the standby has reported")
        return leader, standby


def leadership(server):
    """Empty while nothing answers."""
    client = server.connect()
    try:
        return client.admin("GetLeader")
    except grpc.RpcError:
        return {}
    finally:
        client.channel.close()


def await_promotion(server):
    wait_until(lambda: leadership(server).get("holds_lease"), "the standby leads")
    return server.connect()


def http_get(server, path):
    try:
        with _NO_PROXY.open(f"http://127.0.0.1:{server.metrics_port}{path}", timeout=10) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return None, ""
