"""Ctrl-C at any line of the package leaves a model of a whole number of rows."""

import copy
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

import akpca
from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCAMonitor, baselines
from akpca._base.threads import one_blas_thread
from akpca.datasets import turning_manifold
from tests.reference import true_deficit

PACKAGE = str(Path(akpca.__file__).parent)
X = turning_manifold(700, 5)


@pytest.fixture(params=[8, pytest.param(40, marks=pytest.mark.slow)])
def survivors(request, tmp_path):
    return partial(after_interrupts, n_points=request.param, tmp_path=tmp_path)


def interrupted(call, at_line):
    """Raise before the package runs so many lines. Returns how many it ran."""
    n_lines = 0

    def on_line(frame, event, argument):
        nonlocal n_lines
        n_lines += event == "line"
        if n_lines == at_line and event == "line":
            raise KeyboardInterrupt
        return on_line

    previous = sys.gettrace()
    sys.settrace(
        lambda frame, *_: on_line if frame.f_code.co_filename.startswith(PACKAGE) else None
    )
    try:
        call()
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(previous)
    return n_lines


def after_interrupts(model, call, n_points, tmp_path):
    """Copies of the model after an interrupt at each of many points, and through a file."""
    call(copy.deepcopy(model))  # compile, and fill caches
    twin = copy.deepcopy(model)
    n_lines = interrupted(lambda: call(twin), None)
    points = np.random.default_rng(0).integers(1, n_lines, n_points)
    for point in [*points, *range(n_lines - 8, n_lines + 1)]:  # the last lines commit
        twin = copy.deepcopy(model)
        interrupted(lambda: call(twin), point)  # noqa: B023
        if twin.__sklearn_is_fitted__():
            akpca.save(twin, tmp_path / "model")
            yield akpca.load(tmp_path / "model")
        yield twin


@pytest.mark.parametrize(
    ("settings", "first", "last"),
    [
        ({"window": 60}, 20, 110),  # it fills, and then slides
        ({"window": 520, "tol": 1e-7}, 520, 600),  # polishes are spread over rows
        ({"window": 40, "half_life": 9, "kernel": "linear"}, 2, 70),  # the rank grows
    ],
)
def test_an_interrupted_track_goes_on_bit_for_bit(settings, first, last, survivors):
    model = AdaptiveKernelPCA(3, **settings).fit(X[:first])
    expected = copy.deepcopy(model).track(X[first : last + 5]).scores
    stops = set()
    for found in survivors(model, lambda twin: twin.track(X[first:last])):
        n_seen = found.n_samples_seen_
        stops.add(n_seen)
        assert_array_equal(found.track(X[n_seen : last + 5]).scores, expected[n_seen - first :])
    assert len(stops) > 2


WINDOW_CALLS = {
    "fit": lambda model: model.fit(X[:170]),
    "a few rows": lambda model: model.partial_fit(X[100:110]),
    "blocks": lambda model: model.partial_fit(X[100:195]),
    "a whole window": lambda model: model.partial_fit(X[100:260]),
    "steps": lambda model: model.track(X[100:130], step=7),
    "refine": lambda model: model.refine(),
}


@pytest.mark.parametrize("call", WINDOW_CALLS)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])  # the second is still warming up
@pytest.mark.each_value
def test_a_window_is_that_of_the_rows_it_counts(call, start, survivors):
    model = getattr(AdaptiveKernelPCA(40, window=120), start)(X[:100])
    for found in survivors(model, WINDOW_CALLS[call]):
        seen = X[: found.n_samples_seen_]
        assert_array_equal(
            np.unique(found.subspace_.support, axis=0), np.unique(seen[-120:], axis=0)
        )
        assert true_deficit(found, seen) < 1e-3


def test_stable_scores_go_on_as_if_there_had_been_no_interrupt(survivors):
    model = AdaptiveKernelPCA(3, window=30, coordinates="stable").fit(X[:30])
    expected = copy.deepcopy(model).track(X[30:130]).scores
    for found in survivors(model, lambda twin: twin.track(X[30:120])):
        n_seen = found.n_samples_seen_
        found.transform(X[:1])
        assert_array_equal(found.track(X[n_seen:130]).scores, expected[n_seen - 30 :])


def answers(model):
    if not model.__sklearn_is_fitted__():
        return None, 0
    if isinstance(model, KernelPCAMonitor):
        events = [(event.start, event.end) for event in model.events_]
        return (model.n_samples_seen_, events), copy.deepcopy(model).track(X[:30]).index
    return model.n_samples_seen_, model.transform(X[:5])


MODELS = {
    "window": lambda: AdaptiveKernelPCA(2, window=30),
    "history": lambda: IncrementalKernelPCA(2, 10, random_state=0),
    "monitor": lambda: KernelPCAMonitor(n_components=2, lags=1, gamma=0.01, rebaseline_after=20),
    "batch": lambda: baselines.BatchKernelPCA(2),
    "gram": lambda: baselines.GramTracker(2, window=30),
    "greedy": lambda: baselines.GreedyKernelPCA(2, n_landmarks=8),
    "hebbian": lambda: baselines.KernelHebbian(2, n_passes=2, random_state=0),
    "reduced set": lambda: baselines.ReducedSetKernelPCA(2, n_preimages=3),
    "truncated": lambda: baselines.TruncatedAKPCA(2, window=30),
}
ALL_OR_NOTHING = [
    (name, method, is_fitted)
    for name, make in MODELS.items()
    for method in ("fit", "partial_fit", "track", "merge", "rebaseline")
    for is_fitted in (False, True)
    if hasattr(make(), method)
    and (is_fitted or name != "monitor" or method == "fit")
    and (name, is_fitted) != ("window", True)
]


@pytest.mark.parametrize(("name", "method", "is_fitted"), ALL_OR_NOTHING)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_other_call_is_whole_or_has_not_happened(name, method, is_fitted, survivors):
    model = MODELS[name]().fit(X[:40]) if is_fitted else MODELS[name]()
    arguments = [X[40:66]]
    if name == "history":  # dear under a tracer; these still outnumber its landmarks
        arguments = [X[40:53]]
    if name == "monitor" and method != "fit":
        model.track(X[:40])
        arguments = [np.vstack([X[:40]] * 4 + [X[:25] + 1])] * (method == "track")
    if method == "merge":
        arguments = [MODELS[name]().fit(X[:40])]

    def call(twin):
        getattr(twin, method)(*arguments)

    finished = copy.deepcopy(model)
    call(finished)
    outcomes = [answers(model), answers(finished)]
    for found in survivors(model, call):
        count, values = answers(found)
        assert any(said == count and np.allclose(values, known) for said, known in outcomes)


def test_an_interrupt_leaves_other_threads_free_to_solve(monkeypatch):
    def hold():
        with one_blas_thread():
            pass

    with threadpool_limits(2):
        hold()
        n_lines = interrupted(hold, None)
    for line in range(1, n_lines + 1):
        monkeypatch.setattr("akpca._base.threads._lowering", threading.Lock())
        with threadpool_limits(2):
            interrupted(hold, line)
            other = threading.Thread(target=hold, daemon=True)
            other.start()
            other.join(timeout=60)
            assert not other.is_alive()
