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
    tables = {"accuracy": accuracy, "speed": speed}
    for name in chosen(tables, __doc__):
        tables[name]()


if __name__ == "__main__":
    main()
