import functools
import pickle
import random

import numpy as np
import pytest
from river import anomaly, base, checks, feature_extraction, linear_model, preprocessing
from river.drift import DriftRetrainingClassifier
from river.naive_bayes import GaussianNB

from akpca import AdaptiveKernelPCA
from akpca.datasets import turning_manifold
from akpca.river import KernelPCADetector, KernelPCADriftDetector, KernelPCATransformer


def as_dicts(rows):
    return [dict(zip("abcdef", row, strict=False)) for row in rows.tolist()]


def labelled_stream(n_rows):
    rows, is_odd = turning_manifold(n_rows, 6), np.arange(n_rows) % 50 == 49
    rows[is_odd] += 3 * np.random.default_rng(0).normal(size=(is_odd.sum(), 6))
    return list(zip(as_dicts(rows), is_odd.tolist(), strict=True))


def river_checks():
    for model in (KernelPCATransformer(), KernelPCADetector()):
        for check in checks.yield_checks(model):
            yield pytest.param(model, check, id=f"{model}-{check.__name__}")


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(0)


@pytest.mark.parametrize(("model", "check"), list(river_checks()))
def test_rivers_checks(model, check):
    if isinstance(model, KernelPCADetector) and isinstance(check, functools.partial):
        # River would download the detectors' data.
        is_long = check.__name__ == "check_bounded_memory_growth"
        check = functools.partial(check, dataset=labelled_stream(4000 if is_long else 320))
    check(model.clone())


def test_it_equals_the_estimator_in_any_key_order():
    rows = turning_manifold(350, 4)
    transformer, detector = KernelPCATransformer(3, 100), KernelPCADetector(3, 100)
    found = []
    for x in as_dicts(rows):
        x = dict(random.sample(list(x.items()), 4))
        found.append([*transformer.transform_one(x).values(), detector.score_one(x)])
        transformer.learn_one(x), detector.learn_one(x)
    expected = AdaptiveKernelPCA(3, 100, coordinates="stable").track(rows)
    np.testing.assert_allclose(found, np.c_[expected.scores, expected.spe], atol=1e-8)


def test_the_mean_for_a_missing_key_is_that_of_about_a_window(rng):
    model, mean, count = KernelPCATransformer(1, window=50, kernel="linear"), 0.0, 0
    for i, (a, b) in enumerate(rng.normal(size=(500, 2)) + np.arange(500)[:, None]):
        is_given = i % 7 != 3
        model.learn_one({"a": a, "b": b if is_given else None})
        count = min(count + is_given, 50)
        mean += is_given * (b - mean) / count
    assert model.transform_one({"a": 1}) == pytest.approx(model.transform_one({"a": 1, "b": mean}))


def test_a_missing_key_takes_its_mean():
    rows, model = turning_manifold(80, 3), KernelPCADetector(3)
    for x in as_dicts(rows):
        model.learn_one(x)
    filled = model.score_one({"a": 0.1, "b": rows[:, 1].mean(), "c": 0.2})
    assert model.score_one({"c": 0.2, "a": 0.1}) == pytest.approx(filled)
    assert model.score_one({"c": 0.2, "a": 0.1, "b": None}) == pytest.approx(filled)


def test_an_early_key_is_used_and_a_late_one_is_reported():
    samples, model = as_dicts(turning_manifold(300, 3)), KernelPCADetector(3)
    model.learn_one({"a": samples[0]["a"]})
    for x in samples:
        model.learn_one(x)
    assert model.score_one(samples[5] | {"c": 9.0}) > 3 * model.score_one(samples[5])
    with pytest.warns(UserWarning, match="'late'"):
        model.learn_one(samples[0] | {"late": 1.0})


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "high"])
def test_a_bad_value_names_its_key(value):
    with pytest.raises(ValueError, match="'flow'"):
        KernelPCATransformer().learn_one({"level": 1.0, "flow": value})


def test_a_changed_setting_is_refused():
    model = KernelPCADetector()
    model.learn_one({"a": 1.0})
    model.window = 5
    with pytest.raises(ValueError, match="window was changed"):
        model.learn_one({"a": 2.0})


def test_a_pipeline_learns_what_a_linear_model_cannot(rng):
    model = KernelPCATransformer(5, 200) | linear_model.LogisticRegression(intercept_lr=0.1)
    hits = []
    for angle, is_inner in zip(rng.uniform(0, 7, 1500), rng.random(1500) < 0.5, strict=True):
        radius = 0.2 if is_inner else 1.0
        x = {"x": radius * np.cos(angle), "y": radius * np.sin(angle)}
        hits.append(model.predict_one(x) == is_inner)
        model.learn_one(x, bool(is_inner))
    assert np.mean(hits[-300:]) > 0.95


