"""What every detector must do."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from akpca import KernelPCAMonitor
from akpca._estimators.model import learned_by


@pytest.fixture(scope="module", params=["reference", "novelty"])
def detector(request, process):
    monitor = KernelPCAMonitor(lags=0).fit(process(400))
    return getattr(learned_by(monitor).state, request.param)


def test_the_limit_parts_normal_rows_from_a_fault(detector, process):
    rows = process(100, seed=1)
    assert np.median(detector.score(rows).index) < 1
    rows[:, 2] += 2
    scores = detector.score(rows)
    assert scores.index.min() > 1
    assert scores.residuals.mean(axis=0).argmax() == 2


def test_a_gap_is_scored_and_learned(detector, process):
    rows = process(100, seed=1)
    rows[::3, 1] = np.nan
    for each in detector, detector.learn(rows, seed=0):
        assert np.median(each.score(rows).index[::3]) < 1


def test_learning_gives_a_new_detector_and_leaves_the_old(detector, process):
    rows = process(200, seed=1) + np.eye(6)[2] / 2
    before = detector.score(rows).index
    assert detector.learn(rows, seed=0).score(rows).index.mean() < before.mean() / 2
    assert_array_equal(detector.score(rows).index, before)
