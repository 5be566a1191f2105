"""Time for a row, and memory, against the stream's length and against the window."""

import pickle
from functools import partial

import numpy as np
from sklearn.decomposition import KernelPCA

from akpca import AdaptiveKernelPCA
from akpca.baselines import BatchKernelPCA
from akpca.datasets import turning_manifold
from akpca.metrics import deficit
from benchmarks.experiments import measures
from benchmarks.experiments.page import progress

COUNT = 10
NAMES = "AdaptiveKernelPCA, one row", "BatchKernelPCA, one refit", "scikit-learn, one refit"


def cost(function):
    """Milliseconds and peak megabytes. Tracing memory is slow, so it is a run of its own."""
    return 1e3 * measures.quickest(function)[1], measures.peak_megabytes(function)


def refit_costs(rows, gamma):
    ours = cost(partial(BatchKernelPCA(COUNT, gamma=gamma).fit, rows))
    theirs = min(
        cost(partial(KernelPCA(COUNT, kernel="rbf", gamma=gamma, eigen_solver=solver).fit, rows))
        for solver in ("arpack", "randomized")
    )
    return ours, theirs


def tracking_cost(model, rows, stop):
    """Measure one turn of the window from row `stop` on, and the deficit at its end."""
    turn = rows[stop : stop + model.window]
    model.track(rows[model.n_samples_seen_ : stop])
    saved = pickle.dumps(model)
    peak = measures.peak_megabytes(lambda: pickle.loads(saved).track(turn))
    milliseconds = 1e3 * measures.processor_timed(partial(model.track, turn))[1] / len(turn)
    return (milliseconds, peak), deficit(model, BatchKernelPCA(COUNT, gamma=model.gamma).fit(turn))


def report(page, name, label, results, axes):
    """`results` maps a size to the deficit and the costs of the methods that were run."""
    table = []
    for size, (missed, costs) in results.items():
        cells = [f"{ms:,.{3 if ms < 1 else 0}f} ms, {mb:.1f} MB" for ms, mb in costs]
        table.append([f"{size:,}", measures.shown(missed), *cells, *[""] * (3 - len(cells))])
    page.table(name, [label, "deficit", *NAMES], table)
    for method, title in enumerate(NAMES):
        points = np.array([[n, *c[method]] for n, (_, c) in results.items() if method < len(c)])
        for column, panel in enumerate(axes, 1):
            panel.loglog(points[:, 0], points[:, column], "o-", label=title)
    for panel, unit in zip(axes, ("milliseconds", "peak memory, MB"), strict=True):
        panel.set(xlabel=label, ylabel=unit)
        panel.set_xticks(list(results), [f"{size:,}" for size in results])
        panel.set_xticks([], minor=True)


def run(page):
    window, longest_refit = (50, 100) if page.quick else (1000, 4000)
    lengths = [window * n for n in ((2, 4) if page.quick else (2, 4, 16, 64))]
    windows = (40, 80) if page.quick else (250, 500, 1000, 2000, 4000)
    rows = turning_manifold(lengths[-1] + window)
    gamma = measures.median_gamma(rows)
    by_length, by_window = {}, {}

    model = AdaptiveKernelPCA(COUNT, window=window, gamma=gamma).fit(rows[:window])
    for length in lengths:
        progress(f"  after {length:,} rows")
        ours, missed = tracking_cost(model, rows, length)
        refits = refit_costs(rows[:length], gamma) if length <= longest_refit else ()
        by_length[length] = missed, [ours, *refits]
    for size in windows:
        progress(f"  window of {size:,} rows")
        model = AdaptiveKernelPCA(COUNT, window=size, gamma=gamma).fit(rows[:size])
        ours, missed = tracking_cost(model, rows, 2 * size)
        by_window[size] = missed, [ours, *refit_costs(rows[:size], gamma)]

    with page.figure("cost", 2, 2, (9, 6), sharey="row") as axes:
        report(page, "cost-length", "rows so far", by_length, axes[:, 0])
        report(page, "cost-window", "window", by_window, axes[:, 1])
