import subprocess
import sys

from benchmarks.harness.bench import fleet_set_pace, percentile_ms
from benchmarks.harness.meter import TreeMeter
from benchmarks.sizes import MIB

SPIKE = "spike = b'x' * (200 << 20); del spike; print(flush=True); input()"
PARENT = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {SPIKE!r}])"


def test_the_peak_holds_a_childs_spike_that_no_sample_saw():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT], **pipes) as parent:
        parent.stdout.readline()
        meter = TreeMeter(parent.pid)
        rss_bytes, cpu_s = meter.rss_bytes(), meter.cpu_s()
        parent.communicate(b"\n")

    assert 0 < rss_bytes < 100 * MIB
    assert meter.peak_rss_bytes > 200 * MIB
    assert meter.cpu_s() >= cpu_s > 0


def test_percentiles_are_nearest_rank():
    latencies_s = [n / 1000 for n in range(100, 0, -1)]
    assert (percentile_ms(latencies_s, 0.5), percentile_ms(latencies_s, 0.99)) == (50, 99)


def test_the_fleet_sets_the_pace_only_when_it_never_waits_for_the_server():
    assert fleet_set_pace(fleet_busy=0.95, fleet_waiting=0, server_busy=1.0)
    assert fleet_set_pace(fleet_busy=0.6, fleet_waiting=0.4, server_busy=0.3)
    assert not fleet_set_pace(fleet_busy=0.6, fleet_waiting=0.4, server_busy=1.2)
    assert not fleet_set_pace(fleet_busy=0.5, fleet_waiting=0, server_busy=0.3)
