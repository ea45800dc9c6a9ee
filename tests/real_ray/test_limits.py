"""Each limit ends in an answer that Ray's client acts on."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import ray
from ray.exceptions import ActorUnschedulableError, RayActorError
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group

from benchmarks.harness.redis_server import RedisServer
from tests.real_ray.actors import Counter
from tests.real_ray.harness import RayCluster, kept, sandbox_for, wait_until
from tests.wire.ballast import JOB_ID, Ballast
from tests.wire.server import Client


@ray.remote(num_cpus=0)
class TakesAnything:
    def __init__(self, *arguments):
        pass

    def ping(self):
        return True


def new_counter_works():
    return ray.get(Counter.remote().increment.remote(), timeout=60) == 1


def in_thread(function):
    """Its result. Ray's own time-outs are under test, so they cannot guard it."""
    return ThreadPoolExecutor().submit(function).result(30)


def put_within(seconds, key, value=b"value"):
    gcs = ray._private.worker.global_worker.gcs_client
    return gcs.internal_kv_put(key, value, True, b"tests", timeout=seconds)


class TestWithLowLimits:
    @pytest.fixture(scope="class")
    @staticmethod
    def cluster(request):
        settings = {
            "MEMORY_BUDGET": "128MiB",
            "MAX_SUBSCRIPTIONS": 16,
            "HISTORY_AGE": "1s",
            "SWEEP_INTERVAL": "200ms",
            "MAX_PARKED_CALLS": 100,
        }
        return RayCluster(sandbox_for(request), settings, num_cpus=2)

    def test_a_subscription_ends_with_its_actor(self, cluster, driver):
        def use_actors_one_after_another():
            kept().dead = [Counter.options(resources={"absent": 1}).remote() for _ in range(5)]
            for _ in range(40):
                kept().dead.append(actor := Counter.options(resources={"absent": 1}).remote())
                call = actor.value.remote()
                ray.kill(actor)
                with pytest.raises(RayActorError):
                    ray.get(call, timeout=30)
            return new_counter_works()

        assert driver.call(use_actors_one_after_another)
        assert "subscriptions_widened" not in cluster.status()["counters"]

    def test_more_actors_at_once_than_subscriptions(self, cluster):
        def wait_for_many():
            waiting = [Counter.options(resources={"absent": 1}).remote() for _ in range(20)]
            calls = [each.value.remote() for each in waiting]
            assert new_counter_works()
            for actor, call in zip(waiting, calls, strict=True):
                ray.kill(actor)
                with pytest.raises(RayActorError):
                    ray.get(call, timeout=30)

        with cluster.driver() as driver:
            driver.call(wait_for_many)
        assert cluster.status()["counters"]["subscriptions_widened"]

    def test_handles_whose_records_have_expired_raise(self, cluster, driver):
        def keep_handles():
            kept().holder = Counter.remote()
            actor, kept().group = Counter.remote(), placement_group([{"CPU": 1}])
            ray.get(actor.value.remote())
            kept().actor = actor
            ray.kill(actor)
            remove_placement_group(kept().group)

        def use_them():
            actor = kept().actor
            first_call = kept().holder.call.remote(lambda: ray.get(actor.value.remote()))
            with pytest.raises(ray.exceptions.RayError, match="ActorDiedError"):
                ray.get(first_call, timeout=30)
            with pytest.raises(ray.exceptions.RayError):
                in_thread(lambda: ray.get(kept().group.ready()))

        def has_expired():
            history = cluster.status()["store"]["history"]
            return not history["actors"]["entries"] + history["placement_groups"]["entries"]

        driver.call(keep_handles)
        wait_until(has_expired, "their records have expired")
        driver.call(use_them)

    @pytest.mark.parametrize("is_resolved_late", [False, True])
    def test_an_actor_with_arguments_beyond_the_largest_message_raises(
        self, driver, is_resolved_late
    ):
        def create():
            arguments = [os.urandom(90_000) for _ in range(100)]
            if is_resolved_late:  # Small results are put into the spec once they exist.
                make = ray.remote(lambda: os.urandom(90_000))
                arguments = [make.remote() for _ in arguments]
            with pytest.raises(ActorUnschedulableError, match="MAX_MESSAGE_SIZE"):
                ray.get(TakesAnything.remote(*arguments).ping.remote(), timeout=60)

        driver.call(create)

    def test_a_wait_keeps_its_timeout_when_no_call_may_be_parked(self, cluster, driver):
        client = Client(cluster.address, cluster.sandbox.token)
        waits = [
            client.start("WaitPlacementGroupUntilReady", placement_group_id=bytes(14) + JOB_ID)
            for _ in range(100)
        ]
        wait_until(lambda: any(each.done() for each in waits), "the limit is reached")

        assert not driver.call(lambda: in_thread(lambda: placement_group([{"x": 1}]).wait(3)))
        assert driver.call(new_counter_works)

        client.channel.close()

    def test_a_wait_keeps_its_timeout_when_the_budget_is_full(self, cluster, driver):
        driver.call(lambda: setattr(kept(), "group", placement_group([{"absent": 1}])))
        job_id = bytes.fromhex(driver.call(lambda: ray.get_runtime_context().get_job_id()))
        ballast = Ballast(Client(cluster.address, cluster.sandbox.token), job_id)
        ballast.fill()

        assert not driver.call(lambda: in_thread(lambda: kept().group.wait(2)))

        ballast.drop()


