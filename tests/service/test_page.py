"""The page, in real browsers and against the real service."""

import io
import itertools
import re
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browsers import (
    DESK,
    assert_accessible,
    assert_fits,
    go_back,
    in_both_browsers,
    on_every_screen,
    on_screens,
    tab_to,
)
from tests.service.rows import faulty_rows, time_of
from tests.service.running import path_of

ODD_TEXTS = "../x", "<b>", "=1+1", "a'b", "CON", "<img src=x> &amp; 100% #?"
ZONE = "+02:00"
SECOND_FAULT = 1000
NUMBERS = itertools.count()


def pump_rows(stop, start=0):
    """The bearing is 5 too warm from row 700 to 760, and again from row 1,000 on."""
    rows = faulty_rows(1100)[start:stop]
    for number, row in enumerate(rows, start):
        row["time"] += ZONE
        row["bearing"] += 5 * (number >= SECOND_FAULT)
    return rows


def shown_time(row):
    return time_of(row)[:16].replace("T", " ")


@pytest.fixture(scope="module")
def service(start_shared_service):
    return start_shared_service()


@pytest.fixture
def pump(service):
    """The name of a new asset, whose second fault goes on."""
    name = f"pump-{next(NUMBERS)}"
    service.feed(name, pump_rows(1040))
    return name


def address_of(service, **place):
    return f"{service.url}/?{urlencode(place)}"


@pytest.fixture
def visit(open_page):
    def visit(service, device=DESK, options=None, **place):
        page = open_page(address_of(service, token=service.token, **place), device, **options or {})
        page.wait_for_selector("body[data-ready]")
        return page

    return visit


def forgive_failed_requests(page_problems):
    """Chromium logs each request that fails, even if the page deals with it."""
    page_problems[:] = [each for each in page_problems if "Failed to load resource" not in each]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    """By the keyboard alone."""
    tab_to(page, button(page, name))
    page.keyboard.press("Enter")


def in_view(page):
    return [page.input_value(field).replace("T", " ") for field in ("#from", "#to")]


def expect_view(page, first_row, last_row):
    expect(page.locator("#from")).to_have_value(time_of(first_row)[:16])
    expect(page.locator("#to")).to_have_value(time_of(last_row)[:16])
    expect(page.locator("#charts")).not_to_have_attribute("aria-busy", "true")


def spot(page, share):
    """In the first chart."""
    left, top, width = page.evaluate(
        """() => {
            const chart = document.querySelector("figure > svg");
            chart.scrollIntoView({ block: "center" });
            const { left, top, width } = chart.getBoundingClientRect();
            return [left, top, width];
        }"""
    )
    return left + 58 + share * (width - 66), top + 40


def downloaded(download, page, link):
    return pd.read_csv(io.StringIO(download(page, page.get_by_role("link", name=link).click)))


def alarms_of(service, name):
    """The earliest first."""
    return [event for event in reversed(service.events(name)) if event["kind"] == "alarm"]


