"""`score`, and the search for gamma without labels."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCA
from akpca.datasets import turning_manifold

pytestmark = pytest.mark.filterwarnings("ignore:The kernel is too narrow")
GRID = {"gamma": np.logspace(-2, 3, 11)}
MODELS = {
    "two": KernelPCA(2, kernel="rbf"),
    "five": KernelPCA(5, kernel="rbf"),
    "window": AdaptiveKernelPCA(2),
    "history": IncrementalKernelPCA(3, 24, random_state=0),
}


@pytest.mark.each_value
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("noise", "size"), [(0.02, 0.3), (0.05, 1), (0.1, 5)])
def test_a_search_finds_the_width_that_separates_two_rings(name, noise, size):
    X, y = make_circles(240, factor=0.3, noise=noise, random_state=1)
    scores = GridSearchCV(MODELS[name], GRID, cv=2).fit(size * X).transform(size * X)
    assert LogisticRegression().fit(scores, y).score(scores, y) > 0.97


def test_a_search_unfolds_a_curve(rng):
    """Two linear components fold this curve onto itself, and a narrow kernel sees only a part."""
    angles = rng.uniform(0, 2 * np.pi, 300)
    X = np.column_stack([3 * np.cos(angles), 3 * np.sin(angles), 2.5 * np.sin(3 * angles)])
    X += rng.normal(size=X.shape) * 0.3
    search = GridSearchCV(MODELS["two"], {"gamma": [0.03, 3, 300]}, cv=2).fit(X)
    assert search.best_params_ == {"gamma": 0.03}


def test_the_search_in_the_released_manual_keeps_its_answer():
    X, _ = make_circles(200, factor=0.3, noise=0.05, random_state=0)
    search = GridSearchCV(MODELS["two"], {"gamma": [1, 30]}, cv=2).fit(X)
    assert search.best_params_ == {"gamma": 1}


def test_the_score_is_what_it_is_said_to_be():
    rows = turning_manifold(150, 5)
    X, new = np.split(rows, [100])
    model = KernelPCA(2, kernel="rbf").fit(X)
    known, unseen = model.transform(X), model.transform(new)
    guesses = X[cdist(unseen, known).argsort(axis=1)[:, :10]].mean(axis=1)
    recovered = 1 - ((new - guesses) ** 2).sum() / ((new - X.mean(axis=0)) ** 2).sum()

    is_near = cdist(rows, rows).argsort(axis=1).argsort(axis=1) <= 10
    links = ((is_near & is_near.T) + 0.02 * (is_near | is_near.T)) / 10
    covariance = np.linalg.inv(np.diag(links.sum(axis=1) + 1e-4) - links)
    ridge = known.T @ known + 0.01 * (known**2).sum() * np.eye(2)
    by_mean = np.full((50, 100), 1 / 100)
    by_regression = by_mean + unseen @ np.linalg.solve(ridge, known.T)
    misses = (np.hstack([-guess, np.eye(50)]) for guess in (by_regression, by_mean))
    missed, total = (np.trace(each @ covariance @ each.T) for each in misses)
    assert model.score(new) == pytest.approx(np.sqrt(recovered * (1 - missed / total)))


@pytest.mark.parametrize("n_components", [None, 2])
def test_degenerate_rows_have_a_score(n_components, rng):
    X = rng.normal(size=(8, 3))
    assert KernelPCA(n_components).fit(np.ones((20, 3))).score(X) == 0
    model = KernelPCA(n_components, kernel="rbf").fit(X)
    assert 0 <= model.score(X[:1]) <= 1
    with pytest.raises(ValueError, match="no rows"):
        model.score(X[:0])
