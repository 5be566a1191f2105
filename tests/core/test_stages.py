"""The NumPy step against the textbook, and the compiled step against the NumPy one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from akpca._core.kernels import KernelRecipe
from akpca._core.window import update
from akpca._core.window.buffers import NOTHING, Buffers
from akpca._core.window.row_path import run_rows
from akpca._core.window.state import Window
from akpca._core.window.tracker import WindowTracker
from tests.reference import NaiveKernelPCA, same_signs


def started(rows, form="rbf", half_life=None):
    window = Window.empty(KernelRecipe(form, 0.05).resolve(rows), 40, half_life)
    return WindowTracker.fit(window.push(rows), 3).state


@pytest.mark.parametrize("half_life", [None, 15])
@pytest.mark.parametrize("size", [1, 4])
def test_with_nothing_truncated_the_step_is_exact_kernel_pca(half_life, size, rng):
    X = rng.normal(size=(110, 12)) + 3
    state = started(X[:10], half_life=half_life)
    for start in range(10, len(X), size):
        state = update.step(state, X[start : start + size], n_tracked=40)
        rows = X[: start + size][-40:]
        reference = NaiveKernelPCA(rows, len(rows) - 1, half_life, gamma=0.05)
        assert_allclose(state.basis.variances, reference.variances, rtol=1e-8)


@pytest.mark.parametrize("half_life", [None, 15])
@pytest.mark.parametrize("form", ["rbf", "laplacian", "poly", "linear", "cosine"])
def test_the_compiled_step_does_what_the_numpy_step_does(form, half_life, rng, instruction_set):
    X = rng.normal(size=(100, 30)) * 0.95 ** np.arange(30) + 3
    expected = started(X[:30], form, half_life)
    n_tracked = len(expected.basis.variances)
    buffers = Buffers.of(expected, n_tracked, 0.0)
    for row in X[30:, None]:  # the window fills, and then slides
        expected = update.step(expected, row, n_tracked)
        run_rows(buffers, expected.window, row, np.zeros((1, 5)), tol=1.0, earliest=0)
        assert buffers.progress["unfinished"] == NOTHING
        found = buffers.view(expected.window)
        assert_array_equal(found.window.rows, expected.window.rows)
        assert_allclose(found.window.weights, expected.window.weights, rtol=1e-12)
        assert_allclose(found.products.with_mean, expected.products.with_mean, atol=1e-11)
        assert_allclose(found.basis.variances, expected.basis.variances, rtol=1e-7)
        for ours, theirs in zip(found.basis.components(), expected.basis.components(), strict=True):
            assert_allclose(same_signs(ours.T, theirs.T), theirs.T, atol=1e-6)


def test_with_many_components_it_does_so_too(rng, instruction_set):
    X = rng.normal(size=(160, 30))
    window = Window.empty(KernelRecipe("rbf", 0.05).resolve(X), 150, None)
    expected = WindowTracker.fit(window.push(X[:150]), 70).state
    n_tracked = len(expected.basis.variances)
    buffers = Buffers.of(expected, n_tracked, 0.0)
    run_rows(buffers, expected.window, X[150:], np.zeros((10, 72)), tol=1.0, earliest=0)
    for row in X[150:, None]:
        expected = update.step(expected, row, n_tracked)
    assert_allclose(buffers.variances, expected.basis.variances, rtol=1e-7)


def test_a_step_leaves_the_old_state_as_it_was(rng):
    X = rng.normal(size=(45, 3))
    state = started(X[:40])
    first, second = (update.step(state, X[40:], 10) for _ in range(2))
    assert_array_equal(state.window.rows, X[:40])
    assert_array_equal(first.basis.components(), second.basis.components())
