"""The ports, handed to the cluster's parts as one record. It holds none of those parts.

Nothing that they send leaves the process before the rows that they wrote in the same step are
committed: what is behind these interfaces holds it back.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from gcs.base.clients import Clients
from gcs.base.holdings import Holdings
from gcs.base.journal import Journal
from gcs.base.latency import Latency
from gcs.base.ledger import Ledger
from gcs.ports.admission import Admission
from gcs.ports.audit import Audit
from gcs.ports.clock import Clock
from gcs.ports.events import EventSink
from gcs.ports.outbox import Outbox
from gcs.ports.peers import Peers
from gcs.ports.resumable import ResumableWork
from gcs.ports.store import Spool, Store
from gcs.ports.transitions import Observer
from gcs.settings.definition import Settings
from gcs.settings.ray_config import RayConfig


@dataclass(slots=True, kw_only=True)
class Environment:
    settings: Settings
    """An operator may change them at any time, so read each where it is used."""
    ray: RayConfig
    clock: Clock
    store: Store
    outbox: Outbox
    peers: Peers
    admission: Admission
    ledger: Ledger
    counters: Counter[str]
    random_bytes: Callable[[int], bytes]
    log_spool: Spool | None = None
    events: EventSink | None = None
    observe: Observer | None = None
    latencies: defaultdict[str, Latency] = field(default_factory=lambda: defaultdict(Latency))
    quarantined: Collection[str] = ()
    """The records, requests and sweeps that have made earlier servers fail."""
    succeeded: Callable[[str], None] | None = None
    """To be told of each of those that succeeds. It is there only after an error of the disk."""
    journal: Journal = field(init=False)
    audit: Audit = field(init=False)
    holdings: Holdings = field(init=False)
    clients: Clients = field(init=False)
    resumable: ResumableWork = field(init=False)

    def __post_init__(self) -> None:
        self.journal = Journal(self.clock.now_ms)
        self.ledger.open("journal", self.journal.usage)
        self.audit = Audit(self.clock, self.events)
        self.ledger.open("notes", self.audit.usage)
        self.holdings = self.ledger.holdings
        self.clients = Clients(self.holdings, self.settings.max_connections)
        self.ledger.open("clients", self.clients.usage)
        self.ledger.keep_compact(self.clients.job_by_peer)
        self.resumable = ResumableWork(self.clock.monotonic, self.clock.call_later)