def test_a_filtered_detector_flags_the_anomalies():
    detector = anomaly.QuantileFilter(KernelPCADetector(window=200), q=0.95)
    model, flagged = preprocessing.StandardScaler() | detector, []
    for x, is_odd in labelled_stream(800):
        if is_odd:
            flagged.append(detector.classify(model.score_one(x)))
        model.learn_one(x)
    assert all(flagged[6:])


def documents(n_documents, n_words):
    words = [f"word{i}" for i in range(n_words)]
    return [" ".join(random.choices(words, k=6)) for _ in range(n_documents)]


def test_sparse_dicts_are_recognised_and_equal_their_dense_rows():
    bags = [feature_extraction.BagOfWords().transform_one(text) for text in documents(61, 30)]
    rows = np.array([[bag.get(f"word{i}", 0) for i in range(30)] for bag in bags], dtype=float)
    model = KernelPCADetector(3, gamma=0.1)
    with pytest.warns(UserWarning, match="look sparse"):
        list(map(model.learn_one, bags[:-1]))
    exact = AdaptiveKernelPCA(3, gamma=0.1).fit(rows[:-1]).reconstruction_error(rows[-1:])
    assert model.score_one(bags[-1]) == pytest.approx(exact[0], rel=0.02)


def test_new_keys_keep_counting_in_sparse_dicts():
    model = KernelPCADetector(3, window=50, sparse=True)
    for i in range(400):
        model.learn_one({"usual": 1.0 + i % 2} | {f"{i} {k}": 0.01 for k in range(3)})
    assert model.score_one({"usual": 1.0, "unheard of": 2.0}) > 5 * model.score_one({"usual": 1.0})


def drifts_in(detector, stream):
    found = []
    for i, x in enumerate(stream):
        detector.update(x)
        if detector.drift_detected:
            found.append(i)
    return found


def quick_drift_detector(**settings):
    return KernelPCADriftDetector(window=20, reference_size=100, n_components=8, **settings)


def test_the_drift_detector_is_cloned_afresh_and_pickled_whole(rng):
    detector, stream = quick_drift_detector(), rng.normal(size=170) + 4 * (np.arange(170) > 140)
    drifts_in(detector, stream[:130])
    twin, fresh = pickle.loads(pickle.dumps(detector)), detector.clone()
    (found,) = drifts_in(detector, stream[130:])
    assert drifts_in(twin, stream[130:]) == [found]
    assert drifts_in(fresh, stream) == [130 + found]


def test_the_drift_detector_starts_anew_after_each_drift(rng):
    detector = quick_drift_detector()
    assert isinstance(detector, base.DriftDetector)
    first, second = drifts_in(detector, rng.normal(size=540) + np.repeat([0, 4, 0], 180))
    assert 180 <= first < 200
    assert 360 <= second < 380


def test_the_drift_detector_takes_dicts_in_any_order_and_with_gaps(rng):
    rows = rng.normal(size=(200, 3)) + 50
    rows[160:, 1] += 4
    stream = [dict(random.sample(list(x.items()), 3)) for x in as_dicts(rows)]
    for x in stream[::9]:
        x["a"] = None
    detector = quick_drift_detector()
    assert not drifts_in(detector, stream[:160])
    with pytest.raises(ValueError, match="not a finite number"):
        detector.update({"a": np.nan})
    with pytest.warns(UserWarning, match=r"Ignoring keys.*'z'"):
        detector.update(stream[0] | {"z": 1})
    assert len(drifts_in(detector, stream[160:])) == 1


def test_the_drift_detector_finds_new_words(rng):
    words = rng.zipf(1.3, (200, 10)) % 500 + 1000 * (np.arange(200) >= 160)[:, None]
    (found,) = drifts_in(quick_drift_detector(), (dict.fromkeys(row, 1) for row in words.tolist()))
    assert 160 <= found < 180


@pytest.mark.filterwarnings("ignore:Neighbouring rows")
def test_the_drift_detector_waits_while_its_reference_is_too_short(rng):
    settling = np.r_[np.linspace(-3, 0, 100), rng.normal(size=800), rng.normal(8, size=30)]
    (found,) = drifts_in(quick_drift_detector(), settling)
    assert found >= 900


@pytest.mark.filterwarnings("ignore:Neighbouring rows")
def test_a_step_in_the_drift_detectors_reference_does_not_blind_it(rng):
    stream = rng.normal(size=330) + np.repeat([0, 6, 16], [50, 250, 30])
    (found,) = drifts_in(quick_drift_detector(), stream)
    assert 300 <= found < 320


def test_the_drift_detector_has_a_classifier_retrained(rng):
    model = DriftRetrainingClassifier(GaussianNB(), quick_drift_detector())
    for i, value in enumerate(rng.normal(size=260)):
        model.learn_one({"x": value}, bool(value > 0) == (i < 200))
    assert (model.predict_one({"x": 1}), model.predict_one({"x": -1})) == (False, True)
