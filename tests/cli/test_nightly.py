"""Training, state and the events file, run after run."""

import errno
import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from akpca import KernelPCAMonitor, load, metrics
from akpca._pipeline.sinks.events import EventsFile
from benchmarks.operations import DAY_ROWS, history, write_exports
from tests.cli.test_pipes import converse


def events(path="events"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def rows_of(outcome):
    assert outcome.code == 0, outcome.err
    return outcome.out.splitlines()[1:]


@pytest.mark.parametrize(
    ("n_days", "flags", "style"),
    [
        pytest.param(30, [], {}, marks=pytest.mark.slow),
        (14, ["--min-duration", "1h"], {"date_format": "%m/%d/%Y %H:%M"}),
    ],
)
def test_overlapping_exports_one_run_each_equal_one_run(akpca, tmp_path, n_days, flags, style):
    frame, flags = history(n_days * DAY_ROWS), ["--train", DAY_ROWS, *flags]
    frame.iloc[1000:1200, 2] = frame.iloc[1000, 2]
    frame.to_csv("all.csv", **style)
    whole = rows_of(akpca("monitor", "all.csv", "--events", "whole", *flags))
    exports = write_exports(frame, tmp_path, **style)
    nights = [
        akpca("monitor", day, "--state", "s", "--events", "events", *flags) for day in exports
    ]
    assert [row for night in nights for row in rows_of(night)] == whole
    assert Path("events").read_text() == Path("whole").read_text()
    assert {event["kind"] for event in events()} >= {"alarm", "sensor"}
    assert "There is no s yet" in nights[0].err
    assert "Passed over 144 rows" in nights[5].err
    assert "No row is newer" in akpca("monitor", *exports, "--state", "s").err


def test_a_date_that_was_misread_at_first_blinds_no_later_run(akpca):
    frame = history(900).set_axis(pd.date_range("2024-03-12 09:00", periods=900, freq="min"))
    frame.to_csv("a.csv", date_format="%m/%d/%Y %H:%M")
    frame.shift(1, freq="D").to_csv("b.csv", date_format="%m/%d/%Y %H:%M")
    assert "month first fits too" in akpca("monitor", "a.csv", "--state", "s").err
    assert len(rows_of(akpca("monitor", "b.csv", "--state", "s"))) == 900


def test_rows_that_share_a_stamp_go_by_their_order_and_slow_tags_hold(akpca, plant):
    plant["time"] = np.repeat(plant["time"][::4].to_numpy(), 4)
    plant.loc[np.arange(900) % 10 > 0, "heat"] = np.nan
    for name, part in {"a": plant[:602], "b": plant[:603], "c": plant[592:], "all": plant}.items():
        part.to_csv(name, index=False)
    runs = [row for name in "abc" for row in rows_of(akpca("monitor", name, "--state", "s"))]
    assert runs == rows_of(akpca("monitor", "all"))


@pytest.mark.parametrize("wrong", ["2042-01-01 00:00:00", "2000-01-01 00:00:00"])
@pytest.mark.parametrize("n_wrong", [1, 4])
@pytest.mark.each_value
def test_wrong_stamps_neither_blind_the_next_run_nor_repeat_rows(akpca, plant, wrong, n_wrong):
    first = plant[:600].copy()
    first.loc[600 - n_wrong :, "time"] = wrong
    first.to_csv("a.csv", index=False)
    plant[600:].to_csv("b.csv", index=False)
    akpca("monitor", "a.csv", "--state", "s")
    assert rows_of(akpca("monitor", "a.csv", "--state", "s")) == []
    assert len(rows_of(akpca("monitor", "b.csv", "--state", "s"))) == 300
    assert len(rows_of(akpca("monitor", "a.csv", "b.csv"))) == 400
    plant.assign(time=plant["time"].str.replace("2024", "2023")).to_csv("c.csv", index=False)
    assert "nothing was monitored" in akpca("monitor", "c.csv", "--state", "s").err


@pytest.mark.parametrize(("stop", "zone"), [(605, []), (700, ["--timezone", "Europe/Berlin"])])
def test_a_run_may_end_in_the_repeated_hour_or_lose_its_zone(akpca, plant, zone, stop):
    times = pd.date_range("2024-10-25 01:05", periods=900, freq="5min", tz="Europe/Berlin")
    plant["time"] = times.tz_localize(None)
    plant[:stop].to_csv("a.csv", index=False)
    plant.to_csv("b.csv", index=False)
    akpca("monitor", "a.csv", "--state", "s", *zone)
    assert len(rows_of(akpca("monitor", "b.csv", "--state", "s"))) == 900 - stop


def test_two_monitors_may_share_an_events_file(akpca, plant):
    plant.rename(columns={"flow": "feed"}).to_csv("other.csv", index=False)
    for name in "plant.csv", "other.csv":
        akpca("monitor", name, "--events", "events")
    assert [event["variables"][0]["name"] for event in events()] == ["flow"] * 2 + ["feed"] * 2


@pytest.mark.parametrize(
    ("cells", "condition", "is_on"),
    [
        (["1200 rpm", "0 rpm", "-999"], '"avg (x)" > 100', [True, False, True]),
        (["b1", "", "b2"], '"avg (x)" IS NOT NULL', [True, False, True]),
        (["a", "b", "c"], "EXTRACT(minute FROM time) % 3 > 0", [False, True, True]),
    ],
)
def test_running_reads_its_cells_as_the_table_does(akpca, plant, cells, condition, is_on):
    plant.assign(**{"avg (x)": cells * 300}).to_csv("plant.csv", index=False)
    flags = "--ignore", "avg (x)", "--missing", "-999", "--running", condition, "--train", 300
    outcome = akpca("monitor", "plant.csv", *flags)
    assert list(outcome.table["alarm"].notna()[-3:]) == is_on
    assert ("cannot be told" in outcome.err) == ("-999" in cells)


def test_a_stop_neither_joins_incidents_nor_hides_one(akpca, plant):
    truth = np.isin(np.arange(900), [*range(590, 600), *range(640, 650), *range(700, 710)])
    plant.assign(broke=truth * 1, on=np.arange(900) // 100 != 6).to_csv("plant.csv", index=False)
    said = akpca("monitor", "plant.csv", "--truth", "broke", "--running", '"on"').err
    assert "1 of 2 incidents found" in said
    assert "1 more lay outside" in said


def test_a_training_period_that_is_not_over_is_told_of(akpca, plant):
    for end, is_told in ("2024-03-02", True), ("2024-03-01T15:00", False):
        said = akpca("monitor", "plant.csv", "--train-period", f"..{end}").err
        assert ("ends before the training period" in said) == is_told


def test_the_lines_of_an_event(akpca, plant):
    outcome = akpca("monitor", "plant.csv", "--events", "events", "--fail-on-alarm")
    started, ended = events()
    assert outcome.code == 3
    assert (started["state"], started["kind"], started["end"]) == ("started", "alarm", None)
    assert (ended["id"], ended["start"]) == (started["id"], "2024-03-01T11:40:00")
    assert "2024-03-01T12:29" <= ended["end"] < "2024-03-01T13"
    name, actual, expected = started["variables"][0].values()
    assert (name, actual) == ("flow", plant["flow"][700])
    assert actual - expected == pytest.approx(60, abs=8)


@pytest.mark.parametrize(("length", "code"), [("40", 3), ("40min", 3), ("200", 0), ("2h", 0)])
def test_a_shorter_event_is_not_alerted(akpca, plant, length, code):
    flags = "--events", "events", "--fail-on-alarm", "--min-duration", length
    outcome = akpca("monitor", "plant.csv", *flags)
    assert (outcome.code, len(events())) == (code, 2 if code else 0)
    assert ("flow read" in outcome.err) == bool(code)


def test_marking_an_event_that_a_run_ended_in(akpca, plant):
    plant.loc[700:, "flow"] += np.where(np.arange(200) < 50, 0, 60)
    flags = "--state", "s", "--events", "events", "--fail-on-alarm"
    for name, stop in {"a": 750, "b": 780, "c": 900}.items():
        plant[:stop].to_csv(name, index=False)
    assert [akpca("monitor", name, *flags).code for name in "ab"] == [3, 3]
    [started] = events()
    akpca("mark", "s", 99, "normal").assert_refused(f"latest alerted are {started['id']}")
    akpca("mark", "s", started["id"], "fine").assert_refused("normal or as fault")
    akpca("mark", "nowhere/s", 1, "fault").assert_refused("No such file")
    assert "is accepted" in akpca("mark", "s", started["id"], "NORMAL").err
    assert akpca("monitor", "c", *flags).table["alarm"].mean() < 0.1
    assert [event["state"] for event in events()] == ["started", "ended"]


def test_training_periods_leave_out_what_lies_between(akpca, plant):
    periods = "2024-03-01T01:00..2024-03-01 04:00", "2024-03-01T05:00..2024-03-01T09:00"
    outcome = akpca("monitor", "plant.csv", *(f"--train-period={period}" for period in periods))
    values = plant.iloc[:, 1:].to_numpy()
    expected = KernelPCAMonitor().fit(values[np.r_[60:240, 300:540]]).track(values[540:])
    assert_allclose(outcome.table["index"], expected.index, rtol=1e-8)
    assert "120 other rows left out" in outcome.err


@pytest.mark.parametrize(
    "condition", ["level > -50", "Mode = 'run'", "\"is on\" AND mode LIKE 'r%'", "speed > 0.5"]
)
def test_rows_of_a_stopped_machine_count_for_nothing_in_any_later_run(akpca, plant, condition):
    is_on = np.arange(900) % 300 // 50 != 2
    plant[is_on].to_csv("on.csv", index=False)
    plant.loc[~is_on, "level"] = -100.0
    plant = plant.assign(mode=np.where(is_on, "run", "stop"), speed=is_on * 1.5, **{"is on": is_on})
    plant[:600].to_csv("a.csv", index=False)
    plant.to_csv("b.csv", index=False)
    flags = "--state", "s", "--ignore", "speed"
    first = akpca("monitor", "a.csv", "--train", 300, "--running", condition, *flags)
    table = pd.concat([first.table, akpca("monitor", "b.csv", *flags).table])
    assert list(table["alarm"].notna()) == list(is_on[350:])
    assert_allclose(
        table["index"].dropna(), akpca("monitor", "on.csv", "--train", 300).table["index"]
    )


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--train-period", "2025-01..2025-02"], "holds no row"),
        (["--train-period", "March"], "FROM..TO"),
        (["--train-period", "2024-03-02..2024-03-01"], "no later than"),
        (["--train-period", "2024-03..", "--time", "none"], "needs a time"),
        (["--running", "speed > 1"], "no column 'speed'"),
        (["--running", "flow >"], "Write it in SQL"),
        (["--running", "flow > avg(flow)"], "each row by itself"),
        (["--running", "flow > 1000000"], "no rows to train on"),
        (["--min-duration", "soon"], "--min-duration takes"),
        (["--min-duration", "1h", "--time", "none"], "number of rows"),
        (["--remind", "1h", "--time", "none"], "--remind as a number of rows"),
        (["--settle", "1h", "--time", "none"], "--settle as a number of rows"),
        (["--dead-after", "soon"], "--dead-after takes"),
        (["--cycles", "month"], "--cycles takes"),
        (["--cycles", "day", "--time", "none"], "leave --cycles out"),
        (["--inputs", "wind"], "Give --inputs"),
        (["--notify-from", "grave"], "low, medium or high"),
        (["--events", "plant.csv"], "same file"),
        (["--truth", "fault"], "no column 'fault'"),
        (["--jobs", "2"], "--by"),
    ],
)
def test_refusals_leave_nothing_behind(akpca, plant, flags, phrase):
    akpca("monitor", "plant.csv", "--state", "s", *flags).assert_refused(phrase)
    assert os.listdir() == ["plant.csv"]  # noqa: PTH208


