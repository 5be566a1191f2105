import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import eigsh
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, load, save
from akpca.datasets import rotating_parabola, turning_manifold
from tests.reference import NaiveKernelPCA, fading_weights, same_signs


def make(n_components=3, n_landmarks=32, **options):
    return IncrementalKernelPCA(n_components, n_landmarks, **{"random_state": 0} | options)


def assert_exact(model, reference, atol=1e-6):
    assert_allclose(model.explained_variance_, reference.variances, rtol=atol, atol=1e-12)
    expected = reference.transform(reference.rows)
    assert_allclose(same_signs(model.transform(reference.rows), expected), expected, atol=atol)


@pytest.fixture(scope="module")
def two_regimes():
    """A long stream drawn from a pool, so that the exact answer is known."""
    pool = np.vstack(
        [turning_manifold(400, 20, rows_per_turn=1e12, random_state=seed) for seed in (0, 1)]
    )
    picks = np.random.default_rng(0).integers(400, size=40_000) + np.repeat([0, 400], 20_000)
    return pool[picks], NaiveKernelPCA(pool, 6, weights=np.bincount(picks), gamma=0.08)


@given(
    st.sampled_from(["rbf", "laplacian", "poly", "linear", "cosine"]),
    st.integers(8, 60),
    st.sampled_from([None, 10]),
    st.integers(0, 999),
)
@settings(max_examples=30)
def test_enough_landmarks_give_exact_kernel_pca(kernel, n_rows, half_life, seed):
    random = np.random.default_rng(seed)
    X, weights = random.normal(size=(n_rows, 5)) + 1, random.uniform(0.1, 3, n_rows)
    model = make(3, n_rows, kernel=kernel, gamma=0.2, half_life=half_life)
    faded = weights * fading_weights(n_rows, half_life)
    reference = NaiveKernelPCA(X, 3, weights=faded, kernel=kernel, gamma=0.2)
    assert_exact(model.fit(X, sample_weight=weights), reference)
    assert model.missed_variance_ < 1e-9
    assert model.error_estimate_ < 1e-9


def test_it_agrees_with_scikit_learn_signs_included(rng):
    X = rng.normal(size=(200, 4))
    model, peer = make(5, 200, gamma=0.3).fit(X), KernelPCA(5, kernel="rbf", gamma=0.3).fit(X)
    assert_allclose(model.eigenvalues_, peer.eigenvalues_, rtol=1e-9)
    assert_allclose(model.transform(X), peer.transform(X), atol=1e-8)


def test_a_cold_start_is_exact_for_the_width_it_settles_on(rng):
    X = rng.normal(size=(340, 4)) * [1, 2, 3, 40]
    model = make(3, 340, standardize=True).partial_fit(X[:200]).partial_fit(X[200:])
    scaled = (X - X[:300].mean(axis=0)) / X[:300].std(axis=0)
    assert model.gamma_ == pytest.approx(make().fit(scaled[:300]).gamma_)
    expected = NaiveKernelPCA(scaled, 3, gamma=model.gamma_).variances
    assert_allclose(model.explained_variance_, expected, rtol=1e-7)


@pytest.mark.parametrize("n_before", [0, 1, 120])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.each_value
def test_a_long_first_block_gives_the_settings_whole(rng, n_before, is_weighted):
    X = rng.normal(size=(1500, 4)) * np.where(np.arange(1500) < 500, 0.05, 1.0)[:, None]
    weights = np.ones(1500 - n_before) if is_weighted else None
    fitted = make(0.8, 48, standardize=True).fit(X)
    model = make(0.8, 48, standardize=True).partial_fit(X[:n_before])
    model.partial_fit(X[n_before:], sample_weight=weights)
    assert (model.n_samples_seen_, model.n_components_) == (1500, fitted.n_components_)
    assert model.gamma_ == pytest.approx(fitted.gamma_)
    assert_allclose(model.explained_variance_, fitted.explained_variance_, rtol=0.1)
    assert model.partial_fit(100 * X[:400]).gamma_ == pytest.approx(fitted.gamma_)


@pytest.mark.parametrize("shape", [(600, 200), (1800, 100)])
def test_the_error_estimate_is_honest_on_pure_noise(rng, shape):
    X = rng.normal(size=shape)
    model = make(5, 32).fit(X)
    gram = rbf_kernel(X, gamma=model.gamma_)
    centred = gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()
    deficit = 1 - model.eigenvalues_.sum() / eigsh(centred, 5)[0].sum()
    assert 0.9 * deficit < model.error_estimate_ < 1.5 * deficit


