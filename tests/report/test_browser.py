import csv
import html
import re
import shutil
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from akpca import KernelPCAMonitor
from akpca._cli import main
from akpca.metrics import backtest
from akpca.report import Report
from benchmarks.operations import history
from tests.browsers import (
    DESK,
    PHONE,
    assert_accessible,
    assert_fits,
    go_back,
    in_both_browsers,
    on_every_screen,
    require,
    tab_to,
)

pytestmark = pytest.mark.filterwarnings("ignore:A lasting alarm")

KINDS = "alarm", "escalation", "sensor", "pause", "found", "missed"


@pytest.fixture
def show(open_page, tmp_path):
    """Opens a report, or with None the one that was written last."""
    path = tmp_path / "report.html"

    def show(report, address="", device=DESK, **options):
        if report:
            report.write(path, **options)
        page = open_page(path.as_uri() + address, device)
        if device.get("java_script_enabled", True):
            page.wait_for_selector("body[data-ready]")
        return page

    return show


@pytest.fixture
def monitor_command(tmp_path, monkeypatch):
    def run(frame, *flags):
        monkeypatch.chdir(tmp_path)
        frame.to_csv("north_pump.csv")
        flags = "north_pump.csv", "--report", "report.html", "-o", "out.csv", *flags
        monkeypatch.setattr(sys, "argv", ["akpca", "monitor", *flags])
        with pytest.raises(SystemExit):
            main()

    return run


def in_view(page):
    return [pd.Timestamp(page.input_value(field)) for field in ("#from", "#to")]


def charted(page):
    return page.locator("figcaption b").all_text_contents()[1:-1]


def listed(page):
    return [int(text[1:]) for text in page.locator("#events tbody a").all_text_contents()]


def wait_for_view(page, view):
    for field, time in zip(("#from", "#to"), view, strict=True):
        expect(page.locator(field)).to_have_value(f"{time:%Y-%m-%dT%H:%M}")


@pytest.fixture
def saved_events(download):
    def save(page):
        return list(csv.DictReader(download(page, page.locator("#save").click).splitlines()))

    return save


def spot(page, share, chart="figure > svg"):
    """By default in the index's chart."""
    chart = page.locator(chart).first
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    return box["x"] + 58 + share * (box["width"] - 66), box["y"] + box["height"] / 2


def tick_edges(page):
    ticks = page.locator(".ruler").last.locator("text")
    return ticks.evaluate_all("all => all.map(t => t.getBBox()).map(b => [b.x, b.x + b.width])")


def test_the_verdict_needs_no_script(show, pump):
    page = show(pump.report, device=DESK | {"java_script_enabled": False})
    expect(page.locator("#verdict")).to_contain_text("at the peak: bearing temperature")
    expect(page.locator("#viewer")).to_be_hidden()


@in_both_browsers
def test_zooming_reading_and_picking_by_mouse(show, pump):
    page, times = show(pump.report, backtest=pump.backtest), pump.frame.index
    assert in_view(page) == [times[0], times[-1]]
    assert {"flow (m³/h)", "bearing temperature (°C)"} <= set(charted(page))
    assert all(page.locator(f".lane .{kind}").first.get_attribute("d") for kind in KINDS)
    assert "no rows" in page.locator("figure").first.text_content()

    page.mouse.move(*spot(page, 0.1))
    page.mouse.down()
    page.mouse.move(*spot(page, 0.2), steps=3)
    page.mouse.up()
    start, end = in_view(page)
    assert times[100] < start < times[200] < times[260] < end < times[400]
    page.mouse.move(*spot(page, (times[230] - start) / (end - start)))
    moment = pd.Timestamp(page.text_content("#moment"))
    assert abs(moment - times[230]) <= pd.Timedelta("10min")
    readout = page.locator("figure", has_text="bearing").locator(".readout").text_content()
    actual, expected = map(float, re.fullmatch(r"(\S+), expected (\S+)", readout).groups())
    assert actual == pytest.approx(pump.frame.loc[moment].iloc[6], abs=0.01)
    assert expected == pytest.approx(actual - 50, abs=2)

    page.click("#show-all")
    page.mouse.click(*spot(page, 0.97))
    expect(page.locator("#card-title")).to_contain_text("Escalation")
    assert page.url.endswith(f"#event-{pump.event_at(1150, 'escalation').id}")
    page.click(".incidents tr:has-text('Missed') a")
    expect(page.locator("#card")).to_be_hidden()
    assert times[600] < in_view(page)[0] < times[700] < times[720] < in_view(page)[1] < times[800]
    page.fill("#from", "2025-03-15T12:00")
    page.fill("#to", "2025-03-15T18:00")
    expect(page.locator(".ruler").last).to_contain_text("15:00")
    assert_accessible(page)


