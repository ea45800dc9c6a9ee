import gc
import weakref

from gcs.memory import garbage


class Cycle:
    def __init__(self):
        self.itself = self


def test_cycles_are_collected_once_there_are_many_and_old_ones_in_the_end():
    gc.disable()
    try:
        old = Cycle()
        gc.collect()
        old, young = weakref.ref(old), weakref.ref(Cycle())
        garbage.collect_if_due()
        assert young()

        for _ in range(120):
            for _ in range(25_000):
                Cycle()
            garbage.collect_if_due()
            assert not young()
        assert not old()
    finally:
        gc.enable()
