"""The manual keeps up with the code."""

import re
import runpy

from tests.wire.server import REPOSITORY

ARCHITECTURE = (REPOSITORY / "docs/architecture.md").read_text()


def test_the_state_diagrams_show_the_legal_moves():
    redraw = runpy.run_path(REPOSITORY / "docs/draw_states.py")["redraw"]
    assert redraw(ARCHITECTURE) == ARCHITECTURE, "Run `make docs`"
    assert "DEAD --> RESTARTING" in ARCHITECTURE


def test_the_table_of_metrics_is_current():
    page = (REPOSITORY / "docs/metrics.md").read_text()
    relist = runpy.run_path(REPOSITORY / "docs/list_metrics.py")["relist"]
    assert relist(page) == page, "Run `make docs`"


def test_the_alerts_use_listed_metrics_and_lead_to_the_runbook():
    rules = (REPOSITORY / "deploy/prometheus/alerts.yaml").read_text()
    listed = re.findall(r"`(lean_gcs_\w+)`", (REPOSITORY / "docs/metrics.md").read_text())
    pages = re.findall(r"runbook: (\S+)", rules)
    assert {name.removesuffix("_sum") for name in re.findall(r"lean_gcs_\w+", rules)} <= set(listed)
    assert len(pages) == rules.count("- alert:")
    assert set(pages) <= anchors(REPOSITORY / "docs/runbook.md")


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", ARCHITECTURE)
    roots = (REPOSITORY, REPOSITORY / "gcs", REPOSITORY / "gcs/cluster")
    assert len(paths) > 50
    assert not [path for path in paths if not any((root / path).exists() for root in roots)]


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text().lower())
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}
