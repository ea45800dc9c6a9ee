"""A cluster that is loaded and never resumed, for looking at a store."""

import os
import sqlite3
import time
from collections import Counter
from types import SimpleNamespace
from typing import Any, NamedTuple

from gcs.base.ledger import Ledger
from gcs.cluster.cluster import Cluster
from gcs.ports.environment import Environment
from gcs.settings.definition import Settings
from gcs.settings.ray_config import RayConfig
from gcs.storage.sqlite_store import SqliteStore


class Loaded(NamedTuple):
    env: Environment
    cluster: Cluster
    store: SqliteStore


def load_cluster(database: sqlite3.Connection, settings: Settings, ray: RayConfig) -> Loaded:
    # It stands in for every port but the store. Loading uses no more of them than this.
    absent: Any = SimpleNamespace(
        now_ms=lambda: time.time_ns() // 1_000_000,
        monotonic=time.monotonic,
        call_later=lambda seconds, action: None,
        has_mirror=False,
    )
    env = Environment(
        settings=settings,
        ray=ray,
        clock=absent,
        store=(store := SqliteStore(database)),
        outbox=absent,
        peers=absent,
        admission=absent,
        ledger=Ledger(),
        counters=Counter(),
        random_bytes=os.urandom,
    )
    cluster = Cluster(env)
    cluster.load()
    return Loaded(env, cluster, store)
