import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.exceptions import NotFittedError

from akpca import AdaptiveKernelPCA
from akpca.baselines import BatchKernelPCA, GramTracker, GreedyKernelPCA
from akpca.metrics import deficit, principal_angles
from tests.reference import NaiveKernelPCA


@pytest.fixture
def rows(rng):
    return rng.normal(size=(120, 5)) * [3, 2, 1.5, 1, 0.5] + 2


def quadratic_features(rows):
    """The feature map of (x·y + 1)²."""
    extended = np.column_stack([rows, np.ones(len(rows))])
    return np.einsum("ij,ik->ijk", extended, extended).reshape(len(rows), -1)


def axes(features, count, centred=True):
    return np.linalg.svd(features - centred * features.mean(axis=0))[2][:count].T


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear", "cosine"])
@pytest.mark.parametrize("half_life", [None, 20])
def test_deficit_is_the_textbook_one(kernel, half_life, rows):
    settings = {"kernel": kernel, "gamma": 0.05}
    model = BatchKernelPCA(3, **settings).fit(rows[:40])
    reference = AdaptiveKernelPCA(5, half_life=half_life, **settings).fit(rows[40:])
    expected = NaiveKernelPCA(rows[40:], 3, half_life, **settings).deficit(
        model.transform(rows[40:])
    )
    assert deficit(model, reference) == pytest.approx(expected, rel=1e-8)
    assert deficit(reference.subspace_, reference) == pytest.approx(0, abs=1e-14)


def test_deficit_against_a_model_that_keeps_no_rows(rows):
    model = BatchKernelPCA(2, kernel="linear").fit(rows[:10])
    summary = GreedyKernelPCA(5, kernel="linear").fit(rows)
    assert len(summary.subspace_.support) == 6
    expected = NaiveKernelPCA(rows, 2, kernel="linear").deficit(model.transform(rows))
    assert deficit(model, summary) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("first", [BatchKernelPCA, GramTracker])
@pytest.mark.parametrize("second", [BatchKernelPCA, GramTracker])
def test_angles_are_those_of_the_explicit_feature_map(first, second, rows):
    models, spans = [], []
    for kind, part, count in (first, rows[:50], 4), (second, rows[50:], 3):
        models.append(kind(count, kernel="poly", degree=2, gamma=1).fit(part))
        spans.append(axes(quadratic_features(part), count, centred=kind is BatchKernelPCA))
    np.testing.assert_allclose(principal_angles(*models), subspace_angles(*spans)[::-1], atol=1e-8)


@pytest.mark.parametrize("angle", [1e-2, 1e-5, 1e-8, 1e-11])
def test_tiny_angles_keep_their_digits(angle, rows):
    wide = BatchKernelPCA(2).fit(rows).subspace_
    first, turned = (
        replace(
            wide,
            coefficients=wide.coefficients @ [[np.cos(a)], [np.sin(a)]],
            variances=wide.variances[:1],
            mean_scores=wide.mean_scores[:1],
        )
        for a in (0, angle)
    )
    np.testing.assert_allclose(principal_angles(first, turned), [angle], rtol=1e-3)


def test_an_offset_changes_nothing(rows):
    def measures(rows):
        models = [BatchKernelPCA(3, gamma=0.05).fit(part) for part in (rows[:60], rows[60:])]
        return [deficit(*models), *principal_angles(*models)]

    np.testing.assert_allclose(measures(rows + 1e8), measures(rows), rtol=1e-5)


def test_a_model_without_variance(rows):
    flat, full = (BatchKernelPCA(2, gamma=1).fit(part) for part in (rows[[0, 0]], rows))
    assert (deficit(flat, full), deficit(full, flat)) == (1, 0)
    assert principal_angles(flat, full).shape == (0,)


@pytest.mark.parametrize("measure", [deficit, principal_angles])
@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ({}, {}, "gamma"),
        ({}, {"kernel": "linear"}, "kernel"),
        ({"gamma": 1}, {"gamma": 1, "standardize": True}, "standardize"),
        ({"standardize": True}, {"standardize": True}, "their scales"),
        ({"kernel": "poly", "gamma": 1}, {"kernel": "poly", "gamma": 1, "degree": 2}, "degree"),
    ],
)
def test_other_feature_spaces_are_refused(measure, ours, theirs, cause, rows):
    models = AdaptiveKernelPCA(2, **ours).fit(rows[:60]), AdaptiveKernelPCA(2, **theirs).fit(rows)
    with pytest.raises(ValueError, match=f"differ in {cause}"):
        measure(*models)


def test_what_is_not_a_fitted_model_is_refused(rows):
    model = BatchKernelPCA(2).fit(rows)
    with pytest.raises(TypeError, match="got ndarray"):
        deficit(model, rows)
    with pytest.raises(NotFittedError):
        deficit(model, BatchKernelPCA())
    with pytest.raises(ValueError, match=r"number of features \(5 and 2\)"):
        deficit(model, BatchKernelPCA(2).fit(rows[:, :2]))


def test_no_gram_matrix_is_stored(rng):
    model = BatchKernelPCA(2).fit(rng.normal(size=(2000, 2)))  # 32 MB of kernel values
    tracemalloc.start()
    deficit(model, model), principal_angles(model, model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6
