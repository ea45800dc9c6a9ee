import random

import pytest

from gcs.base.sliced import for_as_long_as, run_to_end, sort


@pytest.mark.parametrize("count", [0, 1, 256, 257, 2000])
def test_a_sort_in_slices_is_a_stable_sort(count):
    items = random.Random(count).sample(range(10_000), count)
    assert run_to_end(sort(items, lambda each: each % 50)) == sorted(items, key=lambda e: e % 50)


def test_work_is_abandoned_at_the_first_pause_after_which_its_subject_has_changed():
    done = []

    def work():
        for step in range(3):
            done.append(step)
            yield
        return "result"

    assert run_to_end(for_as_long_as(lambda: len(done) < 2, work())) is None
    assert done == [0, 1]
    assert run_to_end(for_as_long_as(lambda: True, work())) == "result"
