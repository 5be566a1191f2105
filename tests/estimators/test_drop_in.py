"""`akpca.KernelPCA` against scikit-learn's, whose own tests it must pass."""

import importlib
import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, decomposition
from sklearn.utils.estimator_checks import parametrize_with_checks

import akpca
from akpca import KernelPCA
from akpca._core import krylov
from akpca._estimators import solvers
from akpca.datasets import turning_manifold

THEIRS = importlib.import_module("sklearn.decomposition.tests.test_kernel_pca")
pytestmark = pytest.mark.filterwarnings("ignore:The kernel is too narrow")


@pytest.fixture(params=[False, True], ids=["chosen solver", "our solver"])
def solver(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(solvers, "_is_for_our_solver", lambda *_: True)


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture
def in_their_tests(monkeypatch, solver):
    monkeypatch.setattr(THEIRS, "KernelPCA", KernelPCA)


TestScikitLearnsOwn = pytest.mark.usefixtures("in_their_tests")(
    type(
        "TestScikitLearnsOwn",
        (),
        {
            name: staticmethod(test)
            for name, test in vars(THEIRS).items()
            if name.startswith("test_")
        },
    )
)


@parametrize_with_checks([KernelPCA(), KernelPCA(2, kernel="rbf")])
def test_estimator_checks(estimator, check, solver):
    if "array_api" in str(check):  # these call `inverse_transform`, as scikit-learn's own runs do
        estimator = clone(estimator).set_params(fit_inverse_transform=True)
    check(estimator)


def test_it_has_the_same_parameters_and_is_one_of_theirs():
    ours, theirs = (
        [
            (each.name, each.kind, each.default)
            for each in inspect.signature(kind).parameters.values()
        ]
        for kind in (KernelPCA, decomposition.KernelPCA)
    )
    assert ours == [*theirs, ("verbose", inspect.Parameter.KEYWORD_ONLY, False)]
    given = {name: object() for name, *_ in ours}
    assert KernelPCA(**given).get_params(deep=False) == given
    assert isinstance(KernelPCA(), decomposition.KernelPCA)


def histogram(x, y, power=1):
    return np.minimum(x + 2, y + 2).sum() ** power


SETTINGS = [
    {"n_components": 6},
    {"kernel": "rbf", "n_components": 5, "fit_inverse_transform": True, "alpha": 0.1},
    {"kernel": "cosine", "n_components": 3, "fit_inverse_transform": True},
    {"kernel": "poly", "n_components": 4, "degree": 2, "coef0": 0.5, "gamma": 0.3},
    {"kernel": "poly", "n_components": 4, "degree": 2.5, "coef0": 9},
    {"kernel": "sigmoid", "n_components": 2, "fit_inverse_transform": True},
    {"kernel": histogram, "n_components": 2, "kernel_params": {"power": 2}},
    {"n_components": 5, "remove_zero_eig": True},
]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("settings", SETTINGS, ids=range(len(SETTINGS)))
def test_the_same_numbers_signs_and_types(settings, dtype, solver, tmp_path):
    X, new = np.split(turning_manifold(70, 6).astype(dtype), [60])
    ours, theirs = KernelPCA(**settings), decomposition.KernelPCA(**settings)
    found = [[model.fit_transform(X), model.transform(new)] for model in (ours, theirs)]
    names = ["eigenvalues_", "eigenvectors_", "X_fit_"]
    names += ["dual_coef_", "X_transformed_fit_"] * ours.fit_inverse_transform
    for results, model in zip(found, (ours, theirs), strict=True):
        results += [getattr(model, name) for name in names]
        if model.fit_inverse_transform:
            results.append(model.inverse_transform(results[1]))
    for own, expected in zip(*found, strict=True):
        assert own.dtype == dtype
        assert_allclose(
            own, expected, atol=np.abs(expected).max() * (1e-9 if dtype is np.float64 else 2e-3)
        )
    assert hasattr(ours, "dual_coef_") == hasattr(theirs, "dual_coef_")
    if not callable(ours.kernel):
        akpca.save(ours, tmp_path / "model")
        assert_array_equal(akpca.load(tmp_path / "model").transform(new), found[0][1])


def two_far_clusters(n_rows):
    """They are too small for an even sample to find, and lead the bulk's lesser components."""
    rows = np.random.default_rng(0).normal(size=(n_rows, 3)) * [1, 0.1, 0.01]
    rows[:3] += 30
    rows[3:5] -= 30
    return rows


@pytest.mark.parametrize(
    ("kernel", "rows"),
    [
        ("rbf", turning_manifold(1100, 20)),
        ("rbf", np.random.default_rng(0).normal(size=(1100, 30))),
        ("rbf", two_far_clusters(1100)),
        ("poly", turning_manifold(1100, 20) * 1e6),
        ("linear", turning_manifold(1100, 20) * 1e-30),
    ],
    ids=["smooth", "flat", "clusters", "huge", "tiny"],
)
def test_the_solver_for_many_rows_gives_their_scores(monkeypatch, kernel, rows):
    monkeypatch.setattr(krylov, "LARGE_ROWS", 1000)
    theirs = decomposition.KernelPCA(10, kernel=kernel, eigen_solver="arpack", random_state=0)
    ours, expected = KernelPCA(10, kernel=kernel), theirs.fit_transform(rows)
    for scores in ours.fit_transform(rows), ours.transform(rows):
        assert_allclose(scores, expected, atol=1e-6 * np.abs(expected).max())
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=1e-9)


