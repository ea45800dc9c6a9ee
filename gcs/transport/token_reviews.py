"""Which tokens Kubernetes has allowed, and the calls that wait for its word on others.

A token in use is reviewed again in the background before its verdict expires, ahead of all new
ones. New ones take turns by client host, at a bounded rate, so a flood of bad tokens neither
floods the API server nor holds up a client that is known.
"""

import asyncio
import hashlib
import logging
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from gcs.base.errors import CallError, GrpcCode
from gcs.base.ledger import Usage
from gcs.transport.fair_queue import FairQueue
from gcs.transport.kubernetes import NoVerdictError
from gcs.transport.options import OPEN_CALL_BYTES

log = logging.getLogger(__name__)

_RENEW_SECONDS, _EXPIRY_SECONDS = 240, 300
_RETRY_SECONDS = 10
_LONGEST_OUTAGE_SECONDS = 3600
_REFUSAL_SECONDS = 10
_MAX_ALLOWED, _MAX_REFUSED = 20_000, 1000
_MAX_WAITING, _MAX_WAITING_PER_HOST = 512, 64
_THREADS = 4
_SECONDS_BETWEEN_NEW_TOKENS = 0.02
_LONGEST_TOKEN = 16 << 10
_ENTRY_BYTES = 300

Done = Callable[[CallError | None], object]


class _Allowed(NamedTuple):
    reviewed_at: float
    renew_at: float


class TokenReviews:
    def __init__(self, allows: Callable[[str], bool], monotonic: Callable[[], float]) -> None:
        self._ask_kubernetes = allows
        self._now = monotonic
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(_THREADS, "token review")
        self._allowed: dict[bytes, _Allowed] = {}
        """By a token's digest, as the next one. The one that was reviewed last comes last."""
        self._refused_until: dict[bytes, float] = {}
        self._waiting: dict[str, list[tuple[bytes, Done]]] = {}
        """Each token whose review is due or under way, with its calls and their hosts."""
        self._waiting_by_host: Counter[bytes] = Counter()
        self._renewals: deque[str] = deque()
        self._new: FairQueue[str] = FairQueue()
        self._under_way = 0
        self._is_pausing = False
        self._is_in_outage = False
        """The latest review got no verdict."""

    def allows(self, token: str) -> bool:
        if (entry := self._allowed.get(_digest(token))) is None:
            return False
        if (now := self._now()) >= entry.renew_at and token not in self._waiting:
            self._waiting[token] = []
            self._renewals.append(token)
            self._start_reviews()
        grace = _LONGEST_OUTAGE_SECONDS if self._is_in_outage else _EXPIRY_SECONDS
        return now < entry.reviewed_at + grace

    def ask(self, token: str, peer: bytes, done: Done) -> bool:
        """False if the token is known to be bad."""
        digest, host = _digest(token), peer.rpartition(b":")[0]
        if len(token) > _LONGEST_TOKEN or self._now() < self._refused_until.get(digest, 0):
            return False
        crowd = self._waiting_by_host
        is_crowded = crowd[host] >= _MAX_WAITING_PER_HOST or crowd.total() >= _MAX_WAITING
        if is_crowded and (digest not in self._allowed or crowd.total() >= 2 * _MAX_WAITING):
            done(
                CallError(GrpcCode.UNAVAILABLE, "Too many calls wait for a review of their token.")
            )
            return True
        if token not in self._waiting:
            self._new.push(host, token)
        self._waiting.setdefault(token, []).append((host, done))
        crowd[host] += 1
        self._start_reviews()
        return True

    def usage(self) -> Usage:
        entries = len(self._allowed) + len(self._refused_until)
        waiting = self._waiting_by_host.total() * OPEN_CALL_BYTES + sum(map(len, self._waiting))
        return Usage(entries, entries * _ENTRY_BYTES + waiting)

    def _start_reviews(self) -> None:
        while self._renewals and self._under_way < _THREADS:
            self._start(self._renewals.popleft())
        if self._new and not self._is_pausing and self._under_way < _THREADS - 1:
            self._is_pausing = True
            self._loop.call_later(_SECONDS_BETWEEN_NEW_TOKENS, self._end_pause)
            self._start(self._new.pop(next(iter(self._new.clients()))))

    def _end_pause(self) -> None:
        self._is_pausing = False
        self._start_reviews()

    def _start(self, token: str) -> None:
        self._under_way += 1
        review = self._loop.run_in_executor(self._threads, self._ask_kubernetes, token)
        review.add_done_callback(partial(self._reviewed, token))

    def _reviewed(self, token: str, review: "asyncio.Future[bool]") -> None:
        self._under_way -= 1
        try:
            error = None
            self._note_verdict(_digest(token), is_allowed=review.result())
        except NoVerdictError as cause:
            text = f"The Kubernetes API server cannot review tokens: {cause}."
            log.warning("%s", text)
            # Ray's clients repeat a call that ends so, and give up at any other status.
            error = None if self._extend(_digest(token)) else CallError(GrpcCode.UNAVAILABLE, text)
        was_in_outage, self._is_in_outage = self._is_in_outage, review.exception() is not None
        self._answer(self._waiting.pop(token), error)
        if self._is_in_outage and not was_in_outage:  # Each would wait for its own timeout.
            for known in list(self._renewals):
                if self.allows(known):
                    calls, self._waiting[known] = self._waiting[known], []
                    self._answer(calls, None)
        self._start_reviews()

    def _answer(self, calls: list[tuple[bytes, Done]], error: CallError | None) -> None:
        self._waiting_by_host -= Counter(host for host, _ in calls)
        for _, done in calls:
            done(error)

    def _note_verdict(self, digest: bytes, *, is_allowed: bool) -> None:
        now = self._now()
        self._allowed.pop(digest, None)
        self._refused_until.pop(digest, None)
        if is_allowed:
            self._allowed[digest] = _Allowed(now, now + _RENEW_SECONDS)
        else:
            self._refused_until[digest] = now + _REFUSAL_SECONDS
        for verdicts, limit in ((self._allowed, _MAX_ALLOWED), (self._refused_until, _MAX_REFUSED)):
            if len(verdicts) > limit:
                del verdicts[next(iter(verdicts))]

    def _extend(self, digest: bytes) -> bool:
        """An outage of the API server is none of the cluster, for those that were let in."""
        now, entry = self._now(), self._allowed.get(digest)
        if entry is None or now > entry.reviewed_at + _LONGEST_OUTAGE_SECONDS:
            self._allowed.pop(digest, None)
            return False
        self._allowed[digest] = entry._replace(renew_at=now + _RETRY_SECONDS)
        return True


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
