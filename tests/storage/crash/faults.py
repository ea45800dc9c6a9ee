"""Each fault strikes under traffic, and ends once a server is up. It returns how it went."""

import asyncio
import os
import signal
import time

from benchmarks.fleet.gcs_client import RefusedError
from benchmarks.harness.bench import until
from tests.storage import state
from tests.storage.crash import store_errors
from tests.storage.crash.audit import ViolationError
from tests.storage.crash.traffic import is_for_full_disk
from tests.storage.small_disk import kept_full

ON_THE_FILE = ("kill", "freeze", "store_error", "full_disk")
ON_REDIS = (
    *ON_THE_FILE,
    "redis_restart",
    "redis_restart_stale",
    "redis_restart_empty",
    "kill_during_refill",
    "lost_head",
    "competing_server",
)
_MARK = "RAYdefault@LEAN_GCS"
_REPLACED_EXIT_CODE = 75


class Faults:
    def __init__(self, head, redis, disk, traffic, model, gcs, random):
        self._head, self._redis, self._disk = head, redis, disk
        self._traffic, self._model, self._gcs, self._random = traffic, model, gcs, random

    async def strike(self, fault):
        return await getattr(self, fault)()

    async def kill(self):
        await self._at_some_moment(self._head.kill)
        await self._head.restart()
        return await self._maybe_kill_during_recovery()

    async def lost_head(self):
        await self._at_some_moment(self._head.kill)
        await self._replace_dead_head()
        return await self._maybe_kill_during_recovery()

    async def freeze(self):
        await self._at_some_moment(self._freeze)
        await asyncio.sleep(self._random.choice([0.01, 0.1, 0.3, 1.2]))
        self._head.server.process.send_signal(signal.SIGCONT)

    async def competing_server(self):
        old = self._head.server
        direct = old.connect()
        await asyncio.to_thread(direct.call, "GetClusterId")
        await self._at_some_moment(self._freeze)
        late = [state.start_put(direct, b"late"), direct.start("GetNextJobID")]
        await self._head.replace()
        await self._traffic.after_writes(self._random.randint(1, 150))
        # A live successor could mend, and so hide, what the old server does to Redis.
        if is_alone := self._random.random() < 0.5:
            self._head.kill()
        old.process.send_signal(signal.SIGCONT)
        await until(lambda: old.process.poll() is not None, "the replaced server exits")
        _require(old.process.returncode == _REPLACED_EXIT_CODE, "It did not exit as replaced.")
        _require(all(call.exception() for call in late), "A replaced server acknowledged a write.")
        if is_alone:
            await self._replace_dead_head()
        return "thawed alone" if is_alone else "thawed beside its successor"

    async def store_error(self):
        head, random = self._head, self._random
        lasts = random.random() < 0.3
        await self._at_some_moment()
        store_errors.order(
            head.server.folder,
            random.choice(["SELECT", "SELECT", "BEGIN", "INSERT", "DELETE", "COMMIT"]),
            random.randrange(30),
            # One I/O error alone would pass for a full disk, which is another fault.
            "SQLITE_IOERR" if lasts else "SQLITE_PROTOCOL",
            lasts=lasts,
            takes_effect=not lasts and random.random() < 0.3,
        )
        order = head.server.folder / store_errors.ORDER_FILE
        await until(lambda: not order.exists(), "a statement fails")
        enough = self._model.acknowledged_writes + 50
        await until(
            lambda: head.has_exited or self._model.acknowledged_writes > enough,
            "the server exits or goes on",
        )
        if not head.has_exited:
            return "went on"
        self._require_exit_for("Cannot use the store")
        await head.restart()
        return "exited"

    async def full_disk(self):
        head, model = self._head, self._model
        is_killed = self._random.random() < 0.4
        self._traffic.may_be_refused, refusals = True, model.refusals
        with kept_full(self._disk):
            # An old store may have so many free pages that it needs nothing more of the disk.
            enough = model.acknowledged_writes + 1000
            await until(
                lambda: model.refusals > refusals or model.acknowledged_writes > enough,
                "new work is refused, or goes on",
            )
            await self._at_some_moment()
            # The reserve goes with the process, so only the first server is sure to last.
            if is_killed:
                head.kill()
                if await head.try_restart():
                    await asyncio.sleep(self._random.uniform(0, 0.3))
        (self._disk / "spilled").unlink()
        outcome = "restarted on it" if is_killed else "went on"
        taken = asyncio.create_task(self._put_a_function())
        await until(lambda: taken.done() or head.has_exited, "new work is taken again")
        if is_killed and head.has_exited:
            self._require_exit_for("disk is full", "disk I/O error", "No space left")
            await head.restart()
            outcome = "restarted once there was room"
        _require(not head.has_exited, "The reserve did not keep the server alive.")
        await taken
        model.disk_was_full_at = time.time()
        return outcome

    async def redis_restart(self):
        await self._at_some_moment(self._redis.stop)
        await self._start_redis()

    async def redis_restart_stale(self):
        """From an earlier snapshot, as after a failover to a replica that lagged."""
        await self._at_some_moment(self._redis.client.save)
        await self._at_some_moment(self._redis.close)
        await self._start_redis()

    async def redis_restart_empty(self):
        await self._at_some_moment(self._redis.close)
        (self._redis.folder / "dump.rdb").unlink(missing_ok=True)
        await self._start_redis()

    async def kill_during_refill(self):
        head = self._head
        await self.redis_restart_empty()
        await asyncio.to_thread(self._kill_in_refill, self._random.uniform(0, 0.02))
        if self._random.random() < 0.3:
            await head.restart()
            return "restarted"
        new = head.new_server()
        if await asyncio.to_thread(new.try_start):
            head.move_to(new)
            return "a new head found it whole"
        _require("it has only part of the cluster" in new.errors, "A refusal did not say why.")
        await head.restart()
        return "a new head refused"

    async def _at_some_moment(self, action=lambda: None):
        # A kill at the moment of an answer is the likeliest to find it sent too early.
        if self._random.random() < 0.5:
            await self._traffic.after_writes(self._random.randint(1, 150), action)
        else:
            await asyncio.sleep(self._random.uniform(0, 0.3))
            action()

    async def _maybe_kill_during_recovery(self):
        outcome = None
        while self._random.random() < 0.25:
            await asyncio.sleep(self._random.uniform(0, 0.15))
            self._head.kill()
            loses_head = self._redis and self._random.random() < 0.5
            await (self._replace_dead_head() if loses_head else self._head.restart())
            outcome = "killed again during recovery"
        return outcome

    async def _replace_dead_head(self):
        self._head.delete_store(self._head.server)
        await self._head.replace()

    def _freeze(self):
        process = self._head.server.process
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)  # Its threads do not all stop at once.

    async def _start_redis(self):
        await asyncio.sleep(self._random.uniform(0, 0.3))
        await asyncio.to_thread(self._redis.start)

    def _kill_in_refill(self, delay_s):
        """A refill is short, and begins by writing the mark."""
        deadline = time.monotonic() + 30
        while not self._redis.client.exists(_MARK):
            _require(time.monotonic() < deadline, "No refill began.")
            time.sleep(0.001)
        time.sleep(delay_s)
        self._head.kill()

    async def _put_a_function(self):
        while True:
            try:
                return await self._gcs.put(b"fun", b"probe", b"code")
            except RefusedError as error:
                _require(is_for_full_disk(error), str(error))
                await asyncio.sleep(0.02)

    def _require_exit_for(self, *reasons):
        server = self._head.server
        has_reason = any(reason in server.errors for reason in reasons)
        _require(server.process.returncode == 1 and has_reason, "It exited without saying why.")


def _require(holds, complaint):
    if not holds:
        raise ViolationError(complaint)
