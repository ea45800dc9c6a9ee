from gcs.transport.throttle import Throttle


def test_a_frozen_peer_holds_only_its_share_and_the_rest_go_on_in_turn():
    throttle, opened = Throttle(32), []

    def submit(peer, count, *, wanted=True):
        for _ in range(count):
            throttle.submit(peer, lambda: wanted and not opened.append(peer))

    submit(b"frozen", 100)
    submit(b"healthy", 6)
    submit(b"healthy", 5, wanted=False)
    submit(b"healthy", 1)
    assert opened == [b"frozen"] * 7 + [b"healthy"] * 6

    throttle.ended(b"healthy")

    assert (opened[13:], throttle.waiting) == ([b"healthy"], 93)


def test_no_more_than_the_limit_are_open_over_all_peers():
    throttle, opened = Throttle(32), []
    for number in range(100):
        throttle.submit(b"%d" % number, lambda number=number: not opened.append(number))
    assert len(opened) == 32

    throttle.ended(b"0")

    assert opened == list(range(33))
