"""Many rows at once: a `fit`, which chooses its landmarks once, and a stream's long blocks."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from akpca import IncrementalKernelPCA, load, save
from akpca.datasets import turning_manifold
from tests.reference import NaiveKernelPCA

POOL = turning_manifold(600, 6, rows_per_turn=2000)
PICKS = np.sort(np.random.default_rng(0).integers(len(POOL), size=24_000))


def make(**settings):
    return IncrementalKernelPCA(4, 48, **{"random_state": 0, "gamma": 0.1} | settings)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_it_states_what_it_holds(offset):
    X = POOL[PICKS] + offset
    model = make().fit(X)
    scores = model.transform(X)
    assert_allclose(np.cov(scores.T, bias=True), np.diag(model.explained_variance_), atol=1e-9)
    assert_allclose(scores.mean(axis=0), 0, atol=1e-8)
    outside = model.subspace_.total_variance - model.explained_variance_.sum()
    assert model.reconstruction_error(X).mean() == pytest.approx(outside)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.each_value
def test_it_holds_as_much_as_a_stream(kernel, offset):
    X = POOL[PICKS] + offset
    exact = NaiveKernelPCA(POOL, 4, weights=np.bincount(PICKS), gamma=0.1, kernel=kernel)
    model, stream = make(kernel=kernel).fit(X), make(kernel=kernel).partial_fit(X)
    found, streamed = (exact.deficit(each.transform(POOL + offset)) for each in (model, stream))
    assert 0 <= found < 1.2 * streamed


def test_a_few_far_rows_that_hold_much_variance_are_not_passed_over():
    X = POOL[PICKS]
    X[[5000, 9000, 20_000]] += 300
    rows, counts = np.unique(X, axis=0, return_counts=True)
    exact = NaiveKernelPCA(rows, 4, weights=counts, gamma=1e-5)
    assert_allclose(make(gamma=1e-5).fit(X).explained_variance_, exact.variances, rtol=0.02)


def test_it_goes_on_learning_and_does_not_depend_on_the_threads():
    X, later = POOL[PICKS], POOL[PICKS[::2]] + 3
    with threadpool_limits(1):
        model = make().fit(X)
    with threadpool_limits(2):
        assert_array_equal(make().fit(X).transform(POOL), model.transform(POOL))
    rows, counts = np.unique(np.vstack([X, later]), axis=0, return_counts=True)
    exact = NaiveKernelPCA(rows, 4, weights=counts, gamma=0.1)
    assert model.partial_fit(later).n_samples_seen_ == 36_000
    assert_allclose(model.explained_variance_, exact.variances, rtol=0.1)


def test_a_stream_picks_up_a_second_regime_without_shrinking_the_variances():
    pool = np.vstack([POOL, turning_manifold(600, 6, random_state=1)])
    picks = np.random.default_rng(0).integers(600, size=24_000) + np.repeat([0, 600], 12_000)
    exact = NaiveKernelPCA(pool, 4, weights=np.bincount(picks), gamma=0.1)
    model = make().partial_fit(pool[picks])
    assert_allclose(model.explained_variance_, exact.variances, rtol=0.03)
    assert exact.deficit(model.transform(pool)) < 0.01


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("n_rows", [9000, 24_000])
def test_one_far_row_gets_its_component(method, n_rows):
    X = POOL[PICKS[-n_rows:]]
    X[-3000] += 300
    rows, counts = np.unique(X, axis=0, return_counts=True)
    exact = NaiveKernelPCA(rows, 4, weights=counts, gamma=1e-4)
    model = getattr(make(gamma=1e-4), method)(X)
    assert_allclose(model.explained_variance_, exact.variances, rtol=0.02)


def test_neither_cuts_nor_reads_nor_saving_change_what_long_blocks_learn(rng, tmp_path):
    X = turning_manifold(36_000, 6, rows_per_turn=30_000)
    weights, pieces = rng.integers(0, 8, len(X)), make()
    ends = np.sort([*rng.integers(len(X), size=25), *rng.integers(1, 2000, 10), len(X)])
    for turn, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        found = pieces.partial_fit(X[start:end], sample_weight=weights[start:end]).transform(POOL)
        if turn % 7 == 0:
            whole = make().partial_fit(X[:end], sample_weight=weights[:end])
            assert_array_equal(found, whole.transform(POOL))
            save(pieces, tmp_path / "model")
            pieces = load(tmp_path / "model")


def test_reads_within_a_long_block_keep_their_signs_and_follow_a_jump():
    X = np.vstack([POOL[np.random.default_rng(0).permutation(PICKS)[:18_000]], POOL[::-1] + 3])
    model = make().partial_fit(X[:100])
    for start, end in itertools.pairwise(np.geomspace(100, 18_000, 40).astype(int)):
        before = model.transform(POOL)[:, 0]
        assert before @ model.partial_fit(X[start:end]).transform(POOL)[:, 0] > 0
    rows, counts = np.unique(X, axis=0, return_counts=True)
    exact = NaiveKernelPCA(rows, 4, weights=counts, gamma=0.1)
    assert exact.deficit(model.partial_fit(X[18_000:]).transform(rows)) < 0.01
