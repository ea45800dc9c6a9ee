"""A stand-in for the two reviews of Kubernetes's API server, and the real one on loopback."""

import http.server
import json
import ssl
import subprocess
import threading
import urllib.error
import urllib.request

from benchmarks.harness.redis_server import free_port
from tests.real_ray.harness import wait_until


def make_certificate(folder):
    """For 127.0.0.1, and its own authority."""
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tests"),
            *("-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", folder / "key", "-out", folder / "ca.crt"),
        ],
        check=True,
        capture_output=True,
    )
    return folder / "ca.crt", folder / "key"


def variables(port):
    return {
        "RAY_ENABLE_K8S_TOKEN_AUTH": "1",
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(port),
        "RAY_CLUSTER_NAME": "lean-gcs",
        "RAY_CLUSTER_NAMESPACE": "default",
    }


class FakeApiServer(http.server.ThreadingHTTPServer):
    """A token that begins with "secret-" is a user's, who is allowed if `allowed` has it."""

    def __init__(self, folder):
        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                spec = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["spec"]
                body = json.dumps({"status": review(spec)}).encode()
                self.send_response(self.server.status)
                self.send_header("Content-Length", len(body))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        def review(spec):
            if "token" not in spec:
                return {"allowed": spec["user"] in self.allowed}
            self.reviewed.append(token := spec["token"])
            self.may_answer.wait()
            return {"authenticated": token.startswith("secret-"), "user": {"username": token}}

        super().__init__(("127.0.0.1", 0), Handler)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(*make_certificate(folder))
        self.socket = context.wrap_socket(self.socket, server_side=True)
        (folder / "token").write_text("secret-account")
        self.folder, self.status, self.allowed, self.reviewed = folder, 201, set(), []
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # A server that is killed leaves its connections.


class RealApiServer:
    """`kube-apiserver` and `etcd`. The sandbox ends them."""

    def __init__(self, sandbox):
        folder, self._sandbox, self.port = sandbox.home / "kubernetes", sandbox, free_port()
        self.certificate, key = make_certificate(folder)
        (folder / "users").write_text("admin-token,admin,1,system:masters\n")
        etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        sandbox.start(
            *("etcd", f"--data-dir={folder / 'etcd'}", f"--listen-peer-urls={peers}"),
            *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
        )
        self.process = sandbox.start(
            *("kube-apiserver", f"--etcd-servers={etcd}", f"--secure-port={self.port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
            *(f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={key}"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *("--service-account-issuer=tests", f"--token-auth-file={folder / 'users'}"),
            "--authorization-mode=RBAC",
        )
        wait_until(self._is_ready, "the API server is ready", 120)

    def request(self, path, body=None):
        """Returns the status and the reply."""
        request = urllib.request.Request(
            f"https://127.0.0.1:{self.port}{path}",
            json.dumps(body).encode() if body else None,
            {"Authorization": "Bearer admin-token", "Content-Type": "application/json"},
        )
        tls = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=self.certificate)
        )
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(request)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode()

    def create(self, manifest, query=""):
        version, kind = manifest["apiVersion"], manifest["kind"]
        scope = "" if kind.startswith(("Cluster", "Custom")) else "/namespaces/default"
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        path = f"{root}{scope}/{kind.lower()}s?fieldValidation=Strict{query}"
        status, reply = self.request(path, manifest)
        assert status == 201, reply

    def token_of(self, account):
        path = f"/api/v1/namespaces/default/serviceaccounts/{account}/token"
        return json.loads(self.request(path, {"spec": {}})[1])["status"]["token"]

    def _is_ready(self):
        assert self.process.poll() is None, self.process.output.read_text()[-3000:]
        try:
            return all(
                self.request(each)[0] == 200 for each in ("/readyz", "/api/v1/namespaces/default")
            )
        except OSError:
            return False
