import gc
import weakref

import pytest

from gcs.memory.collector import Collector

MIB = 1 << 20


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def collector():
    thresholds, collector = gc.get_threshold(), Collector()
    collector.start()
    collector.check(rss=70 * MIB, accounted=10 * MIB, budget=1024 * MIB)
    yield collector
    gc.unfreeze()
    gc.set_threshold(*thresholds)


def old_cycle(collector):
    cycle = Cycle()
    collector.collect_young()
    return weakref.ref(cycle)


def check_for(collector, seconds, *, unexplained, accounted):
    for _ in range(seconds):
        collector.check((60 + unexplained + accounted) * MIB, accounted * MIB, 1024 * MIB)


def test_a_young_cycle_goes_at_the_next_tick(collector):
    cycle = weakref.ref(Cycle())
    collector.collect_young()
    assert cycle() is None


@pytest.mark.parametrize(("accounted", "allowed"), [(10, 16), (100, 100), (600, 204)])
def test_an_old_cycle_goes_once_memory_has_been_missing_for_a_minute(collector, accounted, allowed):
    cycle = old_cycle(collector)
    check_for(collector, 600, unexplained=allowed, accounted=accounted)
    check_for(collector, 59, unexplained=allowed + 1, accounted=accounted)
    assert cycle() is not None

    check_for(collector, 1, unexplained=allowed + 1, accounted=accounted)
    assert cycle() is None


def test_memory_that_a_collection_did_not_find_is_not_looked_for_again(collector):
    check_for(collector, 60, unexplained=50, accounted=10)
    cycle = old_cycle(collector)
    check_for(collector, 600, unexplained=50, accounted=10)
    assert cycle() is not None

    check_for(collector, 1, unexplained=0, accounted=10)
    check_for(collector, 60, unexplained=50, accounted=10)
    assert cycle() is None
