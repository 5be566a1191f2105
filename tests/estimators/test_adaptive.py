import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import KernelPCA

from akpca import AdaptiveKernelPCA
from akpca._core import krylov
from akpca.datasets import turning_manifold
from benchmarks import public_data
from tests.reference import NaiveKernelPCA, same_signs
from tests.slow import slow


def quadratic(left, right):
    return (left @ right.T + 2) ** 2


KERNELS = ["rbf", "laplacian", "poly", "linear", "cosine", quadratic]


def deficit(model, seen):
    window = seen[-model.window :]
    reference = NaiveKernelPCA(
        window, model.n_components_, model.half_life, kernel=model.kernel, gamma=model.gamma_
    )
    return reference.deficit(model.transform(window))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "cosine"])
@pytest.mark.parametrize("window", [100, 700])
def test_fit_equals_scikit_learn_with_its_signs(kernel, window):
    X = turning_manifold(window + 50, 20)
    model = AdaptiveKernelPCA(window=window, kernel=kernel, gamma=0.05).fit(X)
    peer = KernelPCA(10, kernel=kernel, gamma=0.05, eigen_solver="dense").fit(X[50:])
    assert_allclose(model.eigenvalues_, peer.eigenvalues_, rtol=1e-10)
    assert_allclose(model.transform(X[:50]), peer.transform(X[:50]), atol=1e-7)


@pytest.mark.parametrize("window", [150, 600])
def test_refine_after_a_stream_equals_scikit_learn(window, rng):
    X = rng.normal(size=(window + 700, 30))
    model = AdaptiveKernelPCA(window=window, tol=0.1)
    model.track(X)
    assert deficit(model, X) > 1e-6
    before = model.transform(X[-window:])
    peer = KernelPCA(10, kernel="rbf", gamma=model.gamma_, eigen_solver="dense").fit(X[-window:])
    assert_allclose(model.refine().eigenvalues_, peer.eigenvalues_, rtol=1e-10)
    after, expected = model.transform(X[-window:]), peer.transform(X[-window:])
    assert_allclose(same_signs(after, expected), expected, atol=1e-6)
    assert ((before * after).sum(axis=0) > 0).all()
    assert model.error_estimate_ <= 1e-10


def test_refine_reaches_a_loose_tolerance(rng):
    X = rng.normal(size=(900, 30))
    model = AdaptiveKernelPCA(window=300, tol=0.1)
    model.track(X)
    assert deficit(model, X) > 1e-4 > deficit(model.refine(1e-4), X)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("half_life", [None, 40])
@pytest.mark.parametrize("n_features", [1, 3, 25, 200])
def test_a_stream_stays_near_the_exact_model(kernel, half_life, n_features):
    X = turning_manifold(600, n_features, rows_per_turn=2000)
    model = AdaptiveKernelPCA(5, window=150, half_life=half_life, kernel=kernel).fit(X[:100])
    model.track(X[100:])
    assert -1e-9 < deficit(model, X) < 3e-3


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("step", [1, 6])
def test_track_scores_before_it_learns(kernel, step):
    X = turning_manifold(130, 7)
    model, twin = (
        AdaptiveKernelPCA(4, 60, 30, kernel, standardize=True).fit(X[:40]) for _ in range(2)
    )
    expected = []
    for rows in np.split(X[40:], 90 // step):
        reads = twin.transform(rows), twin.hotelling_t2(rows), twin.reconstruction_error(rows)
        expected.append(np.column_stack(reads))
        twin.partial_fit(rows)
    table = np.column_stack(model.track(X[40:], step=step))
    assert_allclose(table, np.vstack(expected), rtol=1e-6, atol=1e-8)


@pytest.fixture(scope="module")
def uncut():
    X = turning_manifold(1100, 9)
    return X, AdaptiveKernelPCA(4, window=600).track(X).scores


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, 1100), max_size=6))
def test_tracking_is_identical_however_the_stream_is_cut(uncut, cuts):
    X, expected = uncut
    model = AdaptiveKernelPCA(4, window=600)
    pieces = [model.track(rows).scores for rows in np.split(X, sorted(cuts))]
    assert_array_equal(np.vstack(pieces), expected)


@pytest.mark.parametrize("half_life", [None, 60])
@pytest.mark.parametrize("size", [3, 20, 90, 250])
@pytest.mark.each_value
def test_batches_of_any_size_with_many_components(size, half_life):
    X = turning_manifold(700, 12)
    model = AdaptiveKernelPCA(60, window=200, half_life=half_life).fit(X[:120])
    for start in range(120, len(X), size):
        model.partial_fit(X[start : start + size])
    assert -1e-9 < deficit(model, X) < 1e-3


@pytest.mark.parametrize("stride", [150, *slow(50)])
def test_the_four_real_streams_meet_their_deficits(data_folder, stride):
    for name, X in public_data.real_streams().items():
        model = AdaptiveKernelPCA(window=500).fit(X[:500])
        deficits = []
        for stop in range(500 + stride, len(X), stride):
            model.track(X[stop - stride : stop])
            peer = KernelPCA(10, kernel="rbf", gamma=model.gamma_).fit(X[stop - 500 : stop])
            captured = model.transform(X[stop - 500 : stop]).var(axis=0).sum()
            deficits.append(1 - captured / (peer.eigenvalues_.sum() / 500))
        assert np.mean(deficits) <= 1e-3, name
        assert -1e-9 < np.min(deficits) <= np.max(deficits) <= 1e-2, name


