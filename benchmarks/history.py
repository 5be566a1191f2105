"""IncrementalKernelPCA on long histories: memory, speed, accuracy and Dask.

    python -m benchmarks.history [--quick]

Rows are drawn from a pool, so that exact kernel PCA of any number of them is a weighted kernel PCA
of the pool. Every process has one BLAS thread. The tables are printed as Markdown.
"""

import argparse
import logging
import math
import pickle

import numpy as np
from sklearn.decomposition import IncrementalPCA
from sklearn.kernel_approximation import Nystroem
from threadpoolctl import threadpool_limits

from akpca import IncrementalKernelPCA
from akpca.datasets import turning_manifold
from benchmarks.measure import in_new_process, print_table, timed
from tests.reference import NaiveKernelPCA

N_COMPONENTS, N_LANDMARKS, N_FEATURES = 10, 256, 50
REGIME_ROWS = 1500
POOL = np.vstack(
    [
        turning_manifold(REGIME_ROWS, N_FEATURES, rows_per_turn=math.inf, random_state=seed)
        for seed in (0, 1)
    ]
)
GAMMA = 0.022  # about 1 / the median squared distance


def picks(n_rows, *, changes, seed=0):
    """Places in the pool. If the stream changes, its second half is of the second regime."""
    places = np.random.default_rng(seed).integers(REGIME_ROWS, size=n_rows)
    places[n_rows // 2 :] += REGIME_ROWS * changes
    return places


def exact(places):
    counts = np.bincount(places)
    return NaiveKernelPCA(POOL[: len(counts)], N_COMPONENTS, weights=counts, gamma=GAMMA)


def estimator(n_landmarks=N_LANDMARKS):
    return IncrementalKernelPCA(N_COMPONENTS, n_landmarks, random_state=0, gamma=GAMMA)


def fit_peer(X, batch, n_landmarks=N_LANDMARKS):
    """Nystroem draws its landmarks from all the rows, which a stream would not allow."""
    features = Nystroem(gamma=GAMMA, n_components=n_landmarks, random_state=0).fit(X)
    pca = IncrementalPCA(N_COMPONENTS)
    for block in np.array_split(X, len(X) // batch):
        pca.partial_fit(features.transform(block))
    return lambda rows: pca.transform(features.transform(rows)), pca.explained_variance_


def fastest_batch():
    X = POOL[picks(20_000, changes=False)]
    return min((1000, 2500, 5000, 10_000), key=lambda batch: timed(fit_peer, X, batch)[1])


def accuracy(reference, transform, variances):
    deficit = reference.deficit(transform(reference.rows))
    return [f"{deficit:.4f}", f"{variances.sum() / reference.variances.sum() - 1:+.2%}"]


def stream_through(n_rows):
    """The seconds spent learning."""
    model, seconds, size = estimator(), 0.0, 10_000
    with threadpool_limits(1):
        for start in range(0, n_rows, size):
            places = picks(size, changes=False, seed=start) + REGIME_ROWS * (2 * start >= n_rows)
            seconds += timed(model.partial_fit, POOL[places])[1]
    return seconds


def memory(sizes):
    rows = []
    for n_rows in sizes:
        seconds, peak = in_new_process(stream_through, n_rows)
        rows.append(
            [f"{n_rows:,}", f"{seconds:.1f}", f"{1e6 * seconds / n_rows:.1f}", f"{peak:.0f}"]
        )
    header = ["rows", "seconds", "µs a row", "peak MB, whole process"]
    print_table("Time and memory, by `partial_fit` on two regimes", header, rows)


def against_peer(n_rows, batch):
    rows = []
    for stream, changes in (("one regime", False), ("second regime from halfway", True)):
        places = picks(n_rows, changes=changes)
        X, reference = POOL[places], exact(places)
        model, ours = timed(estimator().fit, X)
        peer, theirs = timed(fit_peer, X, batch)
        for name, seconds, result in (
            ("IncrementalKernelPCA", ours, (model.transform, model.explained_variance_)),
            ("Nystroem + IncrementalPCA", theirs, peer),
        ):
            speed = [f"{n_rows / seconds:,.0f}", f"{theirs / seconds:.1f}×"]
            rows.append([stream, name, *speed, *accuracy(reference, *result)])
    header = ["stream", "method", "rows a second", "speed", "deficit", "error of eigenvalue sum"]
    title = f"{n_rows:,} rows, against scikit-learn in its fastest batches ({batch:,} rows)"
    print_table(title, header, rows)


def by_landmarks(n_rows, counts, batch):
    places = picks(n_rows, changes=True)
    X, reference, rows = POOL[places], exact(places), []
    for count in counts:
        model = estimator(count).fit(X)
        ours = accuracy(reference, model.transform, model.explained_variance_)
        own = [f"{model.error_estimate_:.4f}", f"{model.missed_variance_:.3f}"]
        rows.append([str(count), *ours, *own, accuracy(reference, *fit_peer(X, batch, count))[0]])
    header = ["landmarks", "deficit", "error of eigenvalue sum", "`error_estimate_`"]
    header += ["`missed_variance_`", "deficit of Nystroem + IncrementalPCA"]
    print_table(f"By the number of landmarks, on {n_rows:,} rows of two regimes", header, rows)


def partition(number, n_partitions, n_rows):
    places = picks(n_rows, changes=False, seed=number)
    return places + REGIME_ROWS * (2 * number >= n_partitions)


def on_dask(n_partitions, n_rows):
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
            akpca.dask.fit(estimator(8), lazy_rows(100))  # the workers import the package
            model, seconds = timed(akpca.dask.fit, estimator(), lazy_rows(n_rows))
        times.append(seconds)
        result = accuracy(reference, model.transform, model.explained_variance_)
        rows.append([str(n_workers), f"{seconds:.1f}", f"{times[0] / seconds:.2f}×", *result])
    header = ["workers", "seconds", "speed", "deficit", "error of eigenvalue sum"]
    print_table(f"Dask, on {n_partitions} partitions of {n_rows:,} rows", header, rows)


def billion_rows(n_rows, n_workers=100):
    first, summary = timed(estimator().fit, POOL[partition(0, 2, n_rows)])
    size = len(pickle.dumps(first))
    _, merge = timed(first.merge, estimator().fit(POOL[partition(1, 2, n_rows)]))
    n_partitions = 10**9 // n_rows
    rounds, levels = math.ceil(n_partitions / n_workers), math.ceil(math.log2(n_workers))
    total = rounds * summary + (rounds - 1 + levels) * merge
    print_table(
        f"A billion rows on {n_workers} workers: an estimate, not a measurement",
        ["step", "working", "seconds"],
        [
            [f"summarise a partition of {n_rows:,} rows", "measured", f"{summary:.2f}"],
            [f"merge two summaries of {size / 1e6:.1f} MB", "measured", f"{merge:.3f}"],
            [
                f"summarise {n_partitions:,} partitions",
                f"{rounds} each × {summary:.2f}",
                f"{rounds * summary:.0f}",
            ],
            [
                "merge them",
                f"({rounds - 1} each + {levels} levels between workers) × {merge:.3f}",
                f"{total - rounds * summary:.0f}",
            ],
            ["**estimated total**", "without reading, network or scheduling", f"**{total:.0f}**"],
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="far fewer rows, in about a minute")
    quick = parser.parse_args().quick
    print(f"{N_LANDMARKS} landmarks, {N_COMPONENTS} components, {N_FEATURES} features, RBF kernel.")
    memory((20_000, 200_000) if quick else (100_000, 1_000_000, 10_000_000))
    with threadpool_limits(1):
        batch = fastest_batch()
        against_peer(50_000 if quick else 1_000_000, batch)
        by_landmarks(
            20_000 if quick else 50_000, (64, 256) if quick else (64, 128, 256, 512), batch
        )
        on_dask(*((4, 20_000) if quick else (8, 200_000)))
        billion_rows(50_000 if quick else 500_000)


if __name__ == "__main__":
    main()
