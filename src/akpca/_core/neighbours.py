"""What a row's nearest neighbours say about it."""

import numpy as np

from akpca._base.arrays import Floats, Indices, spans, tile_rows
from akpca._base.threads import map_on_threads
from akpca._core.rows import Rows, column_medians, inner, is_sparse, squared_lengths, subtract

NEIGHBOURS = 10
_SHARED_CELLS = 500_000  # a smaller search is too short to gain from threads
_REPAIRS = 3  # how many faulty columns of a row are corrected


def nearest(rows: Rows, known: Rows, count: int = NEIGHBOURS) -> Indices:
    """For each of `rows`, the indices of its nearest `known` rows, in no order."""
    n_known, centre = known.shape[0], column_medians(known[:: max(known.shape[0] // 64, 1)])
    known, found = subtract(known, centre), np.empty((rows.shape[0], min(count, n_known)), np.intp)
    halves = squared_lengths(known) / 2

    def search(span: slice) -> None:
        remoteness = halves - inner(subtract(rows[span], centre), known)
        if count == 1:
            found[span, 0] = remoteness.argmin(axis=1)
        else:
            found[span] = np.argpartition(remoteness, found.shape[1] - 1, axis=1)[:, :count]

    run = map_on_threads if len(found) * n_known > _SHARED_CELLS else map
    list(run(search, list(spans(len(found), tile_rows(n_known)))))
    return found


def means_of(known: Rows, neighbours: Indices) -> Rows:
    """The mean of each row's neighbours. The result is sparse if the `known` rows are."""
    from scipy.sparse import csr_array

    n_rows, count = neighbours.shape
    entries = np.full(neighbours.size, 1 / count), neighbours.ravel(), count * np.arange(n_rows + 1)
    return csr_array(entries, (n_rows, known.shape[0])) @ known


def recovered_share(rows: Rows, scores: Floats, known: Rows, known_scores: Floats) -> float:
    """The R² of the rows against the means of the `known` ones that are nearest in the scores.

    It is measured in the rows' own units and ignores the scores' scale, so kernels can be compared.
    """
    centre = column_medians(known)
    known = subtract(known, centre)
    mean, missed, total = known.mean(axis=0), 0.0, 0.0
    for span in spans(len(scores), 1024 if is_sparse(rows) else tile_rows(rows.shape[1])):
        own = subtract(rows[span], centre)
        missed += squared_lengths(own - means_of(known, nearest(scores[span], known_scores))).sum()
        total += (squared_lengths(own) - 2 * (own @ mean) + mean @ mean).sum()
    return float(1 - missed / total) if total > 0 else 0.0


def expected_values(points: Floats, normal: Floats) -> Floats:
    """The mean of the `normal` points that are nearest to each point.

    A wild value would decide which are nearest, so the worst columns are first corrected in turn.
    """
    trial, is_free = points.copy(), np.zeros(points.shape, bool)
    for _ in range(min(_REPAIRS, points.shape[1] // 2)):
        expected = means_of(normal, nearest(trial, normal))
        worst = np.where(is_free, -1, np.abs(points - expected)).argmax(axis=1)
        is_free[np.arange(len(points)), worst] = True
        trial = np.where(is_free, expected, points)
    return means_of(normal, nearest(trial, normal))
