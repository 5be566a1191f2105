import copy
import warnings

import numpy as np
import pytest

from akpca import KernelPCAMonitor

STEP = np.eye(6)[2]


@pytest.fixture
def monitor(process):
    return KernelPCAMonitor().fit(process(400, seed=9))


def test_slow_drift_is_followed_and_shown(process, monitor):
    rows = process(4000) + np.linspace(0, 0.4, 4000)[:, None] * STEP
    result = monitor.track(rows)
    assert result.alarm.mean() < 0.05
    assert (result.drift[-200:] > 1).all()


def test_with_learning_off_the_same_drift_alarms(process, monitor):
    rows = process(4000) + np.linspace(0, 0.4, 4000)[:, None] * STEP
    result = monitor.set_params(learn=False).track(rows)
    assert result.alarm[-200:].all()
    assert not result.learned.any()
    assert not result.frozen.any()


def test_a_lasting_fault_is_never_learned_and_freezes_the_model(process, monitor):
    rows = process(1800)
    unharmed = copy.deepcopy(monitor).track(rows).alarm
    rows[300:1500] += 2 * STEP
    with pytest.warns(UserWarning, match="stopped the learning at row 399.*rebaseline_after"):
        result = monitor.track(rows[:1000])
    assert monitor.frozen_
    assert result.alarm[300:].all()
    assert not result.learned[301:].any()
    with warnings.catch_warnings(action="error"):  # it says so once
        assert monitor.track(rows[1000:1500]).frozen.all()
    after = monitor.track(rows[1500:]).alarm
    assert (after != unharmed[1500:])[20:].mean() < 0.05
    assert not monitor.frozen_


def test_the_rows_before_a_fault_are_withdrawn(process, monitor):
    rows = process(1000)
    rows[90::90] += 5 * STEP
    result = monitor.track(rows)
    assert result.learned.mean() > 0.7
    np.testing.assert_array_equal(result.index, result.drift)  # the model never changed


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_a_huge_outlier_alarms_briefly_and_leaves_no_trace(process, kernel):
    rows = process(900)
    rows[400, 1] = 1e99
    monitor = KernelPCAMonitor(kernel=kernel).fit(rows[:300])
    result = monitor.track(rows[300:])
    assert np.isfinite(result.index).all()
    assert result.alarm[100]
    assert result.alarm[115:].mean() < 0.05


def test_rebaselining_ends_the_alarm_of_a_step_and_still_sees_faults(process, monitor):
    rows = process(1000)
    rows[100:] += 2 * STEP
    rows[950:, 4] += 1
    result = monitor.set_params(rebaseline_after=150).track(rows)
    assert [event.start for event in monitor.events_ if event.kind == "rebaseline"] == [249]
    assert result.alarm[100:250].all()
    assert result.alarm[250:950].mean() < 0.03
    assert result.alarm[952:].all()


@pytest.mark.parametrize("trouble", ["few", "stuck", "gappy", "dead", "spike"])
def test_rebaselining_by_hand_on_poor_rows(process, monitor, rng, trouble):
    rows = process(900) + 2 * STEP
    rows[850:, 4] += 1
    poor = rows[: 20 if trouble == "few" else 300].copy()
    if trouble == "stuck":
        poor[:] = poor.mean(axis=0)
    elif trouble == "gappy":
        poor[rng.random(poor.shape) < 0.3] = np.nan
    elif trouble == "dead":
        poor[:, 4] = np.nan
    elif trouble == "spike":
        poor[200, 4] = 1e12
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        monitor.track(poor)
    assert not monitor.rebaseline().frozen_
    alarm = monitor.track(rows[300:]).alarm
    assert alarm[10:550].mean() < 0.05
    assert alarm[554:].all()


def test_rebaselining_needs_a_scored_row(monitor):
    monitor.track(np.full((5, 6), np.nan))
    with pytest.raises(ValueError, match="nothing to take as normal"):
        monitor.rebaseline()
    assert monitor.events_ == []


def test_rebaseline_after_can_be_set_on_a_frozen_monitor(process, monitor):
    rows = process(400) + 2 * STEP
    with pytest.warns(UserWarning, match="stopped the learning"):
        monitor.track(rows[:300])
    assert monitor.set_params(rebaseline_after=50).track(rows[300:]).alarm.mean() < 0.1
