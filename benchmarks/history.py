"""IncrementalKernelPCA on long histories: speed at equal captured variance, memory, and Dask.

python -m benchmarks.history [--only TABLE ...]
"""

import logging
import math

import numpy as np
from sklearn.kernel_approximation import Nystroem

from akpca import IncrementalKernelPCA
from akpca.datasets import turning_manifold
from benchmarks import public_data
from benchmarks.measure import chosen, in_new_process, print_table, timed
from tests.reference import NaiveKernelPCA

N_COMPONENTS, N_FEATURES, N_ROWS = 10, 50, 200_000
PEER_LANDMARKS = (64, 96, 128, 192, 256, 320, 384, 448, 512, 640, 768, 1024, 1280, 1536)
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


def peer_variance(X, gamma, n_landmarks):
    """Nystroem with landmarks from all the rows, a running covariance, and one `eigh`."""
    features = Nystroem(gamma=gamma, n_components=n_landmarks, random_state=0).fit(X)
    sums, products = np.zeros(n_landmarks), np.zeros((n_landmarks, n_landmarks))
    for block in np.array_split(X, len(X) // 2000):
        mapped = features.transform(block)
        sums += mapped.sum(axis=0)
        products += mapped.T @ mapped
    covariance = (products - np.outer(sums, sums) / len(X)) / len(X)
    return np.linalg.eigh(covariance)[0][-N_COMPONENTS:].sum()


def histories():
    """The short ones are stretched to 200,000 rows by repeating rows, in their order."""

    def stretched(rows):
        places = np.sort(np.random.default_rng(0).integers(len(rows), size=N_ROWS))
        return public_data.standardised(rows, len(rows))[places]

    if public_data.FOLDER.is_dir():
        servers = public_data.servers("train", "test")
        yield (
            "four servers",
            np.vstack([rows for name, rows in servers.items() if "machine" in name]),
        )
        yield "weather", stretched(public_data.weather())
        yield "Tennessee Eastman", stretched(public_data.plant_runs(range(22)))
    yield "turning manifold", turning_manifold(N_ROWS)


def speed():
    def against_peer(name, X):
        gamma, peers = estimator(gamma="median").fit(X).gamma_, {}
        for method in "fit", "partial_fit":
            model, seconds = timed(getattr(estimator(gamma=gamma), method), X)
            held = model.transform(X).var(axis=0).sum()
            for count in PEER_LANDMARKS:
                if count not in peers:
                    peers[count] = timed(peer_variance, X, gamma, count)
                if peers[count][0] >= held:
                    break
            landmarks = f"{count:,}" if peers[count][0] >= held else f"over {count:,}"
            error = f"{model.explained_variance_.sum() / held - 1:+.2%}"
            times = f"{seconds:.1f}", f"{held:.5f}", error, landmarks
            yield name, f"`{method}`", *times, f"{peers[count][1] / seconds:.1f}"

    header = ["history", "method", "seconds", "variance held", "error of that stated"]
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
    print_table("By `partial_fit`", header, map(measure, (100_000, 1_000_000, 10_000_000)))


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


def main():
    tables = {"speed": speed, "memory": memory, "dask": on_dask}
    for name in chosen(tables, __doc__):
        tables[name]()


if __name__ == "__main__":
    main()
