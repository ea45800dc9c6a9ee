"""HTTP requests to a test's own cluster."""

import json
import urllib.request


def dashboard_url(cluster):
    return "http://" + cluster.kv_get(b"webui:url", b"dashboard").decode()


def fetch(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, headers=headers), timeout=60) as reply:
        return reply.read().decode()


def fetch_json(cluster, path):
    return json.loads(fetch(dashboard_url(cluster) + path, cluster.sandbox.token))
