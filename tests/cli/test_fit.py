from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from akpca import load
from tests.processes import local_cluster
from tests.reference import NaiveKernelPCA, same_signs


def test_fit_and_transform_give_kernel_pca_of_all_files(akpca, plant):
    plant[:500].to_csv("a.csv", index=False)
    plant[500:].iloc[:, ::-1].to_parquet("b.parquet")
    outcome = akpca("fit", "a.csv", "b.parquet", "-o", "model", "--components", 3)
    assert "900 rows, 3 components" in outcome.err
    table = akpca("transform", "model", "plant.csv").table
    assert list(table) == ["time", "pc1", "pc2", "pc3", "t2", "spe"]

    values = plant.iloc[:, 1:].to_numpy()
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    expected = NaiveKernelPCA(values, 3, gamma=load("model").gamma_).transform(values)
    assert_allclose(same_signs(table.iloc[:, 1:4].to_numpy(), expected), expected, atol=1e-3)
    assert_allclose(load("model").transform(plant.iloc[:, 1:]), table.iloc[:, 1:4], atol=1e-8)


def test_refusals_keep_the_old_model(akpca, plant):
    akpca("fit", "plant.csv", "-o", "model", "--landmarks", 20)
    before = Path("model").read_bytes()
    plant.drop(columns="heat").to_csv("narrow.csv", index=False)
    akpca("fit", "plant.csv", "narrow.csv", "-o", "model").assert_refused("narrow.csv", "'heat'")
    akpca("fit", "plant.csv", "absent.csv", "-o", "model").assert_refused("absent.csv")
    akpca("fit", "plant.csv", "-o", "plant.csv").assert_refused("same file")
    akpca("transform", "model", "narrow.csv").assert_refused("'heat'")
    akpca("transform", "model", "plant.csv", "-o", "model").assert_refused("same file")
    assert Path("model").read_bytes() == before


def test_a_model_and_a_table_in_each_others_place_are_named(akpca, plant):
    akpca("fit", "plant.csv", "-o", "model.npz", "--landmarks", 20)
    np.savez("arrays.npz", X=np.eye(3))
    akpca("transform", "plant.csv", "model.npz").assert_refused("not an akpca model file")
    akpca("transform", "arrays.npz", "plant.csv").assert_refused("not an akpca model file")
    akpca("track", "model.npz").assert_refused("is an akpca model file, not a table")
    akpca("track", "arrays.npz").assert_refused("NumPy .npz archive")


def test_a_cluster_gives_the_same_model(akpca):
    np.save("rows.npy", np.random.default_rng(0).normal(size=(25_000, 100)) * 0.7 ** np.arange(100))
    flags = "rows.npy", "--landmarks", 64, "--components", 3, "--no-standardize"
    akpca("fit", *flags, "-o", "here")
    with local_cluster(2, threads_per_worker=1) as cluster:
        assert (
            akpca("fit", *flags, "-o", "there", "--scheduler", cluster.scheduler_address).code == 0
        )
    here, there = load("here"), load("there")
    assert there.n_samples_seen_ == 25_000
    assert there.eigenvalues_ == pytest.approx(here.eigenvalues_, rel=0.01)
