"""What every incoming call uses: its method's route, and the limits that all calls share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from gcs.base.clients import Clients
from gcs.base.latency import Latency
from gcs.ports.admission import Admission, Budget
from gcs.ports.clock import Clock
from gcs.ports.outbox import Outbox
from gcs.transport.deadlines import RetryDeadlines
from gcs.transport.large_requests import LargeRequests
from gcs.transport.listener import Listener
from gcs.transport.methods import Access, Method
from gcs.transport.parking import ParkedCalls
from gcs.transport.reply_queue import ReplyQueue
from gcs.transport.slots import Slots


class Route:
    __slots__ = ("calls", "errors", "hold", "latency", "method", "name", "replies", "writes")

    def __init__(self, path: str, method: Method, outbox: Outbox, replies: ReplyQueue) -> None:
        self.replies = replies
        self.name = path.removeprefix("/").removeprefix("ray.rpc.")
        self.method = method
        self.writes = method.access in (Access.WRITES, Access.DELETES)
        self.hold = outbox.after_commit if self.writes else outbox.after_local_commit
        self.calls = self.errors = 0
        self.latency = Latency()


@dataclass(frozen=True, slots=True)
class CallContext:
    listener: Listener
    clock: Clock
    outbox: Outbox
    admission: Admission
    budget: Budget
    slots: Slots
    parked: ParkedCalls
    large_requests: LargeRequests
    retry_deadlines: RetryDeadlines
    clients: Clients
    quarantined: Collection[str]
    """The requests that have made earlier servers fail."""
    succeeded: Callable[[str], None] | None
