"""Live state and calls that a test can pile onto a server."""

import os
import signal
import time

JOB_ID = b"\xee\0\0\0"


def actor_spec(owner_id, job_id=JOB_ID, name="", **more):
    """A detached actor. Until it is created, it ends with its owner."""
    creation = {"actor_id": os.urandom(12) + job_id, "name": name, "is_detached": True}
    return {
        "type": "ACTOR_CREATION_TASK",
        "job_id": job_id,
        "caller_address": {"worker_id": owner_id, "ip_address": "127.0.0.1"},
        "actor_creation_task_spec": creation,
        **more,
    }


def end_worker(client, worker_id):
    client.call("ReportWorkerFailure", worker_failure={"worker_address": {"worker_id": worker_id}})


def stampede(server_process, clients):
    """600 calls from each client arrive at the same moment. Returns the codes that they end in."""
    for client in clients:
        client.call("GetClusterId")
    server_process.send_signal(signal.SIGSTOP)
    calls = [
        client.start("InternalKVExists", key=b"k", timeout_s=120)
        for client in clients
        for _ in range(600)
    ]
    time.sleep(1)  # Or a busy machine sends some so late that they count as stalled.
    server_process.send_signal(signal.SIGCONT)
    return {f"{call.code().name} {call.details()}".strip() for call in calls}


class Ballast:
    def __init__(self, client, job_id=JOB_ID):
        self._client = client
        self.job_id = job_id
        self._owner_id = os.urandom(28)

    def fill(self):
        """Register actors with long names until the server refuses one. Returns its reason."""
        for _ in range(2000):
            spec = actor_spec(self._owner_id, self.job_id, name=os.urandom(100_000).hex())
            if (status := self._client.call("RegisterActor", task_spec=spec).status).code:
                return status.message
        raise AssertionError("The server refused nothing")

    def drop(self):
        end_worker(self._client, self._owner_id)
