"""Profiles of our server. Each tool gets a run of its own, so that it taints no figure."""

import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import memray

from benchmarks.harness.isolation import run_isolated
from benchmarks.harness.spec import RunSpec
from benchmarks.results import Profile, Site
from benchmarks.sizes import mib

_SITE_BYTES_MIN = 16 << 10
_NAMELESS = {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>", "<lambda>"}
_MEMRAY = [sys.executable, "-m", "memray"]


def profile(spec: RunSpec, results_dir: Path) -> Profile:
    directory = results_dir / "profiles" / spec.scenario
    directory.mkdir(parents=True, exist_ok=True)
    found = Profile()
    files = {
        "Memory flame graph": directory / "memory.html",
        "Allocation sites": directory / "sites.txt",
        "CPU flame graph": directory / "cpu.svg",
    }
    memory_graph, site_table, cpu_graph = files.values()
    capture = directory / "memray.bin"
    for stale in (capture, *files.values()):
        stale.unlink(missing_ok=True)

    tracker = [sys.executable, "-P", str(Path(__file__).with_name("under_memray.py"))]
    found.errors += _run_under("memray", [*tracker, str(capture)], spec)
    try:
        found.sites = allocation_sites(capture, spec.source_tree)
        site_table.write_text(format_sites(found.sites))
        render = [*_MEMRAY, "flamegraph", "--no-web", "-o", str(memory_graph), str(capture)]
        subprocess.run(render, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        found.errors.append(f"memray left no usable capture: {error}")

    py_spy = [str(Path(sys.executable).with_name("py-spy")), "record", "--native", "--rate", "49"]
    found.errors += _run_under(
        "py-spy", [*py_spy, "-o", str(cpu_graph), "--", sys.executable], spec
    )
    if not cpu_graph.exists():
        found.errors.append("py-spy wrote no flame graph")

    found.files = {
        title: str(path.relative_to(results_dir)) for title, path in files.items() if path.exists()
    }
    return found


def _run_under(tool: str, command: list[str], spec: RunSpec) -> list[str]:
    label = f"{spec.scenario} under {tool}"
    print(label, file=sys.stderr)
    run = run_isolated(spec.model_copy(update={"profiler": command, "label": label}))
    return [f"The run under {tool} failed: {run.error}"] if run.error else []


def allocation_sites(capture: Path, source_tree: Path) -> list[Site]:
    sizes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    with memray.FileReader(capture) as reader:
        for record in reader.get_high_watermark_allocation_records():
            location = site_of(record.stack_trace(), source_tree)
            sizes[location] += record.size
            counts[location] += record.n_allocations
    return [
        Site(location=location, size_bytes=size, allocations=counts[location])
        for location, size in sizes.most_common()
        if size >= _SITE_BYTES_MIN
    ]


def site_of(stack: Iterable[tuple[str, str, int]], source_tree: Path) -> str:
    """The innermost function of ours. Line numbers are left out, to match across revisions."""
    fallback = "(native threads)"
    for function, file, _ in stack:
        if file.startswith("<frozen importlib"):
            return "(imports)"
        if function not in _NAMELESS and Path(file).is_relative_to(source_tree / "gcs"):
            return f"{Path(file).relative_to(source_tree)}:{function}"
        fallback = "(other Python code)"
    return fallback


def format_sites(sites: list[Site]) -> str:
    lines = [f"{'MiB':>10} {'Allocations':>12}  Site, at the heap's peak"]
    lines += [f"{mib(s.size_bytes):>10} {s.allocations:>12,}  {s.location}" for s in sites]
    return "\n".join(lines) + "\n"


def growth(before: list[Site], after: list[Site]) -> list[tuple[str, int]]:
    """The sites that grew, with their growth in bytes, largest first."""
    earlier = {site.location: site.size_bytes for site in before}
    grown = Counter({s.location: s.size_bytes - earlier.get(s.location, 0) for s in after})
    return [(location, size) for location, size in grown.most_common() if size >= _SITE_BYTES_MIN]
