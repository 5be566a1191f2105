import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

import akpca
from akpca import AdaptiveKernelPCA
from benchmarks import public_data

KERNELS = ["rbf", "laplacian", "poly", "linear", "cosine", rbf_kernel]


@pytest.fixture(params=["AdaptiveKernelPCA", "IncrementalKernelPCA"])
def make(request):
    seed = {"random_state": 0} if request.param == "IncrementalKernelPCA" else {}
    return lambda *args, **settings: getattr(akpca, request.param)(*args, **settings, **seed)


def noisy_curve(rng, n_rows=400):
    """Clean and noisy rows of a closed curve in 12 dimensions."""
    angles = rng.uniform(0, 2 * np.pi, (n_rows, 1))
    clean = np.sin(angles + np.arange(12)) + 0.3 * np.cos(2 * angles + np.arange(12) ** 2)
    return clean, clean + 0.2 * rng.standard_normal(clean.shape)


def error(rows, truth):
    return np.mean((rows - truth) ** 2)


def test_usps_is_denoised_to_the_target(make, data_folder, rng):
    clean = (public_data.usps()[0] + 1) / 2
    noisy = clean + 0.25 * rng.standard_normal(clean.shape)
    model = make(32).fit(noisy[:1000])
    assert error(model.denoise(noisy[1000:]), clean[1000:]) <= 0.031


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.each_value
def test_every_kernel_removes_noise(make, kernel, standardize, rng):
    clean, noisy = noisy_curve(rng)
    model = make(4, kernel=kernel, standardize=standardize).fit(noisy[:300])
    assert error(model.denoise(noisy[300:]), clean[300:]) < 0.55 * error(noisy, clean)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_denoise_is_the_inverse_of_the_scores(make, kernel, rng):
    rows = noisy_curve(rng, 150)[1]
    model = make(4, kernel=kernel).fit(rows)
    np.testing.assert_allclose(model.denoise(rows), model.inverse_transform(model.transform(rows)))


@pytest.mark.parametrize("standardize", [False, True])
def test_linear_kernel_at_full_rank_returns_the_rows(make, standardize, rng):
    rows = rng.normal(size=(60, 3)) + np.array([100, -40, 7])
    model = make(3, kernel="linear", standardize=standardize).fit(rows)
    np.testing.assert_allclose(model.inverse_transform(model.transform(rows)), rows, atol=1e-6)


def test_cosine_kernel_at_full_rank_returns_the_directions(make, rng):
    rows = rng.normal(size=(60, 3)) + 1
    model = make(3, kernel="cosine").fit(rows)
    np.testing.assert_allclose(model.denoise(rows), rows, atol=1e-6)
    scores = model.transform(rows)
    np.testing.assert_allclose(model.transform(model.inverse_transform(scores)), scores, atol=1e-6)


def test_an_offset_and_units_change_nothing(rng):
    rows = noisy_curve(rng, 200)[1]
    units = 10.0 ** np.arange(-6, 6)
    plain = AdaptiveKernelPCA(4, standardize=True).fit(rows).denoise(rows)
    scaled = AdaptiveKernelPCA(4, standardize=True).fit(rows * units).denoise(rows * units)
    np.testing.assert_allclose(scaled / units, plain, atol=1e-4)
    plain = AdaptiveKernelPCA(4).fit(rows).denoise(rows)
    moved = AdaptiveKernelPCA(4).fit(rows + 1e8).denoise(rows + 1e8)
    np.testing.assert_allclose(moved - 1e8, plain, atol=1e-4)


def test_a_very_wide_kernel_gives_the_linear_answer(rng):
    rows = rng.normal(size=(80, 3))
    model = AdaptiveKernelPCA(3, gamma=1e-12).fit(rows)
    np.testing.assert_allclose(model.denoise(rows), rows, atol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_model_of_one_repeated_row_returns_that_row(make, kernel):
    model = make(2, kernel=kernel).fit(np.tile([3.0, -1.0], (9, 1)))
    np.testing.assert_allclose(model.inverse_transform([[0, 0], [1, 5]]), [[3, -1], [3, -1]])


@pytest.mark.parametrize("kernel", KERNELS)
def test_far_rows_and_far_scores_stay_finite(make, kernel, rng):
    model = make(3, kernel=kernel).fit(rng.normal(size=(80, 4)))
    assert np.isfinite(model.denoise(np.full((2, 4), 1e9))).all()
    assert np.isfinite(model.inverse_transform([[1e3, 0, 0], [1e99, -1e99, 1]])).all()


def test_it_follows_the_stream(rng):
    clean, noisy = noisy_curve(rng)
    model = AdaptiveKernelPCA(4, window=200).fit(noisy)
    model.denoise(noisy[:1])
    model.partial_fit(noisy[:300] + 5)
    assert error(model.denoise(noisy[300:] + 5), clean[300:] + 5) < 0.55 * error(noisy, clean)


def test_it_leaves_the_model_and_its_input_alone(make, rng):
    rows = rng.normal(size=(80, 4))
    rows.flags.writeable = False
    model = make(3).fit(rows)
    scores = model.transform(rows)
    scores.flags.writeable = False
    before = pickle.dumps(model)
    model.denoise(rows)
    model.inverse_transform(scores)
    assert pickle.dumps(model) == before


def test_working_memory_does_not_grow_with_the_input(rng):
    model = AdaptiveKernelPCA(2, window=200).fit(rng.normal(size=(200, 2)))
    rows = rng.normal(size=(10_000, 2))  # 16 MB of kernel values
    tracemalloc.start()
    model.denoise(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6


def test_bad_scores_are_refused_with_the_cause(rng):
    model = AdaptiveKernelPCA(2)
    with pytest.raises(NotFittedError):
        model.inverse_transform([[0.0, 0.0]])
    model.fit(rng.normal(size=(30, 4)))
    with pytest.raises(ValueError, match=r"4 columns.*2 components"):
        model.inverse_transform(np.zeros((1, 4)))
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        model.inverse_transform([[0, 0], [np.nan, 0]])
    with pytest.raises(ValueError, match="another order"):
        model.inverse_transform(pd.DataFrame([[0, 1]], columns=model.get_feature_names_out()[::-1]))
    assert model.inverse_transform(np.zeros((0, 2))).shape == (0, 4)
