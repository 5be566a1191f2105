"""The warning about a narrow kernel names a remedy that the class has, and that works."""

import re
import warnings
from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.preprocessing import scale

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCA, KernelPCAOutlierDetector

STREAMS = [partial(AdaptiveKernelPCA, 2, window=200), partial(IncrementalKernelPCA, 2, 32)]
MODELS = [
    partial(KernelPCA, 2, kernel="rbf"),
    partial(KernelPCAOutlierDetector, n_landmarks=32, standardize=False),
    *STREAMS,
]
UNEVEN = np.array([1] * 6 + [1e3] * 4)
each_model = pytest.mark.parametrize("make", MODELS)


def warning_of(model, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X)
    return " ".join(str(each.message) for each in caught)


def advised_gamma(message):
    return float(re.search(r"ower gamma to about (\S+), or use gamma='median'", message)[1])


@each_model
@pytest.mark.parametrize("scales", [UNEVEN, 50], ids=["uneven", "large"])
def test_unscaled_columns_are_to_be_scaled(make, scales, rng):
    X, model = rng.normal(size=(200, 10)) * scales, make(gamma=None)
    message = warning_of(model, X)
    assert ("standardize=True" in message) == hasattr(model, "standardize")
    assert ("StandardScaler" in message) != hasattr(model, "standardize")
    assert "ower gamma" not in message
    assert not warning_of(model, scale(X))


@each_model
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_scaled_columns_need_a_lower_gamma(make, kernel, rng):
    X = rng.normal(size=(200, 10))
    message = warning_of(make(kernel=kernel, gamma=50), X)
    assert "standard" not in message.lower()
    assert not warning_of(make(kernel=kernel, gamma=advised_gamma(message)), X)


@each_model
def test_both_causes_get_both_remedies(make, rng):
    X = rng.normal(size=(200, 10)) * UNEVEN
    message = warning_of(make(gamma=50), X)
    assert "unit variance" in message
    assert not warning_of(make(gamma=advised_gamma(message)), scale(X))


def test_sparse_rows_are_not_to_be_centred(rng):
    X = csr_array(50 * rng.normal(size=(100, 10)).clip(0))
    assert "StandardScaler(with_mean=False)" in warning_of(KernelPCA(2, kernel="rbf"), X)


@pytest.mark.parametrize("make", STREAMS)
def test_a_median_gamma_is_not_advised_to_those_who_have_it(make, rng):
    model = make(half_life=30).fit(rng.normal(size=(200, 10)))
    with pytest.warns(UserWarning, match="have spread out.*new model") as caught:
        model.partial_fit(100 * rng.normal(size=(1200, 10)))
    assert "median" not in str(caught[0].message)


@pytest.mark.parametrize("make", STREAMS)
def test_scaling_is_not_advised_to_those_who_have_it(make, rng):
    X = rng.normal(size=(200, 10)) * UNEVEN
    assert "scale" not in warning_of(make(gamma=50, standardize=True), X)
