"""What a row's nearest neighbours say about it."""

from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Floats, Indices, spans, tile_rows
from akpca._base.threads import map_on_threads
from akpca._core.rows import Rows, column_medians, inner, is_sparse, squared_lengths, subtract

NEIGHBOURS = 10
_SHARED_CELLS = 500_000  # a smaller search is too short to gain from threads
_RESOLUTION = 1e-12  # a squared distance below this share of a squared length may be rounding
_COPY_HALVINGS = 9  # of ten neighbours, after which one is left by chance for 2% of the rows
_COPY_GAP = 0.25  # of the distance to those neighbours. A row that is farther is never a copy.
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


class Surroundings(NamedTuple):
    """Of each row of a table, among the other rows."""

    gaps: Floats  # the distance to its nearest neighbour
    reaches: Floats  # the distance to the farthest of its neighbours
    farthest: Indices  # which row that is
    originals: Indices  # the first row of which it is a copy, or nearly: most often itself


def surroundings(rows: Rows, count: int, most_copies: int) -> Surroundings:
    """For `count` neighbours, of more rows than that.

    If more than `most_copies` rows are alike, each is its own original.
    """
    n_rows = rows.shape[0]
    centred = subtract(rows, column_medians(rows))
    lengths = squared_lengths(centred)
    squares, farthest = np.empty((2, n_rows)), np.empty(n_rows, np.intp)
    originals, n_near = np.arange(n_rows), min(most_copies, count)
    n_wide = min(2 * n_near, n_rows - 1)
    n_sorted = max(count, n_wide)

    def search(span: slice) -> None:
        found = lengths - 2 * inner(centred[span], centred) + lengths[span, None]
        found[found <= _RESOLUTION * lengths[span, None]] = 0
        closest = np.partition(found, n_sorted, axis=1)[:, : n_sorted + 1]
        closest.sort(axis=1)  # the row itself comes first
        squares[:, span] = closest[:, [min(1, count), count]].T
        farthest[span] = (found == closest[:, [count]]).argmax(axis=1)
        is_copy = found < _copy_limits(closest[:, [n_near]], closest[:, [n_wide]])
        originals[span] = np.where(is_copy.any(axis=1), is_copy.argmax(axis=1), originals[span])

    run = map_on_threads if n_rows**2 > _SHARED_CELLS else map
    list(run(search, list(spans(n_rows, tile_rows(n_rows)))))
    gaps, reaches = np.sqrt(squares)
    return Surroundings(gaps, reaches, farthest, originals)


def _copy_limits(near: Floats, wide: Floats) -> Floats:
    """The squared distance within which another row is hardly there by chance.

    `near` holds a few neighbours, and `wide` twice as many. So each time that a distance shrinks
    by their ratio, half as many rows are left within it, whatever the number of dimensions.
    """
    ratios = np.divide(near, wide, out=np.zeros_like(near), where=wide > 0)
    return near * np.minimum(ratios**_COPY_HALVINGS, _COPY_GAP**2)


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
