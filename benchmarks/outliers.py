"""KernelPCAOutlierDetector on tables with labelled outliers. The timing needs PyOD.

python -m benchmarks.outliers [--only TABLE ...]
"""

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from akpca import KernelPCAOutlierDetector
from benchmarks.measure import chosen, print_table, timed
from benchmarks.public_data import FOLDER

SEEDS, MOST_ROWS = (10, 11, 12), 6000
GAUSSIAN_SHAPES = (300, 5), (4000, 2), (4000, 10), (6000, 30), (30_000, 10)
DRAWS = {300: 10, 1000: 3, 4500: 1}  # for each number of training rows
METHODS = {
    "akpca": lambda known, rows, seed: (
        -KernelPCAOutlierDetector(random_state=seed).fit(known).score_samples(rows)
    ),
    "IsolationForest": lambda known, rows, seed: (
        -IsolationForest(random_state=seed).fit(known).score_samples(rows)
    ),
    "5th neighbour": lambda known, rows, _: (
        NearestNeighbors().fit(known).kneighbors(rows)[0][:, -1]
    ),
}


def halves(path, seed, *, clean):
    """The training rows, the other rows, and which of those are outliers."""
    with np.load(path) as file:
        order = np.random.default_rng(seed).permutation(len(file["y"]))[:MOST_ROWS]
        rows, is_outlier = file["X"][order].astype(float), file["y"][order] > 0
    half = len(rows) // 2
    training = rows[:half][~is_outlier[:half]] if clean else rows[:half]
    scaler = StandardScaler().fit(training)
    return scaler.transform(training), scaler.transform(rows[half:]), is_outlier[half:]


def accuracy():
    def mean_auc(path, method, clean):
        splits = ((*halves(path, seed, clean=clean), seed) for seed in SEEDS)
        return np.mean([roc_auc_score(y, method(known, X, seed)) for known, X, y, seed in splits])

    paths = sorted(FOLDER.glob("outliers/*.npz"))
    cases = [(method, clean) for clean in (True, False) for method in METHODS.values()]
    found = np.array([[mean_auc(path, *case) for case in cases] for path in paths])
    rows = [
        *zip((path.stem for path in paths), found, strict=True),
        ("**mean**", found.mean(axis=0)),
    ]
    header = ["set", *(f"{kind}: {name}" for kind in ("clean", "dirty") for name in METHODS)]
    print_table("ROC AUC", header, ([name, *(f"{x:.3f}" for x in row)] for name, row in rows))


def every_table():
    """The labelled tables whole, and tables of Gaussian noise."""
    for path in sorted(FOLDER.glob("outliers/*.npz")):
        with np.load(path) as file:
            yield path.stem, file["X"].astype(float)
    for shape in GAUSSIAN_SHAPES:
        yield "Gaussian, {:,} × {}".format(*shape), np.random.default_rng(0).normal(size=shape)


def overlaps(scores, others):
    """Of the strangest 10, 20, 1% and 5% of the rows by one score, the share that both have."""
    counts = 10, 20, len(scores) // 100, len(scores) // 20
    first, second = (np.argsort(-each, kind="stable") for each in (scores, others))
    return [len(np.intersect1d(first[:count], second[:count])) / count for count in counts]


def overlap():
    def cells(rows):
        scores, shuffled = (
            METHODS["akpca"](rows, rows, 0),
            np.random.default_rng(1).permutation(rows),
        )
        for known in rows, shuffled:
            found = overlaps(scores, METHODS["akpca"](known, rows, 1))
            yield " / ".join(f"{share:.2f}" for share in found)

    table = ([name, f"{len(rows):,}", *cells(rows)] for name, rows in every_table())
    header = ["set", "rows", "another seed", "and the rows in another order"]
    print_table("Overlap of the top 10 / 20 / 1% / 5%", header, table)


def flagged_shares(rows, n_known, seed):
    """The shares of the training rows and of up to 3,000 others that are flagged, at 5%."""
    rows = np.random.default_rng(seed).permutation(rows)
    known, new = rows[:n_known], rows[n_known : n_known + 3000]
    detector = KernelPCAOutlierDetector(0.05).fit(known)
    return [np.mean(detector.predict(each) == -1) for each in (known, new)]


def flagged():
    def cell(rows, n_known, n_draws):
        if len(rows) < n_known + 300:
            return ""
        found = 100 * np.array([flagged_shares(rows, n_known, seed) for seed in range(n_draws)])
        (own, new), least, most = found.mean(axis=0), found[:, 1].min(), found[:, 1].max()
        return f"{own:.1f} / {new:.1f} ({least:.1f} to {most:.1f})"

    table = ([name, *(cell(rows, *case) for case in DRAWS.items())] for name, rows in every_table())
    header = ["set", *(f"{n_known:,} training rows" for n_known in DRAWS)]
    print_table("Percent flagged at a nominal 5: training rows / new rows (range)", header, table)


def speed():
    from pyod.models.kpca import KPCA

    with np.load(FOLDER / "outliers/satellite.npz") as file:
        rows, is_outlier = StandardScaler().fit_transform(file["X"][:6000]), file["y"][:6000]
    ours, seconds = timed(lambda: METHODS["akpca"](rows, rows, 0))
    theirs, peer_seconds = timed(lambda: KPCA().fit(rows).decision_scores_)
    results = [("akpca", seconds, ours), ("PyOD's `KPCA`", peer_seconds, theirs)]
    table = (
        [name, f"{time:.1f}", f"{roc_auc_score(is_outlier, scores):.3f}"]
        for name, time, scores in results
    )
    print_table("Fitting and scoring 6,000 × 36", ["method", "seconds", "ROC AUC"], table)


def main():
    tables = {"accuracy": accuracy, "overlap": overlap, "flagged": flagged, "speed": speed}
    for name in chosen(tables, __doc__):
        tables[name]()


if __name__ == "__main__":
    main()
