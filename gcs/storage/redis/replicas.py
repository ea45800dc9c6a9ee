"""Waits until a replica has our writes, so that a failover of Redis does not undo them."""

import logging
import math
import re
import time

from gcs.storage.redis.link import Link

log = logging.getLogger(__name__)

_KEEPS_UP = re.compile(rb"state=online,offset=\d+,lag=[01]\b")
_LOOK_SECONDS = 1.0


class Replicas:
    """A Redis without a replica that keeps up is not waited for. To have it refuse writes instead,
    an operator sets `min-replicas-to-write`."""

    def __init__(self, link: Link, timeout_seconds: float) -> None:
        self._link = link
        self._timeout_ms = math.ceil(1000 * timeout_seconds)
        self._looked_at = -math.inf
        self.is_replicated = False

    def wait(self) -> None:
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self.is_replicated = bool(_KEEPS_UP.search(self._link.call("INFO", "REPLICATION")))
            self._looked_at = time.monotonic()
        if self.is_replicated and not self._link.call("WAIT", 1, self._timeout_ms):
            log.warning("No replica of Redis has confirmed a write in %d ms.", self._timeout_ms)
            self.is_replicated, self._looked_at = False, time.monotonic()
