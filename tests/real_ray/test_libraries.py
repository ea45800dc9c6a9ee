"""One program each in Ray Serve, Ray Data and Ray Tune. They need the extra `libraries`."""

import importlib.util

import pytest
import ray

from tests.real_ray.harness import RayCluster, sandbox_for, wait_until
from tests.real_ray.test_ray_start import free_ports
from tests.real_ray.tools.web import fetch

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(importlib.util.find_spec, ("fastapi", "pandas", "pyarrow", "tensorboardX"))),
        reason="needs the `libraries` extra; see BUILD.md",
    ),
]


@pytest.fixture(scope="module")
def cluster(request):
    return RayCluster(sandbox_for(request), num_cpus=4)


def test_serve_answers_over_http_and_replaces_a_lost_replica(cluster):
    [port] = free_ports(1)

    def deploy_and_ask():
        import os

        from ray import serve

        @serve.deployment
        class Doubler:
            def __call__(self, request):
                return f"{2 * int(request.query_params['number'])} {os.getpid()}"

        def ask():
            try:
                return fetch(f"http://127.0.0.1:{port}/?number=21").split()
            except OSError:
                return None

        serve.start(http_options={"host": "127.0.0.1", "port": port})
        serve.run(Doubler.bind())
        answer, pid = wait_until(ask, "Serve answers")
        os.kill(int(pid), 9)
        next_answer, next_pid = wait_until(ask, "Serve answers again")
        assert (answer, next_answer) == ("42", "42")
        assert next_pid != pid
        serve.shutdown()

    with cluster.serving("CreateActor", "GetNamedActorInfo"), cluster.driver() as driver:
        driver.call(deploy_and_ask)


def test_data_maps_with_an_actor_pool_and_sorts(cluster):
    def squares():
        class Square:
            def __call__(self, batch):
                return {"square": batch["id"] ** 2}

        numbers = ray.data.range(1000, override_num_blocks=4)
        squared = numbers.map_batches(Square, compute=ray.data.ActorPoolStrategy(size=1))
        return [row["square"] for row in squared.sort("square", descending=True).take_all()]

    with cluster.serving("CreateActor"), cluster.driver() as driver:
        assert driver.call(squares) == [number**2 for number in reversed(range(1000))]


def test_tune_finds_the_best_of_its_trials(cluster):
    def search():
        from ray import tune

        def trial(config):
            tune.report({"loss": (config["x"] - 2) ** 2})

        results = tune.Tuner(trial, param_space={"x": tune.grid_search([1, 2, 3])}).fit()
        return len(results), results.num_errors, results.get_best_result("loss", "min").config

    with (
        cluster.serving("CreatePlacementGroup", "RemovePlacementGroup"),
        cluster.driver() as driver,
    ):
        assert driver.call(search) == (3, 0, {"x": 2})
