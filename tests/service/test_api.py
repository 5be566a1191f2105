"""One service, with an asset for each test."""

import csv
import io
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pandas as pd
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings

from akpca import KernelPCAMonitor, save
from tests.receivers import free_port, program, titles, webhook
from tests.service.rows import SENSORS, essentials, events_of_the_command, faulty_rows, time_of
from tests.service.running import path_of

ROWS = faulty_rows(1700)


@pytest.fixture(scope="module")
def receiver():
    port = free_port()
    with webhook(port) as taken:
        yield port, taken


@pytest.fixture(scope="module")
def service(start_shared_service, receiver, tmp_path_factory):
    frame = pd.DataFrame(ROWS).set_index("time").rename(pd.Timestamp)
    monitor, backtested = KernelPCAMonitor().fit(frame[:500]), tmp_path_factory.mktemp("state")
    monitor.track(frame[500:1000])
    save(monitor, backtested / "pump.npz")
    return start_shared_service(f"""
        events = "events.jsonl"
        [defaults]
        notify = ["json://127.0.0.1:{receiver[0]}"]
        [assets]
        reminded = {{ remind = "10min" }}
        backtested = {{ state = "{backtested / "pump.npz"}" }}
        misconfigured = {{ inputs = ["speed"] }}
        gated = {{ train = "5h", running = "mode = 'on'", every = "2min" }}
        quiet = {{ silent_after = "1s" }}
        zoned = {{ timezone = "Europe/Berlin" }}
        renamed = {{ silent_after = "1s" }}
    """)


@pytest.fixture
def told(receiver):
    return lambda name: [each for each in receiver[1] if each.json["title"].startswith(f"{name}:")]


@pytest.fixture(scope="module")
def expected():
    events = events_of_the_command(ROWS)
    assert [event["variables"][0]["name"] for event in events] == ["bearing", "current", "head"]
    return events


def milliseconds(row):
    return pd.Timestamp(time_of(row)).value // 10**6


def test_rows_give_the_commands_events_however_they_are_split_or_repeated(service, expected):
    random, start, n_repeated = np.random.default_rng(0), 0, 0
    while start < len(ROWS):
        overlap = min(int(random.choice([0, 0, 3])), start)
        stop = start + int(random.choice([1, 7, 150]))
        service.post("split", ROWS[start - overlap : stop])
        start, n_repeated = stop, n_repeated + overlap
    rows = service.feed("split", ROWS)["rows"]
    assert (rows["trained"], rows["scored"], rows["seen"]) == (500, 1200, 1700 + n_repeated)
    assert rows["read"] == 3400 + n_repeated
    assert essentials(service.events("split")) == expected
    lines = map(json.loads, (service.folder / "events.jsonl").read_text().splitlines())
    assert essentials(each for each in lines if each["asset"] == "split") == expected


def test_single_readings_are_joined_into_rows(service, expected):
    readings = [{"time": r["time"], "tag": s, "value": r[s]} for r in ROWS for s in SENSORS]
    for start in range(0, len(readings), 333):
        service.post("long", readings[max(start - 5, 0) : start + 333])
    assert service.settled("long")["rows"]["read"] == 1700
    assert essentials(service.events("long")) == expected


def test_readings_may_come_one_sensor_after_another(service, expected):
    readings = [{"time": r["time"], "tag": s, "value": r[s]} for s in SENSORS for r in ROWS]
    assert service.feed("by sensor", readings)["rows"]["read"] == 1700
    assert essentials(service.events("by sensor")) == expected


def test_the_hour_that_comes_twice_stays_in_order_in_a_given_zone(service):
    times = pd.date_range("2024-10-26 14:00Z", periods=900, freq="min").tz_convert("Europe/Berlin")
    stamps = times.strftime("%Y-%m-%dT%H:%M")
    rows = [row | {"time": stamp} for row, stamp in zip(ROWS, stamps, strict=False)]
    assert service.feed("zoned", rows)["rows"]["scored"] == 400
    export = pd.read_csv(io.StringIO(service.client.get(path_of("zoned", "export")).text))
    assert export["flow"].tolist() == [row["flow"] for row in rows]