def test_the_keyboard_alone_does_it_and_is_never_trapped(show, pump):
    page, dead = show(pump.report), pump.event_at(450, "sensor")
    page.evaluate(
        "addEventListener('keydown', (press) => { window.taken = press.defaultPrevented })"
    )
    link = page.locator(f"#events a[href='#event-{dead.id}']")
    tab_to(page, link)
    for keys in "Control+c", "Control+f", "Control+p", "Tab", "Shift+Tab":
        page.keyboard.press(keys)
        assert page.evaluate("window.taken") is False
    page.keyboard.press("Enter")
    expect(page.locator("#card-title")).to_be_focused()
    expect(page.locator("#card")).to_contain_text("vibration (mm/s) is dead")
    for key in "Tab", "Tab", "Enter", "Tab", "Enter":
        page.keyboard.press(key)
    assert page.evaluate("getSelection().toString()") == f"monitor.mark({dead.id}, 'normal')"
    page.focus("#charts")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#spoken")).to_contain_text("vibration (mm/s): no value, expected")
    page.press("#to-list", "Enter")
    expect(link).to_be_focused()


@on_every_screen
def test_from_the_verdict_to_a_saved_list_by_keyboard(show, pump, download, device):
    def use(selector, key="Enter"):
        tab_to(page, page.locator(selector).first)
        page.keyboard.press(key)

    page, worst = show(pump.report, device=device, backtest=pump.backtest), pump.event_at(205)
    use("#verdict a")
    expect(page.locator("#card-title")).to_be_focused()
    expect(page.locator("#card-title")).to_contain_text(f"Event {worst.id}")
    use("#answers summary")
    use("#mark-fault button")
    assert page.evaluate("getSelection().toString()") == f"monitor.mark({worst.id}, 'fault')"
    start, end = in_view(page)
    use("#zoom-in")
    assert start < in_view(page)[0] < in_view(page)[1] < end
    use("#charts", "ArrowRight")
    expect(page.locator("#spoken")).to_contain_text("bearing temperature (°C): ")
    tab_to(page, page.locator("#sensor-query"))
    page.keyboard.type("vibr\n")
    assert "vibration (mm/s)" in charted(page)
    tab_to(page, page.locator("#event-query"))
    page.keyboard.type("bearing")
    saved = list(csv.DictReader(download(page, lambda: use("#save")).splitlines()))
    assert [int(event["id"]) for event in saved] == listed(page)
    assert (str(worst.id), pump.names[6]) in [(event["id"], event["sensor"]) for event in saved]
    assert_fits(page)
    assert_accessible(page)
    use(".incidents tr:has-text('Missed') a")
    expect(page.locator("#charts")).to_be_focused()


@in_both_browsers
def test_the_worst_alarm_is_shown_though_it_got_no_alert(show, unannounced):
    report, largest = unannounced
    page = show(report)
    expect(page.locator("#card-title")).to_have_text(f"Event {largest.id} Alarm, no alert")
    expect(page.locator("#faint")).not_to_be_checked()
    assert largest.id in listed(page)


@in_both_browsers
def test_a_click_picks_what_is_under_the_pointer_and_never_zooms_out(show, plant):
    rows, monitor = plant.rows.copy(), plant.monitor()
    rows[312:, 3] = np.nan
    report = Report(monitor)
    report.add(rows, monitor.track(rows))
    dead = next(e for e in monitor.events_ if e.kind == "sensor" and e.end == 999)
    alarm = next(e for e in monitor.events_ if e.kind == "alarm" and e.start == 300)
    page = show(report, f"#event-{dead.id}~290~390")
    page.mouse.click(*spot(page, 0.4))
    expect(page.locator("#card-title")).to_contain_text(f"Event {alarm.id}")
    assert page.url.endswith(f"#event-{alarm.id}~290~390")
    page.mouse.click(*spot(page, 0.95))
    expect(page.locator("#moment")).to_have_text("row 385")
    assert page.url.endswith(f"#event-{alarm.id}~290~390")
    page.mouse.click(*spot(page, 0.4, "[data-lane=sensors]"))
    expect(page.locator("#card-title")).to_contain_text(f"Event {dead.id}")
    assert page.url.endswith("~290~390")


