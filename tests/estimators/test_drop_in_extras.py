"""What `KernelPCA` has beyond scikit-learn's."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn import decomposition

import akpca
from akpca import KernelPCA
from akpca._base import memory
from akpca._core import exact
from akpca.baselines import BatchKernelPCA
from akpca.datasets import turning_manifold
from akpca.metrics import deficit, principal_angles
from tests.reference import gram

RELEASED = Path(__file__).parents[1] / "fixtures/format-2"
each_kernel = pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear", "cosine"])


def shares_of(values):
    """Each component's share of the variance, from a Gram matrix."""
    centred = values - values.mean(axis=0) - values.mean(axis=1)[:, None] + values.mean()
    return np.linalg.eigvalsh(centred)[::-1] / centred.trace()


def gaussian(x, y, width=3):
    return np.exp(-((x - y) ** 2).sum() / width)


@each_kernel
@pytest.mark.parametrize("n_components", [3, 0.9])
@pytest.mark.parametrize("eigen_solver", ["auto", "dense"])
def test_shares_and_a_median_gamma_survive_a_file(kernel, n_components, eigen_solver, tmp_path):
    X, new = np.split(turning_manifold(90, 6) + 1, [80])
    fitted = KernelPCA(n_components, kernel=kernel, gamma="median", eigen_solver=eigen_solver).fit(
        X
    )
    akpca.save(fitted, tmp_path / "model")
    gamma = 1 / np.median(pdist(X, "cityblock" if kernel == "laplacian" else "sqeuclidean"))
    values = gram(X, X, kernel, gamma)
    shares = shares_of(values)
    count = 3 if n_components == 3 else np.count_nonzero(shares.cumsum() < 0.9) + 1
    theirs = decomposition.KernelPCA(count, kernel="precomputed").fit(values)
    for model in fitted, akpca.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted)):
        assert model.n_components_ == len(model.get_feature_names_out()) == count
        assert kernel in ("linear", "cosine") or model.gamma_ == pytest.approx(gamma)
        assert_allclose(model.explained_variance_ratio_, shares[:count])
        assert_allclose(model.explained_variance_, model.transform(X).var(axis=0))
        assert_allclose(model.transform(new), theirs.transform(gram(new, X, kernel, gamma)))
        assert_allclose(model.denoise(new), fitted.denoise(new))


@pytest.mark.parametrize("first_guess", [None, 1], ids=["from a sample", "too few"])
@pytest.mark.parametrize("kernel", ["rbf", pytest.param("laplacian", marks=pytest.mark.slow)])
def test_a_share_of_many_rows(kernel, first_guess, monkeypatch):
    monkeypatch.setattr(exact, "_GUESSED_ROWS", 600)
    if first_guess:
        monkeypatch.setattr(exact, "_MOST_AT_FIRST", first_guess)
    X = turning_manifold(700, 4)
    model = KernelPCA(0.8, kernel=kernel, gamma="median").fit(X)
    shares = shares_of(gram(X, X, kernel, model.gamma_))
    assert_allclose(model.explained_variance_ratio_, shares[: (shares.cumsum() < 0.8).sum() + 1])


def test_a_share_stores_no_large_gram_matrix():
    """It would take 200 MB."""
    X = turning_manifold(5000, 4)
    tracemalloc.start()
    ratios = KernelPCA(0.9, kernel="rbf", gamma="median").fit(X).explained_variance_ratio_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ratios[:-1].sum() < 0.9 <= ratios.sum()
    assert peak < 50e6


def test_a_share_out_of_reach_is_refused_after_one_try(monkeypatch, rng):
    monkeypatch.setattr(exact, "_MOST_AT_FIRST", 4)
    with pytest.raises(ValueError, match="more than 2,000 components"):
        KernelPCA(0.9, kernel="rbf", gamma=1e4).fit(rng.normal(size=(2500, 10)))


@pytest.mark.parametrize("kernel", [gaussian, "precomputed"])
def test_a_kernel_of_the_users_own_has_shares(kernel):
    X = turning_manifold(40, 4)
    values = gram(X, X, gamma=1 / 3)
    model = KernelPCA(0.9, kernel=kernel).fit(X if callable(kernel) else values)
    shares = shares_of(values)
    assert_allclose(model.explained_variance_ratio_, shares[: (shares.cumsum() < 0.9).sum() + 1])


@each_kernel
def test_it_reads_as_the_other_exact_model_does(kernel):
    X, new = np.split(turning_manifold(90, 6) + 1, [80])
    model, exact_one = (
        kind(3, kernel=kernel, gamma=0.2).fit(X) for kind in (KernelPCA, BatchKernelPCA)
    )
    for method in "denoise", "reconstruction_error", "hotelling_t2", "score":
        assert_allclose(getattr(model, method)(new), getattr(exact_one, method)(new), atol=1e-6)
    assert_allclose(model.subspace_.project(new).scores, model.transform(new), atol=1e-10)
    assert abs(deficit(model, exact_one)) + abs(deficit(exact_one, model)) < 1e-9
    assert principal_angles(model, exact_one).max() < 1e-6


def test_denoise_removes_noise(rng):
    angles = rng.uniform(0, 2 * np.pi, 300)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    noisy = (ring + 0.1 * rng.normal(size=ring.shape)).astype(np.float32)
    cleaned = KernelPCA(4, kernel="rbf", gamma=2).fit(noisy).denoise(noisy)
    assert cleaned.dtype == np.float32
    assert np.linalg.norm(cleaned, axis=1).std() < 0.7 * np.linalg.norm(noisy, axis=1).std()


