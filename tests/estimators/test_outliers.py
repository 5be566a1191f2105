from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import akpca
from akpca import IncrementalKernelPCA, KernelPCAOutlierDetector
from akpca._core.kernels import KernelRecipe
from akpca._core.landmarks.leave_out import LeaveOut
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.reservoir import Reservoir
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.span import Span
from akpca._estimators.model import learned_by
from akpca.datasets import turning_manifold
from benchmarks.outliers import halves, overlaps
from tests.reference import NaiveKernelPCA, gram


def detector(**settings):
    return KernelPCAOutlierDetector(**{"random_state": 0, "n_landmarks": 128} | settings)


@pytest.mark.filterwarnings("ignore:The kernel is too narrow")
@parametrize_with_checks([KernelPCAOutlierDetector()])
def test_estimator_checks(estimator, check):
    check(estimator)


def naive_errors(X, new, n_components, ridge):
    naive = NaiveKernelPCA(X, n_components, gamma=1)
    return naive.spe(new) + naive.transform(new) ** 2 @ (ridge / (naive.variances + ridge))


def test_the_score_is_minus_the_error_under_the_rows_that_are_not_set_aside(rng):
    X, new = rng.uniform(size=(300, 2)), rng.uniform(size=(20, 2))
    model = detector(n_components=4, gamma=1, standardize=False).fit(X)
    is_learned = learned_by(model).fit.is_learned
    assert 0.85 < is_learned.mean() < 0.95
    assert 0.08 <= np.mean(model.predict(X) == -1) <= 0.12
    _, firsts = np.unique(learned_by(model).fit.originals[is_learned], return_index=True)
    kept = X[is_learned][firsts]
    ridge = 0.1 * (1 - gram(kept, kept).mean()) / len(kept)
    assert_allclose(model.score_samples(new), -naive_errors(kept, new, 4, ridge), atol=1e-6)


@pytest.mark.parametrize("n_components", [1, 5, 20, 39])
def test_leaving_a_row_out_needs_no_refit(rng, n_components):
    X, ridge = rng.uniform(size=(40, 4)), 0.002
    span = Span.through(KernelRecipe(gamma=1).resolve(X), X)
    moments = Moments.of(Sample(X, np.ones(40)), span)
    found = LeaveOut(span, moments, X, n_components, ridge).errors(np.full(40, -1))
    # The others are 39, and so their variances and the ridge are 40 / 39 times as large.
    count, wider = min(n_components, 38), ridge * 40 / 39
    expected = [naive_errors(np.delete(X, i, 0), X[[i]], count, wider)[0] for i in range(40)]
    assert_allclose(found, expected, atol=1e-6)


def test_a_landmark_that_is_left_out_takes_its_direction_along(rng):
    X = rng.uniform(size=(60, 3))
    kernel, ridge = KernelRecipe(gamma=1).resolve(X), 0.002
    span = Span.through(kernel, X[:6])
    places = np.array([(row == X).all(axis=1).argmax() for row in span.landmarks])
    found = LeaveOut(span, Moments.of(Sample(X, np.ones(60)), span), X, 5, ridge)
    as_landmarks, as_others = found.errors(places), found.errors(np.full(6, -1))
    assert (as_landmarks[:6] > as_others[:6]).all()
    assert_array_equal(as_landmarks[6:], as_others[6:])


