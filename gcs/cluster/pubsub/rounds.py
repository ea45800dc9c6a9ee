"""Decides when subscribers that have messages get their polls answered.

A message for a few goes out at once. A broadcast, such as a worker's death for every raylet,
costs a call for each of them. Those go out in rounds with a pause between, so that under load one
reply carries many messages, and a few subscribers at a time, so that other calls get in between.
"""

from collections.abc import Callable, Collection

from gcs.cluster.pubsub.subscribers import Subscriber
from gcs.ports.clock import Clock

BROADCAST_THRESHOLD = 32
_PAUSE_SECONDS_PER_SUBSCRIBER = 0.002
_USUAL_LONGEST_PAUSE_SECONDS = 1.0
_MOST_REPLIES_PER_SECOND = 1500
_SLICE_SECONDS = 0.002


class Rounds:
    def __init__(self, clock: Clock, answer: Callable[[Collection[Subscriber]], object]) -> None:
        self._clock = clock
        self._answer = answer
        self._due: dict[Subscriber, None] = {}
        self._next_round: dict[Subscriber, None] = {}
        self._this_round: list[Subscriber] = []
        """The first comes last."""
        self._is_round_planned = False
        self._earliest_round = 0.0

    def add_urgent(self, subscribers: Collection[Subscriber]) -> None:
        for subscriber in subscribers:
            subscriber.mark_due()
            if subscriber.poll is not None:
                if not self._due:  # One reply then carries everything that this step publishes.
                    self._clock.call_later(0, self._answer_due)
                self._due[subscriber] = None

    def add_to_round(self, subscribers: dict[Subscriber, None]) -> None:
        self._next_round.update(subscribers)
        self._plan_round()

    def _answer_due(self) -> None:
        due, self._due = self._due, {}
        self._answer(due)

    def _plan_round(self) -> None:
        if self._next_round and not self._is_round_planned:
            self._is_round_planned = True
            wait = self._earliest_round - self._clock.monotonic()
            self._clock.call_later(max(0.0, wait), self._begin_round)

    def _begin_round(self) -> None:
        self._this_round, self._next_round = list(reversed(self._next_round)), {}
        count = len(self._this_round)
        pause = min(_USUAL_LONGEST_PAUSE_SECONDS, count * _PAUSE_SECONDS_PER_SUBSCRIBER)
        pause = max(pause, count / _MOST_REPLIES_PER_SECOND)
        self._earliest_round = self._clock.monotonic() + pause
        self._answer_slice()

    def _answer_slice(self) -> None:
        subscribers = self._this_round[-BROADCAST_THRESHOLD:]
        del self._this_round[-BROADCAST_THRESHOLD:]
        for subscriber in subscribers:
            subscriber.mark_due()
        if self._this_round:
            self._clock.call_later(_SLICE_SECONDS, self._answer_slice)
        else:
            self._is_round_planned = False
            self._plan_round()
        self._answer(subscribers)
