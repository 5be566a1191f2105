"""What the page says with no script, and the numbers behind its charts."""

import html
import re
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from akpca import KernelPCAMonitor, load, save
from akpca.metrics import backtest
from akpca.report import Report

pytestmark = pytest.mark.filterwarnings("ignore:A lasting alarm")


def words(report, folder, **options):
    report.write(folder / "report.html", **options)
    return verdict_of(folder / "report.html")


def verdict_of(path):
    markup = re.search(r'id="verdict">(.*?)</section>', path.read_text("utf-8"), re.S)[1]
    return " ".join(
        html.unescape(re.sub(r"</?(?:a|b|span)\b.*?>|(<.*?>)", _spaced, markup)).split()
    )


def _spaced(tag):
    return " " * bool(tag[1])


def watched(rows, labels=None, n_training=300, **settings):
    monitor = KernelPCAMonitor(**settings).fit(rows[:n_training])
    report = Report(monitor)
    report.add(rows[n_training:], monitor.track(rows[n_training:]), labels)
    return report


def test_the_verdict(pump, tmp_path):
    said, times = words(pump.report, tmp_path, backtest=pump.backtest), pump.frame.index
    worst = pump.event_at(205)
    minutes = 10 * (worst.end - worst.start + 1)
    for phrase in [
        f"8 sensors, from {times[0]} to {times[-1]}: 11 days 8 h, in 1,200 rows.",
        "The recording paused once, for 3 days.",
        "Trained on 600 rows, from 2025-03-03 00:00:00 to 2025-03-07 03:50:00.",
        f"Worst The alarm that began at {times[200]} (event {worst.id}), of high severity.",
        f"It lasted {minutes // 60} h",
        "Moved first: flow (m³/h) read",
        "Moved most, at the peak: bearing temperature (°C) read",
        f"The escalation that began at {times[1150]}",
        f"The alarm that began at {times[1000]} (event {pump.event_at(1000).id}) has gone on for "
        "1 day 9 h 20 min: high severity",
        "Dead for a time, and then not watched: vibration (mm/s).",
        "1 of 2 known incidents found, 1 missed",
        "of the rows were in alarm. A new fault is harder to see",
    ]:
        assert phrase in said
    assert not re.search("T²|SPE|gamma|kernel", said)


def test_the_worst_alarm_heads_the_page_though_it_got_no_alert(unannounced, tmp_path):
    report, largest = unannounced
    heading, _, rest = words(report, tmp_path).partition(" Worst ")
    assert heading.endswith("The worst alarm got no alert.")
    assert rest.startswith(f"The alarm that began at {largest.start_time} (event {largest.id}), of")


def test_a_spike_with_no_alert_stays_faint_and_its_peak_is_in_words(scripted, tmp_path):
    rows = np.full((100, 2), 0.5)
    rows[50, 0], rows[:, 1] = 1.9e6, 2.5e7
    said = words(scripted(rows), tmp_path)
    assert said.startswith("No event worth a call. Worst The faint alarm")
    assert "reached over 1,000 times the limit" in said
    assert "e+" not in said


