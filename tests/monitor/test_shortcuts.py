"""The quick ways of the monitor's loop, against the plain ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from akpca import KernelPCAMonitor
from akpca._base.time import HOUR
from akpca._monitor import feed
from akpca._monitor.detectors.calendar import PERIODS, Calendar
from akpca._monitor.detectors.steps import StepChart
from akpca._monitor.result import predicted_in


@pytest.mark.parametrize("n_sensors", [2, 60])
def test_a_level_is_the_median_of_the_latest_rows(rng, n_sensors):
    rows, chart = rng.normal(size=(50, n_sensors)), StepChart.start(np.zeros(n_sensors))
    chart.advance(rows, rows)
    assert_array_equal(chart.levels, [np.median(rows[i - 7 : i], axis=0) for i in range(44, 51)])


def test_the_calendar_screens_out_no_stray(rng):
    times, calendar = HOUR * np.arange(24 * 30), Calendar.start(PERIODS, 2)
    rows = rng.normal(0, 0.2, (len(times), 3)) + np.outer(np.sin(times / HOUR / 3.82), [5, 3, 0])
    calendar.note(rows, times)
    calendar.learn(HOUR)
    rows = rows + rng.normal(0, 3, rows.shape)
    is_stray = calendar.judge(rows, times).strays.max(axis=1) > 1
    may_stray = np.array([calendar.may_stray(rows[[i], :-1], times[[i]]) for i in range(len(rows))])
    assert may_stray[is_stray].all()
    assert 0 < is_stray.sum() <= may_stray.sum() < len(rows)


@pytest.mark.filterwarnings("ignore:A lasting alarm")
def test_a_driven_sensor_is_predicted_at_a_far_level_that_was_accepted(rng):
    load = rng.uniform(-1, 1, 1100)
    rows = np.column_stack([load, 50 * load + rng.normal(0, 0.1, 1100)])
    rows[300:, 1] += 1000
    monitor = KernelPCAMonitor(inputs=[0]).fit(rows[:300])
    monitor.track(rows[300:1000])  # until the standing residual has settled
    predicted = predicted_in(monitor.rebaseline().track(rows[1000:])).astype(float)
    expected = monitor._state.reference.modes.units.restore(predicted)
    assert_allclose(np.median(expected[:, 1] / rows[1000:, 1]), 1, atol=0.1)


def test_a_length_of_time_without_times_is_refused_before_training(process, monkeypatch):
    monkeypatch.delattr(feed, "fit")
    with pytest.raises(ValueError, match="had no times"):
        KernelPCAMonitor(settle="1h").fit(process(100))
