"""`error_estimate_` against the true deficit, on every public stream and on hostile ones.

python -m benchmarks.estimate
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from akpca import AdaptiveKernelPCA
from benchmarks import public_data
from benchmarks.measure import print_table
from tests.reference import true_deficit
from tests.streams import KINDS, hostile_case

WINDOWS = 200, 600  # one on each side of the size up to which the estimate is a dense solve
MOST_CHECKS, SEEDS = 60, 40


def real_deficit(model, seen):
    """As `true_deficit`, in double precision, which is enough here and much quicker."""
    rows = seen[-model.window :]
    gram = np.expm1(-model.gamma_ * cdist(rows, rows, "sqeuclidean"))
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    best = eigh(gram, eigvals_only=True)[-model.n_components :].sum() / len(rows)
    return abs(1 - model.transform(rows).var(axis=0).sum() / best) if best > 0 else 0.0


def checks(model, rows, truth):
    model.fit(rows[: model.window])
    stops = np.linspace(model.window, len(rows), MOST_CHECKS + 1).astype(int)
    for stop in np.unique(stops)[1:]:
        model.track(rows[model.n_samples_seen_ : stop])
        yield truth(model, rows[:stop]), model.error_estimate_


def main():
    found = defaultdict(list)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        for name, rows in public_data.every_stream():
            spread = rows[: len(rows) // 2].std(axis=0)
            rows = rows / np.where(spread > 1e-9, spread, 1.0)
            for window in {min(window, len(rows) // 2) for window in WINDOWS}:
                found[name] += checks(AdaptiveKernelPCA(window=window), rows, real_deficit)
        for kind in KINDS:
            for settings, rows in (hostile_case(kind, seed) for seed in range(SEEDS)):
                found[kind.__name__] += checks(AdaptiveKernelPCA(**settings), rows, true_deficit)

    table, lowest = [], 1.0
    for name, pairs in found.items():
        true, estimated = np.transpose(pairs)
        ratios = estimated[true > 1e-3] / true[true > 1e-3]
        span = f"{ratios.min():.2f} to {ratios.max():.2f}" if len(ratios) else ""
        table.append((name, f"{len(true):,}", f"{true.max():.0e}", str(len(ratios)), span))
        lowest = ratios.min(initial=lowest)
    header = "streams", "checks", "worst deficit", "above `tol`", "estimate / deficit there"
    print_table("The error estimate", header, table)
    sys.exit(int(lowest < 0.5))


if __name__ == "__main__":
    main()