@pytest.mark.parametrize("is_spoilt", [False, True])
def test_a_predicted_last_step_is_kept_only_if_it_is_right(monkeypatch, is_spoilt):
    def predict(kernel, rows, weights, pairs, sketch, goal):
        wrong = sketch._replace(spectrum=sketch.spectrum / 10)
        verdicts.append(real(kernel, rows, weights, pairs, wrong if is_spoilt else sketch, goal))
        return verdicts[-1]

    real, verdicts, rows = krylov._predict, [], turning_manifold(1100, 30)
    monkeypatch.setattr(krylov, "LARGE_ROWS", 1000)
    monkeypatch.setattr(krylov, "_predict", predict)
    theirs = decomposition.KernelPCA(10, kernel="rbf", gamma=0.04, eigen_solver="dense")
    ours, expected = KernelPCA(10, kernel="rbf", gamma=0.04), theirs.fit_transform(rows)
    assert_allclose(ours.fit_transform(rows), expected, atol=1e-6 * np.abs(expected).max())
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=1e-9)
    assert (verdicts[0] is None) == is_spoilt


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "cosine"])
@pytest.mark.parametrize(("dtype", "rounding"), [(np.float64, 1e-9), (np.float32, 1e-3)])
def test_a_few_components_of_a_stored_gram_matrix(kernel, dtype, rounding):
    X = turning_manifold(260, 6).astype(dtype)
    expected = decomposition.KernelPCA(3, kernel=kernel, eigen_solver="dense").fit(X).transform(X)
    assert_allclose(KernelPCA(3, kernel=kernel).fit(X).transform(X), expected, atol=rounding)
    assert_allclose(KernelPCA(3, kernel=kernel).fit_transform(np.ones_like(X)), 0, atol=1e-2)


@pytest.mark.parametrize(
    "settings", [{}, {"n_components": 3, "eigen_solver": "dense"}, {"n_components": 3}]
)
def test_an_offset_changes_nothing(rng, settings, solver):
    X = rng.normal(size=(50, 3))
    plain, shifted = (
        KernelPCA(kernel="rbf", **settings).fit(X + c).transform(X + c) for c in (0, 1e8)
    )
    assert_allclose(shifted[:, :3], plain[:, :3], atol=1e-6)


@pytest.mark.parametrize("n_rows", [50, 150])
def test_a_narrow_kernel_gives_its_columns_and_a_warning(rng, n_rows, solver):
    with pytest.warns(UserWarning, match="too narrow"):
        scores = KernelPCA(3, kernel="rbf", gamma=1000).fit_transform(rng.normal(size=(n_rows, 10)))
    assert scores.shape == (n_rows, 3)
    assert np.isfinite(scores).all()


def test_null_components_are_zero(solver):
    X, model = np.tile([[1.0, 2], [3, 5]], (10, 1)), KernelPCA(4, kernel="rbf")
    scores = model.fit_transform(X)
    assert_allclose(model.transform(X), scores, atol=1e-12)
    assert not scores[:, 1:].any()


def test_the_linear_inverse_has_the_mean(rng, solver):
    X = rng.normal(size=(60, 3)) + np.array([100, -40, 7])
    model = KernelPCA(3, fit_inverse_transform=True).fit(X)
    assert_allclose(model.inverse_transform(model.transform(X)), X)


def test_a_refused_call_names_its_cause_and_changes_nothing(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 3)), columns=list("abc"))
    model = KernelPCA(2).fit(frame)
    before, bad = model.transform(frame), frame[["a", "b"]].copy()
    bad.iloc[7, 1] = np.nan
    with pytest.raises(ValueError, match=r"NaN at row 7, column 1 \('b'\)"):
        model.fit(bad)
    with pytest.raises(ValueError, match="same order"):
        model.transform(frame[["c", "b", "a"]])
    assert_array_equal(model.transform(frame), before)
    with pytest.raises(ValueError, match="kernel was changed"):
        model.set_params(kernel="rbf").transform(frame)
