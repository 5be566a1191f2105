import copy
import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError

import akpca
from akpca import KernelPCADriftDetector
from akpca._core.drift import reference
from akpca._estimators.model import learned_by
from benchmarks import drift as benchmark
from benchmarks.drift import autoregression
from benchmarks.drift_peer import MmdTest
from benchmarks.drift_shifts import KINDS
from benchmarks.public_data import tennessee_eastman

pytestmark = pytest.mark.filterwarnings("error:Neighbouring")
Quick = partial(KernelPCADriftDetector, n_components=16)


def related(random, n_rows):
    """Four columns that follow each other, in very different units."""
    values = random.normal(size=(n_rows, 1)) + 0.3 * random.normal(size=(n_rows, 4))
    return values * [1, 1e4, 1e-4, 5] + [0, 0, 0, 1e9]


@pytest.fixture(scope="module")
def fitted():
    return Quick().fit(related(np.random.default_rng(1), 800))


@pytest.fixture
def detector(fitted):
    return copy.copy(fitted)


def n_alarms(flags):
    return np.count_nonzero(flags[1:] & ~flags[:-1])


def test_its_first_statistic_is_the_mmd(rng):
    """With few columns the components hold all of it, and few scores reach their cap."""
    rows, batch = rng.uniform(size=(400, 2)), rng.uniform(size=(50, 2)) ** 1.5
    detector = KernelPCADriftDetector(standardize=False).fit(rows)
    known = learned_by(detector).reference
    difference = known.feature_map(batch).mean(axis=0) - known.centre
    unit = known.feature_map.kernel_scaler.scale[2:].max() ** 2

    def mean_kernel(left, right):
        return np.exp(-detector.gamma_ * ((left[:, None] - right) ** 2).sum(axis=2)).mean()

    mmd = mean_kernel(rows, rows) - 2 * mean_kernel(rows, batch) + mean_kernel(batch, batch)
    assert unit * known.feature_map.statistics(difference[None])[0, 0] == pytest.approx(mmd, 0.05)


SHUFFLED = {
    "related": related,
    "heavy tails": lambda random, n: random.standard_cauchy((n, 3)),
    "rare flags": lambda random, n: 1.0 * (random.random((n, 6)) < np.geomspace(0.002, 0.5, 6)),
    "counts": lambda random, n: 1.0 * random.poisson(1, (n, 4)),
    "copies and a constant": lambda random, n: random.normal(size=(n, 1)) * [1, 1, -2, 0],
}


@pytest.mark.each_value
@pytest.mark.parametrize("size", [1, 10, 100, 1000])
@pytest.mark.parametrize("kind", SHUFFLED)
def test_p_values_of_shuffled_rows_are_calibrated(kind, size, rng):
    p_values, draw = [], partial(SHUFFLED[kind], rng)
    for _ in range(16):
        detector = Quick(0.05).fit(draw(400))
        p_values += [detector.test(draw(size)).p_value for _ in range(12 if size < 400 else 2)]
    assert np.mean(np.less_equal(p_values, 0.01)) <= max(0.02, 1 / len(p_values))
    assert 0.25 <= np.mean(np.less_equal(p_values, 0.5)) <= 0.75


@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_copies_in_the_reference_raise_no_false_alarms(store, rng):
    false = []
    for _ in range(4):
        rows = rng.permutation(np.repeat(rng.normal(size=(150, 12)), 2, axis=0))
        detector = KernelPCADriftDetector().fit(store(rows))
        false += [detector.test(store(rng.normal(size=(100, 12)))).is_drift for _ in range(12)]
        assert detector.test(store(rng.normal(0.5, size=(100, 12)))).is_drift
    assert np.mean(false) <= 0.05


def test_a_slow_column_does_not_hide_a_move_of_a_steady_one(rng):
    def draw(n_rows):
        return np.c_[rng.normal(size=(n_rows, 4)), autoregression(0.9, 1, rng, n_rows)]

    detector, move = Quick().fit(draw(1000)), np.eye(5)[0]
    assert detector.n_independent_ < 1000
    assert sum(detector.test(draw(100)).is_drift for _ in range(20)) <= 1
    assert all(detector.test(draw(100) + move).is_drift for _ in range(20))


@pytest.mark.parametrize("n_rows", [40, 120])
def test_a_gross_change_is_drift_however_smooth(n_rows, rng):
    detector = Quick().fit(rng.normal(size=(n_rows, 3)))
    far = autoregression(0.95, 3, rng, 200) + np.array([100, 0, 0])
    warnings.filterwarnings("ignore", "Neighbouring new rows")
    assert detector.test(far[:100]).is_drift
    assert detector.track(far)[99:].all()


