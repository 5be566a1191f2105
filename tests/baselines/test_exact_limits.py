"""Each method equals the textbook where nothing is truncated, and stays near it otherwise."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import laplacian_kernel

from akpca._core.kernels import KernelRecipe
from akpca.baselines import (
    BatchKernelPCA,
    GramTracker,
    GreedyKernelPCA,
    KernelHebbian,
    ReducedSetKernelPCA,
    TruncatedAKPCA,
)
from akpca.baselines._hebbian import CentredGram, passes
from akpca.datasets import turning_manifold
from tests.reference import NaiveKernelPCA, gram, same_signs

every_kernel = pytest.mark.parametrize(
    "kernel", ["rbf", "laplacian", "poly", "linear", "cosine", laplacian_kernel]
)


@pytest.fixture
def rows(rng):
    return rng.normal(size=(45, 4)) * [2, 1.5, 1, 0.5] + 1


def assert_is_kernel_pca(model, rows, atol=1e-6):
    naive = NaiveKernelPCA(rows, model.n_components, kernel=model.kernel, gamma=model.gamma)
    probes = rows[:9] + 0.1
    expected = naive.transform(probes)[:, :3]
    scores = model.transform(probes)[:, :3]
    np.testing.assert_allclose(same_signs(scores, expected), expected, atol=atol)
    np.testing.assert_allclose(model.eigenvalues_[:3], len(rows) * naive.variances[:3], rtol=atol)
    ratios = naive.variances[:3] / naive.total_variance
    np.testing.assert_allclose(model.explained_variance_ratio_[:3], ratios, rtol=atol)
    np.testing.assert_allclose(model.reconstruction_error(probes), naive.spe(probes), atol=atol)


@every_kernel
def test_batch(kernel, rows):
    assert_is_kernel_pca(BatchKernelPCA(3, kernel=kernel, gamma=0.2).fit(rows), rows)


@every_kernel
def test_greedy_with_every_row_as_a_landmark(kernel, rows):
    assert_is_kernel_pca(GreedyKernelPCA(3, kernel=kernel, gamma=0.2).fit(rows), rows, atol=1e-3)


@every_kernel
def test_reduced_set_untruncated(kernel, rows):
    model = ReducedSetKernelPCA(45, batch_size=7, kernel=kernel, gamma=0.2).fit(rows[:20])
    assert_is_kernel_pca(model.partial_fit(rows[20:21]).partial_fit(rows[21:]), rows)


def test_reduced_set_compresses_a_low_rank_kernel_without_loss(rows):
    model = ReducedSetKernelPCA(4, n_preimages=2, batch_size=7, kernel="linear").fit(rows)
    assert len(model.subspace_.support) <= 10
    assert_is_kernel_pca(model, rows)


def test_reduced_set_improves_with_more_preimages():
    rows = turning_manifold(400, 10)
    naive = NaiveKernelPCA(rows, 4, gamma=0.1)
    few, many = (ReducedSetKernelPCA(4, n_preimages=n, gamma=0.1).fit(rows) for n in (2, 10))
    assert (len(few.subspace_.support), len(many.subspace_.support)) == (10, 50)
    assert naive.deficit(many.transform(rows)) < min(0.02, naive.deficit(few.transform(rows)) / 3)


@every_kernel
def test_truncated_untruncated_from_one_row(kernel, rows):
    model = TruncatedAKPCA(20, window=15, kernel=kernel, gamma=0.2).partial_fit(rows[:1])
    assert_is_kernel_pca(model.partial_fit(rows[1:10]), rows[:10])
    assert_is_kernel_pca(model.partial_fit(rows[10:]), rows[-15:])


def assert_is_uncentred_kernel_pca(model, window):
    settings = {"kernel": model.kernel, "gamma": model.gamma}
    values, vectors = np.linalg.eigh(gram(window, window, **settings))
    values, vectors, probes = values[:-4:-1], vectors[:, :-4:-1], window[:9] + 0.1
    expected = gram(probes, window, **settings) @ vectors / np.sqrt(values)
    scores = model.transform(probes)
    np.testing.assert_allclose(model.eigenvalues_[:3], values)
    np.testing.assert_allclose(same_signs(scores[:, :3], expected), expected, atol=1e-7)
    lengths = model.reconstruction_error(probes) + (scores**2).sum(axis=1)
    np.testing.assert_allclose(lengths, gram(probes, probes, **settings).diagonal())


@every_kernel
def test_gram_tracker_untruncated_from_one_row(kernel, rows):
    model = GramTracker(20, window=15, kernel=kernel, gamma=0.2).partial_fit(rows[:1])
    assert_is_uncentred_kernel_pca(model.partial_fit(rows[1:]), rows[-15:])


def test_gram_tracker_fits_a_long_window(rng):
    rows = rng.normal(size=(1600, 2)) * [2, 1]
    assert_is_uncentred_kernel_pca(GramTracker(3, window=1600, gamma=0.2).fit(rows), rows)


# The authors' rates for "t" and "et" are for 1,000 rows, whose eigenvalues are far larger.
@pytest.mark.parametrize(
    ("gain", "rate"), [("constant", 0.03), ("t", 4), ("et*", None), ("et", 0.5), ("smd", None)]
)
def test_hebbian_converges(gain, rate, rows):
    naive = NaiveKernelPCA(rows, 3, gamma=0.1)
    settings = {"gain": gain, "learning_rate": rate, "gamma": 0.1, "random_state": 0}
    early, late = (KernelHebbian(3, n_passes=n, **settings).fit(rows) for n in (1, 600))
    assert 0 <= naive.deficit(late.transform(rows)) < 1e-3 < naive.deficit(early.transform(rows))


def test_meta_descent_takes_the_published_steps(rows):
    n, random = len(rows), np.random.default_rng(0)
    centred = (naive := NaiveKernelPCA(rows, 3, gamma=0.1)).centred(naive.gram)
    A, B, rho = random.standard_normal((3, n)) / np.sqrt(3 * n), np.zeros((3, n)), np.ones(3)
    values = np.linalg.norm(A @ centred, axis=1) / np.linalg.norm(A, axis=1)
    for t, p in enumerate(random.permutation(n)):
        k, e = centred[:, [p]], np.eye(n)[[p]]
        y, moved = A @ k, A + 0.99 * B
        step = y @ e - np.tril(y @ y.T) @ A
        rho += 0.1 * np.diag(step @ centred @ B.T)
        D = np.diag(np.exp(rho) * 0.2 * np.linalg.norm(values) / values * n / (t + n))
        cross = 0.99 * np.tril(B @ k @ y.T + y @ k.T @ B.T) @ A
        A, B = A + D @ step, 0.99 * B + D @ (moved @ k @ e - np.tril(y @ y.T) @ moved - cross)
    ours = passes(CentredGram(KernelRecipe(gamma=0.1).resolve(rows), rows), 3, "smd", 0.2, seed=0)
    np.testing.assert_allclose(next(ours), A, atol=1e-10)


def test_hebbian_finds_a_rate_for_large_values_or_says_that_it_diverged(rows):
    model = KernelHebbian(2, kernel="linear", random_state=0).fit(rows * 1e6)
    assert (
        NaiveKernelPCA(rows * 1e6, 2, kernel="linear").deficit(model.transform(rows * 1e6)) < 0.01
    )
    with pytest.raises(ValueError, match="diverged at learning_rate=1000"):
        KernelHebbian(2, gain="constant", learning_rate=1000).fit(rows)
