"""Makes Redis itself refuse the writes of a server that has been replaced.

One hash, the mark, names the server that may write. We read it under WATCH, and write only in
transactions. If anyone has changed the mark since, Redis runs none of the transaction, however
long ago we sent it.
"""

from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from gcs.storage.redis.layout import Command
from gcs.storage.redis.link import Link


class Mark(NamedTuple):
    format: int = 0
    epoch: int = 0
    """Of the server that writes."""
    position: int = 0
    """That server's count of writes."""
    pid: int = 0
    partial: int = 0
    """1 while a Redis that had lost data has not been given all of it again."""
    refill_from: int = 0
    """The position at which it was last found to have lost data."""
    lease_epoch: int = 0
    """The epoch that the fields below belong to. A server that was not elected leaves them."""
    lease_ms: int = 0
    """For how long after its last write the leader may act. 0 once it has resigned."""
    log_id: int = 0
    """This and the next two are explained in `change_log`."""
    log_end: int = 0
    log_done: int = 0
    leader: str = ""
    """Its address."""

    @property
    def is_elected(self) -> bool:
        return self.lease_epoch == self.epoch != 0


Fields = dict[str, int | str]


def lease_fields(epoch: int, seconds: float, holder: str) -> Fields:
    return {"lease_epoch": epoch, "lease_ms": round(1000 * seconds), "leader": holder}


class MarkChangedError(Exception):
    """Another server has written the mark, or Redis has lost it. The write may be incomplete."""


class Fence:
    def __init__(self, link: Link, key: str) -> None:
        self._link = link
        self._key = key
        self._read: Command = ("HMGET", key, *Mark._fields)
        self.mark = Mark()

    def read(self) -> Mark:
        """Call on each new connection, and judge the mark, before any `write`."""
        return self._note(self._link.call_all(self._watch_and_read())[-1])

    def peek(self) -> Mark:
        """For a server that is not about to write."""
        return self._note(self._link.call(*self._read))

    def write(self, commands: list[Command], **fields: Any) -> None:
        """Runs the commands, and then sets `fields` of the mark and counts the write there."""
        counting: list[Command] = [("HSET", self._key, *chain(*fields.items()))] if fields else []
        counting.append(("HINCRBY", self._key, "position", 1))
        if self._link.is_cluster:  # A transaction may touch one key only.
            for _, of_one_key in groupby(commands, itemgetter(1)):
                self._transact(list(of_one_key), self.mark)
            commands = []
        after = self.mark._replace(**fields)
        self._transact(commands + counting, after._replace(position=after.position + 1))

    def _transact(self, commands: list[Command], expected: Mark) -> None:
        if self._link.has_transactions:
            commands = [("MULTI",), *commands, ("EXEC",)]
        replies = self._link.call_all(commands + self._watch_and_read())
        mark = self._note(replies[-1])
        results = replies[len(commands) - 1] if self._link.has_transactions else ()
        if results is None or (mark.epoch, mark.position) != (expected.epoch, expected.position):
            raise MarkChangedError
        for result in results:
            if isinstance(result, Exception):
                raise result

    def _watch_and_read(self) -> list[Command]:
        return [("WATCH", self._key), self._read] if self._link.can_fence else [self._read]

    def _note(self, fields: list[bytes | None]) -> Mark:
        *numbers, leader = fields
        address = (leader or b"").decode(errors="replace")
        self.mark = Mark._make([*map(_as_number, numbers), address])
        return self.mark


def _as_number(field: bytes | None) -> int:
    return int(field) if field and field.isdigit() and len(field) < 19 else 0