@pytest.mark.parametrize("form", ["column", "iso", "no header", "day first", "four columns"])
def test_a_backtest_counts_events_and_agrees_with_python(akpca, plant, form):
    plant.loc[600:603, "heat"] += 50
    truth = np.isin(np.arange(900), [*range(695, 710), *range(730, 740), *range(850, 860)])
    (plant.assign(broke=truth * 1) if form == "column" else plant).to_csv("plant.csv", index=False)
    spans = [("11:35", "11:49"), ("12:10", "12:19"), ("14:10", "14:19")]
    lines = [f"2024-03-01 {start};2024-03-01 {end};a note" for start, end in spans]
    text = "\n".join(["Start;End;Note"] * (form != "no header") + lines)
    if form == "day first":
        text = text.replace("2024-03-01", "01.03.2024") + "\n25.12.2023;26.12.2023;before"
    if form == "four columns":
        text = text.replace("Start;End", "start date;start time;end date;end time")
        text = text.replace("-01 ", "-01;")
    Path("incidents.csv").write_text(text)
    said = akpca(
        "monitor", "plant.csv", "--truth", "broke" if form == "column" else "incidents.csv"
    ).err
    assert (
        "1 of 3 incidents found, 1 already in alarm, 1 missed; 1 false event, 25.3 a week" in said
    )
    assert "11:49:00: found after 5 rows (5 min)" in said
    assert "12:19:00: already in alarm" in said

    frame = plant.set_index(pd.to_datetime(plant.pop("time")))
    monitor = KernelPCAMonitor().fit(frame[:500])
    monitor.track(frame[500:])
    result = metrics.backtest(monitor.events_, truth[500:], frame.index[500:])
    assert (result.n_found, result.n_missed, result.false_events, result.f1) == (1, 1, (100,), 0.4)
    assert result.already_in_alarm == (result.incidents[1],)
    assert result.incidents[0].delay_time == pd.Timedelta("5min")
    assert result.false_per_week == pytest.approx(7 * 24 * 60 / 399)
    with pytest.raises(ValueError, match="past the 50 rows"):
        metrics.backtest(monitor.events_, truth[:50])


