import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from akpca import IncrementalKernelPCA, KernelPCAOutlierDetector
from akpca.datasets import turning_manifold
from benchmarks.outliers import halves
from tests.reference import NaiveKernelPCA, gram


def detector(**settings):
    return KernelPCAOutlierDetector(**{"random_state": 0, "n_landmarks": 128} | settings)


@pytest.mark.filterwarnings("ignore:The kernel is too narrow")
@parametrize_with_checks([KernelPCAOutlierDetector()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_score_is_minus_the_reconstruction_error(rng):
    X, new = rng.uniform(size=(300, 2)), rng.uniform(size=(20, 2))
    model = detector(n_components=4, gamma=1, standardize=False).fit(X)
    naive = NaiveKernelPCA(X, 4, gamma=1)
    of_one_row = 0.25 * (1 - gram(X, X).mean()) / len(X)
    doubts = of_one_row / (naive.variances + of_one_row)
    expected = naive.spe(new) + naive.transform(new) ** 2 @ doubts
    assert_allclose(model.score_samples(new), -expected, atol=1e-6)


@pytest.mark.parametrize(("n_rows", "n_features"), [(2000, 30), (2000, 3), (6000, 12)])
def test_fresh_clean_rows_are_flagged_at_the_rate_asked_for(rng, n_rows, n_features):
    X = rng.normal(size=(n_rows + 3000, n_features))
    model = KernelPCAOutlierDetector(0.05, random_state=0).fit(X[:n_rows])
    assert 0.03 <= np.mean(model.predict(X[n_rows:]) == -1) <= 0.07
    assert 0.16 <= np.mean(model.set_params(contamination=0.2).predict(X[n_rows:]) == -1) <= 0.24


@pytest.mark.parametrize("cuts", [[1, 2, 500], [4095, 4096, 4100], []])
def test_partial_fit_does_not_depend_on_the_cuts_or_on_reads(cuts):
    X, model = turning_manifold(4700, 4), detector(n_landmarks=32)
    for block in np.split(X, cuts):
        model.partial_fit(block).predict(X[:1])
        if model.n_samples_seen_ == 500:
            assert model.offset_ == clone(model).fit(X[:500]).offset_
    expected = clone(model).partial_fit(X[:3000]).partial_fit(X[3000:]).decision_function(X)
    assert_array_equal(model.decision_function(X), expected)


def test_a_long_stream_comes_to_accept_a_new_cluster(rng):
    first, second = rng.normal(size=(5000, 3)), rng.normal(size=(9000, 3)) + np.array([8, 0, 0])
    model = detector(contamination=0.05).partial_fit(first)
    assert (model.predict(second[-1000:]) == -1).all()
    model.partial_fit(second[:8000])
    assert np.mean(model.predict(second[-1000:]) == -1) < 0.1
    assert (model.predict([[4, 0, 6], [16, 0, 0]]) == -1).all()


def test_an_absurd_value_hides_no_other_outlier(rng):
    X = rng.normal(size=(500, 4))
    X[3, 0], X[4, 0] = 9.99e37, 9
    assert set(detector().fit(X).score_samples(X).argsort()[:2]) == {3, 4}


def test_rows_that_are_all_alike_at_first(rng):
    X = np.vstack([np.ones((50, 3)), rng.normal(size=(200, 3))])
    model = detector().partial_fit(X[:50])
    assert model.predict([[1, 1, 1], [1, 1, 2]]).tolist() == [1, -1]
    assert model.partial_fit(X[50:]).offset_ == detector().fit(X).offset_


def test_a_search_chooses_a_width_with_no_labels():
    rings, _ = make_circles(600, factor=0.4, noise=0.02, random_state=0)
    search = GridSearchCV(detector(), {"gamma": [0.001, 3, 1e5]}, cv=2)
    with pytest.warns(UserWarning, match="too narrow"):
        assert search.fit(rings).best_params_ == {"gamma": 3}


@pytest.mark.parametrize(
    ("name", "least"), [("Ionosphere", 0.93), ("vowels", 0.93), ("cardio", 0.9)]
)
def test_public_tables(data_folder, name, least):
    training, rows, is_outlier = halves(data_folder / f"outliers/{name}.npz", 0, clean=True)
    scores = KernelPCAOutlierDetector(random_state=0).fit(training).score_samples(rows)
    assert roc_auc_score(is_outlier, -scores) > least


def test_more_components_than_landmarks_are_not_zero_in_silence(rng):
    X = rng.normal(size=(400, 20))
    with pytest.warns(UserWarning, match="the last 45 of n_components=300 are zero"):
        IncrementalKernelPCA(300).fit(X)
    with pytest.raises(ValueError, match="less than n_landmarks"):
        detector(n_components=300).fit(X)
