import os
import runpy
import sys
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import akpca.dask
from akpca import AdaptiveKernelPCA, IncrementalKernelPCA
from akpca._cli.history import fit_blocks
from akpca._estimators import parts
from tests.processes import local_cluster
from tests.reference import NaiveKernelPCA, same_signs

UNEVEN = (0, 70, 1, 0, 0, 100, 29, 0)


@pytest.fixture(scope="module")
def cluster():
    with (
        local_cluster(2, threads_per_worker=1, silence_logs=50) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2, timeout=60)
    with dask.config.set(scheduler=cluster), cluster.as_current():
        yield cluster


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(parts, "_BATCH_CELLS", 4 * 400)


def assert_matches(model, X, **reference):
    expected = NaiveKernelPCA(X, model.n_components_, gamma=model.gamma_, **reference)
    assert model.n_samples_seen_ == len(X)
    assert_allclose(model.explained_variance_, expected.variances, rtol=1e-7)
    scores = expected.transform(X)
    assert_allclose(same_signs(model.transform(X), scores), scores, atol=1e-6)


@pytest.mark.parametrize("half_life", [None, 30])
def test_uneven_and_empty_partitions_give_exact_kernel_pca(client, half_life, rng):
    X = rng.normal(size=(200, 4)) + np.linspace(0, 3, 200)[:, None]
    estimator = IncrementalKernelPCA(3, half_life=half_life)
    assert akpca.dask.fit(estimator, da.from_array(X, chunks=(UNEVEN, (3, 1)))) is estimator
    assert_matches(estimator, X, half_life=half_life)
    assert estimator.gamma_ == IncrementalKernelPCA().fit(X).gamma_


def test_frames_keep_their_names_and_index(client, rng):
    def with_gap(rows):
        return rows[(rows.index < 40) | (rows.index > 130)]

    frame = pd.DataFrame(rng.normal(size=(200, 3)) * [1, 10, 100], columns=list("abc"))
    lazy = dd.from_pandas(frame, npartitions=5)
    lazy, frame = lazy.map_partitions(with_gap), with_gap(frame)
    model = akpca.dask.fit(IncrementalKernelPCA(0.8, standardize=True), lazy)
    local = IncrementalKernelPCA(0.8, standardize=True).fit(frame)
    assert list(model.feature_names_in_) == list("abc")
    assert_allclose(model.eigenvalues_, local.eigenvalues_, rtol=1e-7)
    expected = model.set_output(transform="pandas").transform(frame)
    pd.testing.assert_frame_equal(akpca.dask.transform(model, lazy).compute(), expected)
    with pytest.raises(ValueError, match="same order"):
        akpca.dask.transform(model, lazy[list("cba")])


def test_chunks_of_unknown_length(client, rng):
    X = rng.normal(size=(300, 4))
    lazy = da.from_array(X, chunks=(50, 4))
    lazy, X = lazy[lazy[:, 0] > 0], X[X[:, 0] > 0]
    model = akpca.dask.fit(IncrementalKernelPCA(3), lazy)
    assert_matches(model, X)
    assert_allclose(akpca.dask.transform(model, lazy).compute(), model.transform(X), atol=1e-12)


def test_no_row_is_lost_or_counted_twice_when_a_worker_dies(client, rng, tmp_path):
    def dies_once(block, block_id=None):
        if block_id[0] == 8 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    X = rng.normal(size=(12 * 60, 4))
    lazy = da.from_array(X, chunks=(60, 4))
    estimator = IncrementalKernelPCA(3, n_landmarks=16, random_state=0)
    expected = akpca.dask.fit(estimator, lazy).transform(X)
    akpca.dask.fit(estimator, lazy.map_blocks(dies_once, meta=X[:0]))
    assert (tmp_path / "died").exists()
    assert estimator.n_samples_seen_ == len(X)
    assert_allclose(estimator.transform(X), expected, atol=1e-9)


def test_streamed_blocks_survive_a_dead_worker(client, small_batches, rng, tmp_path):
    reader = os.getpid()

    def linear(left, right):
        if os.getpid() != reader and left.max() > 8 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return left @ right.T

    X = rng.normal(size=(4000, 4)) + np.linspace(0, 8, 4000)[:, None]
    model = IncrementalKernelPCA(4, kernel=linear, half_life=900)
    fit_blocks(model, np.array_split(X, 7), client)
    covariance = np.cov(X.T, aweights=0.5 ** (np.arange(4000)[::-1] / 900), bias=True)
    assert (tmp_path / "died").exists()
    assert model.n_samples_seen_ == 4000
    assert_allclose(model.explained_variance_, np.linalg.eigvalsh(covariance)[::-1], rtol=1e-8)


def test_streamed_blocks_are_not_read_far_ahead(client, small_batches, rng):
    held = []

    def blocks():
        for _ in range(30):
            held.append(len(client.futures))
            yield pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))

    model = fit_blocks(IncrementalKernelPCA(2, n_landmarks=8), blocks(), client)
    assert (model.n_samples_seen_, list(model.feature_names_in_)) == (12_000, list("abcd"))
    assert 2 <= max(held) <= 8