def test_callable_kernels_are_compared_with_their_arguments():
    X = turning_manifold(30, 3)
    first, same, other = (
        KernelPCA(2, kernel=gaussian, kernel_params={"width": width}).fit(X) for width in (2, 2, 5)
    )
    assert abs(deficit(first, same)) < 1e-9
    named = KernelPCA(2, kernel="rbf", gamma=0.5).fit(X)
    assert_allclose(first.reconstruction_error(X), named.reconstruction_error(X), atol=1e-9)
    with pytest.raises(ValueError, match="differ in kernel_params"):
        deficit(first, other)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_released_files_gain_them():
    dense, sigmoid = (akpca.load(RELEASED / f"drop-in{end}.npz") for end in ("", "-sparse"))
    X = dense.X_fit_
    shares = shares_of(gram(X, X, dense.kernel, dense.gamma_, dense.degree, dense.coef0))
    assert_allclose(dense.explained_variance_ratio_, shares[: dense.n_components_], rtol=1e-4)
    assert_allclose(dense.denoise(X), KernelPCA(**dense.get_params()).fit(X).denoise(X), 1e-4)
    for model in dense, sigmoid:
        assert_allclose(model.explained_variance_, model.transform(model.X_fit_).var(axis=0), 1e-4)
        assert model.verbose is False


def test_the_attributes_are_those_of_the_fit_after_a_setting_changes():
    model = KernelPCA(2, kernel="poly", gamma=0.5).fit(turning_manifold(30, 3))
    expected = pickle.loads(pickle.dumps(model)).explained_variance_ratio_
    model.set_params(gamma="median", degree=2)
    assert model.gamma_ == 0.5
    assert_array_equal(model.explained_variance_ratio_, expected)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kernel": "sigmoid"}, "not positive definite"),
        ({"kernel": "poly", "degree": 2.5, "coef0": 9}, "not positive definite"),
        ({"kernel": "precomputed"}, "never sees the rows"),
    ],
)
def test_what_needs_a_feature_space_is_refused(settings, cause):
    X = turning_manifold(20, 3)
    X = gram(X, X) if settings["kernel"] == "precomputed" else X
    model = KernelPCA(2, **settings).fit(X)
    for call in model.denoise, model.reconstruction_error, lambda _: deficit(model, model):
        with pytest.raises(ValueError, match=cause):
            call(X)
    assert 0 < model.score(X) <= 1
    with pytest.raises(ValueError, match="gamma='median' does not work with kernel="):
        KernelPCA(2, gamma="median", **settings).fit(X)
    if settings["kernel"] != "precomputed":
        assert not hasattr(model, "explained_variance_ratio_")
        with pytest.raises(ValueError, match=r"n_components=0\.9 needs\. Give a count"):
            KernelPCA(0.9, **settings).fit(X)


def test_an_indefinite_matrix_has_no_shares():
    model = KernelPCA(2, kernel="precomputed").fit(np.diag([5.0, 4, 3, -4, -4]))
    with pytest.raises(AttributeError, match="not positive definite"):
        model.explained_variance_ratio_  # noqa: B018


@pytest.fixture
def machine(monkeypatch):
    return lambda n_bytes: monkeypatch.setattr(memory, "machine_bytes", lambda: n_bytes)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({}, "set n_components to a count"),
        ({"n_components": 5000}, "lower n_components to 2,000"),
        ({"n_components": 2000}, "Lower n_components"),
        ({"n_components": 2, "kernel": "sigmoid"}, "replace kernel='sigmoid'"),
        ({"n_components": 0.9, "kernel": gaussian}, "replace a callable kernel"),
        ({"n_components": 2, "eigen_solver": "dense"}, "set eigen_solver='auto'"),
        ({"max_iter": 50}, "set n_components .*, and set max_iter=None"),
        ({"n_components": 2, "fit_inverse_transform": True}, "Leave it False and call denoise"),
    ],
)
def test_a_matrix_that_cannot_fit_is_refused_with_its_remedy(settings, remedy, machine, rng):
    machine(16 * 2**30)
    model = KernelPCA(**{"kernel": "rbf"} | settings)
    with pytest.raises(ValueError, match=f"GiB of memory.*{remedy}"):
        model.fit(rng.normal(size=(200_000, 2)))
    assert not hasattr(model, "eigenvalues_")


def test_this_machine_cannot_hold_the_gram_matrix_of_two_million_rows():
    with pytest.raises(ValueError, match="n_components"):
        KernelPCA(kernel="rbf").fit(np.arange(2e6)[:, None])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"n_components": 2, "kernel": "sigmoid"},
        {"n_components": 12, "kernel": "sigmoid"},
        {"n_components": 2, "eigen_solver": "dense"},
        {"n_components": 2, "fit_inverse_transform": True},
    ],
)
def test_what_scikit_learn_has_room_for_is_not_refused(settings, dtype, machine):
    X, settings = turning_manifold(250, 4).astype(dtype), {"kernel": "rbf"} | settings
    tracemalloc.start()
    theirs = decomposition.KernelPCA(**settings).fit(X)
    machine(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert_allclose(KernelPCA(**settings).fit(X).eigenvalues_[:2], theirs.eigenvalues_[:2], 1e-3)


def test_memory_that_the_system_refuses_gets_the_same_remedy():
    def greedy(x, y):
        raise MemoryError

    with pytest.raises(ValueError, match=r"system has refused.*n_components"):
        KernelPCA(kernel=greedy).fit(np.eye(3))
