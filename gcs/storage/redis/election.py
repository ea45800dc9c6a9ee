"""When a standby may take over, judged from its looks at the mark.

Each write of the leader changes the mark. So one that has not changed for the lease's duration,
by the standby's own clock, has lapsed. No two clocks are ever compared.
"""

import math

from gcs.storage.redis.fence import Mark

_INTERRUPTION_IN_LEASES = 1 / 3
_WAIT_AFTER_INTERRUPTION_IN_LEASES = 3


class LeaderWatch:
    def __init__(self, own_lease_seconds: float) -> None:
        self._lease_seconds = own_lease_seconds
        self._looked_at: float | None = None
        self._newest_epoch = 0
        self._has_seen_election = False
        self._lapses_at = math.inf
        self.mark = Mark()
        self.live_leader = ""
        """The address of the last leader that we have seen write."""

    def recall(self, mark: Mark) -> None:
        """What we saw last, at some time before our restart."""
        self.note(mark, -math.inf)
        self.live_leader = mark.leader

    def note_outage(self, now: float) -> None:
        """Redis may have been away from the leader too."""
        self._lapses_at = now + _WAIT_AFTER_INTERRUPTION_IN_LEASES * self._lease_seconds

    def note(self, mark: Mark, now: float) -> None:
        """`now` is taken after the answer came."""
        is_first, is_interrupted = self._looked_at is None, self._is_interrupted(now)
        has_changed, self.mark, self._looked_at = mark != self.mark, mark, now
        is_current = mark.epoch >= self._newest_epoch  # Or else Redis has lost data.
        self._newest_epoch = max(self._newest_epoch, mark.epoch)
        self._has_seen_election |= mark.is_elected
        if mark.is_elected and mark.lease_ms:
            self._lease_seconds = mark.lease_ms / 1000
        if has_changed and not is_first and mark.is_elected:
            self.live_leader = mark.leader

        if is_current and not mark.is_elected:
            # There is no lease to go by, so the head that started last wins.
            self._lapses_at = math.inf if self._has_seen_election else now
        elif is_current and not mark.lease_ms:
            self._lapses_at = now
        elif is_interrupted:
            self.note_outage(now)
        elif has_changed:
            self._lapses_at = now + self._lease_seconds

    def has_lapsed(self, now: float) -> bool:
        """It holds only if the mark is still the same when Redis runs the takeover."""
        return self._lapses_at <= now

    def waits_seconds(self, now: float) -> float:
        """For how long from now we will not take over, unless the leader resigns."""
        longest = _WAIT_AFTER_INTERRUPTION_IN_LEASES * self._lease_seconds
        return longest if self._is_interrupted(now) else max(0, min(self._lapses_at - now, longest))

    def _is_interrupted(self, now: float) -> bool:
        longest = _INTERRUPTION_IN_LEASES * self._lease_seconds
        return self._looked_at is not None and now - self._looked_at > longest
