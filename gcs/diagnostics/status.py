"""The server's state in figures. Each part supplies its own, and this puts them together."""

import asyncio
import os
import time
from collections.abc import Callable

from gcs import __version__
from gcs.base.json_types import Json
from gcs.base.ledger import Ledger
from gcs.base.system import open_descriptors
from gcs.diagnostics.sampler import Sampler
from gcs.memory.governor import Governor
from gcs.storage.storage import Storage
from gcs.transport.dispatch import Dispatcher
from gcs.transport.peers import GrpcPeers


class StatusReport:
    def __init__(
        self,
        started_at: float,
        ledger: Ledger,
        governor: Governor,
        allocator_name: str,
        sampler: Sampler,
        storage: Storage,
        dispatcher: Dispatcher,
        peers: GrpcPeers,
        cluster_status: Callable[[], Json],
    ) -> None:
        self._started_at = started_at
        self._ledger = ledger
        self._governor = governor
        self._allocator_name = allocator_name
        self._sampler = sampler
        self._storage = storage
        self._dispatcher = dispatcher
        self._peers = peers
        self._cluster_status = cluster_status

    def describe(self, *, buckets: bool = False) -> Json:
        """`buckets` adds each method's latency histogram."""
        cluster = self._cluster_status()
        return {
            "version": __version__,
            "pid": os.getpid(),
            "uptime_seconds": time.time() - self._started_at,
            "cpu_seconds": time.process_time(),
            "memory": self.describe_memory(self._ledger.total()),
            "accounts": {name: usage._asdict() for name, usage in self._ledger.usage().items()},
            "store": self._storage.status(),
            **cluster,
            "drops": cluster["drops"] | self._dispatcher.drops(),
            **self._sampler.status(),
            "asyncio_tasks": len(asyncio.all_tasks()),
            "channels": self._peers.channel_usage().entries,
            "descriptors": open_descriptors(),
            **self._dispatcher.status(buckets=buckets),
        }

    def describe_memory(self, estimated: int) -> Json:
        """The three parts add up to RSS. Accounts are estimates, and the kernel takes back unused
        code, so the first two are cut to what is resident."""
        rss = self._governor.rss
        baseline = max(0, min(self._sampler.baseline_bytes, rss))
        accounted = min(estimated, rss - baseline)
        return self._governor.status() | {
            "accounted_bytes": accounted,
            "baseline_bytes": baseline,
            "unexplained_bytes": rss - baseline - accounted,
            "estimated_bytes": estimated,
            "allocator": self._allocator_name,
            # The zeros are released keys whose mechanism is gone.
            "surge_reserve_bytes": 0,
            "surges": {
                "pauses_in_accepting": 0,
                "pauses_in_reading": 0,
                "requests_cancelled": self._dispatcher.requests_cancelled,
            },
        }
