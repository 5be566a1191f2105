import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from akpca import KernelPCAMonitor
from akpca._monitor.rows import even_sample
from akpca.datasets import turning_manifold
from tests.reference import NaiveKernelPCA


def test_statistics_are_those_of_kernel_pca_on_lagged_standardised_rows(process):
    rows = process(260)
    monitor = KernelPCAMonitor(learn=False, lags=1, gamma=0.05, n_components=5).fit(rows[:200])
    result = monitor.track(rows[199:])
    scaled = (rows - rows[:200].mean(axis=0)) / rows[:200].std(axis=0)
    pairs = np.hstack([scaled[1:], scaled[:-1]])
    naive = NaiveKernelPCA(pairs[:199], 5, gamma=0.05)
    np.testing.assert_allclose(result.t2[1:], naive.t2(pairs[199:]), rtol=1e-7)
    np.testing.assert_allclose(result.spe[1:], naive.spe(pairs[199:]), rtol=1e-7)
    np.testing.assert_allclose(
        np.abs(result.scores[1:]), np.abs(naive.transform(pairs[199:])[:, :3]), atol=1e-8
    )
    np.testing.assert_array_equal(result.drift, result.index)


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_false_alarms_come_near_the_rate_asked_for(process, rate):
    streams = [process(2500, seed=seed) for seed in range(4)]
    alarms = [KernelPCAMonitor(rate).fit(rows[:500]).track(rows[500:]).alarm for rows in streams]
    assert rate / 3 < np.mean(alarms) < 2 * rate


def test_lags_are_used_only_where_rows_depend_on_each_other(process, rng):
    assert KernelPCAMonitor().fit(process(200)).lags_ == 2
    assert KernelPCAMonitor().fit(rng.normal(size=(200, 6))).lags_ == 0


def test_units_do_not_matter(process):
    rows = process(500)
    plain, scaled = (
        KernelPCAMonitor().fit(X[:200]).track(X[200:]).index
        for X in (rows, rows * [1e-6, 1, 1e6, 1, 1, 1] + [0, 1e6, 0, 0, 0, 0])
    )
    np.testing.assert_allclose(plain, scaled, rtol=1e-5)


@pytest.mark.parametrize(
    "setting",
    [
        {"false_alarm_rate": 0.2},
        {"learn": False},
        {"lags": 4},
        {"kernel": "laplacian"},
        {"kernel": "linear"},
        {"kernel": "poly"},
        {"gamma": 0.02},
        {"n_components": 3},
        {"window": 80},
        {"standardize": False},
        {"smoothing": 1},
        {"limit": 9.0},
    ],
    ids=str,
)
def test_each_setting_takes_effect_and_can_be_read(process, setting):
    rows = process(500) * np.arange(1, 7)
    monitor = clone(KernelPCAMonitor(**setting)).fit(rows[:150])
    default = KernelPCAMonitor().fit(rows[:150])
    assert setting.items() <= monitor.settings_.items()
    found, usual = (each.track(rows[150:]) for each in (monitor, default))
    assert not np.allclose([found.index, found.spe], [usual.index, usual.spe])
    rows[-1, 0] += 30
    assert monitor.track(rows[-1:]).alarm.all()


@pytest.mark.parametrize(
    "name",
    ["false_alarm_rate", "rebaseline_after", "lags", "window", "smoothing", "limit", "learn"],
)
def test_a_bad_setting_is_named(process, name):
    with pytest.raises(ValueError, match=f"{name}=-1 is not valid"):
        KernelPCAMonitor(**{name: -1}).fit(process(50))


def test_a_setting_that_cannot_change_in_mid_stream_is_refused(process):
    monitor = KernelPCAMonitor().fit(process(50)).set_params(smoothing=0.5)
    with pytest.raises(ValueError, match="smoothing was changed"):
        monitor.track(process(1))


def test_an_unfitted_monitor_says_what_to_do(process):
    with pytest.raises(NotFittedError, match="Call fit with rows of normal operation"):
        KernelPCAMonitor().track(process(5))
    assert not hasattr(KernelPCAMonitor(), "events_")