def test_a_backtest_knows_an_alarm_from_an_earlier_run(akpca, plant):
    plant["broke"] = 1 * (np.arange(900) // 10 == 73)
    plant[:720].to_csv("a.csv", index=False)
    plant.to_csv("b.csv", index=False)
    said = [
        akpca("monitor", f"{name}.csv", "--state", "s", "--truth", "broke").err for name in "ab"
    ]
    assert "0 of 1 incident found, 1 already in alarm, 0 missed" in said[1]


def test_a_second_process_is_refused_and_a_hangup_saves(akpca, spawn, plant):
    process = spawn("monitor", "--train", 300, "--state", "s")
    converse(process, 300, 5)
    akpca("monitor", "plant.csv", "--state", "./s").assert_refused("in use by another")
    akpca("mark", "s", 0, "normal").assert_refused("in use by another")
    process.send_signal(signal.SIGHUP)
    assert process.wait() == 128 + signal.SIGHUP
    assert load("s").n_samples_seen_ == 5
    assert len(rows_of(akpca("monitor", "plant.csv", "--state", "s"))) == 595


@pytest.mark.parametrize("n_written", [0, 30, 10**6])
def test_a_crash_between_the_state_and_the_events_file(akpca, plant, monkeypatch, n_written):
    def crash(self, lines):
        Path("events").write_text("".join(f"{line}\n" for line in lines)[:n_written])
        raise SystemExit(137)

    akpca("monitor", "plant.csv", "--events", "whole")
    with monkeypatch.context() as patch:
        patch.setattr(EventsFile, "append", crash)
        assert akpca("monitor", "plant.csv", "--state", "s", "--events", "events").code == 137
    akpca("monitor", "plant.csv", "--state", "s", "--events", "events")
    assert Path("events").read_text() == Path("whole").read_text()


@pytest.mark.parametrize("trouble", ["full disk", "read-only folder", "full for events"])
def test_where_nothing_can_be_written_the_old_state_stays(akpca, plant, monkeypatch, trouble):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    plant[:600].to_csv("a.csv", index=False)
    akpca("monitor", "a.csv", "--state", "s")
    before, flags = {path: path.read_bytes() for path in Path().iterdir()}, []
    if trouble == "full disk":
        monkeypatch.setattr(os, "fsync", full)
    elif trouble == "read-only folder":  # which would not stop root
        monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
    else:
        flags = ["--events", "/dev/full"]
    outcome = akpca("monitor", "plant.csv", "--state", "s", *flags)
    outcome.assert_refused("read-only" if "read" in trouble else "No space left")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_help_groups_its_flags(akpca):
    said = akpca("monitor", "--help").out
    assert said.index("Being told:") < said.index("--notify") < said.index("Fleets:")
