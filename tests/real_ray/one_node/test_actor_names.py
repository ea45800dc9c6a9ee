import pytest
import ray
from ray.exceptions import ActorAlreadyExistsError, ActorDiedError

from tests.real_ray.actors import Counter, wait_for_actor_state
from tests.real_ray.harness import in_driver, is_running, kept, wait_until


def test_a_named_detached_actor_outlives_its_job_and_restarts(cluster, driver):
    def create():
        # Defined here, so that a restart needs the finished job's entry in the function table.
        @ray.remote(max_restarts=1, max_task_retries=-1)
        class Register:
            value = None

            def swap(self, value):
                previous, self.value = self.value, value
                return previous

        register = Register.options(name="register", lifetime="detached").remote()
        return ray.get(register.swap.remote("from the first driver"))

    def use():
        register = ray.get_actor("register")
        assert ray.get(register.swap.remote("from the second")) == "from the first driver"

        ray.kill(register, no_restart=False)
        wait_until(lambda: ray.get(register.swap.remote("again")) is None, "it has restarted")

        ray.kill(register)
        wait_for_actor_state(register._actor_id.hex(), "DEAD")
        with pytest.raises(ValueError, match="Failed to look up actor"):
            ray.get_actor("register")

    with cluster.serving("RegisterActor", "MarkJobFinished"), cluster.driver() as first:
        assert first.call(create) is None
    with cluster.serving("GetNamedActorInfo", "KillActorViaGcs"):
        driver.call(use)


@in_driver("RegisterActor", "GetNamedActorInfo", "ListNamedActors")
def test_a_name_is_unique_within_its_namespace_until_its_actor_is_killed():
    here = Counter.options(name="twin").remote(10)
    elsewhere = Counter.options(name="twin", namespace="elsewhere").remote(20)
    with pytest.raises(ActorAlreadyExistsError):
        Counter.options(name="twin").remote()

    assert ray.get(ray.get_actor("twin").increment.remote()) == 11
    assert ray.get(ray.get_actor("twin", namespace="elsewhere").increment.remote()) == 21
    assert Counter.options(name="twin", get_if_exists=True).remote()._actor_id == here._actor_id
    assert ray.util.list_named_actors() == ["twin"]
    everywhere = ray.util.list_named_actors(all_namespaces=True)
    assert sorted(entry["namespace"] for entry in everywhere) == ["elsewhere", "tests"]

    ray.kill(elsewhere)
    wait_for_actor_state(elsewhere._actor_id.hex(), "DEAD")
    successor = Counter.options(name="twin", namespace="elsewhere").remote(30)
    assert ray.get(successor.increment.remote()) == 31


def test_an_actor_and_its_name_end_with_a_killed_driver(cluster, driver):
    def create():
        kept().actor = Counter.options(name="owned").remote()
        return ray.get(kept().actor.pid.remote())

    def borrow():
        kept().borrowed = ray.get_actor("owned")
        return ray.get(kept().borrowed.increment.remote())

    def check_it_is_gone():
        wait_for_actor_state(kept().borrowed._actor_id.hex(), "DEAD")
        with pytest.raises(ActorDiedError):
            ray.get(kept().borrowed.increment.remote())
        with pytest.raises(ValueError, match="Failed to look up actor"):
            ray.get_actor("owned")

    with cluster.serving("ReportWorkerFailure", "MarkJobFinished"), cluster.driver() as owner:
        pid = owner.call(create)
        assert driver.call(borrow) == 1
        owner.kill()
        driver.call(check_it_is_gone)
        wait_until(lambda: not is_running(pid), "the actor's process has ended")
