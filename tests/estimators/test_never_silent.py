"""Streams that defeat a recursive update, and an error estimate that tells when one has."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA
from akpca._core.audit import measured_deficit
from benchmarks import public_data
from tests.reference import NaiveKernelPCA, true_deficit
from tests.slow import slow
from tests.streams import KINDS, exploding, hostile_case

pytestmark = pytest.mark.filterwarnings("ignore:The kernel is too narrow", "ignore:An outlier")


@pytest.mark.parametrize(
    ("period", "window", "noise", "decimals"),
    [
        (24, 240, 0, 15),
        (24, 240, 1e-6, 15),
        (24, 240, 0, 3),
        (1000, 1000, 0, 15),
        pytest.param(1000, 1000, 1e-6, 15, marks=pytest.mark.slow),
        pytest.param(1000, 1000, 0, 3, marks=pytest.mark.slow),
    ],
)
def test_a_periodic_stream_keeps_its_exact_eigenvalues(period, window, noise, decimals, rng):
    angles = 2 * np.pi * np.arange(7000) / period
    X = np.column_stack([np.cos(angles), np.sin(angles)]) + noise * rng.normal(size=(7000, 2))
    X = X.round(decimals)
    model = AdaptiveKernelPCA(window=window).fit(X[:window])
    exact = NaiveKernelPCA(X[:window], 10, gamma=model.gamma_).variances  # of every window
    for start in range(window, len(X), 10):
        model.track(X[start : start + 10])
        assert_allclose(model.explained_variance_, exact, rtol=1e-4)


@pytest.mark.parametrize("size", [1e6, 1e12])
@pytest.mark.parametrize("feed", ["track", "partial_fit"])
@pytest.mark.parametrize("memory", [{"window": 300}, {"random_state": 0}])
@pytest.mark.filterwarnings("ignore:Some rows lie so far")
def test_once_an_outlier_has_faded_the_model_is_that_of_the_other_rows(size, feed, memory, rng):
    X = rng.normal(size=(1200, 8)) * 0.6 ** np.arange(8)
    X[310] = size
    kind = AdaptiveKernelPCA if "window" in memory else IncrementalKernelPCA
    model = kind(4, half_life=5, kernel="linear", **memory).fit(X[:300])
    for rows in np.split(X[300:], 18):
        getattr(model, feed)(rows)
    reference = NaiveKernelPCA(X[-300:], 4, half_life=5, kernel="linear")
    assert_allclose(model.explained_variance_, reference.variances, rtol=1e-6)


def test_a_fading_outlier_hides_nothing_while_still_in_the_window(rng):
    X = rng.normal(size=(600, 8)) * 0.6 ** np.arange(8)
    X[310] = 1e6
    model = AdaptiveKernelPCA(4, 300, 5, "linear").fit(X[:300])
    model.track(X[300:])
    reference = NaiveKernelPCA(X[311:], 4, half_life=5, kernel="linear")
    assert_allclose(model.explained_variance_, reference.variances, rtol=1e-3)


def test_a_kernel_of_the_users_recovers_from_an_offset(rng):
    X = rng.normal(size=(400, 3)) * [3, 1, 0.01]
    X[:100] += 1e5
    model = AdaptiveKernelPCA(3, 100, kernel=lambda left, right: left @ right.T).fit(X[:100])
    model.track(X[100:])
    reference = NaiveKernelPCA(X[-100:], 3, kernel="linear")
    assert_allclose(model.explained_variance_, reference.variances, rtol=model.tol)


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_rows_that_have_faded_or_left_do_not_set_the_anchor(start, rng):
    X = rng.normal(size=(300, 4))
    X[200:] += 1e8
    settings = {"window": 300, "half_life": 1.2} if start == "fit" else {"window": 50}
    model = getattr(AdaptiveKernelPCA(3, kernel="linear", **settings), start)(X)
    assert model.rank_ == 3
    assert true_deficit(model, X[200:]) < 1e-6


def test_the_estimate_does_not_rely_on_the_models_anchor(rng):
    model = AdaptiveKernelPCA(2, kernel="linear").fit(rng.normal(size=(50, 3))).subspace_
    kernel = replace(model.kernel, anchor=np.full(3, 1e9))
    assert measured_deficit(replace(model, kernel=kernel, variances=np.zeros(2)), 1e-3) == 1


def checks(model, X, sizes):
    """The true deficit and its estimate, after each block of the stream."""
    model.fit(X[: model.window])
    for size in sizes:
        if model.n_samples_seen_ < len(X):
            model.track(X[model.n_samples_seen_ :][:size])
            yield true_deficit(model, X[: model.n_samples_seen_]), model.error_estimate_


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", [*range(4), *slow(*range(4, 8))])
def test_hostile_streams_stay_right_and_the_estimate_knows_how_right(kind, seed):
    settings, X = hostile_case(kind, seed, windows=(40, 120))
    sizes = np.random.default_rng(seed).integers(1, settings["window"], size=30)
    true, estimated = np.transpose(list(checks(AdaptiveKernelPCA(**settings), X, sizes)))
    assert true.max() < 2e-2
    assert_allclose(estimated, true, rtol=0.5, atol=1e-4)  # it also sees faults in the span


@pytest.mark.parametrize("seed", [2, 3, 10])
def test_rows_that_resemble_no_other_leave_the_scores_sound(seed):
    """Each component then rests on one row, and loses nearly all its length when that leaves."""
    settings, X = hostile_case(exploding, seed, windows=(40, 120))
    assert max(checks(AdaptiveKernelPCA(**settings), X, [40] * 30))[0] < 1e-2


@pytest.mark.parametrize(
    "name", [pytest.param("USPS by digit", marks=pytest.mark.slow), "Tennessee Eastman"]
)
def test_the_estimate_on_real_streams_past_the_size_of_a_dense_solve(name, data_folder):
    X = public_data.real_streams()[name]
    model = AdaptiveKernelPCA(window=600, tol=0.02).fit(X[:600])
    n_above = 0
    for stop in range(690, len(X), 90):
        model.set_params(tol=0.02).track(X[stop - 90 : stop])
        reference = NaiveKernelPCA(X[stop - 600 : stop], 10, gamma=model.gamma_)
        true = reference.deficit(model.transform(reference.rows))
        assert model.set_params(tol=1e-4).error_estimate_ == pytest.approx(true, 0.1, 1e-5)
        n_above += true > 1e-4
    assert n_above > 3


@pytest.mark.parametrize("window", [100, 700])
def test_the_estimate_is_a_check_that_can_fail(window, rng):
    X = rng.normal(size=(window, 6)) * 0.8 ** np.arange(6)
    whole = AdaptiveKernelPCA(4, window).fit(X).subspace_
    variances = whole.variances

    def of(columns):
        kept = {name: getattr(whole, name)[..., columns] for name in ("variances", "mean_scores")}
        return replace(whole, coefficients=whole.coefficients[:, columns], **kept)

    spoilt = {
        "misses the leading component": (
            of([1, 2, 3]),
            1 - variances[1:].sum() / variances[:3].sum(),
        ),
        "holds one twice": (of([0, 0]), variances[1] / variances[:2].sum()),
        "overstates its variances": (replace(whole, variances=1.2 * variances), 0.2),
        "has stretched scores": (
            replace(
                whole, coefficients=1.1 * whole.coefficients, mean_scores=1.1 * whole.mean_scores
            ),
            0.21,
        ),
        "has lost them all": (replace(whole, variances=0 * variances), 1.0),
    }
    assert measured_deficit(whole, 1e-3) < 1e-10
    for fault, (model, expected) in spoilt.items():
        assert measured_deficit(model, 1e-3) == pytest.approx(expected, rel=0.01), fault


def test_reading_the_estimate_changes_nothing(rng):
    X = rng.normal(size=(300, 20))
    model, twin = (AdaptiveKernelPCA(window=100).fit(X[:100]) for _ in range(2))
    for rows in np.split(X[100:], 10):
        assert_array_equal(model.track(rows).scores, twin.track(rows).scores)
        assert model.error_estimate_ > 0
