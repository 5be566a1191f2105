"""Accuracy against time and memory, on rows that do not change."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

import akpca
from akpca import baselines
from akpca._core.window.schedule import spare_components
from akpca.datasets import rotating_parabola
from benchmarks import public_data
from benchmarks.experiments import measures
from benchmarks.experiments.page import progress

GOAL = 1e-3
FIRST_ROWS = 100


class Trial(NamedTuple):
    settings: dict
    deficit: float
    seconds: float
    megabytes: float


def data_sets(page):
    n_rows = 120 if page.quick else 1500
    yield "Noisy parabola", rotating_parabola(n_rows, degrees=0), 4
    if page.has_data:
        order = np.random.default_rng(0).permutation
        yield "USPS", order(public_data.usps()[0])[:n_rows], 10
        yield "Abalone", public_data.standardised(order(public_data.abalone())[:n_rows], n_rows), 10


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def methods(rows, count, gamma):
    """For each method, a function from settings to a fitted model, and the settings to try."""

    def at_once(kind, spare=0, **settings):
        return measures.finished(kind(count + spare, gamma=gamma, **settings).fit(rows))

    def row_by_row(kind, spare=0, **settings):
        model = kind(count + spare, window=len(rows), gamma=gamma, **settings)
        model.fit(rows[:FIRST_ROWS])
        # Given a long block, AdaptiveKernelPCA.partial_fit would solve it in batch.
        getattr(model, "track", model.partial_fit)(rows[FIRST_ROWS:])
        return model

    def nystroem(n_landmarks):
        features = Nystroem(gamma=gamma, n_components=min(n_landmarks, len(rows)), random_state=0)
        return make_pipeline(features, PCA(count, svd_solver="covariance_eigh")).fit(rows)

    most = spare_components(count)  # the most that AdaptiveKernelPCA tracks
    landmarks = grid(n_landmarks=[16, 64, 256, 1024])
    return {
        "AdaptiveKernelPCA": (partial(row_by_row, akpca.AdaptiveKernelPCA), grid(tol=[1e-2, 1e-4])),
        "IncrementalKernelPCA": (
            partial(at_once, akpca.IncrementalKernelPCA, random_state=0),
            landmarks,
        ),
        "BatchKernelPCA": (partial(at_once, baselines.BatchKernelPCA), [{}]),
        "KernelHebbian": (
            partial(at_once, baselines.KernelHebbian, random_state=0),
            grid(gain=["et*"], learning_rate=[0.5, 2, 5], n_passes=[3, 12])
            + grid(gain=["smd"], n_passes=[3, 12]),
        ),
        "ReducedSetKernelPCA": (
            partial(at_once, baselines.ReducedSetKernelPCA, batch_size=250),
            grid(spare=[0, most], n_preimages=[3, 10]),
        ),
        "GreedyKernelPCA": (partial(at_once, baselines.GreedyKernelPCA), landmarks),
        "GramTracker": (partial(row_by_row, baselines.GramTracker), grid(spare=[1, 5, 1 + most])),
        "TruncatedAKPCA": (partial(row_by_row, baselines.TruncatedAKPCA), grid(spare=[0, 4, most])),
        "scikit-learn KernelPCA": (
            partial(at_once, KernelPCA, kernel="rbf", random_state=0),
            grid(eigen_solver=["arpack", "randomized"]),
        ),
        "scikit-learn Nystroem + PCA": (nystroem, landmarks),
    }


def trial(fit, settings, rows, exact):
    try:
        model, seconds = measures.quickest(partial(fit, **settings))
    except ValueError as error:
        if "diverged" not in str(error):
            raise
        return Trial(settings, deficit=np.inf, seconds=np.inf, megabytes=np.inf)
    width = measures.counted(model, exact.n_components)
    megabytes = measures.model_megabytes(model)
    deficit = measures.deficit_of_scores(model.transform(rows)[:, :width], exact)
    return Trial(settings, deficit, seconds, megabytes)


def plot_front(axes, trials, cost, **style):
    """The trials that no cheaper one matches in accuracy."""
    front = []
    for point in sorted((getattr(t, cost), max(t.deficit, 1e-10)) for t in trials):
        if not front or point[1] < front[-1][1]:
            front.append(point)
    axes.loglog(*zip(*front, strict=True), **style)


def run(page):
    sets, table = list(data_sets(page)), []
    with page.figure("stationary", 2, len(sets), (12, 7), sharey=True) as axes:
        for (title, rows, count), (by_time, by_size) in zip(sets, axes.T, strict=True):
            gamma = measures.median_gamma(rows)
            exact = baselines.BatchKernelPCA(count, gamma=gamma).fit(rows)
            for number, (name, (fit, choices)) in enumerate(methods(rows, count, gamma).items()):
                progress(f"  {title}: {name}")
                trials = [trial(fit, s, rows, exact) for s in choices[: 1 if page.quick else None]]
                style = {"label": name, "marker": "os^vDP<>X*"[number], "color": f"C{number}"}
                plot_front(by_time, trials, "seconds", **style)
                plot_front(by_size, trials, "megabytes", **style)
                best = min(trials, key=lambda t: (max(t.deficit, GOAL), t.seconds))
                peak = measures.peak_megabytes(partial(fit, **best.settings))
                settings = ", ".join(f"`{key}={value}`" for key, value in best.settings.items())
                costs = f"{best.seconds:.3f}", f"{peak:.1f}", f"{best.megabytes:.2g}"
                label = "" if number else title
                table.append([label, name, settings, measures.shown(best.deficit), *costs])
            by_time.set(title=title, xlabel="seconds to fit")
            by_size.set(xlabel="size of the fitted model, MB")
        for first in axes[:, 0]:
            first.set_ylabel("deficit (floor 1e-10)")
    header = ["data", "method", "settings", "deficit", "seconds", "peak MB", "model MB"]
    page.table("stationary", header, table)
