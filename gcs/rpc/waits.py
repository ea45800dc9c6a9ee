"""Keeps calls that wait for the cluster from taking all that a connection may have open.

gRPC makes a client hold back its calls beyond `MAX_CALLS_PER_CONNECTION`. If all of those waited,
say for actors that fit nowhere, it could not even send the call that ends them.
"""

from collections import OrderedDict
from typing import Protocol

from gcs.errors import GrpcCode

_WAITING_SHARE = 7 / 8


class Waiter(Protocol):
    def cancel(self, code: GrpcCode, details: str) -> None: ...


class ConnectionWaits:
    def __init__(self, calls_per_connection: int) -> None:
        self._limit = int(calls_per_connection * _WAITING_SHARE)
        self._reason = (
            f"MAX_CALLS_PER_CONNECTION is {calls_per_connection}, and {self._limit} calls of this "
            "client wait for actors or groups. The work goes on; ask again."
        )
        self._by_client: dict[bytes, OrderedDict[Waiter, None]] = {}
        self._client_of: dict[Waiter, bytes] = {}

    def add(self, client: bytes, call: Waiter) -> None:
        """The oldest gives way: its work has begun, and the newcomer's has not."""
        if (calls := self._by_client.get(client)) is None:
            calls = self._by_client[client] = OrderedDict()
        calls[call] = None
        self._client_of[call] = client
        if len(calls) > self._limit:
            oldest = next(iter(calls))
            self.discard(oldest)
            oldest.cancel(GrpcCode.UNAVAILABLE, self._reason)

    def discard(self, call: Waiter) -> None:
        if (client := self._client_of.pop(call, None)) is not None:
            calls = self._by_client[client]
            del calls[call]
            if not calls:
                del self._by_client[client]
