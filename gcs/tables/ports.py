"""All that the tables and schedulers know of the outside world.

Nothing that they send leaves the process before the rows that they wrote in the same step are
committed: the shell behind these interfaces holds it back.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple, Protocol

from gcs.errors import GrpcCode
from gcs.memory.ledger import Ledger, Usage
from gcs.observe.journal import Journal
from gcs.settings.definition import Settings
from gcs.settings.ray_config import RayConfig
from gcs.tables.resumable import ResumableWork


class Table(StrEnum):
    NODES = "nodes"
    JOBS = "jobs"
    WORKERS = "workers"
    ACTORS = "actors"
    GROUPS = "placement_groups"
    TASK_EVENTS = "task_events"
    ACTOR_SPECS = "actor_specs"
    KV = "kv"
    META = "meta"
    LEASES = "leases"
    PINS = "pins"
    SUBSCRIBERS = "subscribers"
    BACKLOG = "backlog"
    SET_ASIDE = "set_aside"


HISTORY_TABLES = (
    Table.NODES,
    Table.JOBS,
    Table.WORKERS,
    Table.ACTORS,
    Table.GROUPS,
    Table.TASK_EVENTS,
)
"""Their rows are live until they are put with `ended_ms`, and history from then on."""


class Store(Protocol):
    """Keyed rows. A read sees every earlier write, committed or not."""

    def get(self, table: Table, key: bytes) -> bytes | None: ...
    def get_if_small(self, table: Table, key: bytes, max_bytes: int) -> bytes | int | None:
        """The row or, if it is larger than `max_bytes`, its size."""

    def get_many(self, table: Table, keys: list[bytes]) -> list[bytes]: ...
    def size(self, table: Table, key: bytes) -> int | None: ...
    def put(
        self, table: Table, key: bytes, row: bytes | memoryview, ended_ms: int | None = None
    ) -> None: ...
    def insert(self, table: Table, key: bytes, row: bytes | memoryview) -> bool:
        """Put a row unless its key is taken."""

    def delete(self, table: Table, key: bytes) -> bool: ...
    def count(self, table: Table, prefix: bytes) -> int: ...
    def keys(
        self, table: Table, prefix: bytes = b"", start: bytes = b"", limit: int = -1
    ) -> list[bytes]:
        """The keys that begin with `prefix`, in order, from `start` on."""

    def live(self, table: Table) -> Iterator[tuple[bytes, bytes]]: ...
    def history(
        self, table: Table, job_id: bytes | None = None, since_ms: int = 0
    ) -> Iterator[list[bytes]]:
        """Pages of the rows that had ended at this call, newest first. Writes may interleave."""

    def history_usage(self, table: Table) -> Usage: ...
    def history_count(self, table: Table, job_id: bytes | None = None) -> int: ...
    def oldest(self, table: Table, limit: int) -> list[tuple[bytes, int]]:
        """The keys of the oldest history, each with the time at which it ended."""


class Spool(Protocol):
    """Room on disk for bytes that a crash may lose."""

    def write(self, offset: int, data: bytes) -> bool: ...
    def read(self, offset: int, size: int) -> bytes | None: ...
    def clear(self) -> None: ...


class Cancellable(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now_ms(self) -> int:
        """Wall time, for records."""

    def monotonic(self) -> float: ...
    def call_later(self, seconds: float, action: Callable[[], object]) -> Cancellable: ...
    def longest_stall_since(self, moment: float) -> float:
        """For how many seconds on end this process failed to run since `moment`."""


class PeerReply(NamedTuple):
    code: int
    payload: bytes = b""
    details: str = ""

    @property
    def ok(self) -> bool:
        return self.code == GrpcCode.OK

    @property
    def was_refused(self) -> bool:
        """Nothing listens at that address."""
        return "Connection refused" in self.details


class CallKind(Enum):
    PROBE = auto()
    """It changes nothing, so it need not wait for Redis."""
    COMMAND = auto()
    # These come by the thousand, and go out a few at a time. Each kind has a queue of its own,
    # since a raylet answers a kill only once the worker has exited.
    CLEANUP = auto()
    FORCED_KILL = auto()
    GRACEFUL_KILL = auto()


class Peers(Protocol):
    def call(
        self,
        address: str,
        method: str,
        request: bytes,
        done: Callable[[PeerReply], None],
        kind: CallKind,
        timeout: float | None = None,
    ) -> Cancellable:
        """`done` is called once, in a later step, unless the call is cancelled first."""

    def keep(self, address: str) -> None:
        """Hold a connection open between calls, until `release`."""

    def release(self, address: str) -> None: ...


class Reply(Protocol):
    """An incoming call that is answered later."""

    def park(self, abandoned: Callable[[], object] | None = None) -> None:
        """Give up the call's slot. `abandoned` runs if the caller leaves before the answer.

        Raises when too many calls are parked. The caller then repeats the request.
        """

    def peer(self) -> bytes:
        """Names the connection that the call came over."""

    def send(self, payload: bytes = b"") -> None: ...
    def fail(self, error: Exception) -> None: ...
    def send_in_turn(self, pieces: Iterable[bytes]) -> None:
        """Answer with the join of `pieces`, taken a few at a time between other work."""


@dataclass(slots=True)
class Environment:
    settings: Settings
    ray: RayConfig
    store: Store
    clock: Clock
    peers: Peers
    random_bytes: Callable[[int], bytes]
    ledger: Ledger = field(default_factory=Ledger)
    journal: Journal = field(default_factory=Journal)
    counters: Counter[str] = field(default_factory=Counter)
    log_spool: Spool | None = None
    quarantined: Container[str] = ()
    """The records and sweeps that have made earlier servers fail."""
    resumable: ResumableWork = field(init=False)

    def __post_init__(self) -> None:
        self.resumable = ResumableWork(self.clock.monotonic, self.clock.call_later)
