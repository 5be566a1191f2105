"""AdaptiveKernelPCA: accuracy, speed, latency and memory, with its peers in the same run.

python -m benchmarks.window [SECTION ...]
"""

import argparse
import copy
import os
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
from scipy.linalg import subspace_angles
from threadpoolctl import threadpool_limits

from akpca import AdaptiveKernelPCA
from akpca._core.window import tracker
from akpca.datasets import turning_manifold
from benchmarks import public_data
from benchmarks.measure import in_new_process, print_table, timed
from benchmarks.window_peers import CachedGram, buffers_of, deficit, floor, quickest_refit, refit


def own_deficit(model, seen):
    window = seen[-model.window :]
    return deficit(model.transform(window).var(axis=0).sum(), window, model.gamma_)


def running(rows, window, n_components=10, **settings):
    """A model that has slid one whole window past its exact fit, and the rows still to come."""
    model = AdaptiveKernelPCA(n_components, window, **settings).fit(rows[:window])
    model.track(rows[window : 2 * window])
    return model, rows[2 * window :]


def micro(seconds):
    return f"{seconds * 1e6:,.0f} µs"


def accuracy():
    def measure(name, rows):
        model, deficits = AdaptiveKernelPCA(window=500).fit(rows[:500]), []
        for stop in range(505, len(rows) + 1, 5):
            model.track(rows[stop - 5 : stop])
            deficits.append(own_deficit(model, rows[:stop]))
        window = rows[stop - 500 : stop]
        peer = refit(window, model.refine().gamma_, "dense")
        error = np.abs(model.eigenvalues_ / peer.eigenvalues_ - 1).max()
        angle = subspace_angles(model.transform(window), peer.transform(window)).max()
        return name, *(f"{x:.1e}" for x in (np.mean(deficits), max(deficits), error, angle))

    header = "stream", "mean deficit", "worst", "after `refine`: eigenvalue error", "angle"
    with threadpool_limits(1):
        rows = (measure(*stream) for stream in public_data.real_streams().items())
        print_table("Accuracy, row by row at window 500", header, rows)


def speed():
    def measure(name, rows, window):
        model, rest = running(rows, window)
        peer = quickest_refit(rows[-window:], model.gamma_)
        runs = [timed(copy.deepcopy(model).track, rest)[1] for _ in range(5)]
        seconds, deficits, stop = np.median(runs) / len(rest), [], 2 * window
        for block in np.array_split(rest, 4):
            model.track(block)
            stop += len(block)
            deficits.append(own_deficit(model, rows[:stop]))
        rival, n_rival = CachedGram(rows[:window], model.gamma_), 100
        rival_seconds = timed(rival.learn, rows[window : window + n_rival])[1] / n_rival
        return (
            name,
            f"{window:,}",
            micro(seconds),
            f"{np.mean(deficits):.0e}",
            micro(floor(model, rest)),
            micro(peer),
            f"**{peer / seconds:,.0f}**",
            micro(rival_seconds),
            f"{deficit(rival.variance_held, rival.rows, model.gamma_):.0e}",
        )

    noise = np.random.default_rng(0).normal(size=(12_000, 50))
    cases = [
        ("turning manifold", turning_manifold(22_000), 1000),
        ("turning manifold", turning_manifold(40_000), 4000),
        ("white noise", noise[:5000], 1000),
        ("white noise", noise, 4000),
    ]
    if public_data.FOLDER.is_dir():
        plant = np.vstack([public_data.tennessee_eastman(f"d{i:02}_te") for i in range(6)])
        cases.append(("Tennessee Eastman", public_data.standardised(plant, 960), 1000))
    header = "stream", "window", "a row", "deficit", "floor", "refit", "times faster"
    header += "cached Gram", "its deficit"
    print_table("`track(step=1)`", header, (measure(*case) for case in cases))


def latency():
    def measure(window):
        model, rest = running(turning_manifold(10 * window), window)

        def run():
            whole, tracking, learning = (copy.deepcopy(model) for _ in range(3))
            return (
                timed(whole.track, rest)[1] / len(rest),
                [timed(tracking.track, row)[1] for row in rest[:, None]],
                [timed(learning.partial_fit, row)[1] for row in rest[:, None]],
            )

        # Every run does the same work for a row, so its median leaves out the machine's pauses.
        runs = list(zip(*(run() for _ in range(5)), strict=True))
        in_block, times, learning = (np.median(part, axis=0) for part in runs)
        spread = *np.percentile(times, [50, 99, 100]), np.max(runs[1])
        ratios = spread[2] / spread[0], times.mean() / in_block, learning.mean() / in_block
        return f"{window:,}", *map(micro, spread), *(f"{ratio:.1f}" for ratio in ratios)

    header = "window", "median", "99th percentile", "worst", "worst of any run", "worst / median"
    header += "`track` / in a block", "`partial_fit` / in a block"
    print_table("One row a call", header, map(measure, (1000, 4000)))


