"""Error on the next row, and distance from the exact window model, on rows that change."""

from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter1d

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA
from akpca._core.window.schedule import spare_components
from akpca.baselines import BatchKernelPCA, GramTracker, ReducedSetKernelPCA, TruncatedAKPCA
from akpca.datasets import rotating_parabola, turning_manifold
from benchmarks import public_data
from benchmarks.experiments import measures
from benchmarks.experiments.page import progress

STEP = 7  # shares no factor with COIL-20's 72 views, so every view gets scored
STEPS_A_DEFICIT = 5
REDUCED_SET_STEP = 15 * STEP  # it compresses at every update, which loses accuracy and time


def regime(number, n_rows, skip=0):
    """Rows from one of many unrelated, unchanging sources."""
    return turning_manifold(4000, 10, rows_per_turn=np.inf, random_state=number)[skip:][:n_rows]


def matched_half_life(window):
    """The one that gives rows the same mean age as in the window."""
    return window / 2 * np.log(2)


def streams(page, n_rows, window):
    yield "Rotating parabola", rotating_parabola(n_rows, degrees=180), 4
    yield "Abrupt switch", np.vstack([regime(0, n_rows // 2), regime(1, n_rows // 2)]), 6
    if page.has_data:
        yield "COIL-20", public_data.coil20()[:n_rows], 10
        yield "Weather", public_data.standardised(public_data.weather()[:n_rows], window), 10


def methods(count, window, n_rows):
    wider = count + spare_components(count)  # the most that AdaptiveKernelPCA tracks
    fading = partial(AdaptiveKernelPCA, count, window=n_rows)
    return {
        "sliding window": partial(AdaptiveKernelPCA, count, window=window),
        "frozen": partial(BatchKernelPCA, count),
        "growing": partial(IncrementalKernelPCA, count, random_state=0),
        "half-life, matched": partial(fading, half_life=matched_half_life(window)),
        "half-life, short": partial(fading, half_life=window / 10),
        "TruncatedAKPCA": partial(TruncatedAKPCA, count, window=window),
        "TruncatedAKPCA, spare": partial(TruncatedAKPCA, wider, window=window),
        "GramTracker, spare": partial(GramTracker, wider + 1, window=window),
        "ReducedSetKernelPCA, spare": partial(ReducedSetKernelPCA, wider, batch_size=window),
    }


def follow(model, rows, count, stops, references):
    """Errors on the row after each stop, deficits at some stops, and seconds spent learning."""
    errors, deficits, seconds = [], [], 0.0
    width = measures.counted(model, count)
    step = REDUCED_SET_STEP if isinstance(model, ReducedSetKernelPCA) else STEP

    def learn(block):
        measures.finished(model.partial_fit(block))

    for stop in stops:
        if hasattr(model, "partial_fit") and stop - model.n_samples_seen_ == step:
            seconds += measures.processor_timed(partial(learn, rows[stop - step : stop]))[1]
        result = model.subspace_.project(rows[stop : stop + 1])
        errors.append(result.spe[0] + (result.scores[0, width:] ** 2).sum())  # spares don't count
        if stop in references:
            scores = model.transform(references[stop].subspace_.support)[:, :width]
            deficits.append(measures.deficit_of_scores(scores, references[stop]))
    return np.array(errors), np.array(deficits), seconds


def run(page):
    n_rows, window = (90, 40) if page.quick else (1440, 250)
    sets, stops = list(streams(page, n_rows, window)), range(window + STEP, n_rows, STEP)
    cells = {}
    with page.figure("changing", 2, len(sets), (13, 6.5), sharex=True) as axes:
        for (title, rows, count), (upper, lower) in zip(sets, axes.T, strict=True):
            gamma = measures.median_gamma(rows[:window])
            references = {
                stop: BatchKernelPCA(count, gamma=gamma).fit(rows[stop - window : stop])
                for stop in stops[STEPS_A_DEFICIT - 1 :: STEPS_A_DEFICIT]
            }
            for name, make in methods(count, window, n_rows).items():
                progress(f"  {title}: {name}")
                model = make(gamma=gamma).fit(rows[:window])
                errors, deficits, seconds = follow(model, rows, count, stops, references)
                style = {"label": name, "lw": 3 if name == "sliding window" else 1.2}
                upper.plot(stops, uniform_filter1d(errors, 15), **style)
                lower.semilogy(list(references), np.maximum(deficits, 1e-10), **style)
                microseconds = 1e6 * seconds / (STEP * len(stops))
                figures = (
                    f"{errors.mean():.3f}",
                    measures.shown(deficits.mean()),
                    f"{microseconds:,.0f}",
                )
                for table, figure in zip(("error", "deficit", "time"), figures, strict=True):
                    cells.setdefault(table, {}).setdefault(name, []).append(figure)
            upper.set_title(title)
            lower.set_xlabel("row")
        axes[0, 0].set_ylabel("error on the next row (smoothed)")
        axes[1, 0].set_ylabel("deficit on the window")
    for table, by_method in cells.items():
        rows = [[name, *figures] for name, figures in by_method.items()]
        page.table(f"changing-{table}", ["model", *(title for title, _, _ in sets)], rows)
