"""A few wild values among the first rows do not set the scales or gamma."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCAOutlierDetector
from akpca._core.wild import replace_wild_values

MODELS = [
    AdaptiveKernelPCA(2, window=200, standardize=True),
    IncrementalKernelPCA(2, 32, random_state=0, standardize=True),
]


@pytest.fixture
def X(rng):
    """Three sensors near 1 that move together."""
    return 1 + 0.1 * rng.normal(size=(500, 1)) + 0.01 * rng.normal(size=(500, 3))


@pytest.mark.parametrize("model", MODELS, ids=type)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("places", [[0], [5], [20, 21, 22, 150, 199]], ids=str)
def test_the_column_still_counts(X, model, method, places):
    def error_of_a_fault(rows):
        fitted = getattr(clone(model), method)(rows[:200]).partial_fit(rows[200:])
        return fitted.reconstruction_error([[1.6, 1, 1]])

    dirty = X.copy()
    dirty[places, 0] = 1e4
    assert_allclose(error_of_a_fault(dirty), error_of_a_fault(X), rtol=0.1)


def test_the_column_still_counts_for_the_outlier_detector(X):
    X[[3, 4, 9], 0] = -9999
    detector = KernelPCAOutlierDetector(n_landmarks=32, random_state=0).partial_fit(X[:100])
    assert detector.predict([[1.3, 1, 1], [1, 1, 1]]).tolist() == [-1, 1]


@pytest.mark.parametrize("model", MODELS, ids=type)
def test_the_split_into_calls_does_not_matter(X, model):
    X[[2, 40], 1] = 1e4
    whole, split = clone(model), clone(model)
    expected = whole.track(X[:320]).spe
    found = [split.track(part).spe for part in np.split(X[:320], [3, 11, 41, 299])]
    assert_allclose(np.concatenate(found), expected, atol=1e-9)


def test_a_stuck_start_with_one_wild_value_gives_no_gamma():
    X = np.ones((50, 2))
    X[7, 0] = 1e4
    assert AdaptiveKernelPCA(1).fit(X).gamma_ == 1 / 2


def test_sparse_rows_get_the_same_scales(X):
    X[5, 0] = 1e30
    dense, sparse = (clone(MODELS[1]).fit(rows).subspace_.kernel for rows in (X, csr_array(X)))
    assert_allclose(sparse.scale, dense.scale)
    assert_allclose(dense.scale, 0.1, rtol=0.2)


@pytest.mark.parametrize("n_rows", [2, 4, 9, 10, 16, 300, 5000])
def test_clean_rows_are_left_as_they_are(rng, n_rows):
    rare_flag, regimes = np.arange(n_rows) == 1, 1e3 * (np.arange(n_rows) > 0.7 * n_rows)
    rows = np.column_stack([rng.normal(size=(n_rows, 200)), rare_flag, regimes + 1])
    assert_array_equal(replace_wild_values(rows), rows)
