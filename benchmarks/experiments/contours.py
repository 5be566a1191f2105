"""The first components' contours, as they follow a rotating parabola."""

import numpy as np

from akpca import AdaptiveKernelPCA
from akpca.datasets import rotating_parabola


def run(page):
    window, resolution = (40, 12) if page.quick else (200, 70)
    rows = rotating_parabola(15 * window, degrees=180)
    ticks = np.linspace(-1.6, 1.6, resolution)
    plane = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    model = AdaptiveKernelPCA(3, window=window, gamma=1).fit(rows[:window])
    with page.figure("contours", 3, 5, (10, 6.2), subplot_kw={"xticks": [], "yticks": []}) as axes:
        for stop, column in zip(np.linspace(window, len(rows), 5, dtype=int), axes.T, strict=True):
            model.track(rows[model.n_samples_seen_ : stop])
            for panel, scores in zip(column, model.transform(plane).T, strict=True):
                heights = scores.reshape(resolution, resolution)
                panel.contourf(ticks, ticks, heights, np.linspace(-1, 1, 17), cmap="RdBu_r")
                panel.plot(*rows[stop - window : stop].T, "k.", markersize=2)
                panel.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], aspect="equal")
            column[0].set_title(f"row {stop:,}")
        for number, panel in enumerate(axes[:, 0], 1):
            panel.set_ylabel(f"component {number}")
