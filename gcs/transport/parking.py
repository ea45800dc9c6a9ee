"""The cap on parked calls, and the shares of it that prevent deadlock.

A parked call ends through other calls, so no kind of them may take all the room: neither all of
`MAX_PARKED_CALLS`, nor all that gRPC lets one connection have open. If a client's calls all waited
for actors that fit nowhere, it could not even send the call that kills them.
"""

from collections import Counter, OrderedDict
from typing import Protocol

from gcs.base.errors import CallError, GrpcCode
from gcs.base.holdings import RAM, Account, Holdings
from gcs.settings.definition import Settings
from gcs.transport.options import OPEN_CALL_BYTES

_CALLS = Account(RAM, "incoming_calls")
_WAITS_SHARE_OF_CONNECTION = 7 / 8


class Waiter(Protocol):
    def peer(self) -> bytes: ...
    def cancel(self, code: GrpcCode, details: str) -> None: ...


class ParkedCalls:
    def __init__(self, settings: Settings, holdings: Holdings) -> None:
        self._settings = settings
        self._holdings = holdings
        self._calls_per_connection = calls_per_connection = settings.max_calls_per_connection
        self._waits_per_client = int(calls_per_connection * _WAITS_SHARE_OF_CONNECTION)
        self._waits_by_client: dict[bytes, OrderedDict[Waiter, None]] = {}
        self._client_of: dict[Waiter, bytes] = {}
        self.by_method: Counter[str] = Counter()
        self.total = 0

    def add(self, method: str, job_id: bytes, *, exempt: bool = False) -> None:
        """A method may hold as many places as are still free, so it never takes all of them."""
        limit = self._settings.max_parked_calls
        if self.by_method[method] >= limit - self.total and not exempt:
            raise CallError(
                GrpcCode.UNAVAILABLE,  # Ray retries this, so a poll is delayed, not lost.
                f"{method} has its share of MAX_PARKED_CALLS, which is {limit}: "
                f"{self.by_method[method]} of {self.total} parked calls.",
            )
        self.total += 1
        self.by_method[method] += 1
        self._holdings.charge(job_id, _CALLS, 1, OPEN_CALL_BYTES)

    def remove(self, method: str, job_id: bytes) -> None:
        self.total -= 1
        self.by_method[method] -= 1
        self._holdings.charge(job_id, _CALLS, -1, -OPEN_CALL_BYTES)

    def add_wait(self, call: Waiter) -> None:
        """For a call that waits for the cluster. Beyond its client's share the oldest gives way:
        its work has begun, and the newcomer's has not."""
        client = self._client_of[call] = call.peer()
        waits = self._waits_by_client.setdefault(client, OrderedDict())
        waits[call] = None
        if len(waits) > self._waits_per_client:
            oldest = next(iter(waits))
            self.discard_wait(oldest)
            oldest.cancel(
                GrpcCode.UNAVAILABLE,
                f"MAX_CALLS_PER_CONNECTION is {self._calls_per_connection}, and {len(waits)} calls "
                "of this client wait for actors or groups. The work goes on; ask again.",
            )

    def discard_wait(self, call: Waiter) -> None:
        if (client := self._client_of.pop(call, None)) is not None:
            waits = self._waits_by_client[client]
            del waits[call]
            if not waits:
                del self._waits_by_client[client]