@in_both_browsers
def test_typed_dates_hold_and_back_undoes_each_zoom(show, pump):
    page = show(pump.report)
    views = [in_view(page)]
    for control in "#zoom-in", "#earlier":
        page.click(control)
        views.append(in_view(page))
    page.fill("#from", "2025-03-15T12:00")
    expect(page.locator("#date-problem")).to_have_text("The end must be after the start.")
    page.focus("#to")
    page.set_viewport_size({"width": 1100, "height": 500})  # as a phone's keyboard does
    # The first end, passed on the way to the second, is too near for a view.
    for end in "2025-03-15T12:01", "2025-03-15T18:00":
        page.fill("#to", end)
    assert in_view(page) == [pd.Timestamp("2025-03-15 12:00"), pd.Timestamp("2025-03-15 18:00")]
    expect(page.locator(".ruler").last).to_contain_text("15:00")
    for view in reversed(views):
        go_back(page)
        wait_for_view(page, view)


@in_both_browsers
@pytest.mark.parametrize("hiding", ["width: 0", "display: none"])
def test_it_draws_when_its_hidden_frame_is_shown(open_page, plant, tmp_path, hiding):
    plant.report().write(path := tmp_path / "report.html")
    source = html.escape(path.read_text("utf-8"))
    frame = f'<iframe style="border: 0; {hiding}" srcdoc="{source}"></iframe>'
    path.write_text(f'<!DOCTYPE html><meta charset="utf-8">{frame}', "utf-8")
    page = open_page(path.as_uri())
    report = page.frame_locator("iframe")
    expect(report.locator("body[data-ready]")).to_be_attached()
    page.locator("iframe").evaluate("frame => { frame.style = 'width: 900px; height: 2000px' }")
    expect(report.locator(".ruler").last).to_contain_text("01.03.2024")
    before = report.locator(".ruler").last.text_content()
    report.locator("#zoom-in").click()
    expect(report.locator(".ruler").last).not_to_have_text(before)


@in_both_browsers
def test_an_incident_shows_its_own_sensors(show, plant):
    """The first is too slight for an alarm, the second is found, the third lies in an alarm."""
    rows, monitor = plant.rows.copy(), plant.monitor()
    rows[400:460, 3] += 1.5
    rows[800:, 1] += 12
    rows[900:960, 0] += 1.5
    report = Report(monitor)
    report.add(rows, monitor.track(rows))
    truth = np.isin(np.arange(1000), np.r_[400:460, 700:720, 900:960])
    page = show(report, backtest=backtest(monitor.events_, truth))
    for outcome, sensor in ("Found", "heat"), ("Missed", "level"), ("Already", "speed"):
        page.click(f".incidents tr:has-text('{outcome}') a")
        expect(page.locator("figcaption b").nth(1)).to_have_text(sensor)
        expect(page.locator("#card")).to_be_visible(visible=outcome == "Found")


@in_both_browsers
def test_each_row_that_a_filter_finds_shows_the_match(show, pump):
    page = show(pump.report)
    page.check("#faint")
    n_added = 0
    for word in "flow", "speed", "vibration", "pressure":
        page.fill("#event-query", word)
        rows = page.locator("#events tbody tr").all_inner_texts()
        assert all(word in row for row in rows)
        n_added += sum("also:" in row for row in rows)
    assert n_added


@in_both_browsers
def test_the_table_sorts_filters_and_saves(show, saved_events, pump):
    page, events = show(pump.report), pump.monitor.events_
    alerted = [event for event in events if event.announced_at is not None]
    assert listed(page) == [e.id for e in sorted(alerted, key=lambda event: -event.start)]
    page.check("#faint")
    assert len(alerted) < len(listed(page)) == len(events)
    page.click("th button[value=peak]")
    assert listed(page)[0] == pump.event_at(205).id
    page.select_option("#kind", "sensor")
    page.fill("#event-query", "VIBRATION")
    assert listed(page) == [pump.event_at(450, "sensor").id]
    [saved] = saved_events(page)
    assert (saved["asset"], saved["sensor"]) == ("Fault monitoring", "vibration (mm/s)")
    assert saved["start"] == str(pump.frame.index[400])
    assert (int(saved["rows"]), float(saved["seconds"])) == (100, 100 * 600)

    faint = next(event for event in events if event not in alerted)
    page = show(None, f"#event-{faint.id}")
    expect(page.locator("#events [aria-current=true]")).to_contain_text("Alarm, no alert")
    assert in_view(page)[0] < faint.start_time < in_view(page)[1]


