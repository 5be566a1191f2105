"""What every baseline promises."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import akpca
from akpca import baselines
from akpca.datasets import rotating_parabola, turning_manifold
from akpca.metrics import deficit

MODELS = [
    baselines.BatchKernelPCA(3),
    baselines.GramTracker(3, window=40),
    baselines.GreedyKernelPCA(3),
    baselines.KernelHebbian(3, n_passes=5, random_state=0),
    baselines.ReducedSetKernelPCA(3, n_preimages=4, batch_size=20),
    baselines.TruncatedAKPCA(3, window=40),
]


def fresh(models):
    return pytest.fixture(params=models, ids=lambda model: type(model).__name__)


@fresh(MODELS)
def model(request):
    return clone(request.param)


@fresh([model for model in MODELS if hasattr(model, "partial_fit")])
def incremental(request):
    return clone(request.param)


@pytest.fixture
def rows():
    return turning_manifold(90, 5)


def test_scikit_learn_checks(model):
    check_estimator(model, on_skip=None)


@pytest.mark.parametrize("name", baselines.__all__)
@pytest.mark.parametrize("rows", [rotating_parabola(150), turning_manifold(150, 20)])
def test_the_defaults_come_near_exact_kernel_pca(name, rows):
    exact = baselines.BatchKernelPCA(4, gamma=0.1).fit(rows)
    model = getattr(baselines, name)(n_components=4, gamma=0.1).fit(rows)
    assert -1e-9 < deficit(model, exact) < (0.3 if name == "GramTracker" else 0.02)


def test_a_baseline_adds_no_public_name_but_its_settings(model, rows):
    shared = {*dir(akpca.AdaptiveKernelPCA(3).fit(rows)), *model.get_params()}
    assert {name for name in dir(model.fit(rows)) if name[0] != "_"} <= shared


def test_an_offset_changes_nothing(model, rows):
    expected = clone(model).fit(rows).explained_variance_
    np.testing.assert_allclose(model.fit(rows + 1e8).explained_variance_, expected, rtol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_distinct", [1, 2])
def test_components_beyond_the_rank_are_zero(model, n_distinct, kernel, rows):
    scores = (
        model.set_params(kernel=kernel).fit(np.tile(rows[:n_distinct], (30, 1))).transform(rows)
    )
    assert model.rank_ == n_distinct - (not isinstance(model, baselines.GramTracker))
    assert np.isfinite(scores).all()
    assert not scores[:, model.rank_ :].any()


def test_denoise_comes_nearer_than_the_mean(model, rows):
    assert ((model.fit(rows).denoise(rows) - rows) ** 2).mean() < 0.6 * rows.var(axis=0).mean()


def test_the_model_keeps_its_own_copy_of_the_rows(model, rows):
    given = rows.copy()
    expected = model.fit(given).subspace_.support.copy()
    given[:] = 0
    np.testing.assert_array_equal(model.subspace_.support, expected)


def test_a_saved_model_scores_and_resumes_alike(model, rows, tmp_path):
    akpca.save(model.fit(rows[:50]), tmp_path / "model.npz")
    loaded = akpca.load(tmp_path / "model.npz")
    np.testing.assert_allclose(loaded.transform(rows), model.transform(rows), atol=1e-12)
    if hasattr(model, "partial_fit"):
        expected = model.partial_fit(rows[50:]).transform(rows)
        np.testing.assert_allclose(
            loaded.partial_fit(rows[50:]).transform(rows), expected, atol=1e-9
        )


def test_it_recovers_from_a_stuck_stream(incremental, rows):
    incremental.set_params(gamma=0.2).fit(rows[:40]).partial_fit(np.tile(rows[0], (60, 1)))
    assert np.isfinite(incremental.hotelling_t2(rows)).all()
    exact = baselines.BatchKernelPCA(3, gamma=0.2).fit(rows[-40:])
    assert deficit(incremental.partial_fit(rows), exact) < 0.35


def test_signs_hold_along_a_stream(incremental, rng):
    rows = rng.normal(size=(100, 3)) * [9, 3, 1]
    scores = incremental.set_params(kernel="linear").fit(rows[:40]).transform(rows)
    for row in rows[40:]:
        scores, before = incremental.partial_fit([row]).transform(rows), scores
        assert ((scores * before).sum(axis=0) > 0).all()


def test_a_bad_row_changes_nothing(incremental, rows):
    expected = incremental.fit(rows).transform(rows)
    with pytest.raises(ValueError, match="NaN at row 1"):
        incremental.partial_fit([rows[0], rows[1] * np.nan])
    np.testing.assert_array_equal(incremental.transform(rows), expected)
    assert incremental.n_samples_seen_ == len(rows)


def test_one_row_cannot_set_the_width(incremental, rows):
    with pytest.raises(ValueError, match="give gamma as a number"):
        incremental.partial_fit(rows[:1])


def test_a_first_row_checks_the_settings(incremental, rows):
    with pytest.raises(ValueError, match="must be a positive number"):
        incremental.set_params(gamma=np.ones(2)).partial_fit(rows[:1])


def test_every_setting_is_checked(model, rows):
    for name in model.get_params():
        with pytest.raises(ValueError, match=f"{name}='wrong'"):
            clone(model).set_params(**{name: "wrong"}).fit(rows)


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="limit of 200,000"):
        baselines.BatchKernelPCA().fit(np.zeros((200_001, 1)))
