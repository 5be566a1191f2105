"""The memory and the regression on inputs, against naive forms."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

from akpca import KernelPCAMonitor
from akpca._monitor import tuning
from akpca._monitor.detectors.landmarks import Landmarks
from akpca._monitor.intake.context import Regression
from benchmarks.pump import alerted


def test_novelty_is_the_mahalanobis_distance_from_the_nearest_training_row(process):
    training, rows = process(200), process(30, seed=1) + np.linspace(0, 3, 30)[:, None]
    state = KernelPCAMonitor(lags=0).fit(training)._state
    known, new = (
        4 * np.arcsinh((x - training.mean(0)) / training.std(0) / 4) for x in (training, rows)
    )
    precision = np.linalg.inv(np.cov(known.T, bias=True) + 0.05 * np.eye(6))
    units = state.reference.modes.units
    found = state.memory.look(units, units.group(rows)).distances
    assert_allclose(found, cdist(new, known, "mahalanobis", VI=precision).min(axis=1), rtol=1e-9)


def test_landmarks_lose_the_later_of_the_closest_pair(rng, monkeypatch):
    monkeypatch.setattr(tuning, "LANDMARKS", 20)
    points, numbers = rng.normal(size=(45, 3)), np.arange(45)
    parts = (
        Landmarks.of(points[at], numbers[at], numbers[at] < 0) for at in np.split(numbers, [15])
    )
    joined = Landmarks.join(*parts)
    kept = list(numbers)
    while len(kept) > 20:
        kept.pop(np.triu_indices(len(kept), 1)[1][pdist(points[kept]).argmin()])
    assert sorted(joined.rows) == kept
    assert joined.spacing == pytest.approx(pdist(points[kept]).min())
    afresh = joined.keep(np.arange(20)).geometry
    assert joined.geometry.closest == afresh.closest
    assert (joined.geometry.bounds <= afresh.bounds).all()


def test_a_spike_that_training_had_is_no_news_however_long_ago(process):
    rows = process(9000)
    rows[150:1000:100, 1] += 1
    rows[[8000, 8500], [1, 4]] += 1.2, 3
    monitor = KernelPCAMonitor().fit(rows[:1000])
    monitor.track(rows[1000:])
    assert [event.announced_at for event in alerted(monitor)] == [7500]
    assert len(pickle.dumps(monitor._state.memory)) < 2e6


def test_the_regression_is_a_gaussian_process(rng):
    features, targets, new = (rng.normal(size=shape) for shape in [(30, 50), (30, 2), (4, 50)])
    ridges = np.array([0.1, 5.0])
    regression = Regression(np.zeros((50, 50)), np.zeros((50, 2)), ridges)
    found = (
        regression.learn(features[:10], targets[:10])
        .learn(features[10:], targets[10:])
        .predict(new)
    )
    for sensor, ridge in enumerate(ridges):
        weights = new @ features.T @ np.linalg.inv(features @ features.T + ridge * np.eye(30))
        variances = np.diag(new @ new.T - weights @ features @ new.T) / ridge
        assert_allclose(found.means[:, sensor], weights @ targets[:, sensor])
        assert_allclose(found.leverages[:, sensor], variances)
