"""Tokens and the manifests in `deploy/`, against a real `kube-apiserver` on loopback."""

import os
import shutil
import signal
from pathlib import Path

import grpc
import pytest
import ray
import yaml

from tests.real_ray.actors import Counter
from tests.real_ray.harness import REPOSITORY, RemotePython, Sandbox, StartedCluster, sandbox_for
from tests.wire.api_server import RealApiServer, variables
from tests.wire.server import Client

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(300),
    pytest.mark.skipif(not shutil.which("kube-apiserver"), reason="needs kube-apiserver and etcd"),
]


def manifests(name):
    return list(yaml.safe_load_all((REPOSITORY / "deploy" / name).read_text()))


@pytest.fixture(scope="module")
def api(request):
    api = RealApiServer(sandbox_for(request))
    for manifest in manifests("token_reviews.yaml"):
        api.create(manifest)
    api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "stranger"}})
    return api


def with_pod_templates_for_a_ray_cluster(manifest):
    """Its own schema comes with KubeRay."""
    if manifest["kind"] != "RayCluster":
        return [manifest]
    groups = [manifest["spec"]["headGroupSpec"], *manifest["spec"]["workerGroupSpecs"]]
    bare = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "group"}}
    return [bare | {"template": group["template"]} for group in groups]


@pytest.mark.parametrize("name", ["standby.yaml", "kuberay.yaml"])
def test_the_api_server_accepts_the_manifests(api, name):
    for manifest in manifests(name):
        for each in with_pod_templates_for_a_ray_cluster(manifest):
            api.create(each, "&dryRun=All")
    with pytest.raises(AssertionError, match="unknown field"):
        api.create(manifests(name)[0] | {"typo": 1}, "&dryRun=All")


def use_a_cluster(ours, port, certificate, api_pid, tokens):
    """It has a /run of its own, as a pod does."""
    for issuer, token in (("kubernetes.io", tokens["account"]), ("ray.io", tokens["head"])):
        (folder := Path(f"/var/run/secrets/{issuer}/serviceaccount")).mkdir(parents=True)
        (folder / "token").write_text(token)
        shutil.copy(certificate, folder / "ca.crt")
    with Sandbox() as sandbox:
        (sandbox.home / ".ray/auth_token").unlink()
        sandbox.environment |= variables(port)
        cluster = StartedCluster(sandbox)
        cluster.start_head("--num-cpus=1", ours=ours)
        sandbox.environment["RAY_AUTH_TOKEN"] = tokens["user"]
        with cluster.driver() as driver:
            assert driver.call(lambda: ray.get(Counter.remote(4).increment.remote())) == 5

        def answer(token):
            return Client(cluster.address, token).start("GetAllJobInfo").code().name

        answers = {name: answer(tokens[name]) for name in ("user", "stranger", "forged")}
        if ours:
            assert sandbox.run("gcs", "status", "--address", cluster.address).returncode == 0
        os.kill(api_pid, signal.SIGSTOP)
        try:
            for name in ("user", "late") if ours else ():  # Ray's server holds the second call.
                answers[f"{name}, in an outage"] = answer(tokens[name])
        finally:
            os.kill(api_pid, signal.SIGCONT)
        answers["late"] = answer(tokens["late"])
        logs = cluster.head_folder / "session_latest/logs"
        text = "".join(each.read_text() for each in logs.glob("gcs_server.*"))
        assert not [name for name, token in tokens.items() if token in text]
        return answers


@pytest.mark.parametrize("ours", [True, False], ids=["ours", "rays"])
def test_a_cluster_runs_on_kubernetes_tokens(api, sandbox, ours):
    tokens = {name: api.token_of("ray") for name in ("account", "head", "user", "late")}
    tokens |= {"stranger": api.token_of("stranger"), "forged": "made-up"}
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    launcher = [
        "unshare",
        *as_root,
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs run /run && exec "$@"',
        "sh",
    ]

    with RemotePython(sandbox, launcher) as pod:
        arguments = (ours, api.port, api.certificate, api.process.pid, tokens)
        answers = pod.call(use_a_cluster, *arguments, timeout_s=200)

    refused = grpc.StatusCode.UNAUTHENTICATED.name
    expected = {"user": "OK", "stranger": refused, "forged": refused, "late": "OK"}
    in_an_outage = {"user, in an outage": "OK", "late, in an outage": "UNAVAILABLE"}
    assert answers == expected | (in_an_outage if ours else {})
