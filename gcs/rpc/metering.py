"""Decides how many bytes gRPC may read next, so that they fit whatever they turn out to be."""

import math

from gcs.rpc.core import Core
from gcs.rpc.gate import Gate
from gcs.rpc.slots import Slots

_GROWTH = 1024  # The shortest call has 15 bytes on the wire, and takes up to 16 KiB in core.
_TRICKLE_BYTES = 8 << 10
_PATIENCE_SECONDS = 0.02
_NOTABLE_PAUSE_SECONDS = _LONGEST_PAUSE_SECONDS = 0.1
_GROWTH_WHILE_BEHIND = 8 * _GROWTH
_STALL_SECONDS = 1


class ReadMeter:
    def __init__(self, gate: Gate, transport: Core, slots: Slots) -> None:
        self._gate = gate
        self._transport = transport
        self._slots = slots
        self._granted_at = 0.0
        self._room_expected = 0
        """What is left if the last grant went to the bodies of requests."""
        self._room_with_slots = 0
        """What was left when core last had no calls that waited for a slot."""
        self._paused_since: float | None = None
        self.pauses = 0

    def grant_if_due(self, now: float, room: int) -> None:
        had_calls = self._transport.is_behind or self._transport.idle_since > self._granted_at
        if self._is_last_grant_served(now, room, had_calls) and self._can_take_calls(now, room):
            # Even with no room, what would free memory or keep a node alive must get through.
            growth = _GROWTH_WHILE_BEHIND if self._transport.is_behind else _GROWTH
            size = max(room // growth, _TRICKLE_BYTES)
            self._granted_at, self._room_expected = now, room - 2 * size
            # Bodies cost the loop no time, so their senders may take long turns.
            if still_waiting := self._gate.grant(size, shared=had_calls):
                self._slots.held_back_at = now
            self._count_pause(now, still_waiting)

    def grant_if_loop_is_stalled(self, now: float, room: int) -> None:
        """From another thread. Core closes a connection if it cannot read the answer to a ping."""
        if now - self._granted_at > _STALL_SECONDS and room > 0:
            self._gate.grant(room // _GROWTH_WHILE_BEHIND, shared=True)

    def _is_last_grant_served(self, now: float, room: int, had_calls: bool) -> bool:
        if self._transport.is_behind:
            # The replies to our own calls can keep it so for long.
            return now - self._granted_at > _LONGEST_PAUSE_SECONDS
        if now - self._granted_at > _PATIENCE_SECONDS:
            return True  # A turn may be for a connection that has closed.
        has_calls_to_come = not had_calls and room < self._room_expected
        return not has_calls_to_come and not self._gate.has_turns_left

    def _can_take_calls(self, now: float, room: int) -> bool:
        """Requests in the slots may need more bytes, which come mixed with more calls."""
        if self._slots.posted:
            freed_at = self._slots.set_aside_at
            if self._transport.idle_since < freed_at and now - freed_at < _PATIENCE_SECONDS:
                return False  # Calls in core may have taken them already.
            self._room_with_slots = room
            return True
        has_pile_up = self._room_with_slots - room > room // 3
        return not (has_pile_up and self._slots.set_small_requests_aside())

    def _count_pause(self, now: float, still_waiting: int) -> None:
        if not still_waiting:
            self._paused_since = None
        elif self._paused_since is None:
            self._paused_since = now
        elif now - self._paused_since > _NOTABLE_PAUSE_SECONDS:
            self._paused_since = math.inf  # Once for each.
            self.pauses += 1
