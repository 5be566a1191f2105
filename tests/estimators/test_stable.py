"""`coordinates="stable"`: the same model, with scores that stay put."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.signal import lfilter
from scipy.spatial.distance import pdist

import akpca
from akpca import AdaptiveKernelPCA, IncrementalKernelPCA
from akpca._core import native
from akpca.datasets import turning_manifold
from benchmarks import stable
from tests.reference import NaiveKernelPCA
from tests.streams import KINDS, hostile_case

pytestmark = pytest.mark.filterwarnings("ignore:akpca was installed without")


def window(n_components=3, coordinates="stable", **settings):
    return AdaptiveKernelPCA(n_components, 100, coordinates=coordinates, **settings)


def history(n_components=3, coordinates="stable", **settings):
    settings = {"half_life": 60, "random_state": 0} | settings
    return IncrementalKernelPCA(n_components, 24, coordinates=coordinates, **settings)


both = pytest.mark.parametrize("make", [window, history])


def tied(n_rows, seed=0):
    """Three directions of equal variance, so that the components turn freely, and some noise."""
    return np.random.default_rng(seed).normal(size=(n_rows, 8)) * [1, 1, 1, *[0.3] * 5]


def moved(after, before):
    """The change of scores, in units of their spread."""
    return np.sqrt(np.square(after - before).sum(axis=1).mean() / before.var(axis=0).sum())


def learn(model, rows, step):
    for start in range(0, len(rows), step):
        model.partial_fit(rows[start : start + step])
    return model


@both
@pytest.mark.parametrize("step", [1, 45, 250])
@pytest.mark.parametrize("n_components", [4, 0.8])
@pytest.mark.each_value
def test_only_the_scores_differ_and_by_a_rigid_motion(make, step, n_components):
    X = turning_manifold(520, 6)
    ours, principal = (make(n_components, each) for each in ("stable", "principal"))
    results = [model.track(X[:500], step=step) for model in (ours, principal)]
    assert_allclose(results[0].t2, results[1].t2, rtol=1e-7)
    assert_allclose(results[0].spe, results[1].spe, atol=1e-10)
    assert_allclose(ours.explained_variance_, principal.explained_variance_, rtol=1e-9)
    scores, expected = ours.transform(X[500:]), principal.transform(X[500:])
    assert moved(scores, expected) > 0.1
    assert_allclose(pdist(scores), pdist(expected), rtol=1e-8)
    assert_allclose(
        ours.inverse_transform(scores), principal.inverse_transform(expected), atol=1e-6
    )


@both
def test_after_a_fit_they_are_the_principal_ones(make):
    X = tied(100)
    expected = make(coordinates="principal").fit_transform(X)
    assert_allclose(make().fit_transform(X), expected, atol=1e-10)


def test_they_are_the_procrustes_alignment_of_naive_kernel_pca():
    X, model = tied(500), window(gamma=0.1, tol=1e-8)
    start = model.fit_transform(X[:100])
    model.track(X[100:])
    first, last = (NaiveKernelPCA(rows, 3, gamma=0.1) for rows in (X[:100], X[-100:]))
    scores, targets = last.transform(X[-100:]), first.transform(X[-100:])
    targets *= np.sign((first.transform(X[:100]) * start).sum(axis=0))
    rotation = orthogonal_procrustes(scores, targets)[0]
    assert moved(model.transform(X[-100:]), scores @ rotation + targets.mean(axis=0)) < 0.05


@both
@pytest.mark.parametrize("step", [1, 30, 5000])
def test_they_do_not_creep_on_a_stream_that_does_not_change(make, step):
    X, probes = tied(6000 if make is window else 2000), tied(50, seed=1)
    found = {}
    for coordinates in "stable", "principal":
        model = make(coordinates=coordinates, gamma=0.05).fit(X[:100])
        before = model.transform(probes)
        found[coordinates] = moved(learn(model, X[100:], step).transform(probes), before)
    assert found["stable"] < 0.3 < 0.6 < found["principal"]


@both
@pytest.mark.parametrize(("step", "turns"), [(1, 0.5), (100, 0.5), (5000, 0.375)])
def test_a_weak_component_is_followed_past_a_right_angle(make, step, turns):
    """Aligned to the first model alone, its sign would flip on the way."""
    truth = np.random.default_rng(0).normal(size=(2100, 2)) * [10, 1]
    angles = np.clip(np.arange(2100) - 100, 0, None) * turns * 2 * np.pi / 2000
    X = np.column_stack([truth[:, 0], truth[:, 1:] * np.c_[np.cos(angles), np.sin(angles)]])
    model = make(2, kernel="linear").fit(X[:100])
    signs = np.sign((model.transform(X[:100]) * truth[:100]).sum(axis=0))
    scores = learn(model, X[100:], step).transform(X[-100:]) * signs
    assert np.corrcoef(scores[:, 1], truth[-100:, 1])[0, 1] > 0.98


@both
def test_the_origin_stays_when_the_mix_of_clusters_changes(make):
    random = np.random.default_rng(0)
    is_second = random.random(900) < np.where(np.arange(900) < 100, 0.2, 0.8)
    X = random.normal(size=(900, 2)) + 6 * is_second[:, None]
    found = {}
    for coordinates in "stable", "principal":
        model = make(6, coordinates).fit(X[:100])
        spread = np.sqrt(model.explained_variance_.sum())
        centre = learn(model, X[100:], 10).transform(X[:100]).mean(axis=0)
        found[coordinates] = np.linalg.norm(centre) / spread
    assert found["stable"] < 0.15 < 0.8 < found["principal"]


@both
@pytest.mark.filterwarnings("ignore:An outlier")
def test_a_wild_row_leaves_no_trace(make):
    X = tied(4000 if make is history else 600)
    X[150] = 1e5
    model = make(kernel="linear").fit(X[:100])
    before = model.transform(X[:100])
    after = learn(model, X[100:], 1 if make is window else 100).transform(X[:100])
    assert moved(after, before) < 0.3


@both
@pytest.mark.parametrize("n_stuck", [60, 400])
def test_they_return_to_their_places_after_an_outage(make, n_stuck):
    X = tied(1100)
    model = make(gamma=0.05).fit(X[:100])
    before = model.transform(X[:100])
    learn(model, np.vstack([X[100:300], np.tile(2 * X[0], (n_stuck, 1)), X[300:]]), 10)
    assert moved(model.transform(X[:100]), before) < 0.3


def test_they_do_not_creep_on_correlated_rows():
    X = lfilter([np.sqrt(1 - 0.8**2)], [1, -0.8], tied(10_000), axis=0)
    model = window(gamma=0.05).fit(X[:100])
    before = model.transform(tied(100))
    model.track(X[100:])
    assert moved(model.transform(tied(100)), before) < 0.5


@both
@pytest.mark.filterwarnings("ignore:An outlier")
def test_the_origin_is_not_left_in_the_units_of_the_warm_up(make):
    X = tied(420) + 10
    X[:70] *= 1e-3
    scores = learn(make(kernel="poly", standardize=True), X, 20).transform(X[-100:])
    assert np.abs(scores.mean(axis=0)).max() < 10 * scores.std(axis=0).max()  # the idle rows count


def test_dask_gives_the_stable_scores():
    import dask.array as da

    import akpca.dask

    X = tied(400)
    model = learn(window(gamma=0.05).fit(X[:100]), X[100:], 50)
    lazy = akpca.dask.transform(model, da.from_array(X, chunks=150))
    assert_allclose(lazy.compute(scheduler="sync"), model.transform(X), atol=1e-12)


@both
def test_the_first_row_of_a_cold_start_does_not_become_the_origin(make):
    X = tied(200)
    X[0] = 5
    assert np.abs(learn(make(kernel="linear"), X, 1).transform(X).mean(axis=0)).max() < 0.6


@both
def test_reads_change_nothing_and_a_saved_model_goes_on_exactly(make, tmp_path):
    X = turning_manifold(450, 6)
    unread, model = learn(make(), X, 10), make()
    for start in range(0, 450, 10):
        model.partial_fit(X[start : start + 10]).transform(X[:1])
        akpca.save(model, tmp_path / "model.npz")
        model = akpca.load(tmp_path / "model.npz") if start % 70 == 0 else model
    assert_array_equal(model.transform(X), unread.transform(X))


def test_track_gives_what_transform_would_have_and_no_score_jumps():
    X, probes = tied(400), tied(20, seed=1)
    model = window(gamma=0.05).fit(X[:100])
    tracked = pickle.loads(pickle.dumps(model)).track(X[100:]).scores
    reads = []
    for row, scores in zip(X[100:, None], tracked, strict=True):
        assert_allclose(model.transform(row)[0], scores, atol=1e-7)
        reads.append(model.partial_fit(row).transform(probes))
    assert max(map(moved, reads[1:], reads)) < 0.1


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_compiled_loop_agrees_with_numpy(monkeypatch, kernel):
    X = turning_manifold(260, 6)
    compiled = window(4, kernel=kernel, tol=1e-9).fit(X[:100]).track(X[100:]).scores
    monkeypatch.setattr(native, "instruction_set", None)
    expected = window(4, kernel=kernel, tol=1e-9).fit(X[:100]).track(X[100:]).scores
    assert moved(compiled, expected) < 0.01


@pytest.mark.parametrize("length", [10, 40])
def test_a_step_that_numpy_finishes_turns_no_scores(length):
    """With few features the arrival is often almost within the components, which is delicate."""
    X = turning_manifold(length + 39, 2)[:, :1] * [1, 2]
    X[:, 1] = np.sin(X[:, 1])
    model = AdaptiveKernelPCA(3, 40, gamma=0.2, coordinates="stable").fit(X[:length])
    angles = []
    for row in X[length:, None]:
        rows = model.subspace_.support[1:]
        before, after = model.transform(rows), model.partial_fit(row).transform(rows)
        turn = orthogonal_procrustes(after - after.mean(axis=0), before - before.mean(axis=0))[0]
        angles.append(np.abs(turn - np.eye(3)).max())
    assert np.quantile(angles, 0.8) < 0.005


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 30))]
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_hostile_streams_keep_a_true_rotation(kind, seed):
    settings, X = hostile_case(kind, seed)
    model = AdaptiveKernelPCA(**settings, coordinates="stable")
    assert np.isfinite(model.track(X).scores).all()
    rotation = model._learned.tracker.alignment.rotation
    assert_allclose(rotation @ rotation.T, np.eye(len(rotation)), atol=1e-8)


def test_a_history_of_sparse_rows_stays_put_through_a_merge():
    X = sparse.csr_array(tied(1500))
    model = history(gamma=0.05, half_life=None).fit(X[:300])
    before = model.transform(X[:50])
    model.partial_fit(X[300:900]).merge(history(gamma=0.05, half_life=None).fit(X[900:]))
    assert moved(model.transform(X[:50]), before) < 0.2


def test_a_classifier_of_digits_keeps_its_accuracy(data_folder):
    first, held, principal = stable.held_out_accuracies(500, 20, seed=0)
    assert (held > first - 0.02).all()
    assert (principal < first - 0.2).all()


@both
def test_an_unknown_or_changed_choice_is_refused(make):
    with pytest.raises(ValueError, match=r"coordinates='fixed'.*'principal', 'stable'"):
        make(coordinates="fixed").fit(tied(50))
    with pytest.raises(ValueError, match="coordinates was changed"):
        make().fit(tied(50)).set_params(coordinates="principal").transform(tied(5))