@on_every_screen
def test_an_alert_is_understood_and_answered_by_keyboard(
    service, pump, open_page, device, page_problems
):
    earlier, event = alarms_of(service, pump)
    service.answer(pump, "events", earlier["id"], "note", body={"note": "The oil was low."})

    def story():
        return service.get(path_of(pump, "events", event["id"], "story"))

    page = open_page(address_of(service, asset=pump, event=event["id"]), device)
    page.get_by_label("Token").fill("not the token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this service's token")
    assert_accessible(page)
    page.get_by_label("Token").fill(service.token)
    page.keyboard.press("Enter")
    page.wait_for_selector("body[data-ready]")
    assert service.token not in page.url
    forgive_failed_requests(page_problems)

    expect(page.locator("h1")).to_contain_text(f"{pump}: bearing is too high")
    since, how_far, trend = page.locator("#facts dd").all_text_contents()
    assert since.startswith(f"{shown_time(SECOND_FAULT)} For 39 min so far.")
    gap, reading = re.match(r"(\S+) above expected Last read (\S+),", how_far).groups()
    assert float(gap) == pytest.approx(5, abs=0.7)
    assert float(reading) == pytest.approx(pump_rows(1040)[-1]["bearing"], abs=0.05)
    assert trend.startswith("Holding steady")
    expect(page.locator("#advice")).to_contain_text("The oil was low.")
    expect(page.locator("#similar")).to_contain_text(shown_time(700))
    expect(page.locator("figcaption b").first).to_have_text("bearing")
    expect(button(page, "Acknowledge")).to_be_in_viewport()
    assert_accessible(page)
    assert_fits(page)

    press(page, "Acknowledge")
    expect(page.locator("#event-tags")).to_contain_text("Acknowledged")
    expect(page.locator("#advice")).to_be_focused()
    assert story()["acknowledged"]

    press(page, "It is normal")
    press(page, "Mark as normal")
    expect(page.locator("#event-tags")).to_contain_text("Marked as normal")
    assert story()["mark"] == "normal"
    press(page, "Take the mark back")
    expect(button(page, "It is a fault")).to_be_visible()
    assert story()["mark"] is None

    press(page, "It is a fault")
    page.keyboard.type("Worn.")
    press(page, "Mark as a fault")
    expect(page.locator("#event-tags")).to_contain_text("Marked as a fault")
    assert (story()["mark"], story()["note"]) == ("fault", "Worn.")

    press(page, "Snooze")
    page.keyboard.press("ArrowDown")
    press(page, "Start the snooze")
    expect(page.locator("#holds")).to_contain_text(re.compile("another (3 h 5|4 h)"))
    assert service.asset(pump)["snoozed_until"]

    tab_to(page, page.get_by_label("A note"))
    page.keyboard.type("Ordered.")
    press(page, "Add the note")
    expect(page.locator("#event-log blockquote")).to_have_text(["Ordered.", "Worn."])
    expect(page.get_by_label("A note")).to_have_value("")
    button(page, "End the snooze").press("Enter")
    expect(page.locator("#holds")).to_be_empty()
    assert service.asset(pump)["snoozed_until"] is None


@in_both_browsers
def test_any_stretch_is_shown_by_the_plants_clock(service, pump, visit, download):
    page, rows = visit(service, options={"timezone_id": "Asia/Tokyo"}, asset=pump), pump_rows(1040)
    expect(page.locator("#callouts")).to_contain_text(f"too high since {shown_time(SECOND_FAULT)}")
    button(page, "Hour").click()
    expect_view(page, 979, 1040)

    button(page, "Dates and sensors").click()
    page.fill("#from", time_of(600)[:16])
    page.locator("h1").click()
    with page.expect_response(re.compile("/series")):  # an update comes between the two dates
        pass
    page.fill("#to", time_of(800)[:16])
    button(page, "Show").click()
    expect_view(page, 600, 800)
    exported = downloaded(download, page, "Export these rows")
    assert exported["bearing"].tolist() == [row["bearing"] for row in rows[600:801]]

    page.mouse.move(*spot(page, 0.6))
    expect(page.locator("#moment")).to_have_text(f"{shown_time(720)}:00")
    readout = page.locator("figure", has_text="bearing").locator(".readout").text_content()
    actual, expected = map(float, re.fullmatch(r"(\S+), expected (\S+)", readout).groups())
    assert actual == pytest.approx(rows[720]["bearing"], abs=0.01)
    assert expected == pytest.approx(actual - 5, abs=0.7)
    assert all(page.locator(f"#panels .{kind}[d^=M]").count() for kind in ("band", "shade"))
    page.mouse.down()
    page.mouse.move(*spot(page, 0.9), steps=2)
    page.mouse.up()
    start, end = in_view(page)
    assert shown_time(718) < start < shown_time(722) < shown_time(778) < end < shown_time(783)
    go_back(page)
    expect_view(page, 600, 800)

    page.locator("#charts").press("ArrowRight")
    expect(page.locator("#spoken")).to_contain_text("bearing: ")
    button(page, "flow").click()
    expect(page.locator("figure", has_text="flow")).to_have_count(0)
    events = downloaded(download, page, "Export the events")
    assert events["id"].tolist() == [event["id"] for event in service.events(pump)]