def test_a_condition_an_interval_and_a_time_to_train_work_as_in_the_command(service):
    rows = [row | {"mode": "off" if 900 < i < 1000 else "on"} for i, row in enumerate(ROWS)]
    flags = "--train", "5h", "--running", "mode = 'on'", "--every", "2min"
    assert service.feed("gated", rows[:950])["status"] == "stopped"
    service.feed("gated", rows[950:])
    assert essentials(service.events("gated")) == events_of_the_command(rows, *flags) != []


def test_a_new_asset_trains_once_it_has_enough_rows(service):
    service.post("young", ROWS[:100])
    service.post("young", ROWS[50:200])
    asset = service.asset("young")
    assert (asset["status"], asset["training"]) == ("training", 0.4)
    assert (asset["rows"]["trained"], asset["rows"]["seen"]) == (200, 50)
    assert len(service.get(path_of("young", "series"))["times"]) == 200
    assert service.feed("young", ROWS[200:500])["status"] == "normal"
    summary = service.get(path_of("young", "summary"))
    assert summary["trained_on"] == {"start": time_of(0), "end": time_of(499)}
    assert summary["training_report"]


def test_a_young_asset_trains_on_a_chosen_stretch_once_that_is_over(service):
    service.post("chosen", ROWS[:100])
    service.answer("chosen", "retrain", body={"start": time_of(0), "end": time_of(200)})
    service.post("chosen", ROWS[100:101] * 2)
    asset = service.asset("chosen")
    assert (asset["training"], asset["rows"]["read"]) == (None, 102)
    assert service.feed("chosen", ROWS[101:220])["rows"]["scored"] == 20


def test_a_stamp_far_ahead_does_not_keep_an_asset_from_training(service):
    rows = faulty_rows(600)
    service.post("misdated", [*rows[:50], rows[50] | {"time": "2099-01-01T00:00:00"}])
    counts = service.feed("misdated", rows[51:])["rows"]
    assert (counts["trained"], counts["scored"]) == (500, 100)


def test_one_stamp_far_ahead_does_not_keep_an_asset_from_training(service):
    service.post("ahead", [*ROWS[:10], ROWS[10] | {"time": "2099-01-01T00:00:00"}])
    assert service.feed("ahead", ROWS[11:800])["rows"]["scored"] == 300
    assert len(service.events("ahead")) == 1


def test_a_backtested_monitor_goes_on_with_its_events(service, expected):
    assert service.feed("backtested", ROWS[1000:])["rows"]["trained"] == 0
    assert essentials(service.events("backtested")) == expected


def test_an_asset_that_fails_says_why_once_and_harms_no_other(service, told):
    service.post("misconfigured", ROWS[:600])
    service.wait_for(lambda: told("misconfigured"))
    asset = service.asset("misconfigured")
    assert asset["status"] == "failed"
    assert "speed" in asset["words"]
    assert service.feed("neighbour", ROWS[:600])["status"] == "normal"
    assert titles(told("misconfigured")) == ["misconfigured: monitor has failed"]


def test_an_asset_whose_rows_are_of_no_use_is_alerted(service, told):
    rows = [row | {"time": 1.7e9 + i / 100} for i, row in enumerate(ROWS)]
    service.feed("renamed", rows[:520])
    useless = [{"time": rows[520]["time"], "other": 1}]
    failed = "renamed: monitor has failed"
    service.wait_for(lambda: service.post("renamed", useless) and failed in titles(told("renamed")))
    assert "names of its sensors" in service.asset("renamed")["words"]
    service.post("renamed", rows[521:530])
    service.wait_for(lambda: "renamed: monitor works again" in titles(told("renamed")))


def test_an_events_file_that_cannot_be_written_holds_up_nothing_and_loses_no_line(service, told):
    path = service.folder / "events.jsonl"
    path.touch()
    path.rename(service.folder / "aside")
    path.mkdir()
    assert service.feed("unfiled", ROWS[:800])["rows"]["alerts"] == 1
    service.wait_for(lambda: told("unfiled"))
    assert any("cannot be written" in each for each in service.get("/api/site")["warnings"])
    path.rmdir()
    service.wait_for(lambda: path.exists() and path.read_text().count('"unfiled"') == 2)


