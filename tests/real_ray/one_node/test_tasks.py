import os
from pathlib import Path

import pytest
import ray
from ray.exceptions import RayTaskError

from tests.real_ray.harness import in_driver, wait_until


@in_driver("InternalKVPut", "InternalKVGet")
def test_tasks_run_nest_and_raise():
    @ray.remote
    def square(number):
        return number * number

    @ray.remote
    def sum_of_squares(count):
        return sum(ray.get([square.remote(number) for number in range(count)]))

    @ray.remote
    def divide(dividend, divisor):
        return dividend / divisor

    assert ray.get(sum_of_squares.remote(100)) == 328350
    with pytest.raises(RayTaskError, match="ZeroDivisionError"):
        ray.get(divide.remote(1, 0))


def test_a_task_is_retried_and_the_driver_is_told_that_its_worker_died(cluster, driver, tmp_path):
    @ray.remote(max_retries=1)
    def die_once(marker):
        if not marker.exists():
            marker.touch()
            os._exit(1)
        return "second attempt"

    with cluster.serving("ReportWorkerFailure", "ReportJobError"):
        assert driver.call(lambda: ray.get(die_once.remote(tmp_path / "died"))) == "second attempt"
        wait_until(lambda: "A worker died" in driver.output, "the error reaches the driver")


def test_prints_reach_their_own_driver_only(cluster, driver):
    @ray.remote
    def shout(text):
        print(text.upper())

    with cluster.serving("GcsPublish", "GcsSubscriberPoll"), cluster.driver() as other:
        driver.call(lambda: ray.get(shout.remote("for the first driver")))
        wait_until(lambda: "FOR THE FIRST DRIVER" in driver.output, "the first print arrives")
        other.call(lambda: ray.get(shout.remote("for the second driver")))
        wait_until(lambda: "FOR THE SECOND DRIVER" in other.output, "the second print arrives")
    assert "FOR THE FIRST DRIVER" not in other.output
    assert "FOR THE SECOND DRIVER" not in driver.output


def test_a_working_dir_reaches_the_workers_and_outlives_its_job(cluster, tmp_path):
    (tmp_path / "shipped_module.py").write_text("ANSWER = 42\n")
    # Above gRPC's default limit of 4 MiB, even when compressed.
    (tmp_path / "data.bin").write_bytes(os.urandom(5 * 2**20))

    @ray.remote
    def use_files():
        import shipped_module

        return shipped_module.ANSWER, Path("data.bin").stat().st_size, Path.cwd()

    with cluster.serving("PinRuntimeEnvURI", "InternalKVPut", "MarkJobFinished"):
        with cluster.driver(runtime_env={"working_dir": str(tmp_path)}) as driver:
            answer, size, folder = driver.call(lambda: ray.get(use_files.remote()))
            uri = driver.call(lambda: ray.get_runtime_context().runtime_env["working_dir"])
            assert len(cluster.kv_get(uri.encode())) > size
        assert (answer, size) == (42, 5 * 2**20)
        assert folder != tmp_path
    wait_until(lambda: cluster.status()["accounts"]["unused_packages"]["entries"], "it is unused")
    assert len(cluster.kv_get(uri.encode())) > size