def test_a_stream_of_independent_rows_is_not_excused_for_turning_smooth(rng):
    detector = Quick().fit(rng.normal(size=(1000, 3)))
    smooth = 0.5 * autoregression(0.98, 3, rng, 600) + [2, 0, 0]
    flags = detector.track(np.vstack([rng.normal(size=(200, 3)), smooth]))
    assert flags[300:].all()


@pytest.mark.parametrize("n_calls", [1, 7])
def test_the_warning_of_smooth_rows_does_not_depend_on_calls(n_calls, rng):
    detector = Quick().fit(rng.normal(size=(300, 3)))
    rows = np.vstack([autoregression(0.95, 3, rng, 300), rng.normal(size=(400, 3))])
    with warnings.catch_warnings(record=True, action="always") as caught:
        for part in np.split(rows, n_calls):
            detector.track(part)
    assert ["in order of time too" in str(each.message) for each in caught] == [True]


def test_a_topic_is_found_in_few_texts_nearly_as_often_as_by_the_peer():
    ours, theirs = benchmark.power_on_topics(200, 20, 0.6, n_references=2, n_batches=30)
    assert 0.3 < theirs < 0.95
    assert ours > theirs - 0.1


@pytest.mark.parametrize(
    "size", [100, *(pytest.param(n, marks=pytest.mark.slow) for n in (5, 900))]
)
def test_correlated_rows_raise_few_false_alarms_and_a_move_is_found(size, rng):
    draw, false = partial(autoregression, 0.9, 3, rng), []
    for _ in range(4):
        detector = Quick().fit(draw(3000))
        assert 60 < detector.n_independent_ < 500  # the columns' means are worth 158
        false += [detector.test(draw(size)).is_drift for _ in range(25)]
        assert detector.test(draw(size) + 4).is_drift
    assert np.mean(false) <= 0.05


def test_a_plant_passes_when_normal_and_its_fault_is_named(data_folder):
    detector = KernelPCADriftDetector().fit(tennessee_eastman("d00_te"))
    normal = np.split(tennessee_eastman("d00"), 5)
    assert not any(detector.test(batch).is_drift for batch in normal)
    result = detector.test(tennessee_eastman("d04_te")[200:300])
    assert (result.is_drift, result.columns[0]) == (True, 50)  # the reactor's cooling water


def test_a_shuffled_reference_does_not_fault_a_batch_for_its_order(rng):
    draw = partial(autoregression, 0.95, 3, rng)
    detector = Quick().fit(rng.permutation(draw(3000)))
    with pytest.warns(UserWarning, match="in order of time too"):
        false = [detector.test(draw(100)).is_drift for _ in range(40)]
    assert np.mean(false) <= 0.05
    with pytest.warns(UserWarning, match="in order of time too"):
        assert n_alarms(detector.track(draw(5000))) <= 2


def test_a_reference_sorted_by_class_warns_or_can_be_declared_unordered(rng):
    rows, digits = load_digits(return_X_y=True)
    known, others = np.split(rng.permutation(len(rows)), [600])
    by_class, threes = rows[known[digits[known].argsort()]], rows[others[digits[others] == 3]]
    with pytest.warns(UserWarning, match="shuffle them"):
        assert not Quick().fit(by_class).test(rows[others[:100]]).is_drift
    detector = Quick(ordered=False).fit(by_class)
    assert not detector.test(rows[others[:100]]).is_drift
    assert detector.test(threes[:30]).is_drift


@pytest.mark.parametrize(
    "kind", [KINDS[1], *(pytest.param(k, marks=pytest.mark.slow) for k in KINDS if k != KINDS[1])]
)
def test_it_finds_what_the_peer_finds(kind):
    digits = load_digits(return_X_y=True)
    ours, theirs = benchmark.power_of_both("digits", *digits, kind, 400, 60, 2, 40)
    assert 0.1 < theirs < 0.9  # or there would be little to compare
    assert ours > theirs - 0.1


def test_the_peer_is_a_permutation_test_of_the_mmd(rng):
    rows = rng.normal(size=(30, 2))
    peer = MmdTest(rows[:20], 10, standardize=False, n_permutations=99)
    gram = np.exp(-peer.gamma * ((rows[:, None] - rows) ** 2).sum(axis=2))
    squares = [
        gram[new][:, new].mean() - 2 * gram[new][:, ~new].mean() + gram[~new][:, ~new].mean()
        for new in np.vstack([peer.old, peer.new]).T > 0
    ]
    assert peer.p_value(rows[20:]) == np.mean(np.greater_equal(squares, squares[0]))


