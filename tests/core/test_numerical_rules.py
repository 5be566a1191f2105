"""One test for each failure that a numerical rule of docs/method.md cures, on both steps."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from akpca import AdaptiveKernelPCA
from akpca._core.window import tracker
from tests.reference import NaiveKernelPCA, same_signs

N = 100


@pytest.fixture(params=["row step", "block step"])
def stream(request, monkeypatch):
    """Fit on the first window, then learn the other rows a few at a time."""
    monkeypatch.setattr(tracker, "block_size", lambda *_: 4 * (request.param == "block step"))

    def run(X, n_components=3, n_first=N, size=4, each=lambda model: None, **settings):
        model = AdaptiveKernelPCA(n_components, window=N, **settings).fit(X[:n_first])
        for start in range(n_first, len(X), size):
            each(model.partial_fit(X[start : start + size]))
        return model

    return run


def assert_matches(model, rows, equivalent, tolerance=1e-3, **kernel):
    """`equivalent` are rows that give the same centred kernel, and that the reference can take."""
    reference = NaiveKernelPCA(equivalent[-N:], model.n_components_, model.half_life, **kernel)
    assert abs(reference.deficit(model.transform(rows[-N:]))) < tolerance
    assert model.rank_ == np.count_nonzero(reference.variances)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
@pytest.mark.parametrize("offset", [1e6, 1e9])
@pytest.mark.parametrize("onset", ["from the start", "by a jump", "by drift"])
@pytest.mark.filterwarnings("ignore:The kernel is too narrow", "ignore:An outlier")
def test_offsets_do_not_cancel(stream, kernel, offset, onset, rng):
    position = {
        "from the start": np.ones(500),
        "by a jump": np.arange(500) >= 150,
        "by drift": np.clip(np.arange(-100, 400) / 150, 0, 1),
    }[onset]
    X = rng.normal(size=(500, 4)) * [3, 2, 1.5, 1] + offset * position[:, None]
    model = stream(X, kernel=kernel, gamma=0.03)
    assert_matches(model, X, X - offset, kernel=kernel, gamma=0.03)


def test_two_distant_clusters_both_keep_their_detail(stream, rng):
    X, far = rng.normal(size=(300, 2)), rng.random((300, 1)) < 0.5
    model = stream(X + 1e8 * far, gamma=0.3)
    assert_matches(model, X + 1e8 * far, X + 100 * far, gamma=0.3)


def test_a_tiny_gamma_gives_linear_pca(stream, rng):
    X = rng.normal(size=(400, 5)) * [5, 4, 3, 2, 1]
    model = stream(X, gamma=1e-12)
    assert_allclose(model.explained_variance_ratio_, PCA(3).fit(X[-N:]).explained_variance_ratio_)


def test_a_polynomial_far_from_the_origin(stream, rng):
    X = rng.normal(size=(400, 4)) * [3, 2, 1.5, 1] + 1e8
    model = stream(X, kernel="poly", degree=2, gamma=1, coef0=0)
    # The explicit features xxᵀ, less their constant part.
    small = X - 1e8
    features = small[:, :, None] * small[:, None] + 1e8 * (small[:, :, None] + small[:, None])
    assert_matches(model, X, features.reshape(400, -1), 1e-9, kernel="linear")


def test_the_cosine_far_from_the_origin(stream, rng):
    X = rng.normal(size=(400, 5)) * [5, 4, 3, 2, 1] + 1e6
    directions = X / np.linalg.norm(X, axis=1, keepdims=True)
    model = stream(X, kernel="cosine")
    assert_matches(model, X, directions - directions[0], 1e-8, kernel="linear")


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.filterwarnings("ignore:An outlier")
def test_rank_falls_to_zero_and_recovers(stream, kernel, rng):
    varied = rng.normal(size=(350, 3))
    few = rng.normal(size=(3, 3))[rng.integers(3, size=152)]
    X = np.vstack([varied[:N], np.full((152, 3), 0.7), few, varied[N:]])
    ranks = []
    model = stream(X, 5, each=lambda model: ranks.append(model.rank_), kernel=kernel, gamma=0.3)
    assert (ranks[37], ranks[75]) == (0, 2)
    assert_matches(model, X, X, kernel=kernel, gamma=0.3)


def test_a_low_rank_kernel_stays_exact_over_many_turns(stream, rng):
    X = rng.normal(size=(3000, 3)) * [3, 2, 1] + 5
    expected = PCA(3).fit_transform(X[-N:])
    scores = stream(X, 5, kernel="linear").transform(X[-N:])
    assert_allclose(same_signs(scores[:, :3], expected), expected, atol=1e-8)
    assert not scores[:, 3:].any()


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("size", [1e7, 1e15])
def test_a_huge_outlier_leaves_no_rounding_behind(stream, kernel, size, rng):
    X = rng.normal(size=(224, 4)) * [3, 2, 1.5, 1]
    X[120] = size
    with pytest.warns(UserWarning, match="outlier in the window"):
        model = stream(X, kernel=kernel, gamma=0.2)
    assert_matches(model, X, X, 1e-6, kernel=kernel, gamma=0.2)


@pytest.mark.parametrize("n_rows", [2, 5, 41, 130])
@pytest.mark.parametrize("half_life", [None, 10])
def test_a_window_that_is_not_full_weighs_only_its_rows(stream, n_rows, half_life, rng):
    X = rng.normal(size=(n_rows, 3)) + 50
    model = stream(X, n_first=1, gamma=0.2, half_life=half_life)
    assert_matches(model, X, X, gamma=0.2)


def test_signs_follow_the_previous_step(stream, rng):
    X = rng.normal(size=(1500, 6))
    history = []
    stream(X, 5, size=1, each=lambda model: history.append(model.subspace_))
    for before, after in pairwise(history):
        old, new = before.project(after.support).scores, after.project(after.support).scores
        cosines = (old * new).sum(axis=0) / (new * new).sum(axis=0)
        assert cosines.min() > -0.05  # below 0 only where two components change places


@pytest.mark.parametrize("n_features", [1, 2, 10])
def test_components_stay_orthonormal_with_true_variances(stream, n_features, rng):
    X = rng.normal(size=(4000, n_features))
    subspace = stream(X, 8, gamma=0.3 / n_features).subspace_
    gram = NaiveKernelPCA(subspace.support, 1, gamma=0.3 / n_features).gram
    assert_allclose(subspace.coefficients.T @ gram @ subspace.coefficients, np.eye(8), atol=1e-7)
    covariance = np.cov(subspace.project(subspace.support).scores.T, bias=True)
    assert_allclose(covariance, np.diag(subspace.variances), atol=1e-10)


@pytest.mark.parametrize("seed", [6, 8, 28])
def test_a_rising_spare_brings_no_rounding_with_it(seed):
    X = np.random.default_rng(seed).normal(size=(700, 1))
    model = AdaptiveKernelPCA(8, window=N, gamma=0.3).fit(X[:N])
    for row in X[N:, None]:
        subspace = model.partial_fit(row).subspace_
        gram = np.exp(-0.3 * (subspace.support - subspace.support.T) ** 2)
        assert_allclose(
            subspace.coefficients.T @ gram @ subspace.coefficients, np.eye(8), atol=1e-4
        )
