import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import estimator_checks

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCA

ESTIMATORS = [AdaptiveKernelPCA, partial(IncrementalKernelPCA, random_state=0)]
VARIANTS = [
    AdaptiveKernelPCA(),
    AdaptiveKernelPCA(0.9, 15, half_life=20, kernel="poly", standardize=True, coordinates="stable"),
    IncrementalKernelPCA(),
    IncrementalKernelPCA(
        0.9, n_landmarks=40, kernel="poly", standardize=True, coordinates="stable"
    ),
]
pytestmark = pytest.mark.filterwarnings("ignore:The model keeps only the last")
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)


@estimator_checks.parametrize_with_checks(VARIANTS)
def test_default_checks(estimator, check):
    check(estimator)


@each_estimator
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_set_output_transform_polars",
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_output_and_name_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator()).__name__, estimator())


@each_estimator
def test_grid_search_finds_the_width_that_separates_circles(estimator):
    X, y = make_circles(200, factor=0.3, noise=0.05, random_state=0)
    pipeline = Pipeline([("kpca", estimator(3)), ("classify", LogisticRegression())])
    search = GridSearchCV(pipeline, {"kpca__gamma": [1e-4, 3.0]}, cv=3).fit(X, y)
    assert search.best_params_ == {"kpca__gamma": 3.0}
    assert search.best_score_ > 0.95


@each_estimator
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_give_the_same_stream_as_arrays(estimator, frame, rng):
    X = rng.normal(size=(60, 3))
    table = frame(dict(zip("abc", X.T, strict=True)))
    named = estimator(2).partial_fit(table[:30])
    expected = estimator(2).partial_fit(X[:30]).track(X[30:])
    np.testing.assert_allclose(named.track(table[30:]).scores, expected.scores, atol=1e-12)
    assert list(named.feature_names_in_) == ["a", "b", "c"]


@each_estimator
def test_a_pickled_model_goes_on_exactly(estimator, rng):
    X = rng.normal(size=(440, 3))
    model = estimator(4).partial_fit(X[:400])
    twin = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(twin.track(X[400:]).scores, model.track(X[400:]).scores)


@pytest.mark.parametrize("kind", [KernelPCA, AdaptiveKernelPCA, IncrementalKernelPCA])
def test_a_column_transformer_may_pass_the_time(kind, rng):
    values = pd.DataFrame(rng.normal(size=(40, 3)), columns=list("abc"))
    frame = values.assign(time=pd.date_range("2024-01-01", periods=40))
    columns = ColumnTransformer([("pca", kind(2), ["a", "time", "b", "c"])])
    found = columns.set_output(transform="pandas").fit_transform(frame)
    model = kind(2).fit(values)
    assert list(found) == [f"pca__{name}" for name in model.get_feature_names_out()]
    assert_allclose(found, model.transform(values), atol=1e-9)
    with pytest.raises(ValueError, match="not equal to feature_names_in_"):
        model.get_feature_names_out(["b", "time", "a", "c"])