@in_both_browsers
def test_severity_recurrence_and_inputs_are_shown(show, driven):
    monitor, report, _ = driven
    event = max(monitor.events_, key=lambda event: event.recurrences)
    page = show(report, f"#event-{event.id}")
    for part in "#facts", "#events [aria-current=true]":
        expect(page.locator(f"{part} .severity")).to_have_text(event.severity)
        expect(page.locator(part)).to_contain_text(f"{event.recurrences} times")
    page.click("#offers button:has-text('speed (input)')")
    page.focus("#charts")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#spoken")).to_contain_text(re.compile(r"Input: speed: 1[24][05]0(?!,)"))
    assert_accessible(page)


def test_on_a_phone_it_fits_and_a_swipe_scrolls(show, pump):
    page = show(pump.report, device=PHONE, backtest=pump.backtest)
    assert_fits(page)
    for _ in range(4):
        edges = tick_edges(page)
        assert edges
        assert all(a < b for a, b in pairwise([0, *np.ravel(edges), 360]))
        page.tap("#zoom-in")
    (x, y), before = spot(page, 0.5), in_view(page)
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    scrolled, session = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for kind, lift in ("Start", 0), ("Move", 40), ("Move", 80), ("Move", 120), ("End", None):
        touches = [] if lift is None else [{"x": x + lift / 4, "y": y - lift}]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    expect(page.locator("html")).not_to_have_js_property("scrollTop", scrolled)
    assert in_view(page) == before
    assert_accessible(page)


def test_paper_gets_whole_charts_and_all_events(show, scripted, tmp_path):
    require(shutil.which("pdftotext"), "no pdftotext on PATH")
    rows = np.full((6000, 2), 0.5)
    rows[99::100, 0] = 2
    page = show(scripted(rows, labels=pd.date_range("2024-01-01", periods=6000, freq="138s")))
    page.check("#faint")
    assert len(listed(page)) == 25
    page.pdf(path=tmp_path / "page.pdf", prefer_css_page_size=True)
    text = subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True)
    assert set(re.findall(r"#(\d+)", text)) == set(map(str, range(99, 6000, 100)))
    assert "2024-01-10" in re.findall(r"^2024-01-\d\d$", text.partition("What moved")[0], re.M)


@in_both_browsers
def test_users_text_stays_text(show, saved_events, plant_named):
    name, title = "=<b>a</b>&lt;%{x}$y$</script>'\"", "</title><i>t</i><!--<script>{{7}}" + "w" * 80
    plant = plant_named(["<i>s</i>", name, "<a href='#'>h</a>", "level"])
    labels = [f"<i>{row}</i>&amp;" for row in range(1000)]
    page = show(plant.report(labels=labels, title=title), device=PHONE)
    assert page.title() == page.text_content("h1") == title
    for part in "#verdict", "#events", ".pair", "#card", "#offers", "#charts":
        assert name in page.text_content(part)
    assert labels[300] in page.text_content("#card")
    assert set(page.locator(".ruler text").all_text_contents()) < set(labels)
    assert page.locator("i, a:not([href^='#event'])").count() == 0
    assert_fits(page)
    assert saved_events(page)[-1]["moved_first"].startswith(f"'{name} read")


@in_both_browsers
def test_no_saved_cell_is_a_formula_however_a_spreadsheet_splits_it(show, download, plant_named):
    plant = plant_named(["speed", "a;=1+1;\t@b", ' "-2', "level"])
    page = show(plant.report(title="+SUM(A1)\n=A2"))
    lines = download(page, page.locator("#save").click).splitlines()
    assert "1+1" in "".join(lines)
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(lines, delimiter=delimiter) for cell in row]
        assert [cell for cell in cells if re.match(r'[\s"]*[-=+@]', cell)] == []


@in_both_browsers
def test_one_of_500_sensors_is_found_by_typing(show, rng):
    rows = rng.normal(size=(80, 500))
    monitor = KernelPCAMonitor(lags=0).fit(rows[:60])
    report = Report(monitor)
    report.add(rows[60:], monitor.track(rows[60:]))
    page = show(report)
    expect(page.locator("#more-sensors")).to_contain_text("488 more")
    page.fill("#sensor-query", "X43")
    expect(page.locator("#offers button")).to_have_count(11)
    page.keyboard.press("Enter")
    page.click("#offers button:text('x437')")
    assert charted(page)[-2:] == ["x43", "x437"]
    page.click("[aria-label='Hide x43']")
    assert "x43" not in charted(page)


