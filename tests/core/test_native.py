"""The extension against naive NumPy, on each instruction set and at sizes that fit no vector."""

import pickle
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from akpca import AdaptiveKernelPCA
from akpca._core import native
from akpca._core.kernels import KernelRecipe
from akpca._core.row_products import RightFactor
from akpca._core.rows import expm1_in_place
from akpca._core.tiles import gram_product
from akpca._core.window.polish import Polish
from akpca._core.window.row_path import run_rows
from akpca._core.window.span import solve_span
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


def test_a_long_sum_in_single_precision_keeps_its_digits():
    """Every term is the same, so the roundings of one running sum would not cancel."""
    rows = np.append(0.0, np.ones(19_999))[:, None]
    kernel, vectors = KernelRecipe("rbf", 0.3).resolve(rows), np.full((1, len(rows)), 0.7)
    single = kernel.in_single_precision(kernel.lift(rows))
    found = gram_product(kernel, vectors, single, strip=slice(1))[0, 0]
    assert found == pytest.approx(19_999 * 0.7 * np.expm1(-0.3), rel=6e-7)


@quickly
@given(*(st.integers(1, most) for most in (3, 30, 40, 45)))
def test_a_row_gets_the_same_product_in_any_company(n_stacked, n_rows, depth, width):
    random = np.random.default_rng(width)
    rows, matrix = (random.normal(size=(n_stacked, *n)) for n in [(n_rows, depth), (depth, width)])
    for chosen in native.instruction_set, None:
        with mock.patch.object(native, "instruction_set", chosen):
            together = RightFactor(matrix)(rows)
            alone = [RightFactor(matrix)(rows[:, [i]]) for i in range(n_rows)]
        assert_allclose(together, rows @ matrix, atol=1e-12)
        assert_array_equal(np.concatenate(alone, axis=1), together)
    with pytest.raises(ValueError, match="should"):
        RightFactor(matrix)(np.zeros((n_stacked, 1, depth + 1)))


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
    held, random = tracker.state.window, np.random.default_rng(window)
    staying = np.flatnonzero(random.uniform(size=len(held)) < 0.9)
    vectors = random.normal(size=(n_rows % 14 + 1, len(staying)))
    cached = computed = Polish(staying, vectors, np.zeros_like(vectors), n_strips=3)
    while not cached.is_done:  # strip by strip, since the cache can come or go between two
        cached = cached.advance(tracker._run.buffers, held)
        computed = computed.advance(tracker.copy()._run.buffers, held)
        assert_allclose(cached.product, computed.product, atol=1e-11)
    rows = held.rows[staying]
    assert_allclose(cached.product, vectors @ shifted_gram(rows, rows, form, 0.1), atol=1e-12)


@quickly
@given(
    st.sampled_from(["rbf", "laplacian", "poly", "linear"]),
    *(st.integers(*limits) for limits in [(20, 530), (1, 24), (3, 40)]),
    *(st.sampled_from(pair) for pair in [(None, 90), (0, 1e8)]),
)
def test_the_compiled_polish_does_what_the_numpy_one_does(
    form, window, n_wanted, n_features, half_life, cache_bytes
):
    X = np.random.default_rng(window).normal(size=(window + 20, n_features))
    X *= 0.9 ** np.arange(n_features)
    model = AdaptiveKernelPCA(n_wanted, window, half_life, form, gamma=0.1).fit(X[:window])
    tracker = model._learned.tracker
    tracker.limit_cache(cache_bytes)
    run_rows(tracker._run.buffers, tracker.state.window, X[window:], np.zeros((20, 9)), 1.0, 0)
    held, buffers = tracker.state.window, tracker._run.buffers

    def polished():
        polish = Polish.begin(buffers, held, n_wanted, spread=True)
        while not polish.is_done:
            polish = polish.advance(buffers if native.instruction_set else uncached, held)
        return solve_span(buffers, held, polish, n_wanted, buffers.n_tracked)

    uncached, found = tracker.copy()._run.buffers, polished()
    with mock.patch.object(native, "instruction_set", None):
        expected = polished()
    assert (found.is_consistent, expected.is_consistent) == (True, True)
    assert found.deficit_before == pytest.approx(expected.deficit_before, abs=1e-7)
    ours, theirs = (solved.buffers.view(held).basis for solved in (found, expected))
    assert_allclose(ours.variances[:n_wanted], theirs.variances[:n_wanted], rtol=1e-5)
    assert_allclose(ours.components(n_wanted).scores, theirs.components(n_wanted).scores, atol=1e-4)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("method", ["track", "partial_fit"])
def test_rows_one_at_a_time_give_the_digits_of_one_call(standardize, method):
    X = turning_manifold(700, 7) * 3 + 5
    model = AdaptiveKernelPCA(3, 350, standardize=standardize, tol=1e-6).fit(X[:350])
    twin = pickle.loads(pickle.dumps(model))
    expected = twin.track(X[350:])
    found = [getattr(model, method)(row) for row in X[350:, None]]
    if method == "track":
        assert_array_equal([result.spe[0] for result in found], expected.spe)
    assert_array_equal(model.transform(X), twin.transform(X))