@pytest.mark.slow
@pytest.mark.timeout(420)
def test_groups_that_fill_the_budget_can_be_listed_and_removed(sandbox):
    cluster = RayCluster(sandbox, {"MEMORY_BUDGET": "160MiB"}, num_cpus=1)

    def fill_list_and_remove():
        groups = []
        with pytest.raises(ray.exceptions.RaySystemError, match="MEMORY_BUDGET"):
            while True:
                groups.append(placement_group([{"CPU": 1}] * 200))
        assert len(placement_group_table()) == len(groups) > 3000
        for group in groups:
            remove_placement_group(group)
        return len(groups)

    with cluster.serving("GetAllPlacementGroup"), cluster.driver() as driver:
        print(driver.call(fill_list_and_remove, timeout_s=360), "groups")
        wait_until(lambda: not cluster.status()["memory"]["is_refusing"], "it recovers")


@pytest.mark.slow
def test_timeouts_hold_in_an_outage_of_redis(sandbox):
    def in_the_outage():
        assert in_thread(lambda: kept().group.wait(3))
        for number in range(3):  # The first is held, and fills the buffer.
            started = time.monotonic()
            with pytest.raises(
                ray.exceptions.RayError, match=r"(?i)timed ?out|deadline|REDIS_BUFFER"
            ):
                in_thread(lambda n=number: put_within(2, b"%d" % n, bytes(65_500)))
            assert time.monotonic() - started >= 1.9
        assert in_thread(lambda: kept().group.wait(3))

    with RedisServer(sandbox.home / "redis") as redis:
        sandbox.environment["RAY_REDIS_ADDRESS"] = redis.address
        cluster = RayCluster(sandbox, {"REDIS_BUFFER": "64KiB"}, num_cpus=1)
        with cluster.driver() as driver:
            driver.call(lambda: setattr(kept(), "group", placement_group([{"CPU": 1}])))
            assert driver.call(lambda: kept().group.wait(30))
            redis.stop()
            driver.call(in_the_outage)
            assert cluster.status()["counters"]["writes_deferred_for_redis"]
            redis.start()
            assert driver.call(put_within, 30, b"after")


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"MAX_SUBSCRIBERS": 4},
        {"MAX_PARKED_CALLS": 16},
        {"MAX_CONCURRENT_CALLS": 1, "MAX_WAITING_CALLS": 1},
        {"MAX_CALLS_PER_CONNECTION": 64},
        {"SEND_BUFFER": "64KiB", "SUBSCRIBER_BACKLOG": "64KiB", "LOG_BUFFER": "64KiB"},
        {"HISTORY_SIZE": 0, "SWEEP_INTERVAL": "50ms"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_work_gets_done_at_a_limit(sandbox, settings):
    cluster = RayCluster(sandbox, settings, num_cpus=2)

    def work():
        waiting = [Counter.options(resources={"absent": 1}).remote() for _ in range(100)]
        actors = [Counter.remote() for _ in range(6)]
        assert ray.get([each.call.remote(new_counter_works) for each in actors], timeout=90)
        group = placement_group([{"CPU": 1}])
        ray.get(group.ready(), timeout=60)
        remove_placement_group(group)
        assert not in_thread(lambda: placement_group([{"absent": 1}]).wait(2))
        for actor in waiting:
            ray.kill(actor)
        with pytest.raises(RayActorError):
            ray.get(waiting[-1].value.remote(), timeout=60)

    with cluster.serving("CreateActor"), cluster.driver() as first, cluster.driver() as second:
        first.call(work)
        assert second.call(new_counter_works)


@pytest.mark.slow
def test_actors_that_are_slow_to_exit_delay_no_kill_and_no_removal(sandbox):
    cluster = RayCluster(sandbox, {"MEMORY_BUDGET": "256MiB"}, num_cpus=1)

    @ray.remote(num_cpus=0)
    class SlowToExit:
        def pid(self):
            return os.getpid()

        def __ray_shutdown__(self):
            time.sleep(25)

    def overtake_them():
        import psutil

        slow, victim = [SlowToExit.remote() for _ in range(12)], Counter.remote()
        *slow_pids, victim_pid = ray.get([each.pid.remote() for each in (*slow, victim)])
        group = placement_group([{"CPU": 1}])
        assert group.wait(30)
        del slow
        time.sleep(1)
        started = time.monotonic()
        ray.kill(victim)
        remove_placement_group(group)
        assert placement_group([{"CPU": 1}]).wait(30)
        wait_until(lambda: not psutil.pid_exists(victim_pid), "the victim is gone")
        print(f"The kill and the removal took {time.monotonic() - started:.2f} s.")
        return sum(map(psutil.pid_exists, slow_pids))

    with cluster.driver() as driver:
        assert driver.call(overtake_them) == 12
        print(driver.output)
