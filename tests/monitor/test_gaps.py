import numpy as np
import pandas as pd
import pytest

from akpca import KernelPCAMonitor
from benchmarks.monitoring_protocols import ring_rows


def test_scattered_gaps_neither_raise_nor_hide_alarms(process, rng):
    rows = process(1500)
    rows[1450:, 1] += 1
    rows[rng.random(rows.shape) < 0.1] = np.nan
    monitor = KernelPCAMonitor().fit(rows[:500])
    result = monitor.track(rows[500:])
    np.testing.assert_array_equal(result.missing, np.isnan(rows[500:]).sum(axis=1))
    assert result.alarm[:950].mean() < 0.03
    assert result.alarm[953:].all()
    assert monitor.events_[-1].variables[0] == "x1"


def test_training_with_gaps_suits_complete_rows(process, rng):
    rows = process(2000)
    rows[:500][rng.random((500, 6)) < 0.2] = np.nan
    rows[100:220, 3] = np.nan
    assert KernelPCAMonitor().fit(rows[:500]).track(rows[500:]).alarm.mean() < 0.03


def test_empty_rows_are_unscored_and_later_alarms_still_sound(process):
    rows = process(500)
    rows[350:400] = np.nan
    rows[450:, 0] += 2
    result = KernelPCAMonitor().fit(rows[:300]).track(rows[300:])
    empty = np.isnan(rows[300:, 0])
    np.testing.assert_array_equal(result.scored, ~empty)
    for numbers in (result.index, result.t2, result.spe, result.drift, result.scores[:, 0]):
        np.testing.assert_array_equal(np.isnan(numbers), empty)
    assert not (result.alarm | result.learned)[empty].any()
    assert result.alarm[150:].all()


def test_a_sensor_can_die_for_many_windows_and_come_back(process):
    rows = process(4300)
    rows[400:3500, 2] = np.nan
    rows[4250:, 2] += 0.6
    result = KernelPCAMonitor().fit(rows[:400]).track(rows[400:])
    assert result.learned[:3100].mean() > 0.9
    assert result.alarm[:3100].mean() < 0.03
    assert result.alarm[3100:3400].mean() < 0.05
    assert result.alarm[-45:].all()


def test_drift_is_followed_and_faults_are_seen_with_a_sensor_dead_for_good(process):
    rows = process(4400)
    rows[400:, 2] = np.nan
    rows[400:, 5] += np.linspace(0, 0.4, 4000)
    rows[4350:, 0] += 1
    alarm = KernelPCAMonitor().fit(rows[:400]).track(rows[400:]).alarm
    assert alarm[:-50].mean() < 0.05
    assert alarm[-47:].all()


def test_a_gap_on_a_ring_is_not_filled_with_its_empty_centre(rng):
    rows = ring_rows(rng, 600)
    rows[400:, 1] = np.nan
    assert KernelPCAMonitor().fit(rows[:400]).track(rows[400:]).alarm.mean() < 0.03


def test_a_mostly_empty_column_is_left_out(process):
    rows = pd.DataFrame(process(300), columns=list("abcdef"))
    rows.loc[:150, "b"] = np.nan
    rows.loc[200:, "b"] = 1e6
    with pytest.warns(UserWarning, match="mostly empty in training: b"):
        monitor = KernelPCAMonitor().fit(rows[:200])
    assert (monitor.variables_, monitor.left_out_) == (list("abcdef"), ["b"])
    assert monitor.track(rows[200:]).alarm.mean() < 0.2
    assert not monitor.contributions(rows[200:210])[:, 1].any()


def test_training_rows_without_values_are_refused():
    with pytest.raises(ValueError, match="Every column is empty"):
        KernelPCAMonitor().fit(np.full((50, 3), np.nan))
