"""When a standby may take over, and for how long a leader may act."""

from hypothesis import given, settings
from hypothesis import strategies as st

from gcs.ports.store import Table
from gcs.storage import lease as lease_module
from gcs.storage.lease import Lease
from gcs.storage.redis import change_log
from gcs.storage.redis.election import LeaderWatch
from gcs.storage.redis.fence import Mark

LEADING = Mark(epoch=7, lease_epoch=7, lease_ms=3000, log_id=1, leader="a:1")


def lapses_at(watch, mark, start):
    """Looks at an unchanging mark four times a second, for up to a minute."""
    for quarter in range(240):
        watch.note(mark, now := start + quarter / 4)
        if watch.has_lapsed(now):
            return now
    return None


def following(own_lease=1.0):
    watch = LeaderWatch(own_lease)
    watch.note(LEADING, 99.75)
    return watch


def test_a_silent_leader_gets_its_own_lease_from_when_its_last_write_was_seen():
    assert lapses_at(following(), LEADING._replace(position=1), 100) == 103


def test_a_leader_that_has_resigned_gets_no_time():
    assert lapses_at(following(), LEADING._replace(lease_ms=0), 100) == 100


def test_after_an_outage_the_leader_gets_three_leases_to_come_back():
    watch = following()
    assert watch.waits_seconds(150) == 9
    assert lapses_at(watch, LEADING, 200) == 209


def test_a_redis_that_has_lost_the_mark_is_no_resignation():
    assert lapses_at(following(), Mark(), 100) == 103
    older = LEADING._replace(epoch=6, lease_epoch=6, lease_ms=0)
    assert lapses_at(following(), older, 100) == 103


def test_between_an_elected_head_and_one_that_is_not_the_later_one_wins():
    not_elected = LEADING._replace(epoch=8)
    assert lapses_at(LeaderWatch(3), not_elected, 100) == 100
    assert lapses_at(following(), not_elected, 100) is None


def test_a_lease_ends_before_a_standby_could_take_over(monkeypatch):
    clock, gained = [100.0], []
    monkeypatch.setattr(lease_module, "now", lambda: clock[0])
    lease = Lease(3, "a:1", lambda: gained.append(clock[0]))
    assert (lease.is_held, lease.is_due) == (False, True)

    clock[0] = 101
    lease.renewed(sent_at=100)
    clock[0] = 101.7
    assert lease.may_send
    clock[0] = 101.9
    assert not lease.may_send
    clock[0] = 102.6
    assert lease.is_held
    clock[0] = 102.8
    assert not lease.is_held

    lease.renewed(sent_at=102.8)
    lease.renewed(sent_at=102.8)
    assert gained == [101, 102.8]
    clock[0] = 104.7
    lease.renewed(sent_at=104.7)
    assert gained[2:] == [104.7], "what waited to be sent is let out"
    lease.resign()
    assert (lease.is_held, lease.may_send) == (False, False)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.sampled_from(Table), st.binary(max_size=40)), min_size=1),
    st.integers(-200, 200),
)
def test_the_change_log_gives_back_what_was_appended_across_its_end(keys, offset):
    ring, start = bytearray(change_log.RING_BYTES), 3 * change_log.RING_BYTES + offset
    commands, end = change_log.append("log", start, keys)
    for _, _, position, piece in commands:
        ring[position : position + len(piece)] = piece

    reads = change_log.read("log", start, end)

    assert len(ring) == change_log.RING_BYTES
    assert list(change_log.parse(b"".join(ring[a : b + 1] for _, _, a, b in reads))) == keys


def test_an_entry_too_large_for_the_log_leaves_standbys_behind():
    commands, end = change_log.append("log", 0, [(Table.KV, bytes(3 << 20))])

    assert not commands
    assert not change_log.reaches_back(LEADING._replace(log_end=end), LEADING)


def test_a_restarted_standby_takes_an_empty_redis_for_an_outage():
    watch = LeaderWatch(1.0)
    watch.recall(LEADING)
    assert (watch.live_leader, watch.waits_seconds(100)) == ("a:1", 9)
    assert lapses_at(watch, Mark(), 100) == 109
