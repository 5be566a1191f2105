"""The extension against naive NumPy, on each instruction set and at sizes that fit no vector."""

import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from akpca import AdaptiveKernelPCA
from akpca._core import native
from akpca._core.kernels import KernelRecipe
from akpca._core.rows import expm1_in_place
from akpca._core.tiles import gram_product
from akpca._core.window.buffers import Batch
from akpca._core.window.row_path import multiply_by_cache
from akpca.datasets import turning_manifold
from tests.reference import NaiveKernelPCA

pytestmark = pytest.mark.usefixtures("instruction_set")
RADIAL = st.sampled_from(["rbf", "laplacian"])
quickly = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])


def shifted_gram(left, right, form, gamma):
    differences = np.abs(left[:, None] - right[None])
    return np.expm1(-gamma * (differences ** (2 if form == "rbf" else 1)).sum(axis=2))


@pytest.mark.parametrize("precision", [np.float64, np.float32])
@pytest.mark.parametrize("count", [0, 1, 63, 1001])
def test_expm1_is_right_to_a_few_roundings(precision, count):
    values = np.append(-np.logspace(-30, 4, count), [0, 1e-3, -np.inf, np.nan]).astype(precision)
    expected = np.expm1(values.astype(np.longdouble))
    assert_allclose(expm1_in_place(values), expected, rtol=4 * np.finfo(precision).eps)


@quickly
@given(RADIAL, *(st.integers(1, most) for most in (330, 130, 11, 19)), st.booleans())
def test_the_fused_pass_is_the_product_with_the_gram_matrix(
    form, n_rows, n_probes, n_features, n_vectors, has_far_rows
):
    random = np.random.default_rng(n_rows)
    rows, probes = (random.normal(size=(n, n_features)) for n in (n_rows, n_probes))
    if has_far_rows:
        rows[:3] += 1e7
        probes[:3] += 1e7
    vectors, kernel = random.normal(size=(n_vectors, n_rows)), KernelRecipe(form, 0.2).resolve(rows)
    lifted, expected = kernel.lift(rows), vectors @ shifted_gram(rows, rows, form, 0.2)
    strips = slice(n_rows // 3), slice(n_rows // 3, None)
    found = sum(gram_product(kernel, vectors, lifted, strip=strip) for strip in strips)
    assert_allclose(found, expected, atol=1e-11)
    found = gram_product(kernel, vectors, lifted, kernel.lift(probes))
    assert_allclose(found, vectors @ shifted_gram(rows, probes, form, 0.2), atol=1e-11)
    if single := kernel.in_single_precision(lifted):
        assert_allclose(gram_product(kernel, vectors, single), expected, atol=1e-4)


def test_the_number_of_threads_changes_no_digit(rng):
    rows, vectors = rng.normal(size=(1500, 5)), rng.normal(size=(3, 1500))
    kernel, products = KernelRecipe().resolve(rows), []
    for n_threads in 1, 3:
        with threadpool_limits(n_threads):
            products.append(gram_product(kernel, vectors, kernel.lift(rows)))
    assert_array_equal(*products)


@quickly
@given(RADIAL, st.integers(20, 140), st.integers(30, 300))
def test_the_cache_holds_the_gram_matrix_while_the_window_fills_and_slides(form, window, n_rows):
    X = np.random.default_rng(n_rows).normal(size=(n_rows, 5))
    model = AdaptiveKernelPCA(3, window, kernel=form, gamma=0.1).fit(X[:15])
    model.track(X[15:])
    tracker = model._learned.tracker
    held, vectors = tracker.state.window, X[: min(window, n_rows)].T.copy()
    found = multiply_by_cache(tracker._run.buffers, held, vectors)
    assert_allclose(found, vectors @ shifted_gram(held.rows, held.rows, form, 0.1), atol=1e-12)


@pytest.mark.parametrize("cache_size", [0, 20])
def test_a_model_resumes_to_the_last_digit_though_its_cache_is_not_saved(cache_size):
    X = turning_manifold(1500, 7)
    model = AdaptiveKernelPCA(4, 531, cache_size=cache_size).fit(X[:531])
    model.track(X[531:900])
    assert model._learned.tracker._run.buffers.gram.size == (531**2 if cache_size else 0)
    resumed = pickle.loads(pickle.dumps(model))
    assert_array_equal(resumed.track(X[900:]).scores, model.track(X[900:]).scores)
    exact = NaiveKernelPCA(X[-531:], 4, gamma=model.gamma_)
    assert model.explained_variance_.sum() > (1 - model.tol) * exact.variances.sum()


def call_loop(instruction_set, buffers=None, **changes):
    X = np.random.default_rng(0).normal(size=(40, 3))
    own = AdaptiveKernelPCA(2, 30).fit(X)._learned.tracker._run.buffers
    batch = Batch(X, X, np.zeros((0, 0)), np.zeros((40, 4)), 1e-3, 0)._replace(**changes)
    native.engine.run_rows(instruction_set, buffers(own) if buffers else own, batch)


def with_counter(name, value):
    def change(buffers):
        buffers.progress[name] = value
        return buffers

    return change


@pytest.mark.parametrize(
    "change",
    [
        lambda own: own._replace(vectors=own.vectors[:-1]),
        lambda own: own._replace(vectors=own.vectors.astype(np.float32)),
        lambda own: own._replace(rows=own.rows[:10]),
        lambda own: own._replace(panels=own.panels[::-1]),
        lambda own: own._replace(mixing=own.mixing.T.copy()),
        lambda own: own._replace(gram=np.zeros((29, 29))),
        lambda own: own._replace(progress=np.zeros(3)),
        lambda own: own._replace(variances=None),
        lambda own: own._replace(kernel=own.kernel._replace(branch=0)),
        lambda own: own._replace(kernel=own.kernel._replace(anchor=np.zeros(2))),
        lambda own: own[:-1],
        with_counter("next_slot", 30),
        with_counter("next_slot", -1),
        with_counter("n_rows", 31),
        with_counter("n_cached", 31),
    ],
)
def test_wrong_buffers_are_a_python_error(instruction_set, change):
    with pytest.raises((ValueError, TypeError)):
        call_loop(instruction_set, change)


@pytest.mark.parametrize(
    "changes",
    [{"rows": np.zeros((40, 2))}, {"points": np.zeros((39, 3))}, {"given": np.zeros((80, 29))}]
    + [{"results": np.zeros(shape)} for shape in [(39, 4), (40, 2), 160]],
)
def test_a_wrong_batch_is_a_python_error(instruction_set, changes):
    call_loop(instruction_set)
    with pytest.raises(ValueError, match="should"):
        call_loop(instruction_set, **changes)


def test_numbers_that_make_no_sense_do_not_crash_the_loop(instruction_set):
    def spoil(buffers):
        buffers.mixing[:], buffers.variances[:] = np.nan, 0
        spoilt.append(buffers)
        return buffers

    spoilt = []
    call_loop(instruction_set, spoil)
    assert spoilt[0].progress["unfinished"]
