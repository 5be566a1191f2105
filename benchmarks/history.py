"""IncrementalKernelPCA on long histories: speed at equal captured variance, memory, and Dask.

python -m benchmarks.history [--only TABLE ...]
"""

import logging
import math
from bisect import bisect_left
from functools import cache

import numpy as np
from scipy.linalg import eigh
from sklearn.kernel_approximation import Nystroem

from akpca import IncrementalKernelPCA, KernelPCA
from akpca._core.kernels import KernelRecipe
from akpca.datasets import turning_manifold
from benchmarks import public_data
from benchmarks.measure import chosen, in_new_process, print_table, timed
from tests.reference import NaiveKernelPCA

N_COMPONENTS, N_FEATURES, N_ROWS = 10, 50, 200_000
PEER_LANDMARKS = (128, 192, *range(256, 512, 32), 512, 576, 640, 768)
SHORT_ROWS = 15_000  # up to this, a time is the least of three turns
GAMMA = 0.022  # about 1 / the median squared distance of the simulated rows
REGIME_ROWS = 1500
POOL = np.vstack(
    [
        turning_manifold(REGIME_ROWS, N_FEATURES, rows_per_turn=math.inf, random_state=seed)
        for seed in (0, 1)
    ]
)


def estimator(n_landmarks=256, gamma=GAMMA):
    return IncrementalKernelPCA(N_COMPONENTS, n_landmarks, random_state=0, gamma=gamma)


def run_peer(X, gamma, count):
    """Nystroem's features a block at a time, a running covariance, and its leading eigenpairs.

    It draws its landmarks from all the rows, even where we are given them as a stream.
    """
    features = Nystroem(gamma=gamma, n_components=count, random_state=0).fit(X)
    sums, products = np.zeros(count), np.zeros((count, count))
    for block in np.array_split(X, len(X) // 2000):
        mapped = features.transform(block)
        sums += mapped.sum(axis=0)
        products += mapped.T @ mapped
    covariance = (products - np.outer(sums, sums) / len(X)) / len(X)
    return eigh(covariance, subset_by_index=(count - N_COMPONENTS, count - 1))[0].sum()


def run_ours(X, gamma, method):
    """The components are computed when they are first read, so that is timed too."""
    model = getattr(estimator(gamma=gamma), method)(X)
    return model, model.explained_variance_.sum()


def histories():
    """Short and narrow ones first. The plant is stretched by repeating rows, in their order."""

    def scaled(rows):
        return public_data.standardised(rows, len(rows))

    yield "Gaussian noise", np.random.default_rng(0).normal(size=(10_000, 8))
    yield "turning manifold", turning_manifold(10_000, 8)
    yield "turning manifold", turning_manifold(19_000, 10)
    if public_data.FOLDER.is_dir():
        yield "weather", scaled(public_data.weather())
        yield "pump", scaled(public_data.pump("valve1", "valve2", "other"))
        plant = scaled(public_data.plant_runs(range(22)))
        yield "Tennessee Eastman", plant
        places = np.sort(np.random.default_rng(0).integers(len(plant), size=N_ROWS))
        yield "Tennessee Eastman, stretched", plant[places]
        servers = public_data.servers("train", "test")
        yield "four servers", np.vstack([servers[name] for name in servers if "machine" in name])
    yield "turning manifold", turning_manifold(N_ROWS)


def speed():
    def against_peer(name, X):
        gamma = KernelRecipe().resolve(X).gamma

        @cache
        def measure(run, setting):
            turns = [timed(run, X, gamma, setting) for _ in range(3 if len(X) < SHORT_ROWS else 1)]
            return turns[0][0], min(seconds for _, seconds in turns)

        for method in "fit", "partial_fit":
            (model, stated), seconds = measure(run_ours, method)
            held = model.transform(X).var(axis=0).sum()
            # With one seed, more landmarks include the fewer, so the peer's variance only rises.
            count = PEER_LANDMARKS[-1]
            over = "over " * int(measure(run_peer, count)[0] < held)
            if not over:
                place = bisect_left(PEER_LANDMARKS, held, key=lambda n: measure(run_peer, n)[0])
                count = PEER_LANDMARKS[place]
            yield (
                name,
                f"{len(X):,} × {X.shape[1]}",
                f"`{method}`",
                f"{seconds:.2f}",
                f"{held:.5f}",
                f"{stated / held - 1:+.2%}",
                f"{over}{count:,}",
                f"{over}{measure(run_peer, count)[1] / seconds:.1f}",
            )

    header = ["history", "size", "method", "seconds", "variance held", "error of that stated"]
    header += ["landmarks that the peer needs", "times faster"]
    rows = (row for history in histories() for row in against_peer(*history))
    print_table("At equal captured variance", header, rows)


def stream_through(n_rows):
    """The seconds spent learning. No row comes twice, and the process changes half way."""
    model, seconds, size = estimator(), 0.0, 10_000
    for start in range(0, n_rows, size):
        places = picks(size, seed=start) + REGIME_ROWS * (2 * start >= n_rows)
        noise = np.random.default_rng(start).normal(scale=0.05, size=(size, N_FEATURES))
        seconds += timed(model.partial_fit, POOL[places] + noise)[1]
    return seconds


def memory():
    def measure(n_rows):
        seconds, peak = in_new_process(stream_through, n_rows)
        return f"{n_rows:,}", f"{seconds:.0f}", f"{peak:.0f}"

    header = ["distinct rows", "seconds", "peak MB of the process"]
    print_table("By `partial_fit`", header, map(measure, (100_000, 1_000_000, 3_000_000)))


def picks(n_rows, seed):
    """Places in the pool's first regime."""
    return np.random.default_rng(seed).integers(REGIME_ROWS, size=n_rows)


def exact(places):
    """Rows from a pool have an exact answer, however many they are."""
    counts = np.bincount(places)
    return NaiveKernelPCA(POOL[: len(counts)], N_COMPONENTS, weights=counts, gamma=GAMMA)


def accuracy(reference, transform, variances):
    deficit = reference.deficit(transform(reference.rows))
    return [f"{deficit:.4f}", f"{variances.sum() / reference.variances.sum() - 1:+.2%}"]


def partition(number, n_partitions, n_rows):
    places = picks(n_rows, seed=number)
    return places + REGIME_ROWS * (2 * number >= n_partitions)


def on_dask(n_partitions=8, n_rows=N_ROWS):
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    import akpca.dask

    def lazy_rows(size):
        places = (dask.delayed(partition)(i, n_partitions, size) for i in range(n_partitions))
        blocks = [dask.delayed(np.take)(pool, part, axis=0) for part in places]
        return da.concatenate([da.from_delayed(b, (size, N_FEATURES), float) for b in blocks])

    pool = dask.delayed(POOL)
    reference = exact(np.hstack([partition(i, n_partitions, n_rows) for i in range(n_partitions)]))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["silence_logs"] = logging.CRITICAL  # workers complain as their cluster closes
    rows, times = [], []
    for n_workers in (1, 2):
        with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster):
            akpca.dask.fit(estimator(16), lazy_rows(100))  # the workers import the package
            model, seconds = timed(akpca.dask.fit, estimator(), lazy_rows(n_rows))
        times.append(seconds)
        result = accuracy(reference, model.transform, model.explained_variance_)
        rows.append([str(n_workers), f"{seconds:.1f}", f"{times[0] / seconds:.2f}×", *result])
    header = ["workers", "seconds", "speed", "deficit", "error of eigenvalue sum"]
    print_table(f"Dask, on {n_partitions} partitions of {n_rows:,} rows", header, rows)