@in_both_browsers
def test_updates_keep_the_readers_place(service, pump, visit):
    event = alarms_of(service, pump)[-1]
    page = visit(
        service, {"viewport": {"width": 1280, "height": 500}}, asset=pump, event=event["id"]
    )
    button(page, "Zoom in").click()
    view, note = in_view(page), page.get_by_label("A note")
    note.fill("Half a")
    top = note.bounding_box()["y"]
    assert page.evaluate("scrollY") > 0

    service.feed(pump, pump_rows(1060, 1040))
    expect(page.locator("#facts")).to_contain_text("For 59 min so far")
    page.keyboard.type(" note")
    expect(note).to_have_value("Half a note")
    assert (in_view(page), note.bounding_box()["y"]) == (view, top)
    page.reload()
    expect(note).to_have_value("Half a note")
    expect(page.locator("#from")).to_have_value(view[0].replace(" ", "T"))


@on_screens("chromium-phone")
def test_an_asset_is_found_maintained_and_retrained(service, pump, visit, device, page_problems):
    page = visit(service, device)
    assert_accessible(page)
    assert_fits(page)
    tab_to(page, page.get_by_label("Search the assets"))
    page.keyboard.type(pump)
    page.keyboard.press("Enter")
    page.wait_for_selector("#panels figure")
    expect(page.locator("h1")).to_have_text(f"{pump} Alarm")
    expect(page.locator("#training")).to_contain_text("500 rows")
    assert_accessible(page)
    assert_fits(page)

    def choose(dialog, first_row, last_row):
        page.fill(f"#{dialog} [name=start]", time_of(first_row)[:16])
        page.fill(f"#{dialog} [name=end]", time_of(last_row)[:16])

    press(page, "Plan maintenance")
    choose("maintenance", 1080, 1050)
    press(page, "Save the window")
    expect(page.locator("#maintenance .problem")).to_contain_text("ends no later than it starts")
    forgive_failed_requests(page_problems)
    choose("maintenance", 1050, 1080)
    press(page, "Save the window")
    expect(page.locator("#holds")).to_contain_text(f"{shown_time(1050)} until {shown_time(1080)}")
    assert service.feed(pump, pump_rows(1060, 1040))["rows"]["stopped"] == 10
    press(page, "Remove the window")
    expect(page.locator("#holds")).to_be_empty()

    button(page, "Retrain").press("Enter")
    for stretch, caution in {
        (750, 1010): "holds 2 events",
        (800, 990): "",
        (0, 700): "1 event",
    }.items():
        choose("retrain", *stretch)
        expect(page.locator("#retrain-caution")).to_have_text(re.compile(caution or "^$"))
    assert_accessible(page)
    choose("retrain", 100, 650)
    press(page, "Retrain on this stretch")
    expect(page.locator("#training")).to_contain_text(f"From {shown_time(100)}")
    expect(page.locator("#asset-log li")).to_have_count(3)


def test_a_fault_that_grows_or_spreads_is_not_called_steady_or_over(service, visit):
    rows = pump_rows(1100)
    for age, row in enumerate(rows[SECOND_FAULT:]):
        row["bearing"] += age / 15
        row["flow"] += 10 * (40 <= age < 55)
    service.feed("growing", rows)
    alarm = alarms_of(service, "growing")[-1]
    page = visit(service, asset="growing", event=alarm["id"])
    expect(page.locator("#facts")).to_contain_text(re.compile("Getting worse|Worse than at first"))
    first = alarm["variables"][0]
    began = float(re.search(r"Began (\S+) off", page.text_content("#facts"))[1])
    assert began == pytest.approx(first["actual"] - first["expected"], abs=0.01)
    page.locator("#overlapping").get_by_role("link", name="flow became too high").click()
    expect(page.locator("#facts")).to_contain_text("The alarm goes on")
    expect(page.locator("#overlapping")).to_contain_text("bearing is too high")

    page.locator("#overlapping a").click()
    service.feed(
        "growing", [row | {"time": time_of(1100 + i) + ZONE} for i, row in enumerate(rows[:60])]
    )
    expect(page.locator("#facts")).to_contain_text(re.compile("Ended|Not in the latest rows"))