def paths():
    def measure(name, n_features, n_components, kernel):
        rows = turning_manifold(2128, n_features)
        model, rest = running(rows, 1000, n_components, kernel=kernel)

        def seconds(size):
            def feed(twin):
                for block in np.split(rest, len(rest) // size):
                    twin.partial_fit(block)

            return min(timed(feed, copy.deepcopy(model))[1] for _ in range(3)) / len(rest)

        cells = []
        for size in (1, 64):
            times = [seconds(size)]
            for forced in (0, size):
                with mock.patch.object(tracker, "block_size", return_value=forced):
                    times.append(seconds(size))
            cells.append(" / ".join(f"{time * 1e6:,.0f}" for time in times))
        return name, *cells

    cases = [("1,024 features", 1024, 10, "rbf"), ("100 components", 50, 100, "rbf")]
    cases += [(name, 50, 10, name) for name in ("rbf", "laplacian", "poly", "linear", "cosine")]
    title = "µs a row of `partial_fit`: as chosen / row step / block step"
    print_table(title, ("case", "1 row a call", "64 rows a call"), (measure(*c) for c in cases))


def exact_fit(n_rows, peer):
    rows = turning_manifold(n_rows)
    ours = AdaptiveKernelPCA(window=n_rows, gamma=0.03)
    model, seconds = timed(refit, rows, 0.03) if peer else timed(ours.fit, rows)
    return model.eigenvalues_, seconds


def exact():
    (expected, peer_seconds), peer_peak = in_new_process(exact_fit, 20_000, True)
    (found, seconds), peak = in_new_process(exact_fit, 20_000, False)
    (_, long_seconds), long_peak = in_new_process(exact_fit, 100_000, False)
    error = f"{np.abs(found / expected - 1).max():.0e}"
    rows = [
        ("`KernelPCA`, ARPACK", "20,000", f"{peer_seconds:.1f}", f"{peer_peak:,.0f}", "1", ""),
        (
            "akpca",
            "20,000",
            f"{seconds:.1f}",
            f"{peak:.0f}",
            f"{peer_seconds / seconds:.1f}",
            error,
        ),
        ("akpca", "100,000", f"{long_seconds:.0f}", f"{long_peak:.0f}", "", ""),
    ]
    header = "method", "rows", "seconds", "peak MB", "times faster", "eigenvalue error"
    print_table("Exact `fit`", header, rows)


def endurance():
    def measure():
        rows = turning_manifold(200_000)  # five whole turns, so it can be repeated
        model = AdaptiveKernelPCA(window=2000).fit(rows[-2000:])
        for turn in range(1, 6):
            seconds = timed(model.track, rows)[1] / len(rows)
            held = [part for part in buffers_of(model) if isinstance(part, np.ndarray)]
            sizes = sum(array.nbytes for array in held), len(pickle.dumps(model))
            yield (
                f"{turn * len(rows):,}",
                micro(seconds),
                *(f"{size / 1e6:.2f}" for size in sizes),
                f"{own_deficit(model, rows):.0e}",
            )

    header = "rows so far", "a row", "MB in memory", "MB pickled", "deficit"
    print_table("A million rows at window 2,000", header, measure())


def threads():
    def measure(limit):
        with threadpool_limits(limit), ThreadPoolExecutor(2) as pool:
            model, rest = running(turning_manifold(60_000), 1000)

            def run(mapper):
                twins = [copy.deepcopy(model) for _ in range(2)]
                return timed(lambda: list(mapper(lambda twin: twin.track(rest), twins)))[1]

            serial, parallel = (min(run(mapper) for _ in range(3)) for mapper in (map, pool.map))
        return str(limit or "default"), f"{serial / parallel:.2f}"

    header = "BLAS threads", "times faster than one after the other"
    print_table("Two streams on two threads", header, map(measure, (1, None)))


def start():
    def seconds(*arguments, **environment):
        command = [sys.executable, "-m", "akpca", *arguments]
        options = {"input": b"1,2\n3,5\n4,4\n", "env": os.environ | environment, "check": True}
        return timed(lambda: subprocess.run(command, capture_output=True, **options))[1]

    with tempfile.TemporaryDirectory() as cache:
        first, second = (seconds("track", NUMBA_CACHE_DIR=cache) for _ in range(2))
    times = f"{seconds('--help'):.2f}", f"{second:.1f}", f"{first - second:.1f}"
    header = "`akpca --help`", "`akpca track`", "compilation, the first time"
    print_table("Seconds to start", header, [times])


SECTIONS = {
    f.__name__: f for f in (accuracy, speed, latency, paths, exact, endurance, threads, start)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    names = parser.parse_args().sections or list(SECTIONS)
    if set(names) - set(SECTIONS):
        parser.error(f"choose from {', '.join(SECTIONS)}")
    for name in names:
        if name == "accuracy" and not public_data.FOLDER.is_dir():
            print("\nAccuracy is left out: it needs the public data (see docs/data.md).")
        else:
            SECTIONS[name]()


if __name__ == "__main__":
    main()
