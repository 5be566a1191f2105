"""A summary of many rows that are all at hand: landmarks from a look at them all, then one pass.

A stream has to choose landmarks again whenever it changes. Here they are chosen once, as the
centres of k-means, which span more variance than rows do (Zhang and Kwok).
"""

from functools import reduce
from operator import add

import numpy as np

from akpca._base.arrays import Floats, as_floats, spans
from akpca._base.threads import map_on_threads, one_blas_thread
from akpca._core.kernels import Kernel
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.selection import candidates, central_row
from akpca._core.landmarks.span import Span
from akpca._core.landmarks.summary import Plan, Summary
from akpca._core.neighbours import nearest
from akpca._core.rows import Rows, stack_rows

_FEWEST_ROWS = 20_000  # fewer rows are learned quickly enough as a stream
_ROWS_PER_CENTRE, _MOST_CELLS = 32, 8_000_000  # these size the sample for k-means
_LLOYD_STEPS = 3
_TILE_ROWS, _TASK_ROWS = 512, 8192
# Rare rows that the sample missed may leave this share of the variance outside the span.
_OVERLOOKED = 0.01


@one_blas_thread()
def summarise_at_once(kernel: Kernel, plan: Plan, rows: Rows) -> Summary | None:
    """Summarise equally weighted rows, or give None if learning them as a stream is better.

    A stream follows a half-life, and finds the exact span of rows that have a small one. Its
    landmarks also hold more than centres do where the kernel has a cusp, as the laplacian has.
    """
    n_rows, size = rows.shape[0], _ROWS_PER_CENTRE * plan.n_landmarks
    is_suited = isinstance(rows, np.ndarray) and kernel.is_gaussian and not plan.half_life
    if not is_suited or n_rows <= max(_FEWEST_ROWS, 2 * size) or size * rows.shape[1] > _MOST_CELLS:
        return None
    random = plan.random(n_rows)
    survey, sample = (_draw_sample(rows, count, random) for count in (size, plan.sample_size))
    point = Span.through(kernel, central_row(kernel, survey.rows, survey))
    seeds = candidates(point, survey[: 2 * plan.n_landmarks + 512], plan.n_landmarks, random)
    if len(seeds) < plan.n_landmarks:
        return None
    centres = _centres(kernel, seeds, survey.rows)
    span = Span.through(kernel, stack_rows(central_row(kernel, centres, survey), centres))

    residuals = span.locate(sample.rows)[1]
    usual = float(np.minimum(residuals, np.quantile(residuals, 0.99)).mean())
    moments = _moments(rows, span, usual)
    if moments.missed - usual > _OVERLOOKED * moments.total_variance:
        return None
    return Summary(span, moments, sample, n_rows)


def _draw_sample(rows: Rows, count: int, random: np.random.Generator) -> Sample:
    """Draw rows in random order, weighted so that together they weigh as much as all rows."""
    places = random.choice(len(rows), count, replace=False)
    return Sample(as_floats(rows[places]), np.full(count, len(rows) / count))


def _centres(kernel: Kernel, seeds: Floats, rows: Floats) -> Floats:
    centres, points = seeds, kernel.rescale(rows)
    for _ in range(_LLOYD_STEPS):
        owners = nearest(points, kernel.rescale(centres), 1)[:, 0]
        shifts = np.zeros_like(centres)
        np.add.at(shifts, owners, rows - centres[owners])
        counts = np.bincount(owners, minlength=len(centres))
        centres = centres + shifts / np.maximum(counts, 1)[:, None]
    return centres


def _moments(rows: Rows, span: Span, missed: float) -> Moments:
    """Summing kernel values, and turning the sums into coordinates once, is 3 times as quick.

    It squares the rounding, so it is done only where that is far below the `missed` variance.
    """
    if np.finfo(float).eps * np.vdot(span.axes, span.axes) > 1e-3 * missed:
        return Moments.of(Sample(rows, np.broadcast_to(1.0, len(rows))), span)
    kernel, landmarks = span.kernel, span.kernel.lift(span.landmarks)

    def sums(tile: slice) -> Floats:
        values = kernel.block(kernel.lift(as_floats(rows[tile])), landmarks)
        return np.vstack([values.sum(axis=0), values.T @ values])

    def of_task(task: slice) -> Floats:
        return reduce(add, map(sums, spans(task.stop, _TILE_ROWS, task.start)))

    means = reduce(add, map_on_threads(of_task, list(spans(len(rows), _TASK_ROWS)))) / len(rows)
    mean = (means[0] - kernel.block(landmarks[:1], landmarks)[0]) @ span.axes
    covariance = span.axes.T @ (means[1:] - np.outer(means[0], means[0])) @ span.axes
    from_origin = -2 * means[0, 0]  # a radial kernel's shifted value with itself is 0
    missed = max(float(from_origin - mean @ mean - covariance.trace()), 0.0)
    return Moments(float(len(rows)), mean, (covariance + covariance.T) / 2, missed)
