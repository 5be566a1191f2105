"""The paper's two arguments: old rows linger under a half-life, and centring matters."""

import numpy as np

from akpca import AdaptiveKernelPCA
from akpca._core.window.schedule import spare_components
from akpca.baselines import BatchKernelPCA, GramTracker
from akpca.metrics import deficit
from benchmarks.experiments import measures
from benchmarks.experiments.changing import matched_half_life, regime

WINDOWS_SINCE_SWITCH = [0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3]
OFFSETS = [0, 1, 3, 10, 30]


def lingering(window):
    """Deficits on unseen rows of the new regime, which favours neither way of forgetting."""
    old, new = regime(0, 3 * window), regime(1, 3 * window)
    gamma = measures.median_gamma(old)
    truth = BatchKernelPCA(6, gamma=gamma).fit(regime(1, 4 * window, skip=len(new)))
    settings = {
        "sliding window": {"window": window},
        "half-life, matched": {"window": 6 * window, "half_life": matched_half_life(window)},
        "half-life, short": {"window": 6 * window, "half_life": window / 10},
    }
    pieces = np.split(new, [round(share * window) for share in WINDOWS_SINCE_SWITCH])[:-1]
    for name, forgetting in settings.items():
        model = AdaptiveKernelPCA(6, gamma=gamma, **forgetting).fit(old[-forgetting["window"] :])
        yield name, [deficit(model.partial_fit(piece), truth) for piece in pieces]


def centring(window, offset):
    """Deficits on one cloud, moved `offset` along the axis on which it varies least."""
    rows = np.random.default_rng(0).normal(size=(2 * window, 6)) * [3, 2.5, 2, 1, 0.5, 0.2]
    rows[:, -1] += offset
    exact = BatchKernelPCA(3, kernel="linear").fit(rows[window:])
    ours, theirs = (
        kind(count, window=window, kernel="linear").fit(rows[:window])
        for kind, count in ((AdaptiveKernelPCA, 3), (GramTracker, 3 + spare_components(3)))
    )
    ours.track(rows[window:])
    uncentred = theirs.partial_fit(rows[window:]).transform(rows[window:])
    scores = ours.transform(rows[window:]), uncentred[:, :3], uncentred[:, :4]
    return [measures.deficit_of_scores(columns, exact) for columns in scores]


def run(page):
    window = 40 if page.quick else 500
    rows = [[name, *(f"{d:.3f}" for d in deficits)] for name, deficits in lingering(window)]
    page.table("lingering", ["windows since the switch", *WINDOWS_SINCE_SWITCH], rows)
    names = "AdaptiveKernelPCA, 3 components", "GramTracker, 3", "GramTracker, best 3 within 4"
    columns = np.array([centring(window, offset) for offset in OFFSETS]).T
    rows = [[name, *map(measures.shown, row)] for name, row in zip(names, columns, strict=True)]
    page.table("centring", ["distance of the mean from 0", *OFFSETS], rows)