def test_a_second_regime_is_picked_up_without_shrinking_the_variances(two_regimes):
    X, reference = two_regimes
    model = make(6, 64, gamma=0.08).fit(X)
    deficit = reference.deficit(model.transform(reference.rows))
    peer = make_pipeline(Nystroem(gamma=0.08, n_components=64, random_state=0), PCA(6)).fit(X)
    assert deficit < reference.deficit(peer.transform(reference.rows)) / 1.5
    assert_allclose(model.explained_variance_, model.transform(X).var(axis=0), rtol=0.02)
    assert deficit / 2 < model.error_estimate_ < 2 * deficit
    assert model.subspace_.total_variance == pytest.approx(reference.total_variance, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_walk_has_the_variances_that_it_states(seed):
    steps = np.random.default_rng(seed).normal(size=(30_000, 8))
    X = np.sin(np.cumsum(steps, axis=0) / 40)
    model = make(6, 24, gamma=0.3).partial_fit(X)
    assert_allclose(model.explained_variance_, model.transform(X).var(axis=0), rtol=0.02)


def test_missed_variance_is_the_error_left_by_all_components(two_regimes):
    X, reference = two_regimes
    model = make(40, 40, gamma=0.08).fit(X)
    left = reference.weights @ model.reconstruction_error(reference.rows)
    assert model.missed_variance_ == pytest.approx(left / reference.total_variance, rel=0.05)


def test_a_half_life_lets_the_first_regime_go(two_regimes):
    X = two_regimes[0][17_000:24_000]
    model = make(6, 64, gamma=0.08, half_life=150).fit(X)
    reference = NaiveKernelPCA(X[-1200:], 6, half_life=150, gamma=0.08)
    assert reference.deficit(model.transform(reference.rows)) < 0.02
    assert model.eigenvalues_[0] / model.explained_variance_[0] == pytest.approx(216.9, abs=0.1)


def test_a_smooth_stream_stays_well_conditioned():
    X = rotating_parabola(1200, degrees=180)
    model = make(6, 256, gamma=1.0)
    for block in np.array_split(X, 150):
        model.partial_fit(block)
    assert abs(NaiveKernelPCA(X, 6, gamma=1.0).deficit(model.transform(X))) < 1e-8


def test_a_very_wide_kernel_is_linear_pca(rng):
    X = rng.normal(size=(2000, 3)) * [3, 2, 1]
    expected = PCA(3).fit(X).explained_variance_ratio_
    assert_allclose(make(gamma=1e-12).fit(X).explained_variance_ratio_, expected, rtol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
@pytest.mark.filterwarnings("ignore:The kernel is too narrow", "ignore:Some rows lie so far")
def test_a_stream_can_drift_far_from_its_start(kernel, rng):
    path = np.r_[np.zeros(300), np.linspace(0, 1e8, 300), np.full(2500, 1e8)]
    X = rng.normal(size=(len(path), 2)) * [2, 1] + path[:, None]
    model = make(2, 64, kernel=kernel, gamma=0.1, half_life=25).partial_fit(X)
    reference = NaiveKernelPCA(X[-500:] - 1e8, 2, half_life=25, kernel=kernel, gamma=0.1)
    assert abs(reference.deficit(model.transform(X[-500:]))) < 0.01
    assert_allclose(model.explained_variance_, reference.variances, rtol=0.02)


@pytest.mark.parametrize("place", [0, 150, 1499])
def test_a_huge_outlier_is_one_row_like_any_other(place, rng):
    X = rng.normal(size=(1500, 3)) * [3, 2, 1]
    clean = make(gamma=0.02).fit(X).explained_variance_
    X[place] = 1e90
    assert_allclose(make(gamma=0.02).fit(X).explained_variance_, clean, rtol=0.02)


@pytest.mark.parametrize("place", [0, 150])
def test_an_outlier_that_hides_the_rest_is_named_and_fades(place, rng):
    X = rng.normal(size=(4000, 3)) * [3, 2, 1]
    X[place] = 1e12
    with pytest.warns(UserWarning, match="hide the other components"):
        model = make(kernel="linear", half_life=25).partial_fit(X[:300])
    reference = NaiveKernelPCA(X[-900:], 3, half_life=25, kernel="linear")
    assert_exact(model.partial_fit(X[300:]), reference)


def test_a_long_constant_start_settles_nothing_and_still_counts(rng):
    varied = 30 * rng.normal(size=(100, 2))
    model = make(3, 128).fit(np.full((5000, 2), 7.0)).partial_fit(varied[:99])
    rows, weights = np.vstack([[7, 7], varied[:99]]), np.r_[5000, np.ones(99)]
    assert model.gamma_ == make().fit(rows).gamma_
    assert_exact(model, NaiveKernelPCA(rows, 3, weights=weights, gamma=model.gamma_))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_stream_that_turns_constant_stays_finite(kernel, rng):
    model = make(kernel=kernel, half_life=2).fit(rng.normal(size=(100, 3)))
    result = model.track(np.vstack([np.full((3000, 3), 0.3), rng.normal(size=(60, 3))]), step=30)
    assert np.isfinite(np.column_stack(result)).all()
    assert model.rank_ == 3


def test_neither_cuts_nor_reads_change_what_is_learned(rng):
    X, weights = turning_manifold(2500, 8, rows_per_turn=3000), rng.integers(0, 3, 2500)
    whole, pieces = make(half_life=700), make(half_life=700)
    for rows in np.split(np.arange(2500), [300, 600]):  # a longer first block would count whole
        whole.partial_fit(X[rows], sample_weight=weights[rows])
    for rows in np.split(np.arange(2500), np.sort(rng.integers(5, 2500, 150))):
        pieces.partial_fit(X[rows], sample_weight=weights[rows]).transform(X[:1])
    assert_array_equal(pieces.transform(X), whole.transform(X))
    assert pieces.n_samples_seen_ == np.count_nonzero(weights)


def test_track_is_transform_then_partial_fit(rng):
    X = rng.normal(size=(150, 3))
    model, twin = make(3, 16).fit(X[:90]), make(3, 16).fit(X[:90])
    for row, spe in zip(X[90:, None], model.track(X[90:]).spe, strict=True):
        assert twin.reconstruction_error(row) == spe
        twin.partial_fit(row)


def test_waiting_rows_do_not_alias_the_input(rng):
    X = rng.normal(size=(403, 3))
    model, twin = make().fit(X[:400]), make().fit(X[:400]).partial_fit(X[400:].copy())
    model.partial_fit(X[400:])
    X[:] = 0
    assert_array_equal(model.eigenvalues_, twin.eigenvalues_)


def test_a_row_that_breaks_a_callable_kernel_is_refused_before_it_waits(rng):
    def kernel(left, right):
        return np.where(np.abs(left).max() > 50, np.nan, left @ right.T)

    model = make(kernel=kernel).fit(rng.normal(size=(400, 3)))
    with pytest.raises(ValueError, match="kernel returned NaN"):
        model.partial_fit([[99.0, 0, 0]])
    assert (model.n_samples_seen_, model.rank_) == (400, 3)


def test_the_seed_decides_the_landmarks(rng):
    X = rng.normal(size=(1500, 6))
    first, again, other = (make(random_state=seed).fit(X).subspace_.support for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert first.shape == other.shape == (32, 6)
    assert not np.array_equal(first, other)


def test_a_share_of_variance_becomes_a_count(rng):
    X = rng.normal(size=(100, 4))
    reference = NaiveKernelPCA(X, 99, gamma=0.1)
    count = (np.cumsum(reference.variances) < 0.9 * reference.total_variance).sum() + 1
    assert make(0.9, 100, gamma=0.1).fit(X).n_components_ == count
    with pytest.warns(UserWarning, match="Raise n_landmarks"):
        assert make(0.99, 6, gamma=0.1).fit(X).n_components_ == 5


def test_a_memory_map_gives_its_width_from_all_rows_in_bounded_memory(rng, tmp_path):
    X = rng.normal(size=(200_000, 40)).astype(np.float32)
    X[30_000:] *= 10
    np.save(tmp_path / "rows.npy", X)
    tracemalloc.start()
    model = make(2, 8).fit(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes * 0.8  # a float64 copy would be twice the file
    assert model.gamma_ == pytest.approx(make(2, 8).fit(X[::100]).gamma_, rel=0.05)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1, 1], "-1 at row 1"), ([1, 1, np.nan], "nan at row 2"), ([1, 1], "each row")],
)
def test_bad_weights_are_located_and_change_nothing(method, weights, message, rng):
    model = make().fit(rng.normal(size=(20, 3)))
    before = model.eigenvalues_
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(np.eye(3), sample_weight=weights)
    assert_array_equal(model.eigenvalues_, before)


