import re

from benchmarks.report import html, tables
from benchmarks.results import RAY
from tests.benchmarks.samples import failed_run, results_of, run_of


def test_ratios_are_of_medians():
    results = results_of(run_of(50, 5), run_of(60, 5), run_of(400, 5), run_of(200, 20, RAY))
    assert tables.ratios(results).rows == [["kv", "0.30", "0.30", "0.25", "1.00"]]


def test_one_run_over_budget_marks_the_scenario():
    results = results_of(*(run_of(peak, budget_mib=100) for peak in (90, 101, 90)))

    assert tables.summary(results).rows[0][2] == "OVER BUDGET"
    assert tables.problems(results) == [
        "kv broke its budget of 100.0 MiB with a peak of 101.0 MiB."
    ]


def test_the_page_draws_both_servers_and_loads_nothing(tmp_path):
    results = results_of(run_of(50, budget_mib=60), run_of(200, server=RAY))
    page = html.write(results, None, tmp_path).read_text()

    lines = dict(re.findall(r'<polyline class="(.*?)" points="(.*?)"', page))
    assert lines == {"lean-gcs": "0.0,192.5 840.0,165.0", "ray": "0.0,110.0 840.0,0.0"}
    assert not re.search(r"https?:|<script|<link|src=", page)


def test_a_failure_is_shown_escaped(tmp_path):
    page = html.write(results_of(failed_run("in <module>")), None, tmp_path).read_text()
    assert "kv failed on lean-gcs: in &lt;module&gt;" in page
