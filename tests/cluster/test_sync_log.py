import random

import pytest

from gcs.cluster.nodes.sync_log import SyncLog


@pytest.mark.parametrize("seed", range(5))
def test_a_reader_gets_each_other_nodes_newest_frame_in_order(monkeypatch, seed):
    monkeypatch.setattr("gcs.cluster.nodes.sync_log._BLOCK_FRAMES", 4)
    monkeypatch.setattr("gcs.cluster.nodes.sync_log._BLOCK_BYTES", 40)
    draws, log, model = random.Random(seed), SyncLog(), {}
    nodes = [bytes([index]) for index in range(30)]
    for serial in range(1, 2000):
        model.pop(node := draws.choice(nodes), None)
        if draws.random() < 0.2:
            log.drop(node)
        else:
            model[node] = serial, draws.randbytes(draws.choice([3, 8, 50]))
            log.put(node, *model[node])
        reader, since = draws.choice(nodes), draws.randint(max(0, serial - 80), serial)
        wanted = (frame for of, (at, frame) in model.items() if at > since and of != reader)
        assert b"".join(log.since(since, reader)) == b"".join(wanted)
        held = sum(len(frame) for _, frame in model.values())
        assert held <= log.frame_bytes <= 2 * held
