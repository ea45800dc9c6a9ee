"""The benchmarks' simulated cluster, fitted for a server that fails every second."""

import contextlib
from unittest.mock import patch

from benchmarks.fleet import gcs_client, records, syncer
from benchmarks.fleet.cluster import Cluster
from benchmarks.wire.client import Channel
from benchmarks.wire.status import Code, RpcError


class Fleet(Cluster):
    def __init__(self, access):
        super().__init__(access)
        self.all_workers = []

    async def start(self):
        """Returns its driver."""
        await self.connect()
        await self.start_head(records.new_id())
        for _ in range(4):
            await self.add_node(cpus=32)
        return await self.start_driver()

    def add_worker(self, *arguments):
        self.all_workers.append(super().add_worker(*arguments))
        return self.all_workers[-1]


@contextlib.contextmanager
def quick_to_reconnect():
    with (
        # The fleet counts from a call's first failure, and an idle poll sees every crash of a run.
        patch.object(gcs_client, "_RECONNECT_TIMEOUT_S", 86400),
        patch.multiple(gcs_client, _BACKOFF_FIRST_S=0.05, _BACKOFF_MAX_S=0.1),
        patch.object(syncer, "_RECONNECT_DELAY_S", 0.1),
    ):
        yield


def repeating_failed_reads():
    """A store error in a method that only reads ends that call, and the server goes on."""

    async def call(channel, path, *arguments, call=Channel.call):
        try:
            return await call(channel, path, *arguments)
        except RpcError as error:
            if error.code is Code.INTERNAL and "failed; see gcs_server.out" in error.details:
                raise RpcError(Code.UNAVAILABLE, error.details) from error
            raise

    return patch.object(Channel, "call", call)
