"""The leader's dealings with its standbys, and with whatever routes clients to it.

Nothing here decides who leads: Redis does. This only tells a leader that cannot reach Redis whether
to keep its clients.
"""

import json
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gcs.base.errors import BadRequestError, CallError, GrpcCode
from gcs.base.json_types import Json
from gcs.base.ledger import Usage
from gcs.ports.clock import TICK_SECONDS
from gcs.ports.environment import Environment
from gcs.ports.keys import LOCAL_PREFIX
from gcs.ports.replies import Reply
from gcs.ports.store import Table
from gcs.services.admin_methods import NoArguments, admin_routes, json_method, require_range
from gcs.storage.lease import Lease
from gcs.transport.methods import Access, Routes

log = logging.getLogger(__name__)

MAX_STANDBYS = 8
_STANDBYS_KEY = LOCAL_PREFIX + b"standbys"
_LONGEST_ADDRESS = 300
_STANDBY_BYTES = 600
_FORGET_AFTER_LEASES = 3
_DOUBTFUL_TICKS = round(1 / TICK_SECONDS)
_SECONDS_FOR_THE_REPLY = 0.02


@dataclass(frozen=True, slots=True)
class StandbyReport:
    cluster_id: str
    address: str
    lag_seconds: float
    """The age of its copy."""
    waits_seconds: float
    """It will not take over within this time."""


@dataclass(frozen=True, slots=True)
class Succession:
    cluster_id: str
    epoch: int
    has_watched: bool = True
    """The sender has seen this leader write to the Redis that it has taken over."""


class _Standby(NamedTuple):
    heard_at: float
    lag_seconds: float = math.inf
    waits_until: float = -math.inf


class Exits(NamedTuple):
    """The ways in which a leader gives up its place."""

    resign: Callable[[], object]
    drop_clients: Callable[[], object]
    stop_as_replaced: Callable[[], object]


def routes_without_election() -> Routes:
    def refuse(arguments: NoArguments, call: Reply) -> None:
        text = "This head has no standby: it runs without RAY_ENABLE_GCS_LEADER_ELECTION."
        raise CallError(GrpcCode.FAILED_PRECONDITION, text)

    return admin_routes(
        GetLeader=json_method(lambda *_: {"role": "leader", "is_leader": True}, NoArguments),
        Failover=json_method(refuse, NoArguments),
    )


class Leadership:
    def __init__(
        self, env: Environment, lease: Lease, epoch: int, cluster_id: bytes, exits: Exits
    ) -> None:
        self._env = env
        self._lease = lease
        self._epoch = epoch
        self._cluster_id = cluster_id.hex()
        self._exits = exits
        self._doubtful_ticks = 0
        stored = json.loads(env.store.get(Table.META, _STANDBYS_KEY) or "[]")
        self._standbys = dict.fromkeys(stored, _Standby(env.clock.monotonic()))
        env.ledger.open("standbys", self._usage)

    def routes(self) -> Routes:
        return admin_routes(
            GetLeader=json_method(lambda *_: self.status(), NoArguments),
            Failover=json_method(self._fail_over, NoArguments),
            ReportStandby=json_method(self._note_standby, StandbyReport, access=Access.LOCAL),
            ReportSuccession=json_method(self._note_succession, Succession),
        )

    @property
    def is_leader(self) -> bool:
        """Without the lease, we still are for as long as every standby says that it waits."""
        now = self._env.clock.monotonic()
        all_wait = all(now < each.waits_until for each in self._standbys.values())
        return self._lease.is_held or (all_wait and not self._lease.is_resigned)

    def tick(self) -> None:
        lease, now = self._lease, self._env.clock.monotonic()
        if lease.is_held:
            self._forget_silent(since=now - _FORGET_AFTER_LEASES * lease.seconds)
        is_doubtful = lease.was_ever_held and not (self.is_leader or lease.is_resigned)
        self._doubtful_ticks = self._doubtful_ticks + 1 if is_doubtful else 0
        if self._doubtful_ticks > _DOUBTFUL_TICKS:
            self._exits.drop_clients()

    def status(self) -> Json:
        now = self._env.clock.monotonic()
        standbys = [
            {"address": address, "lag_seconds": each.lag_seconds + now - each.heard_at}
            for address, each in self._standbys.items()
            if each.lag_seconds < math.inf
        ]
        return {
            "role": "leader",
            "is_leader": self.is_leader,
            "holds_lease": self._lease.is_held,
            "lease_seconds": self._lease.seconds,
            "epoch": self._epoch,
            "leader": self._lease.holder,
            "standbys": standbys,
            "standby_count": len(standbys),
            "lag_seconds": max((each["lag_seconds"] for each in standbys), default=None),
        }

    def _note_standby(self, report: StandbyReport, call: Reply) -> Json:
        self._require_our_cluster(report.cluster_id)
        require_range("lag_seconds", report.lag_seconds, 0, 1e9)
        require_range("waits_seconds", report.waits_seconds, 0, 3600)
        if len(report.address) > _LONGEST_ADDRESS:
            raise BadRequestError("The argument address is too long.")
        if (is_new := report.address not in self._standbys) and len(self._standbys) >= MAX_STANDBYS:
            raise CallError(GrpcCode.RESOURCE_EXHAUSTED, f"There are {MAX_STANDBYS} standbys.")
        now = self._env.clock.monotonic()
        self._standbys[report.address] = _Standby(
            now, report.lag_seconds, now + report.waits_seconds
        )
        if is_new:
            log.info("The head at %r stands by.", report.address)
            self._save()
        return {}

    def _note_succession(self, succession: Succession, call: Reply) -> Json:
        self._require_our_cluster(succession.cluster_id)
        if succession.epoch > self._epoch and (succession.has_watched or not self._lease.is_held):
            self._env.clock.call_later(_SECONDS_FOR_THE_REPLY, self._exits.stop_as_replaced)
        return {}

    def _fail_over(self, arguments: NoArguments, call: Reply) -> Json:
        status = self.status()
        ready = [each for each in status["standbys"] if each["lag_seconds"] < self._lease.seconds]
        if not self._lease.is_held:
            text = "This server does not hold the lease now, so it cannot hand it over."
            raise CallError(GrpcCode.FAILED_PRECONDITION, text)
        if not ready:
            text = "No standby is up to date, so this server goes on leading. See `gcs status`."
            raise CallError(GrpcCode.FAILED_PRECONDITION, text)
        self._env.audit.act("LEAN_GCS_FAILOVER", "An operator is handing over to a standby.")
        self._env.clock.call_later(_SECONDS_FOR_THE_REPLY, self._exits.resign)
        return status

    def _require_our_cluster(self, cluster_id: str) -> None:
        if cluster_id != self._cluster_id:
            raise BadRequestError("That head belongs to another cluster.")

    def _forget_silent(self, since: float) -> None:
        for address in [name for name, each in self._standbys.items() if each.heard_at < since]:
            log.warning("The standby at %r has fallen silent.", address)
            del self._standbys[address]
            self._save()

    def _save(self) -> None:
        """A restarted server must not take itself for the only head."""
        self._env.store.put(Table.META, _STANDBYS_KEY, json.dumps(list(self._standbys)).encode())

    def _usage(self) -> Usage:
        return Usage(len(self._standbys), len(self._standbys) * _STANDBY_BYTES)
