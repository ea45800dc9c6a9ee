"""Nodes, jobs and workers for wire tests, and a stand-in for the processes behind them."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest


def with_server(**options):
    return pytest.mark.parametrize("server", [options], indirect=True, ids=[""])


class Peer(grpc.GenericRpcHandler):
    """Answers the server's calls with `answers[method]`, or else with an empty message."""

    def __init__(self):
        self.answers = {"Check": b"\x08\x01"}  # SERVING
        self.requests = defaultdict(list)
        self.authorization = None
        self._server = grpc.server(ThreadPoolExecutor(4), handlers=[self])
        self.port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()

    def service(self, details):
        method = details.method.rpartition("/")[2]

        def answer(request, context):
            reply = self.answers.get(method, b"")
            self.requests[method].append(request)
            self.authorization = dict(details.invocation_metadata).get("authorization")
            if isinstance(reply, grpc.StatusCode):
                context.abort(reply, "the peer says no")
            return reply if isinstance(reply, bytes) else reply.SerializeToString()

        return grpc.unary_unary_rpc_method_handler(answer)

    def close(self):
        self._server.stop(None).wait()


class Members:
    """Registers members, all of which are reached at one `Peer`."""

    def __init__(self, client, peer):
        self.client = client
        self.peer = peer

    def node(self, **fields):
        info = {
            "node_id": os.urandom(28),
            "node_manager_address": "127.0.0.1",
            "node_manager_port": self.peer.port,
            **fields,
        }
        self.client.call("RegisterNode", node_info=info)
        return info["node_id"]

    def remove_node(self, node_id, reason="EXPECTED_TERMINATION", message=""):
        death = {"reason": reason, "reason_message": message}
        self.client.call("UnregisterNode", node_id=node_id, node_death_info=death)

    def nodes(self, **request):
        listing = self.client.call("GetAllNodeInfo", **request).node_info_list
        return {node.node_id: node for node in listing}

    def address(self, worker_id=b"", node_id=b""):
        place = {"ip_address": "127.0.0.1", "port": self.peer.port}
        return {"worker_id": worker_id, "node_id": node_id, **place}

    def job(self, node_id=b"", **fields):
        job_id = self.client.call("GetNextJobID").job_id.to_bytes(4, "little")
        driver = self.address(os.urandom(28), node_id)
        self.client.call("AddJob", data={"job_id": job_id, "driver_address": driver, **fields})
        return job_id

    def worker(self, node_id=b"", worker_id=None, **fields):
        address = self.address(worker_id or os.urandom(28), node_id)
        self.client.call("AddWorkerInfo", worker_data={"worker_address": address, **fields})
        return address["worker_id"]

    def end_worker(self, worker_id, **fields):
        report = {"worker_address": {"worker_id": worker_id}, **fields}
        self.client.call("ReportWorkerFailure", worker_failure=report)