def test_streamed_blocks_take_their_width_from_after_a_constant_start(client, small_batches, rng):
    blocks = [np.zeros((0, 4)), np.ones((900, 4)), 100 * rng.normal(size=(900, 4))]
    model = fit_blocks(IncrementalKernelPCA(2, n_landmarks=32), blocks, client)
    assert model.n_samples_seen_ == 1800
    assert 1e-6 < model.gamma_ < 1e-4
    with pytest.raises(ValueError, match=r"rows from 1,800 on.*NaN"):
        fit_blocks(model, [*blocks, np.full((1, 4), np.nan)], client)
    with pytest.raises(ValueError, match="no rows"):
        fit_blocks(model, blocks[:1], client)


def test_rows_do_not_gather_on_the_client(client):
    X = da.random.default_rng(0).normal(size=(60_000, 200), chunks=(15_000, 200))
    tracemalloc.start()
    model = akpca.dask.fit(
        IncrementalKernelPCA(2, n_landmarks=8, kernel="linear", standardize=True), X
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.n_samples_seen_ == 60_000
    assert peak < X.nbytes / 8


def counting(X, size, reads):
    def read(block, block_id=None):
        reads.append(block_id[0])
        return block

    return da.from_array(X, chunks=(size, -1)).map_blocks(read, meta=X[:0])


@pytest.mark.parametrize("n_partitions", [3, 20])
def test_each_partition_is_read_once(n_partitions, rng):
    reads = []
    X = counting(rng.normal(size=(60 * n_partitions, 3)), 60, reads)
    akpca.dask.fit(IncrementalKernelPCA(2, n_landmarks=8, standardize=True), X)
    assert sorted(reads) == list(range(n_partitions))


def test_the_width_is_found_beyond_empty_partitions(rng):
    X = 50 * rng.normal(size=(90, 2))
    lazy = da.from_array(X, chunks=((90,) + (0,) * 30, 2))
    assert akpca.dask.fit(IncrementalKernelPCA(), lazy).gamma_ == AdaptiveKernelPCA().fit(X).gamma_


@pytest.mark.parametrize("estimator", [IncrementalKernelPCA, AdaptiveKernelPCA])
def test_transform_is_lazy_and_keeps_the_model_as_it_was(estimator, rng):
    X, reads = rng.normal(size=(100, 5)), []
    model = estimator(3).fit(X)
    scores, expected = akpca.dask.transform(model, counting(X, 40, reads)), model.transform(X)
    assert (scores.chunks, scores.dtype, reads) == (((40, 40, 20), (3,)), np.float64, [])
    model.partial_fit(X + 3)
    assert_allclose(scores.compute(), expected, atol=1e-12)


def test_a_bad_value_is_located_and_changes_nothing(rng):
    X = rng.normal(size=(100, 3))
    model = IncrementalKernelPCA(2).fit(X)
    before = model.eigenvalues_
    X[57, 1] = np.nan
    lazy = da.from_array(X, chunks=(25, 3))
    with pytest.raises(ValueError, match=r"partition 2.*NaN at row 7, column 1"):
        akpca.dask.fit(model, lazy)
    assert_array_equal(model.eigenvalues_, before)
    with pytest.raises(ValueError, match="NaN"):
        akpca.dask.transform(model, lazy).compute()


def test_wrong_arguments_say_what_is_accepted():
    X = da.ones((10, 3))
    with pytest.raises(TypeError, match="Only an IncrementalKernelPCA"):
        akpca.dask.fit(AdaptiveKernelPCA(), X)
    with pytest.raises(TypeError, match="Dask array or frame"):
        akpca.dask.fit(IncrementalKernelPCA(), np.ones((10, 3)))
    with pytest.raises(ValueError, match="n_rows, n_features"):
        akpca.dask.fit(IncrementalKernelPCA(), X[0])
    with pytest.raises(ValueError, match="no rows"):
        akpca.dask.fit(IncrementalKernelPCA(), X[:0])
    with pytest.raises(NotFittedError):
        akpca.dask.transform(IncrementalKernelPCA(), X)
    with pytest.raises(ValueError, match=r"3 features.*4 features"):
        akpca.dask.transform(IncrementalKernelPCA().fit(np.eye(4)), X)


def test_without_dask_the_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask", None)
    with pytest.raises(ImportError, match=r"extra \[dask\]"):
        runpy.run_path(akpca.dask.__file__)


def test_a_datetime_column_is_no_feature(rng):
    values = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
    frame = values.assign(time=pd.date_range("2024-01-01", periods=60))[["a", "time", "b", "c"]]
    lazy = dd.from_pandas(frame, npartitions=2)
    model = akpca.dask.fit(IncrementalKernelPCA(2), lazy)
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    assert_allclose(model.eigenvalues_, IncrementalKernelPCA(2).fit(values).eigenvalues_)
    assert_allclose(akpca.dask.transform(model, lazy).compute(), model.transform(frame))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "cosine", "sigmoid", "precomputed", np.dot])
def test_the_drop_in_transforms_too(kernel, rng):
    rows = rng.normal(size=(40, 4))
    rows = rows @ rows[:25].T if kernel == "precomputed" else rows
    model = akpca.KernelPCA(3, kernel=kernel).fit(rows[:25])
    scores = akpca.dask.transform(model, da.from_array(rows, chunks=(15, -1)))
    assert_allclose(scores.compute(scheduler="sync"), model.transform(rows), atol=1e-10)
