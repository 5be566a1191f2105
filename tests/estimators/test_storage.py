"""Sparse rows, float32, and rows on a device give what dense rows on the host give."""

import tracemalloc

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone

import akpca
from akpca import IncrementalKernelPCA, KernelPCA, KernelPCAOutlierDetector
from akpca._core import krylov, rows
from akpca.datasets import turning_manifold

MODELS = {
    "few rows": KernelPCA(3, kernel="rbf"),
    "solver": KernelPCA(10, kernel="rbf"),
    "cosine": KernelPCA(10, kernel="cosine"),
    "poly": KernelPCA(10, kernel="poly"),
    "sigmoid": KernelPCA(2, kernel="sigmoid", random_state=0),
    "history": IncrementalKernelPCA(3, 40, random_state=0, standardize=True, preserve_dtype=True),
    "linear history": IncrementalKernelPCA(
        3, 40, random_state=0, kernel="linear", preserve_dtype=True
    ),
    "outliers": KernelPCAOutlierDetector(n_landmarks=40, random_state=0),
}
every_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture(autouse=True)
def _sketched(monkeypatch):
    monkeypatch.setattr(krylov, "LARGE_ROWS", 1000)


def table(name=""):
    X = turning_manifold(200 if name in ("few rows", "sigmoid") else 1050, 12)
    return np.where(X > 0.3, X, 0) + np.eye(12)[0] * 5  # and one column that is always filled


def answer(model, X):
    return (getattr(model, "transform", None) or model.decision_function)(X)


def closeness(name):
    """Landmarks are chosen by comparisons, which rounding can tip."""
    return 2e-2 if name == "history" else 1e-6


@every_model
def test_sparse_rows(name, tmp_path):
    X = table(name)
    dense, model = (clone(MODELS[name]).fit(each) for each in (X, sparse.coo_matrix(X)))
    expected, found = answer(dense, X), answer(model, sparse.csr_array(X))
    assert_allclose(found, expected, atol=closeness(name) * np.abs(expected).max())
    assert_allclose(answer(model, X), found, atol=1e-9)
    assert_allclose(answer(dense, sparse.csc_matrix(X)), expected, atol=1e-9)
    assert model.score(sparse.csr_array(X[:99])) == pytest.approx(dense.score(X[:99]), abs=0.1)
    akpca.save(model, tmp_path / "model")
    assert_array_equal(answer(akpca.load(tmp_path / "model"), sparse.csr_array(X)), found)


