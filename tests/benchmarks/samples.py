"""Made-up results, for the code that only reads them."""

from benchmarks.results import OURS, Figures, Profile, Results, Run, Site
from benchmarks.sizes import MIB


def run_of(peak_mib, cpu_s=10.0, server=OURS, budget_mib=None):
    peak = peak_mib * MIB
    figures = Figures(
        peak_rss_bytes=peak,
        start_rss_bytes=peak // 2,
        rest_rss_bytes=peak,
        startup_s=0.5,
        seconds=2,
        server_cpu_s=cpu_s,
        disk_bytes=0,
        store_bytes=0,
        calls=1,
        retried_calls=0,
        phases=[],
        facts={},
        status={},
        rss_timeline=[(0, peak // 2), (2, peak)],
    )
    budget = budget_mib and budget_mib * MIB
    return Run(scenario="kv", server=server, figures=figures, budget_bytes=budget)


def failed_run(error="it crashed"):
    return Run(scenario="kv", server=OURS, error=error)


def results_of(*runs, scale=1.0, sites_mib=None):
    results = Results(
        started="today", revision="abc", scale=scale, machine={}, settings={}, runs=list(runs)
    )
    if sites_mib:
        sites = [Site(location=k, size_bytes=v * MIB, allocations=1) for k, v in sites_mib.items()]
        results.profiles["kv"] = Profile(sites=sites)
    return results