@pytest.mark.parametrize("n_rows", [0, 1, 19])
def test_too_few_training_rows_are_refused_and_the_old_model_stays(process, n_rows):
    monitor = KernelPCAMonitor().fit(process(50))
    with pytest.raises(ValueError, match="needs 20 training rows"):
        monitor.fit(process(50)[:n_rows])
    assert monitor.window_ == 50


@pytest.mark.parametrize("n_sensors", [1, 300])
def test_one_column_or_more_columns_than_rows(process, n_sensors):
    rows = process(160, n_sensors)
    rows[150:] += 5
    alarm = KernelPCAMonitor().fit(rows[:100]).track(rows[100:]).alarm
    assert alarm[:50].mean() < 0.2
    assert alarm[51:].all()


def test_a_long_training_set_is_remembered_from_end_to_end(process):
    rows = process(60_000)
    rows[np.arange(60_000) // 5000 % 4 == 0, 0] += 2  # a second mode, absent from the last rows
    monitor = KernelPCAMonitor().fit(rows)
    assert monitor.window_ == 60_000
    assert monitor.track(process(500, seed=1) + np.eye(6)[0] * 2).alarm.mean() < 0.05
    assert monitor.track(process(500, seed=2) + np.eye(6)[1] * 2).alarm.mean() > 0.95


@pytest.mark.parametrize("period", [2, 3, 10, 24])
def test_a_sample_covers_every_phase_of_a_cycle(period):
    counts = np.bincount(even_sample(np.arange(24_000), 1000) % period, minlength=period)
    assert counts.min() > 0.8 * 1000 / period


def test_a_gross_outlier_in_training_is_set_aside(process):
    rows = pd.DataFrame(process(400), columns=list("abcdef"))
    rows.loc[100, "c"] = -9999
    rows.loc[350:, "c"] += 0.5
    with pytest.warns(UserWarning, match="count as missing: 1 in c"):
        monitor = KernelPCAMonitor().fit(rows[:300])
    assert monitor.track(rows[300:]).alarm[52:].all()


def test_a_glitch_in_training_does_not_blind_the_monitor(process):
    rows = process(600)
    rows[100, 2] += 5
    rows[550:, 4] += 0.5
    assert KernelPCAMonitor().fit(rows[:500]).track(rows[500:]).alarm[55:].all()


def test_a_kernel_too_narrow_to_alarm_is_reported(process):
    with pytest.warns(UserWarning, match="raises no alarm"):
        KernelPCAMonitor(gamma=1000).fit(process(100))


@pytest.mark.parametrize("constant", [0.0, 0.1, 1e9])
@pytest.mark.parametrize("standardize", [True, False])
def test_a_constant_column_alarms_when_it_moves(process, constant, standardize):
    rows = np.column_stack([process(700), np.full(700, constant)])
    rows[650:, 6] += 1e-4 * max(constant, 1)
    monitor = KernelPCAMonitor(standardize=standardize).fit(rows[:300])
    alarm = monitor.track(rows[300:]).alarm
    assert alarm[:350].mean() < 0.06
    assert alarm[350:].all()
    assert monitor.events_[-1].variables[0] == "x6"


def test_training_rows_that_are_all_alike():
    rows = np.ones((400, 3))
    rows[390:, 1] = 1.01
    alarm = KernelPCAMonitor().fit(rows[:50]).track(rows[50:]).alarm
    assert list(np.flatnonzero(alarm)) == list(range(340, 350))


@pytest.mark.parametrize("seed", [0, 6, 13])  # in these, two widths nearly tie
def test_the_order_of_the_columns_does_not_matter(seed):
    X = turning_manifold(90, 4, random_state=seed)
    monitors = [KernelPCAMonitor().fit(np.roll(X, shift, axis=1)) for shift in range(4)]
    first, *others = ((monitor.gamma_, monitor.limit_) for monitor in monitors)
    assert all(other == pytest.approx(first, rel=1e-5) for other in others)
