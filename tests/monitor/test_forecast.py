"""The forecast chart against the textbook's conditional Gaussian."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from akpca import KernelPCAMonitor
from akpca._monitor.detectors.forecast import Forecast, Moments


def conditional(row, mean, covariance, unknown):
    """The mean and covariance of some values, given the others."""
    cross = covariance[unknown][:, ~unknown]
    weights = cross @ np.linalg.inv(covariance[~unknown][:, ~unknown])
    spread = covariance[unknown][:, unknown] - weights @ cross.T
    return mean[unknown] + weights @ (row - mean)[~unknown], spread


@pytest.fixture(params=[(1, 3), (4, 1), (5, 3)], ids=str)
def case(request, rng):
    n_sensors, n_steps = request.param
    width = n_sensors * n_steps
    root, mean = rng.normal(size=(width, 2 * width)), rng.normal(size=width)
    forecast = Forecast(Moments(mean[None], (root @ root.T)[None]), n_sensors)
    return forecast, n_sensors, (3 * rng.normal(size=width), mean, root @ root.T)


def test_innovations_give_the_distance_from_what_the_lags_predict(case):
    forecast, n_sensors, (row, *model) = case
    predicted, spread = conditional(row, *model, np.arange(len(row)) < n_sensors)
    miss = row[:n_sensors] - predicted
    distance = (forecast.innovations(row[None, None]) ** 2).sum()
    assert distance == pytest.approx(miss @ np.linalg.solve(spread, miss))


def test_a_repair_moves_a_sensor_to_what_the_others_expect(case):
    forecast, n_sensors, (row, *model) = case
    errors, drops = forecast.repairs(row[None, None])
    for sensor in range(n_sensors):
        own = np.arange(len(row)) % n_sensors == sensor
        should, spread = conditional(row, *model, own)
        miss = row[own] - should
        assert errors[0, 0, sensor] == pytest.approx(miss[0])
        assert drops[0, 0, sensor] == pytest.approx(miss @ np.linalg.solve(spread, miss))


def test_gaps_get_their_conditional_mean(case):
    forecast, _, (row, *model) = case
    gaps = np.arange(len(row)) % 2 == 0
    filled = forecast.fill_gaps(np.where(gaps, np.nan, row)[None, None])[0, 0]
    assert_allclose(filled[gaps], conditional(row, *model, gaps)[0])
    assert_allclose(filled[~gaps], row[~gaps])


def test_expected_values_see_through_a_bias_and_a_gap_and_teach_nothing(process):
    truth = 100 * process(600)
    rows = truth.copy()
    rows[520:550, 1] += 200
    rows[560:, 4] = np.nan
    monitor = KernelPCAMonitor().fit(rows[:500])
    errors = np.abs(monitor.expected(rows[500:]) - truth[500:])
    assert errors[20:50].mean(axis=0).max() < 10  # the noise alone is 5
    assert errors[60:, 4].mean() < 10
    assert monitor.n_samples_seen_ == 0


@pytest.mark.parametrize("sensors", [[1, 3], range(6)], ids=["two", "all"])
def test_several_wrong_sensors_mislead_no_expected_value(process, sensors):
    truth = process(520)
    rows = truth[500:].copy()
    rows[:, sensors] = -9999
    monitor = KernelPCAMonitor().fit(truth[:500])
    assert np.abs(monitor.expected(rows) - truth[500:]).max() < (0.3 if len(sensors) == 2 else 1)
    assert monitor.expected(rows[:1]).shape == monitor.contributions(truth[:1]).shape == (1, 6)


@pytest.mark.parametrize("library", [pd, pl])
def test_expected_values_come_in_a_frame_like_the_rows(process, library):
    frame = library.DataFrame(dict(zip("abcdef", process(120).T, strict=True)))
    should = KernelPCAMonitor().fit(frame[:100]).expected(frame[100:])
    assert type(should) is type(frame)
    assert list(should.columns) == list("abcdef")
    assert library is pl or list(should.index) == list(range(100, 120))
    assert_allclose(should.to_numpy(), frame[100:].to_numpy(), atol=0.3)


def test_a_wide_table_is_forecast_in_groups_that_miss_no_sensor(process):
    rows = process(560, 150)
    rows[540:, 149] += 3
    monitor = KernelPCAMonitor().fit(rows[:500])
    assert monitor.track(rows[500:]).alarm[:40].mean() < 0.1
    assert monitor.events_[-1].variables[0] == "x149"
    assert 40 <= monitor.events_[-1].announced_at < 50
