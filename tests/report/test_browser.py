"""The report in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.conftest import require
from tests.monitoring.portfolios import portfolio
from tests.report.reading import HOSTILE, hostile_frame

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
WIDTHS = [320, 390, 1280]
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--allow-file-access-from-files", "--dump-dom"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]

# The report runs no script, so a page beside it frames it at each width and takes the measures.
HARNESS = """<meta charset="utf-8">{frames}<pre id="found"></pre><script>
onload = () => found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(
  ({{contentDocument: page, contentWindow: view}}) => ({{
    first: page.querySelector("img").getBoundingClientRect().top,
    unfolded: [...page.querySelectorAll("details")].map(part => part.open = true).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pictures: [...page.images].map(i => [i.naturalWidth, i.getBoundingClientRect().width]),
    foreign: page.querySelectorAll("script, b, [onerror]").length,
    requests: view.performance.getEntriesByType("resource").map(entry => entry.name),
    title: page.title,
    names: [...page.querySelectorAll("#features th")].map(cell => cell.textContent),
  }})))
</script>"""


def measured(page):
    require(BROWSER, "chromium, to open the report")
    frames = "".join(
        f'<iframe src="{page.name}" width="{w}" height="800"></iframe>' for w in WIDTHS
    )
    harness = page.with_name("harness.html")
    harness.write_text(HARNESS.format(frames=frames))
    command = [BROWSER, *FLAGS, f"--user-data-dir={page.with_name('profile')}", harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    found = json.loads(html.unescape(re.search('<pre id="found">(.*?)</pre>', dom)[1]))
    return dict(zip(WIDTHS, found, strict=True))


@pytest.fixture(scope="module")
def measures(report):
    command = "evaluate --target y --positive <b>bad</b> --bootstrap 50"
    return measured(report(hostile_frame(), command))


@pytest.fixture(scope="module")
def monitoring_page(report):
    frame = portfolio(0, 500, 12, shift={11: 1})
    frame["grade"] = frame["grade"].map(dict(zip("ABCDEF", [*HOSTILE, "F"], strict=True)))
    options = "--score score,rival --period period --probability probability --grade grade"
    return report(frame, f"monitor --target y {options}")


@pytest.mark.parametrize("width", WIDTHS)
def test_the_page_does_not_scroll_sideways(measures, width):
    assert measures[width]["overflow"] == 0


@pytest.mark.parametrize("width", WIDTHS)
def test_every_picture_loads_and_is_large_enough_to_read(measures, width):
    pictures = measures[width]["pictures"]
    assert len(pictures) == 10
    assert all(natural > 0 and 250 < shown < width for natural, shown in pictures)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_curve_starts_on_the_first_screen(measures, width):
    assert measures[width]["first"] < 500


def test_hostile_names_are_only_text(measures):
    found = measures[WIDTHS[0]]
    assert set(HOSTILE[:4]) <= set(found["names"])
    assert (found["foreign"], found["requests"]) == (0, [])
    assert found["title"].endswith("gpudisc report")


def test_the_monitoring_page_fits_every_width_and_loads_nothing(monitoring_page):
    for width, found in measured(monitoring_page).items():
        assert (found["overflow"], found["foreign"], found["requests"]) == (0, 0, [])
        assert len(found["pictures"]) == 6
        assert all(natural > 0 and 250 < shown < width for natural, shown in found["pictures"])
