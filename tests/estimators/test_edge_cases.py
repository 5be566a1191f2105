"""Inputs on which kernel PCA software is known to fail, for each estimator of streams."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA
from tests.reference import NaiveKernelPCA, same_signs


def adaptive(n_components=3, memory=1000, **settings):
    return AdaptiveKernelPCA(n_components, window=memory, **settings)


def incremental(n_components=3, memory=256, **settings):
    return IncrementalKernelPCA(n_components, n_landmarks=memory, random_state=0, **settings)


# `memory` is how many rows the model may keep.
@pytest.fixture(params=[adaptive, incremental])
def make(request):
    return request.param


def feed(model, rows, size):
    for start in range(0, len(rows), size):
        model.partial_fit(rows[start : start + size])
    return model


def test_null_components_are_zero_and_the_model_recovers(make, rng):
    pair = np.tile([[0.0, 1.0], [2.0, -1.0]], (10, 1))
    model = make(4, memory=20, gamma=0.5)
    scores = model.fit_transform(pair)
    assert_array_equal(scores, model.transform(pair))
    assert model.rank_ == 1
    assert not scores[:, 1:].any()
    result = model.track(np.vstack([np.ones((25, 2)), rng.normal(size=(40, 2))]))
    assert np.isfinite(np.column_stack(result)).all()
    assert model.rank_ == 4


def test_identical_rows_have_no_components(make):
    model = make().fit(np.full((30, 3), 7.1))
    assert model.rank_ == 0
    assert not model.explained_variance_ratio_.any()
    assert not model.transform([[1.0, 2.0, 3.0]]).any()
    assert model.hotelling_t2([[1.0, 2.0, 3.0]]) == 0
    assert model.reconstruction_error([[1.0, 2.0, 3.0]]) > 0


def test_an_offset_changes_nothing(make, rng):
    X = rng.normal(size=(50, 3))
    assert_allclose(make().fit_transform(X + 1e8), make().fit_transform(X), atol=1e-6)


def test_a_narrow_kernel_gives_finite_columns_and_a_warning(make, rng):
    X = rng.normal(size=(50, 10))
    with pytest.warns(UserWarning, match="too narrow"):
        scores = make(gamma=1000).fit_transform(X)
    assert scores.shape == (50, 3)
    assert np.isfinite(scores).all()
    assert scores.any(axis=0).all()


def test_the_linear_kernel_is_ordinary_pca(make, rng):
    X = rng.normal(size=(200, 3)) * [3, 2, 1] + 5
    expected = PCA(3).fit_transform(X)
    scores = feed(make(kernel="linear"), X, 1).transform(X)
    assert_allclose(same_signs(scores, expected), expected, atol=1e-8)


def test_the_same_fit_twice_has_the_same_signs(make, rng):
    X = rng.normal(size=(80, 4))
    assert_allclose(make().fit_transform(X), make().fit_transform(X), atol=1e-12)


def test_signs_do_not_flip_along_a_stream(make, rng):
    X = rng.normal(size=(700, 3)) * [4, 2, 1]
    model = make(2, memory=200, gamma=0.005).fit(X[:200])
    probes = [model.partial_fit(row[None]).transform([[4.0, 2.0, 0.0]])[0] for row in X[200:]]
    assert (np.sign(probes) == np.sign(probes[0])).all()


@pytest.mark.parametrize("size", [7, 20, 43])
def test_chunks_do_not_matter(make, size, rng):
    X = rng.normal(size=(43, 6))
    by_row, by_chunk = feed(make(memory=15), X, 1), feed(make(memory=15), X, size)
    assert by_chunk.gamma_ == by_row.gamma_
    assert by_chunk.n_samples_seen_ == 43
    assert_array_equal(by_chunk.subspace_.support, by_row.subspace_.support)
    expected = by_row.transform(X)
    assert_allclose(same_signs(by_chunk.transform(X), expected), expected, atol=1e-6)


def test_a_first_update_can_be_smaller_than_the_components(make, rng):
    X = rng.normal(size=(2, 4))
    model = make(5).partial_fit(X)
    assert model.transform(X).shape == (2, 5)
    assert model.rank_ == 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_working_memory_does_not_follow_the_input(make, dtype, rng):
    def peak_beyond_output(n_rows):
        X = rng.normal(size=(n_rows, 4)).astype(dtype)
        tracemalloc.start()
        make(2, memory=100).fit(X).transform(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - n_rows * 4 * 8

    assert peak_beyond_output(200_000) < peak_beyond_output(50_000) + 1e6


@pytest.mark.parametrize("step", [1, 5])
def test_a_fresh_model_scores_its_first_step_zero(make, step, rng):
    table = np.column_stack(make().track(rng.normal(size=(12, 3)), step=step))
    assert table.shape == (12, 5)
    assert not table[:step].any()
    assert (table[step:, -1] > 0).all()


def test_scoring_learns_nothing(make, rng):
    X, far = rng.normal(size=(90, 3)), np.full((1, 3), 9.0)
    model, twin = make().partial_fit(X[:60]), make().partial_fit(X[:60])
    assert len({model.reconstruction_error(far)[0] for _ in range(10)}) == 1
    assert_array_equal(model.track(X[60:]).scores, twin.track(X[60:]).scores)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [0, 1, 2]])
@pytest.mark.parametrize("method", ["transform", "partial_fit", "track"])
def test_reordered_columns_are_refused(make, labels, method, rng):
    frame = pd.DataFrame(rng.normal(size=(20, 3)), columns=labels)
    with pytest.raises(ValueError, match="same order"):
        getattr(make().fit(frame), method)(frame[labels[::-1]])


@pytest.mark.parametrize("method", ["transform", "partial_fit", "track", "hotelling_t2"])
def test_a_wrong_width_names_both(make, method, rng):
    with pytest.raises(ValueError, match=r"6 features.*40 features"):
        getattr(make().fit(rng.normal(size=(20, 40))), method)(rng.normal(size=(3, 6)))


def test_containers_give_equal_results(make, rng, tmp_path):
    X = rng.integers(-9, 9, size=(40, 3)).astype(float)
    np.save(tmp_path / "rows.npy", X)
    frozen = X.copy()
    frozen.flags.writeable = False
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    expected = make().track(X).scores
    for rows in (X.tolist(), frozen, mapped, pd.DataFrame(X), np.asfortranarray(X), X.astype(int)):
        assert_allclose(make().track(rows).scores, expected, atol=1e-12)


def test_other_shapes_and_types(make, rng):
    model = make().fit(rng.normal(size=(20, 3)))
    assert model.transform(np.ones((1, 3))).shape == (1, 3)
    assert model.transform(np.ones((0, 3))).shape == (0, 3)
    assert model.track(np.ones((0, 3))).scores.shape == (0, 3)
    assert model.partial_fit(np.ones((0, 3))).n_samples_seen_ == 20
    with pytest.raises(ValueError, match="Expected 2D array"):
        model.transform(np.ones(3))
    if isinstance(model, AdaptiveKernelPCA):
        with pytest.raises(TypeError, match="dense data is required"):
            model.transform(sparse.eye(3).tocsr())
    else:
        assert_allclose(model.transform(sparse.eye(3).tocsr()), model.transform(np.eye(3)))
    with pytest.raises(TypeError, match="2-D array, a list of rows or a data frame"):
        model.transform({"a": 1, "b": 2, "c": 3})
    with pytest.raises(ValueError, match="0 sample"):
        make().fit(np.ones((0, 3)))


CHANGES = {
    "n_components": 2,
    "half_life": 5,
    "kernel": "rbf",
    "gamma": 0.01,
    "degree": 2,
    "coef0": 5,
    "standardize": True,
}


@pytest.mark.parametrize(("name", "value"), CHANGES.items())
def test_each_setting_takes_effect_and_cannot_change_unnoticed(make, name, value, rng):
    X = rng.normal(size=(40, 3)) * [1, 2, 5]
    model = make(kernel="poly").fit(X)
    before = model.eigenvalues_.sum()
    model.set_params(**{name: value})
    assert clone(model).fit(X).eigenvalues_.sum() != pytest.approx(before)
    for method in (model.partial_fit, model.track, model.transform):
        with pytest.raises(ValueError, match=f"{name} was changed"):
            method(X)
    assert model.fit(X).eigenvalues_.sum() != pytest.approx(before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "sigmoid"}, "not positive definite"),
        ({"kernel": "precomputed"}, "no fixed columns"),
        ({"kernel": "gaussian"}, "one of"),
        ({"gamma": -1}, "positive number"),
        ({"gamma": float("nan")}, "positive number"),
        ({"gamma": "scale"}, "'median'"),
        ({"n_components": 0}, "count from 1"),
        ({"n_components": None}, "count from 1"),
        ({"n_components": 1.5}, "share of variance"),
        ({"half_life": 0}, "at least 1"),
        ({"kernel": "poly", "coef0": -1}, "not negative"),
        ({"kernel": "poly", "degree": 2.5}, "whole number"),
        ({"memory": 10**9}, "limit"),
    ],
)
def test_bad_settings_say_what_is_accepted(make, settings, message):
    with pytest.raises(ValueError, match=message):
        make(**settings).fit(np.eye(3))


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "inf"), (1e200, "limit")])
@pytest.mark.parametrize("method", ["fit", "partial_fit", "track", "transform"])
def test_a_bad_value_is_located_and_changes_nothing(make, method, value, name, rng):
    model = make().fit(rng.normal(size=(30, 4)))
    before = pickle.dumps(model)
    block = rng.normal(size=(10, 4))
    block[7, 2] = value
    with pytest.raises(ValueError, match=f"{name}.* row 7, column 2"):
        getattr(model, method)(block)
    assert pickle.dumps(model) == before


def test_a_masked_value_counts_as_missing(make):
    with pytest.raises(ValueError, match="NaN at row 0, column 0"):
        make().fit(np.ma.masked_equal(np.eye(3), 1))


def test_a_refused_first_call_leaves_the_model_unfitted(make):
    model = make()
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit([[1.0, np.nan]])
    with pytest.raises(NotFittedError):
        model.transform([[1.0, 2.0]])


def test_a_row_that_would_overflow_is_refused(make, rng):
    model = make(kernel="poly").fit(rng.normal(size=(30, 2)))
    with pytest.raises(ValueError, match=r"Row 1 .* overflow"):
        model.partial_fit([[0.0, 0.0], [1e60, 0.0]])
    assert model.n_samples_seen_ == 30


def test_a_kernel_that_fails_in_mid_call_changes_nothing(make, rng):
    def kernel(left, right):
        return np.where(np.abs(left).max() > 50, np.nan, left @ right.T)

    X = rng.normal(size=(60, 3))
    model, twin = make(kernel=kernel).fit(X[:30]), make(kernel=kernel).fit(X[:30])
    with pytest.raises(ValueError, match="kernel returned NaN"):
        model.track(np.vstack([X, [[99.0, 0, 0]], X]))
    assert model.n_samples_seen_ == 30
    assert_array_equal(model.track(X[30:]).spe, twin.track(X[30:]).spe)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear", "cosine"])
def test_t2_and_spe_match_the_reference(make, kernel, rng):
    X, probes = rng.normal(size=(60, 5)) + 1, rng.normal(size=(9, 5))
    model = make(kernel=kernel, gamma=0.2).fit(X)
    reference = NaiveKernelPCA(X, 3, kernel=kernel, gamma=0.2)
    assert_allclose(model.reconstruction_error(probes), reference.spe(probes), rtol=1e-6)
    assert_allclose(model.hotelling_t2(probes), reference.t2(probes), rtol=1e-6)
    shares = reference.variances / reference.total_variance
    assert_allclose(model.explained_variance_ratio_, shares, rtol=1e-6)