def with_clump(seed, size, distance, jitter, n_features):
    """300 rows, of which the first lie together: along one column, or along all."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, n_features))
    way = random.normal(size=n_features) if seed % 2 else np.eye(n_features)[0]
    X[:size] = distance * way / np.linalg.norm(way) + jitter * X[:size]
    return X


def seeds(n_quick, n_all):
    slow = (pytest.param(seed, marks=pytest.mark.slow) for seed in range(n_quick, n_all))
    return pytest.mark.parametrize("seed", [*range(n_quick), *slow])


@seeds(2, 20)
@pytest.mark.parametrize(
    ("size", "distance", "jitter", "n_features", "contamination"),
    [
        (10, 25, 0, 5, 0.1),
        (10, 25, 0, 100, 0.05),
        (10, 25, 0, 2, 0.01),
        (14, 1e6, 0.01, 1, 0.05),
        (10, 25, 1, 30, 0.05),
        (3, 8, 0, 10, 0.05),
        (55, 25, 0.1, 10, 0.2),
    ],
)
def test_a_clump_does_not_explain_itself(seed, size, distance, jitter, n_features, contamination):
    X = with_clump(seed, size, distance, jitter, n_features)
    assert (KernelPCAOutlierDetector(contamination).fit_predict(X)[:size] == -1).all()


def test_a_clump_does_not_inflate_the_scale_of_a_column_that_is_mostly_zero(rng):
    X = rng.uniform(size=(300, 20)) * (rng.uniform(size=(300, 20)) < 0.15)
    X[:10] = 5 * np.eye(20)[0]
    assert (detector(contamination=0.05).fit_predict(X)[:10] == -1).all()


@seeds(1, 10)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(("n_rows", "n_gross"), [(30, 1), (300, 1), (300, 12), (5000, 40)])
def test_no_gross_outlier_passes(seed, method, n_rows, n_gross):
    random = np.random.default_rng(seed)
    X, places = random.normal(size=(n_rows, 6)), random.choice(n_rows, n_gross, replace=False)
    X[places, random.integers(6, size=n_gross)] = random.choice([-1e4, -25, 12, 25], n_gross)
    model = getattr(detector(contamination=0.05, n_landmarks=48), method)(X)
    assert (model.predict(X[places]) == -1).all()


def test_gross_outliers_with_one_error_are_all_flagged_though_they_are_too_many(rng):
    X = rng.normal(size=(300, 8))
    X[:8] += 1e3 * np.eye(8)
    assert np.flatnonzero(detector(contamination=0.01).fit_predict(X) == -1).tolist() == [*range(8)]


@pytest.mark.parametrize(("size", "contamination"), [(60, 0.05), (30, 0.05), (15, 0.01)])
def test_a_cluster_that_is_larger_than_the_contamination_is_normal(size, contamination):
    X = with_clump(0, size, 12, 1, 3)
    model = detector(contamination=contamination).fit(X)
    assert np.mean(model.predict(X[:size]) == -1) < 0.4
    assert model.predict([[12, 0, 0], [12, 0, 6]]).tolist() == [1, -1]


def test_many_small_clusters_are_all_normal(rng):
    centres = 10 * rng.normal(size=(20, 6))
    X = np.repeat(centres, 25, axis=0) + rng.normal(size=(500, 6))
    assert (detector().fit(X).predict(centres) == 1).all()


def test_honest_copies_and_discrete_columns(rng):
    idle = np.vstack([np.full((400, 3), -20.0), rng.normal(size=(100, 3))])
    model = detector(contamination=0.05).fit(idle)
    assert model.predict([[-20, -20, -20], [0, 0, 0], [-10, 0, 0]]).tolist() == [1, 1, -1]
    flags = rng.integers(2, size=(300, 3)).astype(float)
    model = detector(contamination=0.05).fit(np.vstack([flags, np.full((10, 3), 9.0)]))
    assert (model.predict(flags) == 1).all()
    assert model.predict([[9, 9, 9], [0, 0.5, 1]]).tolist() == [-1, -1]


@pytest.mark.parametrize(("n_rows", "is_shuffled"), [(300, True), (1200, True), (5000, False)])
def test_the_strangest_rows_depend_on_no_seed(rng, n_rows, is_shuffled):
    X = rng.normal(size=(n_rows, 10))
    first = detector(n_landmarks=48).fit(X)
    second = detector(n_landmarks=48, random_state=1).fit(rng.permutation(X) if is_shuffled else X)
    assert min(overlaps(-first.score_samples(X), -second.score_samples(X))) >= 0.8


@pytest.mark.parametrize(("n_rows", "n_features"), [(2000, 30), (2000, 3), (6000, 12)])
def test_fresh_clean_rows_are_flagged_at_the_rate_asked_for(rng, n_rows, n_features):
    X = rng.normal(size=(n_rows + 3000, n_features))
    model = KernelPCAOutlierDetector(0.05, random_state=0).fit(X[:n_rows])
    assert 0.03 <= np.mean(model.predict(X[:n_rows]) == -1) <= 0.07
    assert 0.03 <= np.mean(model.predict(X[n_rows:]) == -1) <= 0.07
    scores = model.score_samples(X[:9])
    assert 0.16 <= np.mean(model.set_params(contamination=0.2).predict(X[n_rows:]) == -1) <= 0.24
    assert_array_equal(model.score_samples(X[:9]), scores)


@pytest.mark.parametrize(
    ("settings", "n_tables"),
    [({}, 6), ({"n_components": 20}, 6), ({"kernel": "linear", "n_components": 0.7}, 40)],
    ids=str,
)
def test_a_small_wide_table_is_flagged_at_that_rate_too(rng, settings, n_tables):
    shares = []
    for X in rng.normal(size=(n_tables, 1300, 30)):
        is_flagged = KernelPCAOutlierDetector(0.05, **settings).fit(X[:300]).predict(X) == -1
        shares.append([is_flagged[:300].mean(), is_flagged[300:].mean()])
    assert_allclose(np.mean(shares, axis=0), 0.05, atol=0.02)


def test_a_thin_ring_is_normal_all_the_way_round():
    rings, _ = make_circles(300, factor=0.3, noise=0.02, random_state=0)
    model = KernelPCAOutlierDetector(contamination=0.05, gamma=4, random_state=0).fit(rings)
    assert model.predict([[1, 0], [0.65, 0]]).tolist() == [1, -1]

    angles = np.radians(np.arange(360))
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for contamination in 0.05, 0.1:
        model.set_params(contamination=contamination).fit(rings)
        assert (model.predict(np.vstack([circle, 0.3 * circle])) == 1).all()


def test_rings_of_a_thousand_rows():
    rings, _ = make_circles(1000, factor=0.3, noise=0.02, random_state=0)
    model = KernelPCAOutlierDetector(0.01, gamma=4, random_state=0).fit(rings)
    assert model.predict([[1, 0], [0.65, 0], [0.3, 0]]).tolist() == [1, -1, 1]


def assert_five_percent_flagged(tables):
    """On average over pairs of training rows and new rows."""
    models = [(KernelPCAOutlierDetector(0.05).fit(X), X, new) for X, new in tables]
    shares = [[np.mean(model.predict(rows) == -1) for rows in both] for model, *both in models]
    assert_allclose(np.mean(shares, axis=0), 0.05, atol=0.02)


@pytest.mark.parametrize(
    ("n_tables", "n_rows", "n_copies", "jitter"),
    [(8, 150, 2, 0), (60, 50, 2, 0), (8, 150, 2, 0.05), (8, 100, 5, 0)],
)
def test_copies_do_not_vouch_for_each_other(rng, n_tables, n_rows, n_copies, jitter):
    tables = np.repeat(rng.normal(size=(n_tables, n_rows, 6)), n_copies, axis=1)
    tables += jitter * rng.normal(size=tables.shape)
    assert_five_percent_flagged((X, rng.normal(size=(500, 6))) for X in tables)


def test_binary_columns_are_flagged_at_the_rate_asked_for(rng):
    tables = 1.0 * (rng.uniform(size=(4, 3000, 8)) < 0.3)
    assert_five_percent_flagged((X[:1200], X[1200:]) for X in tables)


@pytest.mark.parametrize("jitter", [0, 0.3])
def test_a_clump_does_not_hide_among_rare_large_values(rng, jitter):
    for _ in range(5):
        X = (rng.uniform(size=(300, 5)) < 0.1) * rng.lognormal(3, 1, (300, 5))
        X[:10] = X.mean(axis=0) + X.std(axis=0) * rng.normal(25, jitter, (10, 5))
        assert (KernelPCAOutlierDetector(0.05).fit_predict(X)[:10] == -1).all()


def test_the_sample_is_even_and_bounded():
    rows = np.arange(200_000.0)[:, None]
    sample = Reservoir.of(rows[:10], 2000).add(rows[10:]).rows[:, 0]
    assert len(set(sample)) == len(sample) == 2000
    assert_allclose(np.histogram(sample, 4, (0, 200_000))[0], 500, rtol=0.12)


def test_a_row_that_a_kernel_function_cannot_take_is_refused_at_once(rng):
    def kernel(left, right):
        return np.where((left[:, :1] > 50) | (right[:, 0] > 50), np.nan, left @ right.T)

    model = detector(kernel=kernel).partial_fit(rng.normal(size=(40, 2)))
    with pytest.raises(ValueError, match="returned NaN"):
        model.partial_fit([[0, 0], [99, 0]])
    assert model.n_samples_seen_ == 40


def test_a_detector_of_format_2_goes_on_learning():
    model = akpca.load(Path(__file__).parents[1] / "fixtures/format-2/outliers.npz")
    known = learned_by(model).sample.rows
    clump = np.tile(known.mean(axis=0) + 25 * known.std(axis=0), (10, 1))
    assert (model.partial_fit(clump).predict(clump) == -1).all()
    assert model.offset_ == clone(model).fit(np.vstack([known, clump])).offset_


@pytest.mark.parametrize(
    ("name", "offset"), [("dense", -0.6969499942981552), ("sparse", -23.62561599714767)]
)
def test_a_detector_of_format_2_keeps_its_threshold(name, offset):
    """The offsets are those that the release which wrote the files gave."""
    model = akpca.load(Path(__file__).parents[1] / f"fixtures/outliers-{name}-format-2.npz")
    assert model.offset_ == pytest.approx(offset, rel=1e-8)


@pytest.mark.parametrize("cuts", [[1, 2, 500], [4095, 4096, 4100], []])
def test_partial_fit_does_not_depend_on_the_cuts_or_on_reads(cuts):
    X, model = turning_manifold(4700, 4), detector(n_landmarks=32)
    for block in np.split(X, cuts):
        model.partial_fit(block).predict(X[:1])
        if model.n_samples_seen_ == 500:
            assert model.offset_ == clone(model).fit(X[:500]).offset_
    expected = clone(model).partial_fit(X[:3000]).partial_fit(X[3000:]).decision_function(X)
    assert_array_equal(model.decision_function(X), expected)


def test_a_long_stream_comes_to_accept_a_new_cluster(rng):
    first, second = rng.normal(size=(5000, 3)), rng.normal(size=(9000, 3)) + np.array([8, 0, 0])
    model = detector(contamination=0.05).partial_fit(first)
    assert (model.predict(second[-1000:]) == -1).all()
    model.partial_fit(second[:8000])
    assert np.mean(model.predict(second[-1000:]) == -1) < 0.1
    assert (model.predict([[4, 0, 6], [16, 0, 0]]) == -1).all()


def test_an_absurd_value_hides_no_other_outlier(rng):
    X = rng.normal(size=(500, 4))
    X[3, 0], X[4, 0] = 9.99e37, 9
    assert set(detector().fit(X).score_samples(X).argsort()[:2]) == {3, 4}


def test_rows_that_are_all_alike_at_first(rng):
    X = np.vstack([np.ones((50, 3)), rng.normal(size=(200, 3))])
    model = detector().partial_fit(X[:50])
    assert model.predict([[1, 1, 1], [1, 1, 2]]).tolist() == [1, -1]
    assert model.partial_fit(X[50:]).offset_ == detector().fit(X).offset_


def test_a_search_chooses_a_width_with_no_labels():
    rings, _ = make_circles(600, factor=0.4, noise=0.02, random_state=0)
    search = GridSearchCV(detector(), {"gamma": [0.001, 3, 1e5]}, cv=2)
    with pytest.warns(UserWarning, match="too narrow"):
        assert search.fit(rings).best_params_ == {"gamma": 3}


@pytest.mark.parametrize(
    ("name", "least"), [("Ionosphere", 0.93), ("vowels", 0.93), ("cardio", 0.9)]
)
def test_public_tables(data_folder, name, least):
    training, rows, is_outlier = halves(data_folder / f"outliers/{name}.npz", 0, clean=True)
    scores = KernelPCAOutlierDetector(random_state=0).fit(training).score_samples(rows)
    assert roc_auc_score(is_outlier, -scores) > least


def test_more_components_than_landmarks_are_not_zero_in_silence(rng):
    X = rng.normal(size=(400, 20))
    with pytest.warns(UserWarning, match="the last 45 of n_components=300 are zero"):
        IncrementalKernelPCA(300).fit(X)
    with pytest.raises(ValueError, match="less than n_landmarks"):
        detector(n_components=300).fit(X)
