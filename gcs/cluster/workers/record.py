"""What we keep in memory of a live worker or driver."""

from gcs.base import ids
from gcs.protos import common_pb2
from gcs.protos.common_pb2 import Address
from gcs.protos.workers_pb2 import WorkerTableData


class Worker:
    __slots__ = ("address", "id", "may_be_driver", "node_id", "peer")

    def __init__(self, address: Address, *, may_be_driver: bool) -> None:
        self.id = ids.require(address.worker_id, ids.WORKER, "worker_id")
        self.node_id = ids.allow_empty(address.node_id, ids.NODE, "node_id")
        self.address = ids.endpoint(address.ip_address, address.port)
        self.may_be_driver = may_be_driver
        self.peer = b""
        """Its connection to us, if it has greeted this server."""


def describe_exit(worker: WorkerTableData) -> str:
    names = common_pb2.WorkerExitType
    kind = names.Name(worker.exit_type) if worker.exit_type in names.values() else worker.exit_type
    return f"Worker exit type: {kind} Worker exit detail: {worker.exit_detail}"
