"""Which rows to try as landmarks, and which landmarks to drop."""

import numpy as np

from akpca._base.arrays import Floats, Indices, quantile_rows, spans
from akpca._base.threads import map_on_threads
from akpca._core.kernels import Kernel
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.span import Span, pivoted_cholesky
from akpca._core.neighbours import NEIGHBOURS, means_of, nearest
from akpca._core.rows import Rows, doubles, subtract, to_host

_SCANNED_ROWS = 1024
# Each pass over all rows takes a batch of landmarks from a pool of the farthest, so many times as
# large. A row that the batch has brought this much nearer must wait for the next pass.
_COVERING_PASSES, _SMALLEST_BATCH, _COVERING_POOL, _COVERED = 8, 16, 8, 1e-4
ROWS_PER_CENTRE = 32
_LLOYD_STRIDES = 4, 4, 4, 2, 1  # the first steps of k-means are rough, and need not see every row
_POOL_ROWS = 3  # for each seed that is chosen among them


def central_row(kernel: Kernel, rows: Rows, sample: Sample) -> Rows:
    """The one of `rows` nearest the sample's median. As the origin, it keeps the most digits."""
    median = kernel.reanchor(sample.rows, sample.weights).anchor
    return rows[[abs(subtract(kernel.rescale(rows), median)).sum(axis=1).argmin()]]


def cover(
    kernel: Kernel, rows: Rows, allowed: Indices, chosen: Indices, count: int
) -> tuple[Span, Indices]:
    """Add `allowed` rows to the `chosen`, each the farthest from their span, up to `count` in all.

    With none chosen, the first allowed row is the origin. Returns the span and the rows' places.
    """
    chosen = chosen if len(chosen) else allowed[:1]
    batch = max(count // _COVERING_PASSES, _SMALLEST_BATCH)
    while True:
        span, others = Span.through(kernel, rows[chosen]), allowed[~np.isin(allowed, chosen)]
        if len(chosen) >= count or not len(others):
            return span, chosen
        if len(chosen) + len(others) <= count:
            chosen = np.append(chosen, others)
            continue
        coordinates, residuals = span.locate(rows[others])
        pool = np.argsort(-residuals, kind="stable")[: _COVERING_POOL * batch]
        gram = span.residual_gram(rows[others[pool]], coordinates[pool])
        order, _ = pivoted_cholesky(gram, residuals.max() * _COVERED)
        if not residuals.any() or not len(order):
            return span, chosen
        chosen = np.append(chosen, others[pool[order[: min(batch, count - len(chosen))]]])


def candidates(span: Span, block: Sample, count: int, random: np.random.Generator) -> Rows:
    """Up to `count` rows that lie far from the span and from each other.

    After the randomly pivoted Cholesky of Chen, Epperly, Tropp and Webber. A random factor on each
    row takes the place of a draw at each step, which leaves the loop to LAPACK.
    """
    luck = random.exponential(size=len(block))
    coordinates, residuals = span.locate(block.rows)
    outside = np.flatnonzero(residuals)
    if len(outside) <= count:
        return block.rows[outside]
    factors = np.sqrt(block.shares / luck)[outside]
    gram = span.residual_gram(block.rows[outside], coordinates[outside])
    order, _ = pivoted_cholesky(gram * factors * factors[:, None], 0.0)
    return block.rows[outside[order[:count]]]


def losses(span: Span, block: Sample, missed: float) -> Floats:
    """Each row's weight times its squared distance from the span, good to far below `missed`."""
    single = span.allows_single(missed)

    def measure(tile: slice) -> Floats:
        return (
            to_host(span.locate(doubles(block[tile].rows), single=single)[1]) * block.weights[tile]
        )

    return np.concatenate(list(map_on_threads(measure, list(spans(len(block), _SCANNED_ROWS)))))


def centres(
    span: Span, block: Sample, chances: Floats, count: int, random: np.random.Generator
) -> Rows:
    """Up to `count` candidates from many rows, moved by a few steps of k-means.

    They are chosen from a pool, which is drawn by the `chances` and weighted to stand for all rows.
    Fewer than `count` span the whole pool as they are, so those are not moved.
    """
    size = _POOL_ROWS * count
    places, repeats = np.unique(quantile_rows(chances, random.random(size)), return_counts=True)
    pool = Sample(doubles(block[places].rows), block.weights[places] / chances[places] * repeats)
    seeds = candidates(span, pool, count, random)
    if seeds.shape[0] < count:
        return seeds
    return move_to_means(span.kernel, seeds, block.draw(ROWS_PER_CENTRE * count, random))


def move_to_means(kernel: Kernel, seeds: Rows, block: Sample) -> Rows:
    """Take a few steps of k-means. A seed that is nearest to no row stays."""
    from scipy.sparse import csc_array

    for step, stride in enumerate(_LLOYD_STRIDES):
        part = block[step % stride :: stride]
        owners = nearest(kernel.rescale(part.rows), kernel.rescale(seeds), 1)[:, 0]
        shares = part.weights / np.bincount(owners, part.weights)[owners]
        averaging = csc_array(
            (shares, owners, np.arange(len(part) + 1)), (seeds.shape[0], len(part))
        )
        seeds = seeds + averaging @ (part.rows - seeds[owners])
    return seeds


def local_means(kernel: Kernel, rows: Rows, block: Sample) -> Rows:
    """For each of `rows`, the mean of its neighbours in the block.

    A noisy row spends much of its direction on noise that no other row shares. A mean does not.
    """
    if kernel.can_fail or len(block) < 5 * NEIGHBOURS:  # a function may take only real rows
        return rows
    return means_of(block.rows, nearest(kernel.rescale(rows), kernel.rescale(block.rows)))


def most_useful(span: Span, moments: Moments, count: int) -> Rows:
    """The `count` landmarks left by dropping, one at a time, the one whose loss costs least.

    Landmark i alone provides the direction gᵢ, its row of the axes. With Q = G Gᵀ and B = G S Gᵀ,
    dropping it loses Bᵢᵢ / Qᵢᵢ of the second moment S. The origin stays.
    """
    directions = span.axes[1:] / np.linalg.norm(span.axes[1:], axis=1, keepdims=True)
    second_moment = moments.covariance + np.outer(moments.mean, moments.mean)
    q, b = directions @ directions.T, directions @ second_moment @ directions.T
    q_diagonal, b_diagonal = q.diagonal().copy(), b.diagonal().copy()
    # The downdates are Q −= u uᵀ and B −= u vᵀ + v uᵀ. Only the rows in use are ever formed.
    us, vs = np.zeros((2, len(span) - count, len(q)))
    kept = np.ones(len(span), dtype=bool)
    for step in range(len(us)):
        lengths = np.maximum(q_diagonal, 1e-14)
        losses = np.where(kept[1:], np.abs(b_diagonal) / lengths, np.inf)
        i = int(losses.argmin())
        kept[i + 1] = False
        length, past_u, past_v = np.sqrt(lengths[i]), us[:step], vs[:step]
        u = (q[i] - past_u[:, i] @ past_u) / length
        v = (b[i] - past_u[:, i] @ past_v - past_v[:, i] @ past_u) / length
        v -= u * (b_diagonal[i] / lengths[i] / 2)
        us[step], vs[step] = u, v
        q_diagonal -= u * u
        b_diagonal -= 2 * u * v
    return span.landmarks[np.flatnonzero(kept)]
