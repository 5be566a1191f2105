"""An outlier detector of format 2 kept a summary of all its rows, and a weighted sample of them.

The summary becomes a fit in which every row is learned, so the detector scores and flags as it did.
If rows were waiting to be learned, there is no fit yet. The constants are those of format 2.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from akpca._persistence.migrations.format_2_threshold import SHRINKAGE, find_threshold
from akpca._persistence.migrations.trees import Tree

_SAMPLE_ROWS, _MOST_COMPONENTS = 4096, 2000


def detector_from_format_2(old: Tree, contamination: float) -> Tree:
    tracker = old["tracker"]
    plan, summary, waiting = tracker["plan"], tracker["summary"], tracker["waiting"]
    parts = [summary["sample"], *waiting]
    n_seen = summary["n_rows"] + sum(len(part["weights"]) for part in waiting)
    size = max(_SAMPLE_ROWS, 2 * plan["n_landmarks"])
    places = _draw_evenly(np.concatenate([part["weights"] for part in parts]), n_seen / size)
    sample = {
        "rows": _take([part["rows"] for part in parts], places),
        "size": size if n_seen < size else len(places),
        "n_seen": n_seen,
    }
    span = summary["span"]
    learned = {"sample": sample, "kernel": span["kernel"], "contamination": contamination}
    if waiting:
        return learned | {"fit": None, "threshold": None}
    fit = _fit(summary, old["wanted"], plan["n_landmarks"] // 2, len(places))
    rows, landmarks = (
        _as_sparse(each) if isinstance(each, dict) else each
        for each in (summary["sample"]["rows"], span["landmarks"])
    )
    threshold = find_threshold(summary, rows, landmarks, fit["count"], contamination)
    return learned | {"fit": fit, "threshold": threshold}


def _draw_evenly(weights: np.ndarray, mean_weight: float) -> np.ndarray:
    """Rows that each stand for the same weight. Only one that stood for its copies comes twice."""
    step = 1.0 if mean_weight <= 1 else min(weights.max(), 2 * mean_weight)
    ends = np.cumsum(weights)
    return np.searchsorted(ends, np.arange(step / 2, ends[-1], step))


def _take(parts: list[Any], places: np.ndarray) -> Tree | np.ndarray:
    if not isinstance(parts[0], dict):
        return np.concatenate(parts)[places]
    rows = vstack([_as_sparse(part) for part in parts], "csr")[places]
    columns, starts = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return parts[0] | {"values": rows.data, "columns": columns, "starts": starts}


def _as_sparse(rows: Tree) -> csr_array:
    columns, starts = rows["columns"].astype(np.int64), rows["starts"].astype(np.int64)
    result = csr_array((rows["values"], columns, starts), (len(starts) - 1, rows["n_features"]))
    result.check_format(full_check=True)
    return result


def _fit(summary: Tree, wanted: float, most: int, n_rows: int) -> Tree:
    moments = summary["moments"]
    total = max(float(np.trace(moments["covariance"])), 0.0) + moments["missed"]
    variances = np.linalg.eigvalsh(moments["covariance"])[::-1]
    n_short = int(np.count_nonzero(np.cumsum(variances) < wanted * total))
    return {
        "span": summary["span"],
        "moments": moments,
        "is_learned": np.ones(n_rows, dtype=bool),
        "originals": np.arange(n_rows, dtype=np.int64),
        "count": int(wanted) or max(min(n_short + 1, len(variances), most, _MOST_COMPONENTS), 1),
        "ridge": SHRINKAGE * total / summary["n_rows"] or 1.0,
    }