@pytest.mark.parametrize("name", ["cosine", "history", "outliers"])
def test_sparse_rows_are_never_made_dense(name):
    """As a dense array they would take 4 GB, and 40 landmarks 160 MB."""
    X = sparse.hstack([table(), sparse.random_array((1050, 500_000), density=2e-5, rng=0)], "csr")
    tracemalloc.start()
    answer(clone(MODELS[name]).fit(X), X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6


@pytest.mark.parametrize("name", ["history", "outliers"])
def test_a_stream_may_mix_its_storage_and_goes_on_after_loading(name, tmp_path):
    X = table()
    whole = clone(MODELS[name])
    for block in np.split(X, [77, 500]):
        whole.partial_fit(sparse.csr_array(block))
    akpca.save(clone(MODELS[name]).partial_fit(sparse.csr_array(X[:77])), tmp_path / "model")
    model = (
        akpca.load(tmp_path / "model").partial_fit(X[77:500]).partial_fit(sparse.csr_array(X[500:]))
    )
    assert_allclose(answer(model, X), answer(whole, X), atol=1e-9)


def test_what_sparse_rows_cannot_do_is_said():
    X = sparse.csr_array(table()[:60])
    model = IncrementalKernelPCA(2, gamma=0.1).fit(X)
    with pytest.raises(ValueError, match="no pre-images"):
        model.denoise(X)
    with pytest.raises(ValueError, match="one began with sparse rows"):
        model.merge(clone(model).fit(X.toarray()))
    with pytest.raises(ValueError, match="takes no sparse rows"):
        IncrementalKernelPCA(kernel="laplacian").fit(X)
    X[7, 0] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 0"):
        model.partial_fit(X)


@every_model
def test_float32_in_float32_out(name):
    X = table(name).astype(np.float32)
    model = clone(MODELS[name]).fit(X)
    single, double = answer(model, X), answer(model, X.astype(float))
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert_allclose(single, double, atol=1e-5)


def test_an_existing_estimator_keeps_float64_unless_asked():
    X = table().astype(np.float32)
    assert IncrementalKernelPCA(2, 20).fit_transform(X).dtype == np.float64


def on_a_strict_device(X):
    """NumPy can neither read it, nor mix it with its own arrays."""
    return array_api_strict.asarray(X, device=array_api_strict.Device("device1"))


def as_a_tensor(X):
    torch = pytest.importorskip("torch", reason="PyTorch is too large to install in CI")
    return torch.asarray(X, device="cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture(params=[on_a_strict_device, as_a_tensor])
def moved(request, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with config_context(array_api_dispatch=True):
        yield request.param


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@every_model
def test_rows_on_a_device(name, dtype, moved, tmp_path):
    X = table(name).astype(dtype)
    there = moved(X)
    model, expected = clone(MODELS[name]).fit(there), answer(clone(MODELS[name]).fit(X), X)
    found = answer(model, there)
    assert (type(found), found.device, found.dtype) == (type(there), there.device, there.dtype)
    tolerance = max(closeness(name), 1000 * np.finfo(dtype).eps) * np.abs(expected).max()
    assert_allclose(rows.to_host(found), expected, atol=tolerance)
    akpca.save(model, tmp_path / "model")
    assert_allclose(answer(akpca.load(tmp_path / "model"), X), expected, atol=tolerance)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "cosine"])
def test_a_stream_on_a_device_with_rows_far_from_the_rest(kernel, moved):
    X = table()[:40]
    X[30:] += 1e3 * (kernel == "rbf")
    there, model = moved(X), IncrementalKernelPCA(3, kernel=kernel, random_state=0)
    expected = clone(model).track(X, 16)
    assert_allclose(rows.to_host(model.track(there, 16).spe), expected.spe, atol=1e-6)
    assert model.denoise(there).device == model.inverse_transform(model.transform(there)).device


def test_the_kernel_values_are_computed_on_the_device(moved, monkeypatch):
    X, cells = table(), {True: 0, False: 0}

    def counted(values):
        cells[rows.is_on_host(values)] += values.shape[0] * values.shape[1]
        return rows.expm1_in_place(values)

    monkeypatch.setattr("akpca._core.kernels.expm1_in_place", counted)
    clone(MODELS["solver"]).fit(moved(X)).transform(moved(X))
    assert cells[False] > 5 * cells[True]
    cells[False] = 0
    IncrementalKernelPCA(2, 16).fit(moved(np.tile(X, (4, 1))))
    assert cells[False] > 0.8 * 16 * 4 * len(X)


@pytest.mark.parametrize("dispatch", [False, True])
def test_a_tensor_that_requires_gradients(dispatch, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    X = table()
    tensor = as_a_tensor(X).cpu().requires_grad_()
    weighted = IncrementalKernelPCA(3, 16, random_state=0)
    expected = clone(weighted).fit(X, sample_weight=X[:, 0] ** 2).eigenvalues_
    with config_context(array_api_dispatch=dispatch):
        found = answer(clone(MODELS["history"]).fit(tensor), tensor)
        weighted.fit(tensor, sample_weight=tensor[:, 0] ** 2)
    assert_allclose(rows.to_host(found), answer(clone(MODELS["history"]).fit(X), X), atol=1e-5)
    assert_allclose(weighted.eigenvalues_, expected, rtol=1e-5)
    assert tensor.requires_grad