@in_both_browsers
def test_names_and_notes_stay_text(service, visit):
    name, sensor = " ".join(ODD_TEXTS), "<i>a'b</i>&x=1"
    rows = [{sensor: row.pop("bearing"), **row} for row in pump_rows(740)]
    service.feed(name, rows)
    for text in ODD_TEXTS:
        service.post(text, rows[:20])
    page = visit(service)
    assert set(page.locator("#assets .name").all_text_contents()) >= {name, *ODD_TEXTS}
    page.get_by_role("link", name="../x", exact=True).click()
    expect(page.locator("h1")).to_have_text("../x Training")
    page.locator("#home").click()
    page.get_by_role("link", name=name, exact=True).click()
    page.get_by_role("link", name="Open event").click()
    expect(page.locator("h1")).to_contain_text(f"{name}: {sensor} is too high")
    expect(page.locator("figcaption b").first).to_have_text(sensor)
    page.get_by_label("A note").fill(name)
    button(page, "Add the note").click()
    expect(page.locator("#event-log blockquote")).to_have_text(name)
    assert page.locator("img, i").count() == 0


@in_both_browsers
def test_a_thousand_assets_are_searched_and_the_place_is_kept(service, pump, visit, page_problems):
    model = service.asset(pump)
    calm = model | {"status": "normal", "open_events": [], "severity": None, "unanswered": 0}
    assets = [model] + [calm | {"name": f"fan-{number}"} for number in range(999)]
    page = visit(service, options={"color_scheme": "dark"})
    page.context.route("**/api/assets", lambda route: route.fulfill(json=assets))
    names = page.locator("#assets .name")
    expect(page.locator("#asset-count")).to_have_text("The first 50 of 1,000 assets")
    expect(page.locator("h1")).to_have_text("1 asset needs attention")
    button(page, "Alarm 1").click()
    expect(names).to_have_text([pump])
    assert_accessible(page)
    button(page, "Alarm 1").click()
    page.get_by_label("Search the assets").fill("FAN-99")
    expect(names).to_have_text(["fan-99", *(f"fan-99{digit}" for digit in range(9))])
    page.get_by_label("Search the assets").fill("fan")
    button(page, "Show more").click()
    expect(names.nth(50)).to_be_focused()

    assets.insert(1, assets.pop(61))
    assets.insert(70, assets.pop(52))  # the one with the focus
    expect(names.first).to_have_text("fan-60")
    expect(names.nth(69)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1:visible")).to_have_text("Not found")
    go_back(page)
    expect(names).to_have_count(100)
    expect(names.nth(50)).to_be_in_viewport()
    forgive_failed_requests(page_problems)


@in_both_browsers
def test_it_says_when_a_source_the_service_or_the_session_is_lost(
    start_service, visit, page_problems
):
    service = start_service(
        '[[sources]]\ntype = "sql"\nname = "historian"\nurl = "sqlite:///empty.db"\n'
        'query = "select * from readings where time >= :since"\n'
    )
    page = visit(service)
    expect(page.locator("h1")).to_have_text("No assets yet")
    expect(page.locator("#troubles")).to_contain_text("The source historian is down.")
    assert_accessible(page)
    service.post("fan", faulty_rows(100))
    expect(page.locator("#assets")).to_contain_text("20%")
    page.get_by_role("link", name="fan", exact=True).click()
    expect(page.locator("figure", has_text="bearing").locator(".actual[d^=M]")).to_be_attached()

    service.kill()
    expect(page.locator("#connection")).to_contain_text("The service does not answer.")
    expect(page).to_have_title("Offline")
    button(page, "Plan maintenance").click()
    page.get_by_label("What is planned?").fill("New belt")
    button(page, "Save the window").click()
    expect(page.locator("#maintenance .problem")).to_contain_text("may not have been saved")
    service.start()
    expect(page.locator("#pulse")).to_have_text("Live")
    expect(page.locator("#connection")).to_be_empty()

    page.keyboard.press("Escape")
    page.context.clear_cookies()
    page.get_by_role("link", name="Sign in again").click()
    page.get_by_label("Token").fill(service.token)
    page.keyboard.press("Enter")
    button(page, "Plan maintenance").click()
    expect(page.get_by_label("What is planned?")).to_have_value("New belt")
    forgive_failed_requests(page_problems)