@in_both_browsers
def test_a_million_rows_and_ten_thousand_events(show, million):
    rows, report = million
    highest = int(rows[:, 0].argmax())
    page = show(report, f"#event-{highest}")
    expect(page.locator("#card")).to_contain_text(f"row {highest}")
    expect(page.locator("#event-count")).to_have_text("25 of 10,000 shown.")
    page.mouse.move(*spot(page, 0.5))
    expect(page.locator("#moment")).to_have_text(f"row {highest}")
    assert page.locator(".readout").first.text_content() == "1B times the limit"
    page.click("#show-all")
    for chart in page.locator("figure").first, page.locator("figure").last:
        assert chart.locator(".actual").evaluate("line => line.getBBox().y") == pytest.approx(7)


@in_both_browsers
def test_a_stopped_machine_its_units_and_the_command_that_marks_its_event(show, monitor_command):
    frame = history(900, n_sensors=3).assign(speed=1.0)
    frame.loc[frame.index[[*range(400, 472), *range(880, 900)]], "speed"] = 0
    frame["s0"] = frame["s0"].astype(str) + " bar"
    flags = "--running", "speed > 0", "--ignore", "speed", "--state", "my pump"
    monitor_command(frame, "--train", "300", *flags)
    page = show(None)
    expect(page.locator("#verdict")).to_contain_text("stopped 2 times, for 7 h 40 min in all")
    expect(page.locator("#verdict")).to_contain_text("has been stopped since 2024-01-04 01:15:00")
    assert "stopped" in page.locator("figure").first.text_content()
    assert page.title() == "Condition report: north pump"
    assert "akpca mark" not in page.inner_text("body")
    page.click("#answers summary")
    assert "akpca mark" in page.inner_text("body")
    assert re.fullmatch(r"akpca mark 'my pump' \d+ normal", page.text_content("#mark-normal code"))
    page.fill("#sensor-query", "s0")
    page.keyboard.press("Enter")
    assert "s0 (bar)" in charted(page)


@pytest.mark.parametrize("device", [DESK, PHONE], ids=["desk", "phone"])
@in_both_browsers
def test_a_fleet_is_ranked_first_and_each_asset_has_its_charts(
    show, saved_events, monitor_command, device
):
    sizes = {"quiet": 560, "<b>": 700, "broken": 10}
    parts = [history(n_rows, n_sensors=3).assign(pump=name) for name, n_rows in sizes.items()]
    monitor_command(pd.concat(parts), "--by", "pump", "--jobs", "1", "--state", "fleet")
    page = show(None, device=device)
    assert page.locator("#fleet tbody th").all_text_contents() == ["broken", "<b>", "quiet"]
    expect(page.locator(".chapter:visible")).to_contain_text("needs 20 training rows")
    page.click("#fleet a[href='#asset-2']")
    page.click("#asset-2 .verdict a")
    expect(page).to_have_url(re.compile(r"#asset-2-event-\d+$"))
    expect(page.locator("#mark-fault code")).to_contain_text("--asset=<b>'")
    assert {event["asset"] for event in saved_events(page)} == {"<b>"}
    assert_accessible(page)
    assert_fits(page)
    page.click("#fleet a[href='#asset-3']")
    expect(page.locator("#card")).to_be_hidden()
    assert in_view(page)[1] == parts[0].index[-1]
    go_back(page)
    expect(page.locator("#card")).to_be_visible()


@in_both_browsers
def test_a_resumed_run_of_one_sensor_that_is_rebaselined(show, rng):
    rows = rng.normal(size=(200, 1))
    rows[110:] += 20
    monitor = KernelPCAMonitor(rebaseline_after=50, n_components=1, limit=10).fit(rows[:100])
    monitor.track(rows[100:120])
    report = Report(monitor)
    report.add(rows[120:], monitor.track(rows[120:]))
    page = show(report)
    expect(page.locator("#card")).to_contain_text("before this report")
    expect(page.locator(".rebaselines")).to_contain_text("row 59")
    assert listed(page) == [0]


@in_both_browsers
def test_a_single_empty_row(show, plant):
    page = show(plant.report([500, 501]))
    expect(page.locator("#verdict")).to_contain_text("Every row was empty")
    assert page.locator(".ruler").last.text_content() == plant.labels[500].replace(" ", "")
