"""Whose job each incoming connection is. No call says so outright, but several give it away."""

from collections.abc import Callable

from gcs.base import ids
from gcs.base.holdings import RAM, Account, Holdings, Usage

CONNECTION_BYTES = 21 << 10
_CONNECTIONS = Account(RAM, "incoming_connections")
_ENTRY_BYTES = 220


class Clients:
    def __init__(self, holdings: Holdings, limit: int) -> None:
        self._holdings = holdings
        self._limit = limit
        self.job_by_peer: dict[bytes, bytes] = {}
        self._peers_by_job: dict[bytes, set[bytes]] = {}
        self._not_live: set[bytes] = set()

    def job_of(self, peer: bytes) -> bytes:
        """Empty if it is not known."""
        return self.job_by_peer.get(peer, b"")

    def identify(self, peer: bytes, job_id: bytes) -> None:
        if self.job_of(peer) == job_id or len(job_id) != ids.JOB or ids.is_nil(job_id):
            return
        self.forget(peer)  # One process may run one job after another.
        if len(self.job_by_peer) < self._limit:
            self.job_by_peer[peer] = job_id
            self._peers_by_job.setdefault(job_id, set()).add(peer)
            self._holdings.charge(job_id, _CONNECTIONS, 1, CONNECTION_BYTES)

    def forget(self, peer: bytes) -> None:
        if job_id := self.job_by_peer.pop(peer, None):
            self._peers_by_job[job_id].remove(peer)
            if not self._peers_by_job[job_id]:
                del self._peers_by_job[job_id]
            self._holdings.charge(job_id, _CONNECTIONS, -1, -CONNECTION_BYTES)

    def forget_job(self, job_id: bytes) -> None:
        for peer in list(self._peers_by_job.get(job_id, ())):
            self.forget(peer)

    def sweep(self, is_live: Callable[[bytes], bool]) -> None:
        """A driver has its id a moment before its job is added, so each gets one more round."""
        not_live = {job_id for job_id in self._peers_by_job if not is_live(job_id)}
        for job_id in not_live & self._not_live:
            self.forget_job(job_id)
        self._not_live = not_live

    def usage(self) -> Usage:
        return Usage(len(self.job_by_peer), len(self.job_by_peer) * _ENTRY_BYTES)
