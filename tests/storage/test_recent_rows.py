"""The cache of recent rows must never show."""

import random

from gcs.ports.store import Table
from gcs.storage.schema import open_database
from gcs.storage.sqlite_store import SqliteStore


def test_reads_and_history_counts_agree_with_a_plain_dictionary():
    draw = random.Random(1)
    store = SqliteStore(open_database(":memory:", durable=False))
    model = {}

    for _ in range(5000):
        table, key = place = draw.choice([Table.ACTORS, Table.KV]), bytes([draw.randrange(20)])
        row = draw.randbytes(draw.choice([0, 10, 9000, 20_000]))
        action = draw.randrange(4)
        if action == 0:
            assert store.delete(table, key) == (model.pop(place, None) is not None)
        elif action == 1:
            ended_ms = draw.choice([None, 1]) if table is Table.ACTORS else None
            store.put(table, key, draw.choice([bytes, memoryview])(row), ended_ms)
            model[place] = row, ended_ms
        elif action == 2:
            store.commit()

        expected, _ = model.get(place, (None, None))
        size = None if expected is None else len(expected)
        assert store.get_if_small(table, key, 100) == (size if size and size > 100 else expected)
        assert (store.get(table, key), store.size(table, key)) == (expected, size)
        ended = [len(row) for row, ended_ms in model.values() if ended_ms]
        assert store.history_usage(Table.ACTORS) == (len(ended), sum(ended))