def test_odd_cells_are_gaps_and_odd_rows_are_counted(service):
    service.feed("odd", ROWS[:520] + ROWS[530:540])
    odd = [
        {"flow": "broken"},
        {"flow": -9999},
        {"flow": str(ROWS[542]["flow"])},
        {"flow": 1e200},
        {"new": 1},
    ]
    rows = [row | cells for row, cells in zip(ROWS[540:], odd, strict=False)]
    service.post("odd", [*rows, {"time": time_of(545), "other": 1}])
    asset = service.feed("odd", ROWS[522:524])
    assert (asset["status"], asset["rows"]["late"], asset["rows"]["rejected"]) == ("normal", 2, 1)
    warnings = " ".join(service.get(path_of("odd", "summary"))["warnings"])
    assert all(words in warnings for words in ("no numbers", "-9999", "'new'", "came late"))
    assert service.feed("odd", [ROWS[546] | dict.fromkeys(SENSORS)])["status"] == "stopped"


def test_a_message_links_to_its_event_and_acknowledging_stops_the_reminders(service, told):
    service.feed("reminded", ROWS[:725])
    (event,) = service.events("reminded")
    service.answer("reminded", "events", event["id"], "acknowledge")
    service.feed("reminded", ROWS[725:900])
    service.wait_for(lambda: "reminded: alarm ended" in titles(told("reminded")))
    assert titles(told("reminded")).count("reminded: alarm goes on") == 2
    link = f"{service.url}/?asset=reminded&event={event['id']}"
    assert all(each.json["message"].endswith(link) for each in told("reminded"))


def test_a_mark_takes_effect_at_once_and_can_be_taken_back(service):
    warm = [row | {"bearing": row["bearing"] + 5} for row in faulty_rows(690, seed=1)]
    later = [row | {"time": time_of(740 + i)} for i, row in enumerate(warm)]
    assert service.feed("marked", ROWS[:740])["status"] == "alarm"
    event = service.events("marked")[0]["id"]
    service.answer("marked", "events", event, "mark", body={"verdict": "normal", "note": "new oil"})
    assert service.asset("marked")["status"] == "normal"
    assert service.feed("marked", later[:200])["rows"]["alerts"] == 1
    (marked,) = service.events("marked")
    assert (marked["mark"], marked["note"], marked["acknowledged"]) == ("normal", "new oil", True)

    service.client.delete(path_of("marked", "events", event, "mark")).raise_for_status()
    assert service.feed("marked", later[200:300])["status"] == "alarm"
    story = service.get(path_of("marked", "events", service.events("marked")[0]["id"], "story"))
    assert [(each["mark"], each["note"]) for each in story["similar"]] == [(None, "new oil")]


def test_a_snooze_holds_back_messages_and_then_tells_of_what_goes_on(service, told):
    service.post("snoozed", ROWS[:10])
    service.answer("snoozed", "snooze", body={"seconds": 3600})
    assert service.feed("snoozed", ROWS[10:1130])["rows"]["alerts"] == 2
    assert not told("snoozed")
    service.answer("snoozed", "snooze", body={"seconds": 0})
    service.wait_for(lambda: told("snoozed"))
    assert all("current" in each.json["message"] for each in told("snoozed"))


def test_rows_in_a_maintenance_window_count_as_stopped(service):
    service.feed("serviced", ROWS[:600])
    window = {"start": time_of(690), "end": time_of(770)}
    service.answer("serviced", "maintenance", body=window)
    rows = service.feed("serviced", ROWS[600:900])["rows"]
    assert (rows["stopped"], rows["alerts"]) == (80, 0)
    assert service.get(path_of("serviced", "summary"))["maintenance"] == [window]
    service.client.delete(path_of("serviced", "maintenance"), params=window).raise_for_status()
    assert len(service.get(path_of("serviced", "summary"))["log"]) == 2