@pytest.mark.parametrize(
    ("changed", "value", "incident", "conclusion"),
    [
        (np.s_[:0], 0, None, "Yes: it had enough training and its sensors worked, though this run"),
        (np.s_[500:520, 1], 15, 500, "Yes: it had enough training and its sensors worked, and it"),
        (np.s_[500:520, 1], 15, 600, "No: it missed 1 of 1 known incident."),
        (np.s_[500:, 2], np.nan, None, "In part: it could not watch x2 for a time."),
        (np.s_[600:, 0], 15, None, "In part: it was in alarm for 25% of the rows, which can hide"),
        (np.s_[400:, 0], 15, None, "No: it was in alarm for 75% of the rows"),
        (np.s_[400:], np.nan, None, "No: it could not judge 75% of the rows."),
        (np.s_[300:], np.nan, None, "No: it had no row to judge."),
    ],
)
def test_whether_to_trust_the_monitor(rng, tmp_path, changed, value, incident, conclusion):
    rows = rng.normal(size=(700, 3))
    rows[changed] += value
    monitor = KernelPCAMonitor(limit=4).fit(rows[:300])
    report = Report(monitor)
    report.add(rows[300:], monitor.track(rows[300:]))
    known = incident and backtest(monitor.events_, np.arange(300, 700) // 20 == incident // 20)
    assert f"Trust the monitor? {conclusion}" in words(report, tmp_path, backtest=known)


def test_a_monitor_with_little_training_is_trusted_in_part(rng, tmp_path):
    report = watched(rng.normal(size=(200, 3)), n_training=100, limit=4)
    assert "In part: its training may not be enough." in words(report, tmp_path)


def test_what_moved_most_is_not_read_after_the_recovery(rng, tmp_path):
    """In a sluggish process the return to normal is a surprise too, and the index peaks there."""
    rows = lfilter([1], [1, -0.8], rng.normal(size=(1000, 3)), axis=0) + 100
    n_late_peaks = 0
    for stop in range(955, 965):
        faulty = rows.copy()
        faulty[950:stop, 1] += 10
        monitor = KernelPCAMonitor().fit(rows[:400])
        report = Report(monitor)
        report.add(faulty[900:], monitor.track(faulty[900:]))
        n_late_peaks += max(monitor.events_, key=lambda event: event.peak).peak_row >= stop - 900
        said = re.search(r"most: x1 read (\S+) \(expected (\S+)\)", words(report, tmp_path))
        assert float(said[1]) - float(said[2]) > 7
        assert np.abs(faulty[950:stop, 1] - float(said[1])).min() <= 0.5
    assert n_late_peaks


@pytest.mark.parametrize("cuts", [[0, 201, 207, 420, 449, 450, 600, 1151, 1200], range(0, 1201, 8)])
def test_no_kind_of_event_depends_on_the_blocks(pump, tmp_path, cuts):
    pump.watched(cuts)[1].write(tmp_path / "cut")
    pump.report.write(tmp_path / "whole")
    is_same = (tmp_path / "cut").read_bytes() == (tmp_path / "whole").read_bytes()
    assert is_same


def test_a_sensor_is_expected_from_the_others_and_mostly_keeps_to_its_band(rng):
    """All four follow one factor. A fault in the third must not mislead the second."""
    rows = np.repeat(rng.normal(size=(1400, 1)), 4, axis=1) * [1, 10, 3, 5] + [0, 500, 0, 0]
    truth, noise = rows[1000:].copy(), 0.1 * np.array([1, 10, 3, 5])
    rows += noise * rng.normal(size=rows.shape)
    rows[1300:, 2] += 9
    figures = watched(rows, n_training=1000).figures(sensors=["x1", "x2"])
    for i in 1, 2:
        actual, band, expected = figures[f"sensor x{i}"].data
        assert_allclose(actual.y, rows[1000:, i], atol=1e-4)
        assert np.abs(expected.y - truth[:, i]).max() < 3 * noise[i]
        half_width = band.y[0] - expected.y[0]
        assert half_width == pytest.approx(3 * noise[i] * (4 / 3) ** 0.5, rel=0.2)


def test_an_input_explains_the_sensors_and_is_none_of_them(driven, tmp_path):
    monitor, report, frame = driven
    said, recurring = words(report, tmp_path), max(monitor.events_, key=lambda e: e.recurrences)
    for phrase in [
        "Watched 2 sensors",
        "Inputs speed.",
        " ".join(monitor.training_report_.split()),
        f"It has come back {recurring.recurrences} times.",
        "Moved first and most: flow read",
    ]:
        assert phrase in said
    figures = report.figures(sensors=["speed", "flow"])
    [speed], (_, band, expected) = figures["sensor speed"].data, figures["sensor flow"].data
    assert_allclose(speed.y, frame["speed"])
    assert_allclose(expected.y[:200], frame["speed"][:200] / 5, atol=0.5)
    assert band.y[0] - expected.y[0] == pytest.approx(3 / 4, rel=0.25)


def test_an_incident_in_a_standing_alarm_is_not_missed(pump, tmp_path):
    found = backtest(pump.monitor.events_, np.arange(1200) // 10 == 110)
    assert "1 already in alarm, 0 missed" in words(pump.report, tmp_path, backtest=found)
    traces = {trace.name: trace for trace in pump.report.figures(backtest=found)["index"].data}
    assert traces["incidents already in alarm"].x[0] == 1099.5


def test_a_row_is_expected_by_the_model_of_its_time(rng):
    rows = np.repeat(rng.normal(size=(3300, 1)), 3, axis=1) + 0.1 * rng.normal(size=(3300, 3))
    rows[300:, 0] += np.linspace(0, 0.5, 3000)
    actual, _, expected = watched(rows).figures(sensors="x0")["sensor x0"].data
    assert abs(np.subtract(actual.y, expected.y)[:200].mean()) < 0.05


def test_a_long_run_keeps_each_sensors_extremes(scripted, rng):
    rows = rng.uniform(0.1, 0.9, (70_001, 2))
    rows[[12_345, 70_000], 1] = 8, -8
    line = scripted(rows, 9999).figures(sensors=["x1"])["sensor x1"].data[0]
    steps = np.append(rows[:, 1], [np.nan] * 7).reshape(-1, 8)
    extremes = np.column_stack([np.nanmin(steps, axis=1), np.nanmax(steps, axis=1)])
    assert_allclose(line.y, extremes.ravel(), rtol=1e-6)


def test_drift_is_of_the_last_stretch_and_not_of_the_last_row(scripted, tmp_path):
    rows = np.full((1000, 2), 0.5)
    rows[700:, 1], rows[-1, 1] = 3, 0.1
    said = words(scripted(rows), tmp_path)
    assert "The process has moved since training." in said
    assert "last 200 rows outside alarms (up to row 999) typically stand at 3.00 times" in said


def test_a_rebaseline_is_no_alarm_and_takes_no_number(rng, tmp_path):
    rows = rng.normal(size=(700, 3))
    rows[350:, 0] += 15
    rows[600:620, 1] += 15
    report = watched(rows, rebaseline_after=50, limit=6)
    assert "2 alarms alerted" in words(report, tmp_path)
    assert [name for name in report.figures() if "event" in name] == ["event 1", "event 2"]
    assert "monitor.mark(1, &#39;fault&#39;)" in (tmp_path / "report.html").read_text("utf-8")


def test_what_weakens_the_result_is_said(rng, tmp_path):
    rows = rng.normal(size=(400, 4)) + 50
    rows[20:35], rows[:140, 3], rows[300:, 1] = 0, np.nan, 50.5
    rows[160::3, 2] = np.nan
    with pytest.warns(UserWarning, match="Left out|set aside"):
        said = words(watched(rows, n_training=150), tmp_path)
    for phrase in [
        "15 training rows did not look like normal operation",
        "trained on 150 rows only",
        "Frozen for a time, and then not watched: x1.",
        "Empty in more than 10% of the rows, and then not watched: x2.",
        "Left out, and so not watched: x3 (mostly empty",
    ]:
        assert phrase in said


START = datetime(2024, 3, 31)


@pytest.mark.parametrize(
    ("labels", "phrase"),
    [
        (lambda i: START + timedelta(hours=i), "to 2024-04-04 03:00:00: 4 days 4 h, in 100 rows."),
        (lambda i: f"2024-03-31T00:00:{i / 10:04.1f}Z", "00:00:09.900+00:00: 10 s, in"),
        (lambda i: f"Tuesday {i}", "from Tuesday 0 to Tuesday 99: 100 rows."),
        (lambda i: f"2024-03-{1 + i // 10:02}", "to 2024-03-10 00:00:00: 100 rows."),
        (lambda i: START + timedelta(minutes=i % 60), "The clock jumped back 1 time."),
        (lambda i: "" if i == 50 else START + timedelta(minutes=i), "1 h 40 min, in 100 rows. Tr"),
        (
            lambda i: (
                (START + timedelta(hours=i))
                .replace(tzinfo=timezone(timedelta()))
                .astimezone(timezone(timedelta(hours=1 + (i > 0))))
            ),
            "to 2024-04-04 05:00:00+02:00: 4 days 4 h, in 100 rows. Trained",
        ),
    ],
)
def test_labels_that_are_times_and_some_that_only_seem_so(scripted, tmp_path, labels, phrase):
    report = scripted(np.full((100, 2), 0.5), labels=[labels(i) for i in range(100)])
    assert phrase in words(report, tmp_path)


def test_a_loaded_monitor_knows_its_training_and_when_an_open_event_began(rng, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(400, 3)), pd.to_timedelta(range(400), "min"), list("abc"))
    frame.iloc[340:, 1] += 20
    monitor = KernelPCAMonitor(limit=6).fit(frame[:300])
    monitor.track(frame[300:350])
    save(monitor, tmp_path / "state")
    report = Report(monitor := load(tmp_path / "state"))
    report.add(frame[350:], monitor.track(frame[350:]))
    said = words(report, tmp_path)
    assert "300 rows, from 0:00:00 to 4:59:00." in said
    assert "began at 5:40:00 (event 0) has gone on for 1 h: high severity" in said


def test_refusals_name_the_remedy(pump, tmp_path):
    with pytest.raises(ValueError, match="No monitored sensor is called 'flow'"):
        pump.report.figures(sensors=["flow"])
    with pytest.raises(ValueError, match="past the report's 1,200 rows"):
        pump.report.write(tmp_path / "page", backtest=backtest([], np.arange(1300) > 1250))
    with pytest.raises(TypeError, match=r"metrics\.backtest"):
        pump.report.write(tmp_path / "page", backtest=[0, 1])
    assert not list(tmp_path.iterdir())


def test_a_notebook_gets_every_kind_of_event_and_the_incidents(pump):
    figures = pump.report.figures(backtest=pump.backtest)
    traces = {trace.name: trace for trace in figures["index"].data}
    assert traces["incidents missed"].x[:3] == (699.5, 699.5, 719.5)
    assert traces["pauses and stops"].x[0] == 599.5
    assert traces["sensor events"].x[0] == 399.5
    assert figures["failure 1"].data[1].name == "vibration (mm/s)"
    assert "normal band" in {trace.name for trace in figures["escalation 1"].data}
