import warnings

import numpy as np
import pandas as pd
import pytest

from akpca import KernelPCAMonitor
from akpca._monitor import event_log, tuning

NAMES = ["flow", "level", "power", "speed", "heat", "load"]


@pytest.fixture
def frame(process):
    return pd.DataFrame(process(700), columns=NAMES)


@pytest.fixture
def monitor(frame):
    return KernelPCAMonitor(1e-5).fit(frame[:400])


def test_nearby_alarms_merge_and_distant_ones_do_not(frame, monitor):
    frame.loc[[450, 463], "level"] += [3, 6]
    frame.loc[680:, "heat"] -= 2
    result = monitor.track(frame[400:])
    first, last = monitor.events_
    assert not result.alarm[first.start : first.end].all()
    assert (first.kind, first.start, first.ongoing) == ("alarm", 50, False)
    assert first.end == np.flatnonzero(result.alarm[:200])[-1]
    assert (first.peak, first.peak_row) == (result.index[:200].max(), result.index[:200].argmax())
    assert (last.start, last.end, last.ongoing) == (280, 299, True)
    assert (first.variables[0], last.variables[0]) == ("level", "heat")
    assert list(last.contributions) == sorted(last.contributions, reverse=True)
    assert not last.by_deviation


def test_an_event_keeps_the_variables_of_its_onset(frame, monitor):
    frame.loc[640:, "speed"] += 1
    frame.loc[660:, "flow"] += 20
    monitor.track(frame[400:])
    assert monitor.events_[-1].variables[0] == "speed"


def test_a_sensor_stuck_at_its_mean_is_named(frame, monitor):
    rows = frame[400:].assign(power=frame["power"][:400].mean())
    assert NAMES[monitor.contributions(rows[:60]).sum(axis=0).argmax()] == "power"


def test_contributions_are_drops_in_the_index_and_change_nothing(frame):
    monitor = KernelPCAMonitor(lags=0, smoothing=1, learn=False).fit(frame[:400])
    row = frame[:400].mean().to_frame().T
    faulty = row.assign(load=row["load"] + 2)
    found = monitor.contributions(faulty)
    assert monitor.n_samples_seen_ == 0
    drop = monitor.track(faulty).index[0] - monitor.track(row).index[0]
    assert found[0, 5] == found.max() == pytest.approx(drop, rel=1e-3)


def test_a_saturated_kernel_falls_back_to_deviations_and_says_so(frame):
    monitor = KernelPCAMonitor(1e-5, gamma=0.001).fit(frame[:400])
    frame.loc[690:, ["flow", "load"]] += [1e4, 1e5]
    monitor.track(frame[400:])
    assert monitor.events_[-1].by_deviation
    assert monitor.events_[-1].variables[:2] == ("load", "flow")
    with pytest.warns(UserWarning, match="standardised deviations"):
        found = monitor.contributions(frame[690:])
    np.testing.assert_allclose(found[:, 5], 1e5 / frame["load"][:400].std(), rtol=0.01)


def test_plain_arrays_can_be_named(process):
    rows = process(320)
    rows[310:, 3] += 3
    with warnings.catch_warnings(action="error"):
        monitor = KernelPCAMonitor().fit(rows[:300], variables=NAMES)
        monitor.track(rows[300:])
    assert monitor.events_[-1].variables[0] == "speed"


def test_only_the_latest_events_are_kept(frame, monkeypatch):
    monkeypatch.setattr(event_log, "MAX_EVENTS", 3)
    monkeypatch.setattr(tuning, "RECURRENCE_ROWS", 0)
    monitor = KernelPCAMonitor(1e-5).fit(frame[:400])
    frame.loc[410::40, "flow"] += 5
    monitor.track(frame[400:])
    assert [event.start for event in monitor.events_] == [210, 250, 290]
