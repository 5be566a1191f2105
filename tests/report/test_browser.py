import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from akpca import KernelPCAMonitor
from akpca.report import Report

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET.split())


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. The test then fails on any console message, error or request."""
    path, problems = tmp_path / "report.html", []
    page = browser.new_page(offline=True, viewport={"width": 1280, "height": 2000})
    page.set_default_timeout(120_000)
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def show(report):
        report.write(path)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield show
    page.close()
    assert problems == []


def ticks(page, chart):
    """Each tick's row and the text that is drawn for it."""
    return page.locator(f"#{chart} .xtick text").evaluate_all(
        "nodes => nodes.map(node => [node.__data__.x, node.textContent])"
    )


def shown_range(page, chart):
    return page.locator(f"#{chart}").evaluate("chart => chart.layout.xaxis.range")


def spot(page, chart, share):
    box = page.locator(f"#{chart} .nsewdrag").first.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def hover_over_peak(page):
    box = page.locator("#index .point").first.bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*centre, steps=2)
    return centre


def test_zooming_and_choosing_events(show, plant):
    page = show(plant.report())
    page.mouse.move(*spot(page, "index", 0.25))
    page.mouse.down()
    page.mouse.move(*spot(page, "index", 0.4), steps=3)
    page.mouse.up()
    expect(page.locator("#show-all")).to_be_enabled()
    for chart in "index", "drift":
        assert shown_range(page, chart) == pytest.approx([250, 400], abs=3)
        assert len(drawn := ticks(page, chart)) > 5
        assert all(text == plant.labels[row].replace(" ", "") for row, text in drawn)
    page.click("#show-all")
    assert shown_range(page, "drift") == [-0.5, 999.5]

    expect(page.locator("#event-title")).to_have_text(f"Event 1: {plant.labels[300]}")
    page.locator("#events tbody tr", has_text=plant.labels[700]).click()
    expect(page.locator("#event .annotation").nth(2)).to_contain_text("heat")
    centre = hover_over_peak(page)
    expect(page.locator("#index .hovertext")).to_contain_text("01.03.2024 05:")
    page.mouse.click(*centre)
    expect(page.locator("#event .annotation").nth(2)).to_contain_text("flow")
    page.click("#locate")
    assert shown_range(page, "index")[0] == 200
    page.mouse.dblclick(*spot(page, "drift", 0.1))
    expect(page.locator("#show-all")).to_be_disabled()


def test_users_text_stays_text_on_a_narrow_screen(show, plant_named):
    name, title = "<b>a</b>&lt;%{x}$y$</script>'\"", "</title><i>t</i><!--<script>{{7}}" + "w" * 80
    plant = plant_named(["<i>s</i>", name, "<a href='#'>h</a>", "level"])
    labels = [f"<i>{row}</i>&amp;" for row in range(1000)]
    page = show(plant.report(labels=labels, title=title))
    assert page.title() == page.text_content("h1") == title
    assert name in page.text_content("#verdict")
    assert name in page.text_content("#events")
    assert name in page.text_content("details")
    assert name in page.locator("#event .annotation").nth(2).text_content()
    assert page.text_content("#event-title") == f"Event 1: {labels[300]}"
    for chart in "index", "event":
        assert {text == labels[row] for row, text in ticks(page, chart)} == {True}
    page.evaluate("Plotly.Fx.hover('event', [{curveNumber: 1, pointNumber: 0}], 'xy2')")
    expect(page.locator("#event .hovertext")).to_contain_text(f"{labels[200]}{name}: ")
    hover_over_peak(page)
    expect(page.locator("#index .hovertext")).to_contain_text(f"</i>&amp;{name}")
    assert page.locator("i, a").count() == 0

    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("#index .xtick text")).to_have_count(2)
    expect(page.locator("html")).to_have_js_property("scrollWidth", 360)


def test_a_million_rows_and_ten_thousand_events(show, million):
    rows, report = million
    page, highest = show(report), int(rows[:, 0].argmax())
    expect(page.locator("#events tbody tr").first).to_contain_text(f"row {highest}")
    low, high = page.locator("#index").evaluate("chart => chart.layout.yaxis2.range")
    assert low < 0 < 9 < high
    page.select_option("#order", "time")
    page.click("#next")
    expect(page.locator("#page-range")).to_have_text("9 to 16 of 10,000")
    ninth = np.flatnonzero(rows[:, 0] > 1)[8]
    page.locator("#events tbody tr").first.click()
    expect(page.locator("#event-title")).to_have_text(f"Event 9: row {ninth}")
    expect(page.locator("#untraced")).to_be_visible()
    page.click("#locate")
    left, right = shown_range(page, "index")
    assert left < ninth < right < left + 3000
    assert page.locator("#index").evaluate("chart => chart.layout.yaxis2.range")[1] < 2


def test_a_resumed_run_of_one_sensor_that_is_rebaselined(show, rng):
    rows = rng.normal(size=(200, 1))
    rows[110:] += 20
    monitor = KernelPCAMonitor(rebaseline_after=50, n_components=1, limit=10).fit(rows[:100])
    monitor.track(rows[100:120])
    report = Report(monitor)
    report.add(rows[120:], monitor.track(rows[120:]))
    page = show(report)
    expect(page.locator("#event-title")).to_have_text("Event 1: before this report")
    page.locator("#events tbody tr", has_text="Re-baseline").click()
    expect(page.locator("#event-title")).to_have_text("Event 2: row 59")
    expect(page.locator("#event")).to_be_hidden()


def test_a_single_empty_row(show, plant):
    page = show(plant.report([500, 501]))
    expect(page.locator("#verdict")).to_contain_text("Every row was empty")
    assert ticks(page, "index") == [[500, plant.labels[500].replace(" ", "")]]