@pytest.mark.parametrize("change", ["level", "spread", "relation", "stuck"])
def test_it_names_the_column_that_changed(change, detector, rng):
    batch = related(rng, 100)
    old = batch[:, 2]
    batch[:, 2] = {
        "level": old + 3e-5,
        "spread": 1.5 * old,
        "relation": rng.permutation(old),
        "stuck": 0,
    }[change]
    result = detector.test(batch)
    assert result.is_drift
    assert result.columns[0] == 2
    assert sorted(result.columns) == [0, 1, 2, 3]


@pytest.mark.parametrize("size", [100, 5000])
def test_the_examples_are_the_changed_rows(size, detector, rng):
    batch, is_changed = related(rng, size), rng.random(size) < 0.25
    is_changed[: size // 2] = False  # past the first tile of a long batch
    batch[is_changed, 0] += 3
    assert is_changed[detector.test(batch).examples[:5]].all()


@pytest.mark.parametrize("level", [0.0, 0.1])
def test_a_constant_column_that_moves_is_drift_however_little(level, rng):
    rows = np.c_[rng.normal(size=(400, 3)), np.full(400, level)]
    detector, batch = Quick().fit(rows[:300]), rows[300:]
    assert not detector.test(batch.astype(np.float32)).is_drift
    result = detector.test(np.c_[batch[:, :3], batch[:, 3] + 1e-5])
    assert (result.is_drift, result.columns[0]) == (True, 3)


@pytest.mark.parametrize("n_columns", [3, 100])
def test_rows_of_the_reference_itself_are_no_drift(n_columns, rng):
    rows = rng.normal(size=(300, n_columns))
    detector = KernelPCADriftDetector().fit(rows)
    assert detector.test(rows).p_value > 0.5
    assert sum(detector.test(rows[i : i + 20]).is_drift for i in range(0, 280, 10)) <= 1
    assert not detector.track(rows).any()


def test_a_reference_that_never_moves():
    detector = Quick().fit(np.ones((100, 2)))
    assert detector.test(np.ones((20, 2))).p_value > 0.5
    assert detector.test(np.full((20, 2), 1.1)).is_drift
    assert not detector.track(np.ones((300, 2))).any()


def test_one_wild_value_neither_blinds_nor_alarms(rng):
    rows = related(rng, 700)
    rows[[20, 30, 300, 650], [0, 1, 2, 0]] = 1e90, -1e12, 1e6, 1e100
    detector = Quick().fit(rows[:600])
    assert not detector.test(rows[600:]).is_drift
    assert detector.test(rows[650:651]).is_drift
    assert detector.test(rows[600:] + np.array([0, 1e4, 0, 0])).columns[0] == 1


def test_a_small_move_of_wide_rows_is_found_outside_the_components(rng):
    rows = rng.normal(size=(300, 1200))
    detector = Quick().fit(rows[:200])
    assert not detector.test(rows[200:]).is_drift
    assert detector.test(rows[200:] + 0.1 * rng.normal(size=1200)).is_drift


def test_sparse_texts_that_collapse_to_one_topic(rng):
    def texts(n_rows, n_topics):
        words = rng.zipf(1.5, (n_rows, 20)) % 1000
        words[:, :5] += 1000 * rng.integers(1, n_topics + 1, (n_rows, 1))
        cells = np.ones(words.size), words.ravel(), 20 * np.arange(n_rows + 1)
        return csr_array(cells, (n_rows, 50_000))

    detector, batch = Quick().fit(texts(300, 5)), texts(60, 1)
    assert not detector.test(texts(60, 5)).is_drift
    result = detector.test(batch)
    assert result.is_drift
    assert [word // 1000 for word in result.columns[:2]] == [1, 1]  # the topic's own
    assert detector.test(batch.toarray()).statistic == pytest.approx(result.statistic)


def test_a_long_reference_is_kept_in_bounded_memory(rng, monkeypatch):
    monkeypatch.setattr(reference, "_MOST_KEPT", 300)
    draw = partial(autoregression, 0.8, 2, rng)
    detector = Quick().fit(draw(20_000))
    assert len(pickle.dumps(detector)) < 300_000
    assert 1000 < detector.n_independent_ < 6000  # the columns' means are worth 2,222
    for size in 10, 1000:  # shorter and longer than a block
        assert np.mean([detector.test(draw(size)).is_drift for _ in range(20)]) <= 0.05
    assert detector.test(draw(1000) + 0.5).is_drift


def test_a_test_is_repeatable_and_changes_nothing(detector, rng):
    batch, before = related(rng, 37), pickle.dumps(detector)
    first = detector.test(batch)
    assert pickle.dumps(detector) == before
    again = clone(detector).fit(related(np.random.default_rng(1), 800)).test(batch)
    columns, batch[:] = again.columns, 0
    assert (first.p_value, first.columns) == (again.p_value, columns)
    assert_array_equal(first.examples, again.examples)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_give_names(frame, rng):
    table = frame(dict(zip("abc", rng.normal(size=(3, 100)), strict=True)))
    detector = Quick().fit(table)
    moved = frame({name: np.asarray(table[name]) + 2 * (name == "b") for name in "abc"})
    assert detector.test(moved).columns[0] == "b"
    with pytest.raises(ValueError, match="same order"):
        detector.test(table[["b", "a", "c"]])


def test_an_alarm_starts_soon_after_a_change_and_ends_after_it(detector, rng):
    rows = related(rng, 1000)
    rows[300:600, 0] += 1
    flags = detector.track(rows)
    assert (flags.dtype, n_alarms(flags)) == (bool, 1)
    assert not flags[:300].any()
    assert flags[340:650].all()
    assert not flags[850:].any()


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_false_alarms_come_once_in_a_run_length(seed):
    random = np.random.default_rng(seed)
    detector = Quick(run_length=300, window=20).fit(random.normal(size=(2000, 2)))
    assert 200 < 20_000 / n_alarms(detector.track(random.normal(size=(20_000, 2)))) < 500


def test_tracking_does_not_depend_on_calls_or_on_saving(rng, tmp_path):
    warnings.filterwarnings("ignore", "Neighbouring new rows")
    detector = Quick(run_length=200, window=30).fit(rng.normal(size=(300, 2)))
    rows = np.vstack([rng.normal(size=(300, 2)), autoregression(0.95, 2, rng, 300)])
    rows[100:150] += 1
    whole, flags = copy.copy(detector), []
    for i, part in enumerate(np.split(rows, [0, 1, 29, 30, 59, 60, 61, 140, 141, 420, 433])):
        flags.append(detector.track(part))
        akpca.save(detector, tmp_path / "model")
        detector = akpca.load(tmp_path / "model") if i % 2 else pickle.loads(pickle.dumps(detector))
    assert_array_equal(np.concatenate(flags), whole.track(rows))
    assert 0 < np.concatenate(flags).mean() < 1
    assert_allclose(detector.test(rows[:50]).p_value, whole.test(rows[:50]).p_value)


def test_a_reference_too_short_for_the_rate_is_refused(rng):
    detector, row = Quick().fit(rng.normal(size=(60, 2))), [[9.0, 9.0]]
    with pytest.raises(ValueError, match=r"too short to test 1 row.*higher false_alarm_rate"):
        detector.test(row)
    assert detector.set_params(false_alarm_rate=0.1).test(row).is_drift


def test_a_reference_that_wanders_still_shows_a_gross_change(rng):
    walk = rng.normal(size=(400, 2)).cumsum(axis=0)
    with pytest.warns(UserWarning, match="worth about"):
        detector = Quick().fit(walk[:300])
    assert not detector.test(walk[300:]).is_drift
    assert detector.test(walk[300:] + 1000).is_drift
    assert detector.track(walk[300:] + 1000)[-1]


def test_bad_rows_are_refused_and_change_nothing(detector, rng):
    before, rows = learned_by(detector), related(rng, 300)
    rows[250, 1] = np.nan
    for method in detector.fit, detector.test, detector.track:
        with pytest.raises(ValueError, match="NaN at row 250"):
            method(rows)
    with pytest.raises(ValueError, match="no rows"):
        detector.test(rows[:0])
    with pytest.raises(ValueError, match="39 rows"):
        detector.fit(rows[:39])
    assert learned_by(detector) is before
    with pytest.raises(NotFittedError):
        Quick().test(rows[:5])


@pytest.mark.parametrize(
    "setting",
    [
        {"false_alarm_rate": 1},
        {"run_length": np.inf},
        {"run_length": 400, "window": 100},
        {"window": 10**6},
        {"ordered": "no"},
        {"n_components": 0.9},
        {"gamma": -1},
    ],
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))}=.* is not valid"):
        KernelPCADriftDetector(**setting).fit(np.eye(50))