def test_a_lone_row_gets_every_check():
    X = np.random.default_rng(0).normal(size=(40, 3))
    model = AdaptiveKernelPCA(2, 30).fit(X)
    model.track(X[:1])
    twin = pickle.loads(pickle.dumps(model))
    for row in X[:1] * np.nan, X[:1] * 1e200, X[:1, :2], X[0]:
        with pytest.raises(ValueError, match=r"NaN|limit|features|2D"):
            model.track(row)
    unaligned = np.frombuffer(b"0" + X[2].tobytes(), offset=1)[None]
    for row in np.asfortranarray(X)[1:2], unaligned, X[3:4].astype(">f8"), X[4:5].astype("f4"):
        assert_array_equal(model.track(row).scores, twin.track(row.tolist()).scores)
    with pytest.raises(ValueError, match="window was changed"):
        model.set_params(window=31).track(X[:1])


@pytest.mark.parametrize("cache_size", [0, 20])
def test_a_model_resumes_to_the_last_digit_though_its_cache_is_not_saved(cache_size):
    X = turning_manifold(1500, 7)
    model = AdaptiveKernelPCA(4, 531, cache_size=cache_size).fit(X[:531])
    model.track(X[531:900])
    assert model._learned.tracker._run.buffers.cache.size == (544 * 280 if cache_size else 0)
    resumed = pickle.loads(pickle.dumps(model))
    assert_array_equal(resumed.track(X[900:]).scores, model.track(X[900:]).scores)
    exact = NaiveKernelPCA(X[-531:], 4, gamma=model.gamma_)
    assert model.explained_variance_.sum() > (1 - model.tol) * exact.variances.sum()


@pytest.mark.parametrize(("n_components", "n_features"), [(1, 5), (9, 5), (6, 2)])
def test_each_instruction_set_keeps_scores_stable(
    monkeypatch, instruction_set, n_components, n_features
):
    X, kernel = turning_manifold(200, n_features), "rbf" if n_features > 2 else "linear"
    settings = {"kernel": kernel, "tol": 1e-9, "coordinates": "stable"}
    found = []
    for name in instruction_set, "portable":
        monkeypatch.setattr(native, "instruction_set", name)
        model = AdaptiveKernelPCA(n_components, 60, **settings).fit(X[:60])
        found.append(model.track(X[60:]).scores)
    assert_allclose(*found, atol=1e-4)
    assert_allclose(pdist(model.transform(X)), pdist(model.subspace_.project(X).scores), atol=1e-8)


def small_buffers():
    X = np.random.default_rng(0).normal(size=(40, 3))
    return AdaptiveKernelPCA(2, 30).fit(X)._learned.tracker._run.buffers


def call_loop(instruction_set, change=None, **changes):
    X, buffers = np.random.default_rng(1).normal(size=(40, 3)), small_buffers()
    handle = native.engine.hold(*(change(buffers) if change else buffers)[:-1])
    batch = {"rows": X, "points": X, "given": None, "results": np.zeros((40, 4))} | changes
    native.engine.run_rows(instruction_set, handle, *batch.values(), 1e-3, 0)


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
        lambda own: own._replace(alignment=np.zeros((4, 2))),
        lambda own: own._replace(alignment=np.zeros((6, 3))),
        lambda own: own._replace(panels=own.panels[::-1]),
        lambda own: own._replace(mixing=own.mixing.T.copy()),
        lambda own: own._replace(cache=np.zeros(30 * 30)),
        lambda own: own._replace(progress=np.zeros(3)),
        lambda own: own._replace(variances=None),
        lambda own: own._replace(kernel=own.kernel._replace(branch=0)),
        lambda own: own._replace(kernel=own.kernel._replace(anchor=np.zeros(2))),
        lambda own: own._replace(kernel=own.kernel._replace(scale=np.ones(2))),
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
    spoilt[0].vectors[:] = np.nan
    assert not solve_span(spoilt[0], None, None, 2, 5).is_consistent


@pytest.mark.parametrize(
    "changes",
    [{"staying": np.array(slots)} for slots in [[0, 30], [-1, 3], [3, 3], [1.0, 2.0], [1, 2, 3]]]
    + [{"product": np.zeros((2, 2))}, {"residuals": np.zeros((1, 2), np.float32)}],
)
def test_a_wrong_polish_is_a_python_error(changes):
    buffers = small_buffers().with_cache(True)
    polish = Polish(np.array([0, 29]), np.ones((1, 2)), np.zeros((1, 2)), n_strips=1)
    solve_span(buffers, None, polish.advance(buffers, None), 2, 5)
    with pytest.raises(ValueError, match="should"):
        replace(polish, **changes).advance(buffers, None)
    with pytest.raises(ValueError, match="should"):
        solve_span(buffers, None, replace(polish, **changes), 2, 5)