def estimate():
    """`error_estimate_` against the deficit from an exact fit, with few and many landmarks."""
    random = np.random.default_rng(0)
    tables = {
        "USPS": public_data.usps()[0],
        "COIL-20": public_data.coil20(),
        "abalone": public_data.abalone(),
        "weather": public_data.standardised(public_data.weather()[:8000], 8000),
        "Tennessee Eastman": public_data.standardised(public_data.plant_runs(range(1, 8)), 160),
        **{
            f"noise, {width} columns": random.normal(size=(4000, width)) for width in (10, 100, 500)
        },
    }
    rows = []
    for name, X in tables.items():
        exact = KernelPCA(N_COMPONENTS, kernel="rbf", gamma="median", tol=1e-3).fit(X)
        cells = [name]
        for n_landmarks in 32, 256:
            model = estimator(n_landmarks, exact.gamma_).fit(X)
            deficit = 1 - model.transform(X).var(axis=0).sum() / exact.explained_variance_.sum()
            cells += f"{deficit:.2g}", f"{model.error_estimate_:.2g}"
        rows.append(cells)
    header = ["rows", "32 landmarks: deficit", "estimate", "256 landmarks: deficit", "estimate"]
    print_table("The error estimate", header, rows)


def main():
    tables = {"speed": speed, "memory": memory, "dask": on_dask, "estimate": estimate}
    for name in chosen(tables, __doc__):
        tables[name]()


if __name__ == "__main__":
    main()