def test_windows_that_are_added_at_once_are_all_kept(service):
    service.post("planned", ROWS[:2])
    windows = [{"start": time_of(i), "end": time_of(i + 1)} for i in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: service.answer("planned", "maintenance", body=each), windows))
    assert len(service.get(path_of("planned", "summary"))["maintenance"]) == 8


def test_retraining_takes_in_a_new_sensor_and_keeps_the_events(service):
    service.feed("retrained", ROWS[:780])
    noise = np.random.default_rng(0).normal(size=len(ROWS)).round(2)
    rows = [row | {"oil": oil} for row, oil in zip(ROWS, noise.tolist(), strict=True)]
    service.feed("retrained", rows[780:1090])
    too_short = {"start": time_of(780), "end": time_of(785)}
    refusal = service.client.post(path_of("retrained", "retrain"), json=too_short)
    assert refusal.status_code == 422
    assert "stays as it was" in refusal.text
    service.answer("retrained", "retrain", body={"start": time_of(780), "end": time_of(1090)})
    counts = service.feed("retrained", rows[1080:1200])["rows"]
    assert (counts["scored"], counts["seen"]) == (700, 10)
    assert service.get(path_of("retrained", "summary"))["sensors"][-1]["name"] == "oil"
    named = [event["variables"][0]["name"] for event in service.events("retrained")]
    assert named == ["current", "bearing"]


def test_an_asset_that_falls_silent_while_others_go_on_is_alerted_once(service, told):
    service.post("quiet", ROWS[:2])
    service.wait_for(lambda: service.post("talkative", ROWS[:1]) and told("quiet"))
    assert service.asset("quiet")["status"] == "silent"
    service.post("quiet", ROWS[2:3])
    service.wait_for(lambda: len(told("quiet")) > 1)
    assert titles(told("quiet"))[:2] == ["quiet: no rows", "quiet: rows again"]


def test_a_retired_asset_is_off_the_list_until_its_next_row(service):
    service.post("typo", ROWS[:2])
    service.answer("typo", "retire")
    assert service.asset("typo") is None
    service.post("typo", ROWS[2:3])
    assert service.asset("typo")["rows"]["read"] == 3


def test_any_stretch_is_drawn_with_its_peaks_and_exported(service):
    service.feed("drawn", ROWS)
    for first, stop, n_points in (0, 1700, 7), (650, 800, 600), (1699, 1700, 5):
        span = {"start": milliseconds(first), "end": milliseconds(stop - 1)}
        series = service.get(path_of("drawn", "series"), **span, points=n_points, sensor="bearing")
        (curve,), readings = series["sensors"], [row["bearing"] for row in ROWS[first:stop]]
        assert (min(curve["low"]), max(curve["high"])) == (min(readings), max(readings))
        assert len(series["times"]) == min(n_points, stop - first)
        assert max(filter(None, curve["expected_high"])) < 63
    export = service.client.get(path_of("drawn", "export")).text
    assert pd.read_csv(io.StringIO(export)).to_dict("records") == ROWS


def test_names_and_notes_stay_text(service):
    names = ["../x", "<b>", "=1+1", "a'b", "CON", 'q"\\ %2F', "a/rows"]
    for name in names:
        service.post(name, ROWS[:2])
    assert all(service.get(path_of(name, "summary"))["rows"]["read"] == 2 for name in names)
    service.feed(
        "=1+1", [{"@" * (key != "time") + key: row[key] for key in row} for row in ROWS[2:800]]
    )
    (event,) = service.events("=1+1")
    service.answer("=1+1", "events", event["id"], "note", body={"note": "=cmd()';--<b>"})
    export = service.client.get("/api/export", params={"asset": "=1+1"}).text
    (row,) = csv.DictReader(io.StringIO(export))
    assert (row["asset"], row["sensor"], row["note"]) == ("'=1+1", "'@bearing", "'=cmd()';--<b>")
    assert {path.name.split("-")[0] for path in (service.folder / "data").iterdir()} == {
        "akpca.db",
        "akpca.db.lock",
        "token",
    }
    metrics = service.client.get("/metrics").text
    assert 'akpca_rows_total{asset="a\'b"} 2.0' in metrics
    assert 'akpca_source_lag_seconds{source="http"}' in metrics
    subprocess.run([program("promtool"), "check", "metrics"], input=metrics, text=True, check=True)


