"""AdaptiveKernelPCA: accuracy, speed, latency and memory, with its peers in the same run.

python -m benchmarks.window [SECTION ...]
"""

import argparse
import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import psutil
from scipy.linalg import subspace_angles
from threadpoolctl import threadpool_limits

from akpca import AdaptiveKernelPCA
from akpca._core.window import tracker
from akpca.datasets import turning_manifold
from akpca.river import KernelPCATransformer
from benchmarks import public_data
from benchmarks.measure import print_table, timed
from benchmarks.window_peers import CachedGram, deficit, quickest_refit, refit

FILLING = 32  # rows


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


def long_streams():
    """6,000 rows of each real stream. The servers come scaled, and the others are standardised."""
    raw = {
        "weather": public_data.weather(),
        "Tennessee Eastman, runs 0 to 6": public_data.plant_runs(range(7)),
        "the same, runs 10 to 16": public_data.plant_runs(range(10, 17)),
        "SKAB": public_data.pump("valve1"),
    }
    streams = {name: public_data.standardised(rows, 1000) for name, rows in raw.items()}
    servers = public_data.servers("train", "test")
    streams |= {f"server {name}": rows[-6000:] for name, rows in servers.items()}
    return {name: rows[:6000] for name, rows in streams.items()}


def seconds_a_row(model, rows, n_runs):
    """The median over copies of the model. A copy has no cache until its first rows fill it."""

    def run():
        twin = copy.deepcopy(model)
        twin.track(rows[:FILLING])
        return timed(twin.track, rows[FILLING:])[1] / len(rows[FILLING:])

    return np.median([run() for _ in range(n_runs)])


def race(name, rows, window):
    """A row of the table, and how many times faster than the refit."""
    model, rest = running(rows, window)
    peer = quickest_refit(rows[-window:], model.gamma_)
    seconds = seconds_a_row(model, rest, 5)
    linear = seconds_a_row(copy.deepcopy(model).set_params(cache_size=0), rest, 3)
    deficits, stop = [], 2 * window
    for block in np.array_split(rest, 20_000 // window):
        model.track(block)
        stop += len(block)
        deficits.append(own_deficit(model, rows[:stop]))
    rival, n_rival = CachedGram(rows[:window], model.gamma_), 100
    rival_seconds = timed(rival.learn, rows[window : window + n_rival])[1] / n_rival
    cells = name, micro(seconds), f"{np.mean(deficits):.0e}", f"{peer * 1e3:,.0f} ms"
    cells += f"{peer / seconds:,.0f}", f"{peer / linear:,.0f}", f"{rival_seconds / seconds:.0f}"
    cells += (f"{deficit(rival.variance_held, rival.rows, model.gamma_):.0e}",)
    return cells, (peer / seconds, peer / linear)


RACE_HEADER = ["stream", "a row", "mean deficit", "refit", "times faster"]
RACE_HEADER += ["with no cache", "than the cached Gram", "its deficit"]


def speed():
    rows, ratios = zip(*(race(*stream, 1000) for stream in long_streams().items()), strict=True)
    print_table("`track(step=1)` on real streams, at window 1,000", RACE_HEADER, rows)
    for name, own in zip(("With the cache", "Without"), np.transpose(ratios), strict=True):
        print(f"\n{name}: geometric mean {np.exp(np.log(own).mean()):,.0f}, worst {min(own):,.0f}.")


def simulated():
    cases = [
        ("turning manifold", turning_manifold(12_000), 1000),
        ("the same, window 4,000", turning_manifold(20_000), 4000),
        ("white noise", np.random.default_rng(0).normal(size=(4000, 50)), 1000),
        (
            "a circle, with no noise",
            np.exp(2j * np.pi * np.arange(4000) / 1000).view(float).reshape(-1, 2),
            1000,
        ),
    ]
    print_table("The same on simulated streams", RACE_HEADER, (race(*case)[0] for case in cases))


def latency():
    def times_of_calls(model, method, samples):
        """Every run does the same work for a row, so the median leaves out the machine's pauses."""
        calls = (getattr(copy.deepcopy(model), method) for _ in range(5))
        times = [[timed(call, sample)[1] for sample in samples] for call in calls]
        return np.median(times, axis=0)[FILLING:]

    def measure(name, rows):
        model, rest = running(rows, 1000)
        samples = [dict(enumerate(row)) for row in rows.tolist()]
        in_river = KernelPCATransformer(gamma=model.gamma_)
        for sample in samples[:2000]:
            in_river.learn_one(sample)
        tracking = times_of_calls(model, "track", rest[:, None])
        learning = times_of_calls(model, "partial_fit", rest[:, None])
        river = times_of_calls(in_river, "learn_one", samples[2000:])
        in_block = seconds_a_row(model, rest, 5)
        median, high, worst = np.percentile(tracking, [50, 99, 100])
        ratios = (f"{times.mean() / in_block:.2f}" for times in (tracking, learning, river))
        return name, *map(micro, (median, high, worst)), f"{worst / median:.0f}", *ratios

    header = "stream", "median", "99th percentile", "worst", "worst / median"
    header += "`track` / in a block", "`partial_fit`", "`learn_one`"
    streams = long_streams()
    names = "weather", "Tennessee Eastman, runs 0 to 6", "SKAB", "server machine-1-7"
    rows = (measure(name, streams[name]) for name in names)
    print_table("One row a call, at window 1,000", header, rows)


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


def endurance():
    def measure():
        size, process = 200_000, psutil.Process()
        model = AdaptiveKernelPCA(window=2000).fit(turning_manifold(2000))
        for part in range(1, 6):
            rows = turning_manifold(size, random_state=part)
            seconds = timed(model.track, rows)[1] / size
            found = own_deficit(model, rows)
            del rows
            sizes = process.memory_info().rss, len(pickle.dumps(model))
            yield (
                f"{part * size:,}",
                micro(seconds),
                *(f"{n / 1e6:.1f}" for n in sizes),
                f"{found:.0e}",
            )

    header = "rows so far", "a row", "MB of the process", "MB pickled", "deficit"
    print_table("A million distinct rows at window 2,000", header, measure())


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


SECTIONS = {f.__name__: f for f in (speed, simulated, accuracy, latency, paths, endurance, threads)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    names = parser.parse_args().sections or list(SECTIONS)
    if set(names) - set(SECTIONS):
        parser.error(f"choose from {', '.join(SECTIONS)}")
    for name in names:
        if name in ("speed", "accuracy", "latency") and not public_data.FOLDER.is_dir():
            print(f"\n`{name}` is left out: it needs the public data (see docs/data.md).")
        else:
            SECTIONS[name]()


if __name__ == "__main__":
    main()
