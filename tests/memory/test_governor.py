import pytest

from gcs.base.holdings import RAM, Account
from gcs.base.ledger import Ledger, Usage
from gcs.memory.governor import Governor

MIB = 1 << 20
LARGE_JOB, SMALL_JOB, ACTORS = b"\7\0\0\0", b"\1\0\0\0", Account(RAM, "actors")


class Process:
    """`stuck` is what its allocator cannot hand back."""

    def __init__(self, **held_mib):
        self.held = dict.fromkeys(("freed", "cache", "logs", "task_events", "actors"), 0)
        self.stuck = 0
        ledger = Ledger()
        self.holdings = ledger.holdings
        for name in ("logs", "task_events", "actors"):
            ledger.open(
                name.replace("logs", "log_messages"),
                lambda name=name: Usage(1, self.held[name]),
                lambda size, name=name: self.shed(name, size),
            )
        self.governor = Governor(
            100 * MIB,
            ledger,
            lambda: max(self.stuck, sum(self.held.values())),
            self.release,
            on_near_budget=lambda: None,
        )
        self.hold(**held_mib)

    def hold(self, **held_mib):
        if "actors" in held_mib:
            self.holdings.charge(
                LARGE_JOB, ACTORS, 0, held_mib["actors"] * MIB - self.held["actors"]
            )
        self.held |= {name: size * MIB for name, size in held_mib.items()}
        self.governor.check()

    def release(self, is_near_budget):
        self.held["freed"] = 0
        if is_near_budget:
            self.held["cache"] = 0

    def shed(self, name, size):
        freed = min(size, self.held[name])
        self.held[name] -= freed
        return freed


def test_well_under_the_budget_nothing_is_given_up():
    process = Process(cache=10, logs=10, task_events=10, actors=40)
    assert sum(process.held.values()) == 70 * MIB
    assert process.governor.refusal(1, LARGE_JOB) is None


def test_freed_memory_is_handed_back_once_rss_has_grown_by_a_hundredth_of_the_budget():
    process = Process(actors=40)

    process.hold(freed=1)
    assert process.held["freed"]
    process.hold(freed=2)
    assert not process.held["freed"]


def test_caches_go_first_then_logs_then_task_events():
    caches_suffice = Process(cache=10, logs=10, task_events=10, actors=47).held
    logs_suffice = Process(cache=10, logs=10, task_events=10, actors=54).held
    process = Process(cache=10, logs=10, task_events=10, actors=64)

    assert (caches_suffice["cache"], caches_suffice["logs"]) == (0, 10 * MIB)
    assert 0 < logs_suffice["logs"] < logs_suffice["task_events"] == 10 * MIB
    assert 0 == process.held["logs"] < process.held["task_events"] < 10 * MIB
    assert process.governor.refusal(1, LARGE_JOB) is None


def test_only_then_is_work_refused_naming_the_budget_and_the_largest_holder():
    process = Process(logs=5, task_events=5, actors=86)

    refusal = process.governor.refusal(1, LARGE_JOB)

    assert process.held["logs"] == process.held["task_events"] == 0
    assert "MEMORY_BUDGET of 100 MiB" in refusal
    assert "holder is actors" in refusal
    assert "job 07000000 has 86 MiB" in refusal


@pytest.mark.parametrize(
    ("percent", "levels"),
    [(70, 0), (71, 1), (75, 1), (76, 2), (85, 2), (86, 3), (100, 3), (101, 4)],
)
def test_it_sheds_then_refuses_then_delays_and_keeps_operators_out_last(percent, levels):
    governor = Process(actors=percent).governor

    reached = [
        governor.is_near_budget,
        governor.refusal(0, LARGE_JOB),
        governor.delay(),
        governor.overrun(),
    ]

    assert [bool(each) for each in reached] == [True] * levels + [False] * (4 - levels)


def test_it_refuses_until_it_is_below_the_first_level():
    process = Process(actors=76)

    process.hold(actors=71)
    assert process.governor.refusal(1, LARGE_JOB)
    process.hold(actors=70)
    assert process.governor.refusal(1, LARGE_JOB) is None


def test_work_too_large_for_what_is_left_is_refused_while_small_work_is_not():
    governor = Process(actors=70).governor

    assert "MEMORY_BUDGET" in governor.refusal(16 * MIB, LARGE_JOB)
    assert governor.refusal(14 * MIB, LARGE_JOB) is None


def test_memory_used_in_passing_may_take_all_of_the_budget_and_what_was_freed():
    process = Process(actors=70)
    process.held["freed"], governor = 5 * MIB, process.governor

    assert governor.overrun(30 * MIB) is None
    assert "MEMORY_BUDGET" in governor.overrun(31 * MIB)


def test_memory_that_was_in_use_at_a_release_is_handed_back_once_it_is_freed():
    process = Process(actors=10)
    process.hold(cache=30)  # As a request does, it takes memory that no account shows.
    process.governor.tick()
    process.hold(cache=31)
    process.governor.release()

    process.hold(cache=0, freed=31)
    process.governor.tick()
    assert process.held["freed"] == 0

    process.held["freed"] = MIB
    process.governor.tick()
    assert process.held["freed"] == MIB  # An idle server does not keep at it.


def test_it_recovers_even_if_freed_memory_stays_resident():
    process = Process(actors=80)
    process.stuck = 80 * MIB

    process.hold(actors=20)
    assert process.governor.refusal(1, LARGE_JOB) is None
    process.hold(actors=79)
    assert process.governor.refusal(1, LARGE_JOB)


def test_a_flood_is_noticed_between_the_periodic_checks():
    process = Process()
    process.held["actors"] = 90 * MIB

    process.governor.received(MIB)

    assert process.governor.refusal(1, LARGE_JOB)


@pytest.mark.parametrize(
    ("large_mib", "small_mib", "is_spared"), [(86, 1, True), (86, 5, False), (94, 1, False)]
)
def test_a_job_is_spared_while_it_holds_under_half_of_the_room_left(
    large_mib, small_mib, is_spared
):
    process = Process(actors=large_mib)
    process.holdings.charge(SMALL_JOB, ACTORS, 1, small_mib * MIB)
    governor = process.governor

    answers = [governor.refusal(1, SMALL_JOB), governor.delay(0, SMALL_JOB)]

    assert [answer is None for answer in answers] == [is_spared] * 2
    assert governor.refusal(1, LARGE_JOB) and governor.delay(0, LARGE_JOB)


def test_the_largest_job_is_refused_however_little_it_holds():
    process = Process(actors=1)
    process.stuck = 80 * MIB
    process.hold()

    assert process.governor.refusal(1, LARGE_JOB)
    assert process.governor.refusal(1, SMALL_JOB) is None
