import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from akpca._core.kernels import BY_NAME, KernelRecipe
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.selection import most_useful
from akpca._core.landmarks.span import Span
from tests.reference import gram


def span_of(rows, form="rbf", gamma=0.2):
    return Span.through(KernelRecipe(form, gamma).resolve(rows), rows)


def unweighted(rows):
    return Sample(rows, np.ones(len(rows)))


def distances_from_flat(rows, landmarks, **kernel):
    """Squared, by least squares under the constraint that the coefficients sum to 1."""
    system = np.ones((len(landmarks) + 1,) * 2)
    system[:-1, :-1], system[-1, -1] = gram(landmarks, landmarks, **kernel), 0
    targets = np.vstack([gram(landmarks, rows, **kernel), np.ones(len(rows))])
    fitted = (targets * np.linalg.solve(system, targets)).sum(axis=0)
    return gram(rows, rows, **kernel).diagonal() - fitted


@pytest.mark.parametrize("form", BY_NAME)
def test_coordinates_keep_distances_and_residuals_measure_the_rest(form, rng):
    landmarks, rows = rng.normal(size=(6, 9)), rng.normal(size=(20, 9))
    span = span_of(landmarks, form)
    coordinates, residuals = span.locate(landmarks)
    values = gram(landmarks, landmarks, form, 0.2)
    expected = values.diagonal() + values.diagonal()[:, None] - 2 * values
    assert_allclose(((coordinates - coordinates[:, None]) ** 2).sum(axis=2), expected, atol=1e-10)
    assert not residuals.any()
    expected = distances_from_flat(rows, landmarks, kernel=form, gamma=0.2)
    assert_allclose(span.locate(rows)[1], expected, rtol=1e-9)


def test_rows_that_add_nothing_are_left_out(rng):
    rows = rng.normal(size=(30, 3))
    assert len(span_of(rows, "linear")) == 4
    assert len(span_of(np.tile(rows[:5], (3, 1)))) == 5
    assert len(span_of(np.ones((5, 3)))) == 1


def test_a_huge_row_does_not_push_the_others_out_of_the_span(rng):
    rows = rng.normal(size=(6, 9))
    rows[3] *= 1e40
    assert len(span_of(rows, "linear")) == 6


@given(st.integers(0, 999), st.integers(1, 39))
@settings(max_examples=25)
def test_pooled_moments_are_those_of_all_rows(seed, cut):
    random = np.random.default_rng(seed)
    sample = Sample(random.normal(size=(40, 3)), random.exponential(size=40))
    span = span_of(sample.rows[:8])
    pooled = Moments.of(sample[:cut], span).pool(Moments.of(sample[cut:], span))
    coordinates, residuals = span.locate(sample.rows)
    expected = np.cov(coordinates.T, aweights=sample.weights, bias=True)
    assert_allclose(pooled.covariance, expected, atol=1e-12)
    assert_allclose(pooled.mean, np.average(coordinates, 0, sample.weights), atol=1e-12)
    assert pooled.missed == pytest.approx(np.average(residuals, weights=sample.weights))


def test_single_precision_is_allowed_only_far_below_what_is_missed(rng):
    noisy, smooth = unweighted(rng.normal(size=(500, 12))), unweighted(rng.normal(size=(500, 2)))
    span = span_of(noisy.rows[:60], gamma=0.04)
    exact, single = Moments.of(noisy, span), Moments.of(noisy, span, single=True)
    assert span.allows_single(exact.missed)
    assert_allclose(single.covariance, exact.covariance, atol=1e-6 * exact.total_variance)
    span = span_of(smooth.rows[:60])
    assert not span.allows_single(Moments.of(smooth, span).missed)


@given(st.integers(0, 999), st.sampled_from(["rbf", "laplacian"]), st.sampled_from([2, 9]))
@settings(max_examples=10)
def test_the_quick_moments_of_many_rows_are_those_of_their_coordinates(seed, form, n_features):
    random = np.random.default_rng(seed)
    sample = Sample(random.normal(size=(2500, n_features)), random.exponential(size=2500))
    span = span_of(sample.rows[:40], form)
    coordinates, residuals = span.locate(sample.rows)
    missed = np.average(residuals, weights=sample.weights)
    found = Moments.quickly(sample, span, missed)
    expected = np.cov(coordinates.T, aweights=sample.weights, bias=True)
    assert_allclose(found.covariance, expected, atol=1e-3 * missed)
    assert_allclose(found.mean, np.average(coordinates, 0, sample.weights), atol=1e-9)
    assert found.missed == pytest.approx(missed, rel=1e-2)


def test_widening_beats_both_zero_coordinates_and_the_sample_alone(rng):
    everything = unweighted(rng.normal(size=(20_000, 6)))
    old, new = span_of(everything.rows[:30], gamma=0.08), span_of(everything.rows[:45], gamma=0.08)
    sample, known = everything.thin(500, rng), Moments.of(everything, old)
    projection, truth = old.projection_onto(new), Moments.of(everything, new).covariance
    widened, zeros, sampled = (
        np.linalg.norm(estimate - truth)
        for estimate in (
            known.widen(old, new, sample).covariance,
            projection.T @ known.covariance @ projection,
            Moments.of(sample, new).covariance,
        )
    )
    assert widened < 0.6 * min(zeros, sampled)


def test_pruning_drops_what_a_search_would(rng):
    rows = rng.normal(size=(200, 3))
    span = span_of(rows[:14])
    kept = span.landmarks
    while len(kept) > 6:
        choices = [np.delete(kept, i, axis=0) for i in range(1, len(kept))]
        kept = min(choices, key=lambda rest: distances_from_flat(rows, rest, gamma=0.2).mean())
    moments = Moments.of(unweighted(rows), span)
    assert_array_equal(most_useful(span, moments, 6), kept)
    missed = moments.narrow(span, span_of(kept)).missed
    assert missed == pytest.approx(distances_from_flat(rows, kept, gamma=0.2).mean())


def test_thinning_keeps_the_total_and_each_weight_on_average(rng):
    sample = Sample(np.arange(12.0)[:, None], np.array([40, 9, *rng.uniform(0.5, 3, 10)]))
    totals = np.zeros(12)
    for _ in range(3000):
        thin = sample.thin(6, rng)
        assert len(np.unique(thin.rows)) == 6
        totals[thin.rows[:, 0].astype(int)] += thin.weights
    assert totals.sum() == pytest.approx(3000 * sample.weights.sum())
    assert_allclose(totals[:2] / 3000, [40, 9])
    assert_allclose(totals / 3000, sample.weights, atol=0.15)


def test_each_stretch_of_a_stream_keeps_its_weight_in_the_sample(rng):
    first, *blocks = map(unweighted, np.arange(50_000.0).reshape(100, 500, 1))
    sample = first
    for block in blocks:
        sample = sample.thin(500, rng, block)
    weights = np.bincount(sample.rows[:, 0].astype(int) // 2500, sample.weights)
    assert_allclose(weights, 2500, atol=2 * sample.weights.max())
    assert sample.weights.max() <= 2 * 50_000 / 500
