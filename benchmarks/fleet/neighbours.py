"""What the members of the simulated cluster know of each other."""

import asyncio
from typing import Protocol

from benchmarks.fleet.ledger import Ledger
from benchmarks.fleet.process import Host, Process
from benchmarks.fleet.protos import Message
from benchmarks.fleet.syncer import Syncer
from benchmarks.fleet.worker import Worker


class Node(Protocol):
    """A raylet, as its leases and the cluster see it."""

    id: bytes
    address: Message
    process: Process
    ledger: Ledger
    syncer: Syncer

    def resources_data(self) -> Message: ...

    def report_exit(
        self, address: Message, job_id: bytes, exit_type: str, detail: str
    ) -> asyncio.Task[None]: ...


class LocalDriver(Protocol):
    """A driver, as its raylet sees it."""

    def kill(self) -> None: ...

    def notice_restart(self) -> None: ...


class Neighbours(Protocol):
    """The cluster, as a raylet sees it."""

    host: Host
    exits_reported: int
    spills: int
    agents_share_connections: bool
    seconds_to_stop_a_worker: float
    seconds_to_report_load: float

    def has_node(self, node_id: bytes) -> bool: ...

    def remove_node(self, node_id: bytes) -> None: ...

    def add_worker(self, raylet: Node, job_id: bytes) -> Worker: ...

    def remove_worker(self, worker: Worker) -> None: ...

    def address_of(self, node_id: bytes) -> Message: ...
