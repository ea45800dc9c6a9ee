import inspect

from benchmarks.observing import count_samples, sample
from gcs.transport import calls


def test_samples_are_told_apart_by_file_and_by_line():
    lines = inspect.getsource(calls).splitlines()
    (timing,) = [number for number, line in enumerate(lines, 1) if "latency.add" in line]
    stacks = [
        f"main (/gcs/server/__main__.py:1);send ({calls.__file__}:1) 90",
        f"main (/gcs/server/__main__.py:1);send ({calls.__file__}:{timing}) 2",
        "main (/gcs/server/__main__.py:1);_sample (/gcs/diagnostics/sampler.py:9);f (/a.py:3) 5",
        "main (/gcs/server/__main__.py:1);_status (/gcs/services/admin.py:1) 1000",
        "main (/gcs/server/__main__.py:1);_load (<frozen importlib._bootstrap>:1) 1000",
        "main (/gcs/server/__main__.py:1) 1000",
        "run (threading.py:1);_watch (/gcs/diagnostics/watchdog.py:33) 1000",
    ]

    assert count_samples("\n".join(stacks)) == {False: 90, True: 7}


def test_a_scenario_is_sampled_to_its_end():
    assert sample("kv", 0.2).total() > 0