def test_sizes_past_the_limits_are_refused():
    with pytest.raises(ValueError, match="limit of 8,192"):
        make(3, 8193).fit(np.eye(3))
    with pytest.raises(ValueError, match="Lower n_landmarks"):
        make(3, 8192).partial_fit(np.ones((1, 5000)))


@pytest.mark.parametrize("n_rows", [1, 70, 1400])
def test_a_saved_model_goes_on_exactly(n_rows, rng, tmp_path):
    X = rng.normal(size=(2000, 4))
    model = make(random_state=None, half_life=500, standardize=True).partial_fit(X[:n_rows])
    save(model, tmp_path / "model")
    for twin in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        expected = copy.deepcopy(model).track(X[n_rows:], step=200).scores
        assert_array_equal(twin.track(X[n_rows:], step=200).scores, expected)


class TestMerge:
    @pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "cosine"])
    @pytest.mark.parametrize("half_life", [None, 20])
    def test_it_is_exact_with_enough_landmarks_and_other_is_later(self, kernel, half_life, rng):
        X = rng.normal(size=(90, 4)) + np.repeat([[0], [2]], [50, 40], axis=0)
        options = {"kernel": kernel, "gamma": 0.2, "half_life": half_life}
        first, second = make(3, 90, **options).fit(X[:50]), make(2, 40, **options).fit(X[50:])
        untouched = copy.deepcopy(second)
        assert first.merge(second) is first
        assert_exact(first, NaiveKernelPCA(X, 3, **options))
        assert first.n_samples_seen_ == 90
        assert_array_equal(second.track(X[:5]).spe, untouched.track(X[:5]).spe)

    def test_many_merges_keep_both_regimes(self, two_regimes):
        X, reference = two_regimes
        model = make(6, 64, gamma=0.08)
        for part in np.split(X, 10):
            model.merge(make(6, 64, gamma=0.08).fit(part))
        assert len(model.subspace_.support) == 64
        assert reference.deficit(model.transform(reference.rows)) < 0.03
        assert_allclose(model.explained_variance_, model.transform(X).var(axis=0), rtol=0.02)

    def test_a_model_without_rows_counts_as_none(self, rng):
        frame = pd.DataFrame(rng.normal(size=(25, 3)), columns=list("abc"))
        full = make(standardize=True).fit(frame)
        expected = full.transform(frame)
        assert_array_equal(full.merge(make()).transform(frame), expected)
        assert_allclose(make(standardize=True).merge(full).transform(frame), expected, atol=1e-9)
        empty = make(standardize=True, gamma=5.0)
        with pytest.raises(ValueError, match="differ in gamma"):
            empty.merge(full)
        assert not hasattr(empty, "n_features_in_")

    @pytest.mark.parametrize(
        ("mine", "theirs", "message"),
        [
            ({}, {"kernel": "laplacian"}, "differ in kernel"),
            ({}, {"gamma": 2.0}, r"1\.0 against 2\.0.*gamma_"),
            ({"gamma": "median"}, {"gamma": "median"}, "differ in gamma"),
            ({"kernel": "poly"}, {"kernel": "poly", "degree": 2}, "differ in degree"),
            ({}, {"half_life": 9}, "differ in half_life"),
            ({}, {"standardize": True}, "differ in standardize"),
            ({"standardize": True}, {"standardize": True}, "Scale all rows alike"),
        ],
    )
    def test_other_feature_spaces_are_refused(self, mine, theirs, message, rng):
        first, second = (
            make(**{"gamma": 1.0} | options).fit(rng.normal(size=(20, 3)))
            for options in (mine, theirs)
        )
        with pytest.raises(ValueError, match=message):
            first.merge(second)
        assert first.n_samples_seen_ == 20

    def test_other_columns_and_estimators_are_refused(self, rng):
        frame = pd.DataFrame(rng.normal(size=(20, 3)), columns=list("abc"))
        model = make(gamma=1.0).fit(frame)
        with pytest.raises(ValueError, match="differ in columns"):
            model.merge(make(gamma=1.0).fit(frame[list("cba")]))
        with pytest.raises(ValueError, match="number of features, 3 against 2"):
            model.merge(make(gamma=1.0).fit(frame[list("ab")]))
        with pytest.raises(TypeError, match="not AdaptiveKernelPCA"):
            model.merge(AdaptiveKernelPCA().fit(frame))