def test_a_smaller_tol_takes_effect_in_mid_stream():
    X = turning_manifold(1500, 20)
    loose, tight = (AdaptiveKernelPCA(window=300).fit(X[:300]) for _ in range(2))
    tight.set_params(tol=1e-7)
    loose.track(X[300:]), tight.track(X[300:])
    assert deficit(tight, X) < deficit(loose, X) / 5


def test_a_changed_window_is_refused(rng):
    model = AdaptiveKernelPCA().fit(rng.normal(size=(9, 2))).set_params(window=5)
    with pytest.raises(ValueError, match="window was changed from 1000 to 5"):
        model.partial_fit([[0.0, 0.0]])


def test_widths(rng):
    X = rng.normal(size=(120, 4))
    for kernel, metric in (("rbf", "sqeuclidean"), ("laplacian", "cityblock")):
        model = AdaptiveKernelPCA(window=100, kernel=kernel).fit(X)
        assert model.gamma_ == pytest.approx(1 / np.median(pdist(X[20:], metric)))
    assert AdaptiveKernelPCA(gamma=None).fit(X).gamma_ == 0.25


def test_standardize_removes_units_and_keeps_constant_columns(rng):
    X = np.column_stack([rng.normal(size=(400, 3)), np.full(400, 0.1)])
    expected = AdaptiveKernelPCA(3, 80, standardize=True).track(X).spe
    rescaled = AdaptiveKernelPCA(3, 80, standardize=True).track(X * [1e-4, 1, 1e5, 3] + 100).spe
    assert_allclose(rescaled[2:], expected[2:], atol=1e-6)


@pytest.mark.parametrize("stuck", [0, 400])
def test_a_cold_start_settles_on_its_first_300_rows(stuck, rng):
    X = rng.normal(size=(600, 3)) * np.linspace(1, 9, 600)[:, None]
    model = AdaptiveKernelPCA(0.9, window=50)
    model.track(np.vstack([np.tile(X[0], (stuck, 1)), X[:300]]))
    assert model.gamma_ == pytest.approx(1 / np.median(pdist(X[:300], "sqeuclidean")))
    settled = model.gamma_, model.n_components_
    assert model.track(X[300:]).scores.shape == (300, settled[1])
    assert (model.gamma_, model.n_components_) == settled


@pytest.mark.parametrize(("n_rows", "share"), [(200, 0.5), (200, 0.99), (1700, 0.9)])
def test_a_share_gives_the_fewest_components_that_reach_it(n_rows, share):
    model = AdaptiveKernelPCA(share, window=n_rows).fit(turning_manifold(n_rows, 8))
    shares = model.explained_variance_ratio_
    assert shares[:-1].sum() < share <= shares.sum()


@pytest.mark.parametrize("outlier", [1, 1e6, 1e30])
def test_a_large_fit_agrees_with_scikit_learn(outlier, monkeypatch):
    monkeypatch.setattr(krylov, "LARGE_ROWS", 1600)
    X = turning_manifold(1800, 20)
    X[7] *= outlier
    model = AdaptiveKernelPCA(window=len(X), gamma=0.05).fit(X)
    gram = np.exp(-0.05 * squareform(pdist(X, "sqeuclidean")))
    peer = KernelPCA(10, kernel="precomputed", eigen_solver="arpack", random_state=0)
    expected = peer.fit_transform(gram)
    assert_allclose(model.eigenvalues_, peer.eigenvalues_, rtol=1e-8)
    assert_allclose(model.transform(X), expected, atol=1e-4)
    assert_allclose(same_signs(model.refine(1e-16).transform(X), expected), expected, atol=1e-7)


def test_a_short_half_life_in_a_long_window(rng):
    X = rng.normal(size=(900, 2))
    model = AdaptiveKernelPCA(3, window=600, half_life=2, gamma=0.3)
    model.track(X)
    assert abs(deficit(model, X)) < 1e-3
    assert_allclose(model.eigenvalues_, 600 * model.explained_variance_)


def test_without_a_cache_updates_neither_decompose_nor_store_the_gram_matrix(monkeypatch):
    X = turning_manifold(5000)
    model = AdaptiveKernelPCA(window=2000, cache_size=0).fit(X[:2000])
    monkeypatch.delattr("akpca._core.exact.solve")
    monkeypatch.delattr(np.linalg, "eigh")
    tracemalloc.start()
    model.track(X[2000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000**2 * 8 / 3
    assert len(pickle.dumps(model)) < 6e6


def test_a_snapshot_does_not_follow_later_learning(rng):
    X = rng.normal(size=(90, 3))
    model = AdaptiveKernelPCA(3, window=30).fit(X[:30])
    snapshot, expected = model.subspace_, model.transform(X)
    model.track(X[30:])
    assert_array_equal(snapshot.project(X).scores, expected)


def test_the_callers_array_is_not_kept(rng):
    X = rng.normal(size=(30, 3))
    model = AdaptiveKernelPCA(3).fit(X)
    probes, expected = X.copy(), model.transform(X)
    X[:] = 0
    assert_allclose(model.refine().transform(probes), expected, atol=1e-10)


@pytest.mark.parametrize("step", [0, 1.5, True])
def test_a_bad_step_is_refused(step):
    with pytest.raises(ValueError, match="step"):
        AdaptiveKernelPCA().track(np.eye(3), step=step)


def test_a_fit_says_when_it_keeps_only_its_last_rows(rng, recwarn):
    X = rng.normal(size=(5000, 3))
    AdaptiveKernelPCA(2, 100).fit(X[-100:]).partial_fit(X)
    assert not recwarn
    with pytest.warns(UserWarning, match="last 100 of these 5,000 rows.*IncrementalKernelPCA"):
        assert AdaptiveKernelPCA(2, 100).fit(X).n_samples_seen_ == 5000
