"""The demo's first half: an adaptive model beside a frozen one and exact refits."""

from time import perf_counter

import numpy as np
from rich.table import Column, Table
from sklearn.decomposition import KernelPCA

from akpca import AdaptiveKernelPCA
from akpca.datasets import turning_manifold

_WINDOW, _N_ROWS, _N_CHECKS, _ROWS_CHECKED = 1000, 11_000, 20, 10


def tracking_race() -> Table:
    rows = turning_manifold(_N_ROWS, rows_per_turn=4 * _N_ROWS)
    frozen = AdaptiveKernelPCA(window=_WINDOW).fit(rows[:_WINDOW])
    adaptive = AdaptiveKernelPCA(window=_WINDOW, gamma=frozen.gamma_)
    adaptive.fit(rows[:_WINDOW]).track(rows[:1])  # compiling is not part of the race
    adaptive.fit(rows[:_WINDOW])

    started = perf_counter()
    tracked = adaptive.track(rows[_WINDOW:]).spe
    adaptive_seconds = (perf_counter() - started) / len(tracked)

    # A refit for every row would take minutes, so all three are compared on a sample.
    exact, refit_seconds = [], []
    checked: list[int] = []
    peer = KernelPCA(10, kernel="rbf", gamma=frozen.gamma_, eigen_solver="arpack", random_state=0)
    for stop in np.linspace(_WINDOW, _N_ROWS - _ROWS_CHECKED, _N_CHECKS, dtype=int):
        window = rows[stop - _WINDOW : stop]
        started = perf_counter()
        peer.fit(window)
        refit_seconds.append(perf_counter() - started)
        refit = AdaptiveKernelPCA(window=_WINDOW, gamma=frozen.gamma_).fit(window)
        exact.append(refit.reconstruction_error(rows[stop : stop + _ROWS_CHECKED]))
        checked.extend(range(stop, stop + _ROWS_CHECKED))

    table = Table(
        "model",
        Column("error on the next rows", justify="right"),
        Column("time to learn a row", justify="right"),
        title=f"Following a drifting nonlinear stream ({rows.shape[1]} sensors)",
    )
    table.add_row("frozen", f"{frozen.reconstruction_error(rows[checked]).mean():.4f}", "none")
    table.add_row(
        "adaptive",
        f"{tracked[np.array(checked) - _WINDOW].mean():.4f}",
        f"{adaptive_seconds * 1e6:,.0f} µs",
    )
    table.add_row(
        "exact refits (KernelPCA)",
        f"{np.mean(exact):.4f}",
        f"{np.median(refit_seconds) * 1e6:,.0f} µs",
    )
    return table
