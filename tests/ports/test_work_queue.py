import pytest

from gcs.ports.work_queue import WorkQueue
from tests.simulation.world import World


@pytest.fixture
def world():
    return World()


def new_queue(world, concurrency=2, **options):
    turns = []
    options.setdefault("slow_after", 1000)
    return WorkQueue(world.env, "test", lambda: concurrency, turns.append, **options), turns


def keys(turns):
    return b"".join(work.key for work in turns)


def add(queue, letters):
    for letter in letters:
        queue.add(bytes([letter]))


def test_no_more_than_its_concurrency_runs_and_in_order(world):
    queue, turns = new_queue(world)
    add(queue, b"abcd")
    world.run()
    assert keys(turns) == b"ab"
    turns[1].finish()
    turns[1].finish()
    world.run()
    assert keys(turns) == b"abc"


def test_repeats_fold_and_a_running_key_runs_once_more_afterwards(world):
    queue, turns = new_queue(world)
    add(queue, b"aaa")
    world.run()
    add(queue, b"aaa")
    world.run()
    assert keys(turns) == b"a"
    for _ in range(2):
        turns[-1].finish()
        world.run()
    assert (keys(turns), queue.depth) == (b"aa", 0)


def test_each_key_backs_off_by_itself_up_to_a_cap_and_starts_afresh_after_success(world):
    queue, turns = new_queue(world, backoff=(1, 3, 1.5))

    def delay_after_failure():
        count, failed_at = len(turns), world.now
        turns[-1].retry()
        world.run_until(lambda: len(turns) > count)
        return round(world.now - failed_at, 6)

    add(queue, b"a")
    world.run()
    assert [delay_after_failure() for _ in range(5)] == [1, 1.5, 2.25, 3, 3]
    turns[-1].finish()
    for letter in (b"b", b"a"):
        add(queue, letter)
        world.run()
        assert delay_after_failure() == 1


def test_news_cuts_a_back_off_short_and_forgetting_ends_it(world):
    queue, turns = new_queue(world, backoff=(10, 10, 1))
    add(queue, b"ab")
    world.run()
    for work in turns:
        work.retry()
    add(queue, b"a")
    queue.forget(b"b")
    world.run(0.01)
    assert keys(turns) == b"aba"
    world.run(60)
    assert keys(turns) == b"aba"


def test_work_that_hangs_stops_blocking_the_rest(world):
    queue, turns = new_queue(world, concurrency=1, slow_after=5)
    add(queue, b"ab")
    world.run(4)
    assert keys(turns) == b"a"
    world.run(2)
    assert keys(turns) == b"ab"


def test_its_figures(world):
    queue, turns = new_queue(world, concurrency=1, backoff=(100, 100, 1))
    add(queue, b"aab")
    world.run(2)
    turns[0].retry()
    world.run(3)
    assert queue.depth == 2
    turns[1].finish()
    assert (queue.depth, queue.adds, queue.retries, queue.started) == (1, 3, 1, 2)
    assert (queue.wait_seconds, queue.work_seconds) == (2, 5)
