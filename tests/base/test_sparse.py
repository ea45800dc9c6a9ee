import sys
from collections import OrderedDict

import pytest

from gcs.base.ledger import Ledger


def watched(index):
    ledger = Ledger()
    ledger.keep_compact(index)
    return ledger


@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_a_dict_that_has_emptied_gives_its_room_back_and_keeps_the_rest_in_order(kind):
    index = kind((-number, number) for number in range(100_000))
    for number in range(100_000):
        if number % 1000:
            del index[-number]

    watched(index).compact()

    assert list(index.items()) == [(-number, number) for number in range(0, 100_000, 1000)]
    assert sys.getsizeof(index) < 20_000


def test_so_does_a_set():
    index = set(range(100_000))
    for number in range(100, 100_000):
        index.remove(number)

    watched(index).compact()

    assert index == set(range(100))
    assert sys.getsizeof(index) < 20_000


@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_a_busy_index_is_never_rebuilt(kind):
    class Unclearable(kind):
        def clear(self):
            pytest.fail("rebuilt")

    index = Unclearable()
    ledger = watched(index)
    for number in range(50_000):
        index[number] = None
        index.pop(number - 11_000, None)
        ledger.compact()

    assert len(index) == 11_000
