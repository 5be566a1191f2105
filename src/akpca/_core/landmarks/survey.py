"""A summary of many rows that are all at hand: landmarks from a look at them all, then one pass.

A stream has to choose landmarks again whenever it changes. Here they are chosen once, as the
centres of k-means, which span more variance than rows do (Zhang and Kwok). Rows with a small span
are left to the stream, which finds that span exactly.
"""

import numpy as np

from akpca._base.progress import report
from akpca._base.threads import one_blas_thread
from akpca._core.kernels import Kernel
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.selection import ROWS_PER_CENTRE, central_row, centres, losses
from akpca._core.landmarks.span import Span
from akpca._core.landmarks.summary import Plan, Summary
from akpca._core.rows import stack_rows

# Rare rows that the sample missed may leave this share of the variance outside the span.
_OVERLOOKED = 0.01
# Few rows are soon read again, so they are whenever rare ones are most of what is missed...
_FEW_ROWS = 20_000
_NEGLIGIBLE = 1e-4  # ...unless it is less than this share


@one_blas_thread()
def summarise_at_once(kernel: Kernel, plan: Plan, rows: Sample) -> Summary | None:
    """Summarise rows, or give None if a stream would learn them better."""
    if not plan.takes_centres(kernel) or len(rows) <= plan.sample_size:
        return None
    report("choosing landmarks")
    random = plan.random(len(rows))
    survey = rows.draw(ROWS_PER_CENTRE * plan.n_landmarks, random)
    sample = rows.draw(plan.sample_size, random)
    point = Span.through(kernel, central_row(kernel, sample.rows, sample))
    moved = centres(point, survey, survey.weights, plan.n_landmarks, random)
    if moved.shape[0] < plan.n_landmarks:
        return None
    span = Span.through(kernel, stack_rows(central_row(kernel, moved, sample), moved))

    residuals = span.locate(sample.rows)[1]
    usual = float(np.minimum(residuals, np.quantile(residuals, 0.99)).mean())
    moments = Moments.quickly(rows, span, usual)
    summary, overlooked = Summary(span, moments, sample, len(rows)), moments.missed - usual
    total = moments.total_variance
    if len(rows) > _FEW_ROWS:
        return summary if overlooked <= _OVERLOOKED * total else None
    if overlooked <= np.clip(usual, _NEGLIGIBLE * total, _OVERLOOKED * total):
        return summary
    wide = summary.add_centres(rows, losses(span, rows, usual), overlooked / moments.missed, plan)
    return Summary(wide, Moments.quickly(rows, wide, usual), sample, len(rows)).within(plan)


def summarise_roughly(kernel: Kernel, plan: Plan, rows: Sample) -> Summary:
    """Summarise a sample of the rows, with landmarks drawn at random."""
    random = plan.random(len(rows))
    sample = rows.draw(plan.sample_size, random)
    drawn = sample.draw(plan.n_landmarks, random).rows
    span = Span.through(kernel, stack_rows(central_row(kernel, drawn, sample), drawn))
    return Summary(span, Moments.of(sample, span), sample, len(rows))