@pytest.mark.parametrize("header", [None, "Bearer wrong", "Basic {token}", "Bearer é"])
def test_only_the_health_check_needs_no_token(service, header):
    headers = {"Authorization": header.format(token=service.token).encode()} if header else {}
    with httpx.Client(base_url=service.url, headers=headers, trust_env=False) as stranger:
        paths = "/", "/?token=wrong", "/api/assets", "/metrics", "/openapi.json", "/scripts/dom.js"
        assert {stranger.get(path).status_code for path in paths} == {401}
        assert stranger.post(path_of("x", "rows"), json=ROWS[:1]).status_code == 401
        assert stranger.get("/healthz").status_code == 200
    assert (service.folder / "data" / "token").stat().st_mode & 0o077 == 0
    assert service.token not in service.log


def test_the_links_cookie_writes_only_from_the_page_itself(service):
    with httpx.Client(base_url=service.url, trust_env=False) as browser:
        reply = browser.get("/", params={"token": service.token, "asset": "a b"})
        assert reply.headers["location"] == "./?asset=a+b"
        assert "HttpOnly" in reply.headers["set-cookie"]
        assert browser.get("/api/assets").status_code == 200
        origins = {"http://127.0.0.1:1": 403, "null": 403, "": 403, service.url: 200}
        for origin, status in origins.items():
            reply = browser.post(path_of("cookie", "rows"), json=[], headers={"Origin": origin})
            assert reply.status_code == status


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        pytest.param(lambda: b"[" * 100_000, 422, "nested too deeply", id="deep"),
        pytest.param(lambda: b'[{"a":' * 20 + b"1" + b"}]" * 20, 422, "nested", id="nested"),
        pytest.param(lambda: b'[{"time": 1,', 422, "no JSON", id="cut"),
        pytest.param(lambda: b'[{"flow": 1}]', 422, "no time", id="timeless"),
        pytest.param(lambda: b'[{"time": "noon", "a": 1}]', 422, "is no time", id="bad time"),
        pytest.param(lambda: b'[{"time": 1, "\\ud800": 1}]', 422, "cannot name", id="bad name"),
        pytest.param(lambda: b"[" + b"{}," * 100_000 + b"{}]", 413, "limit", id="many rows"),
        pytest.param(lambda: b" " * (2**25 + 1), 413, "limit", id="large"),
        pytest.param(lambda: iter([b" " * 2**20] * 33), 413, "limit", id="large in chunks"),
    ],
)
def test_a_bad_body_is_refused_whole(service, body, status, words):
    headers = {"Content-Type": "application/json"}
    reply = service.client.post(path_of("refused", "rows"), content=body(), headers=headers)
    assert reply.status_code == status
    assert words in reply.json()["detail"]
    assert service.asset("refused") is None


@pytest.mark.parametrize("n_examples", [4, pytest.param(40, marks=pytest.mark.slow)])
def test_no_request_that_schemathesis_makes_up_breaks_the_api(service, n_examples):
    service.feed("fuzzed", ROWS[:800])
    known = {"asset": "fuzzed", "id": service.events("fuzzed")[0]["id"]}
    schema = schemathesis.openapi.from_dict(service.get("/openapi.json"))
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) >= 19
    for operation in operations:

        @settings(
            max_examples=n_examples,
            deadline=None,
            derandomize=True,
            suppress_health_check=list(HealthCheck),
        )
        @given(
            operation.as_strategy()
            | operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)
        )
        def request(case):
            for changes in {}, known:
                case.path_parameters |= {
                    k: v for k, v in changes.items() if k in case.path_parameters
                }
                reply = case.call(base_url=service.url, headers=dict(service.client.headers))
                assert reply.status_code < 500

        request()
    assert service.feed("fuzzed", ROWS[800:810])["status"] != "failed"
