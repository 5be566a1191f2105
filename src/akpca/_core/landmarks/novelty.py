"""Components fitted to a table without its suspicious rows, and the threshold on their error.

A row that is learned explains itself and its twins, so it has a small error however odd it is.
Therefore such rows are *set aside*: they are no landmarks, and have no weight. They then score as
new rows do, so one threshold serves both. A row and its few copies are learned as one row, since
each would vouch for the others. Nothing here is random.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import POSITIVE, Within, require
from akpca._base.limits import MAX_COMPONENTS
from akpca._base.progress import report
from akpca._base.threads import one_blas_thread
from akpca._core.kernels import Kernel
from akpca._core.landmarks.components import components, count_for_share
from akpca._core.landmarks.leave_out import LeaveOut
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.screening import find_outer, find_remote
from akpca._core.landmarks.selection import cover
from akpca._core.landmarks.span import Span
from akpca._core.landmarks.summary import Summary
from akpca._core.neighbours import nearest, surroundings
from akpca._core.rows import Rows, squared_lengths
from akpca._core.subspace import Subspace

_SHRINKAGE = 0.1  # the ridge, as a share of the variance that one row brings
# Whatever the contamination, so few rows are no cluster, unless they are a tenth of all.
# More copies than that are a state that recurs, as in discrete columns, and each of them counts.
_HANDFUL, _ROWS_FOR_EACH = 10, 10
# Once rows are set aside, those that they explained may take their place among the worst. A small
# table is fitted until none does. Fits of a larger one are dear, so there a share may stay.
_MOST_FITS, _SMALL_TABLE, _SETTLED = 5, 500, 0.1
_SELF_EXPLAINED = 3.0  # a row explains itself if being learned divides its error by more than this
_DOUBT = 0.5  # standard errors, up to which more rows above a threshold are put down to chance
_TIE = 1e-9  # errors that differ by less than this share of the variance are equal


class Request(NamedTuple):
    """The settings that shape a fit."""

    n_landmarks: int
    wanted: float  # a count of components, or a share of the variance
    contamination: float


@dataclass(frozen=True, eq=False)
class RobustFit:
    """The moments of the learned rows of a table, and how to read components from them."""

    span: Span
    moments: Moments
    is_learned: Annotated[Flags, "rows"]
    originals: Annotated[Indices, "rows"]  # a row and its few copies have the same number here
    count: Annotated[int, Within(1, MAX_COMPONENTS)]
    ridge: Annotated[float, POSITIVE]  # a component of this variance is shrunk by half

    @classmethod
    def of(
        cls, span: Span, rows: Rows, is_learned: Flags, originals: Indices, wanted: float
    ) -> Self:
        sample = _unweighted(rows[_group_copies(is_learned, originals)[0]])
        moments = Moments.of(sample, span)
        count = int(wanted) or count_for_share(Summary(span, moments, sample, len(sample)), wanted)
        ridge = _SHRINKAGE * moments.total_variance / moments.weight
        return cls(span, moments, is_learned, originals, count, ridge or 1.0)

    def check(self) -> None:
        is_shaped = len(self.span) - 1 == self.span.axes.shape[1] == len(self.moments.mean)
        require(is_shaped, "there should be an axis and a mean for each landmark but the first")
        require(self.is_learned.any(), "some row should be learned")


@dataclass(frozen=True, eq=False)
class Novelty:
    """A table's rows, learned or not, and their fit."""

    rows: Rows
    fit: RobustFit

    @classmethod
    @one_blas_thread()
    def of(cls, kernel: Kernel, rows: Rows, request: Request) -> "Novelty":
        """Set aside the remote groups, and then the rows that the others explain worst."""
        n_rows = rows.shape[0]
        n_outliers = min(math.ceil(request.contamination * n_rows), n_rows // 2)
        n_neighbours = max(n_outliers, min(_HANDFUL, n_rows // _ROWS_FOR_EACH))
        report("finding remote rows")
        around = surroundings(kernel.rescale(rows), n_neighbours, _HANDFUL)
        is_learned = ~find_remote(around, n_neighbours)
        central_first = np.argsort(around.reaches, kind="stable")
        landmarks = central_first[:0]
        for n_fits in range(1, _MOST_FITS + 1):
            report("choosing landmarks")
            firsts, _ = _group_copies(is_learned, around.originals)
            allowed = central_first[np.isin(central_first, firsts)]
            span, landmarks = cover(kernel, rows, allowed, landmarks, request.n_landmarks)
            fit = RobustFit.of(span, rows, is_learned, around.originals, request.wanted)
            novelty = cls(rows, fit)
            is_suspect = novelty._find_suspects(n_outliers, find_outer(around))
            tolerated = _SETTLED * n_outliers if n_fits > 1 and n_rows > _SMALL_TABLE else 0
            if is_suspect.sum() <= tolerated:
                break
            is_learned = is_learned & ~is_suspect
            landmarks = landmarks[is_learned[landmarks]]
        return novelty

    @cached_property
    def subspace(self) -> Subspace:
        """Weak components are shrunk, since they rest on a row or two."""
        fit = self.fit
        summary = Summary(fit.span, fit.moments, _unweighted(self.rows[:1]), 1)  # for signs alone
        whole = components(summary, fit.count, None)
        lengths = np.sqrt(whole.variances / (whole.variances + fit.ridge))
        coefficients, mean_scores = whole.coefficients * lengths, whole.mean_scores * lengths
        return replace(whole, coefficients=coefficients, mean_scores=mean_scores)

    def threshold(self, contamination: float) -> float:
        """The error that this share of new rows pass."""
        errors, threshold = self._unseen_errors, self._quantile(contamination)
        # Rows with one error are flagged all or none, and all if they were set aside.
        is_tied = np.abs(errors - threshold) <= self._rounding
        lower = errors[errors < threshold - self._rounding]
        if is_tied.sum() > 1 and not self.fit.is_learned[is_tied].any() and len(lower):
            return (threshold + float(lower.max())) / 2
        return threshold + self._rounding

    def _quantile(self, contamination: float) -> float:
        """Of the rows' errors as new rows. Or of their own, for an exact share, if those agree."""
        unseen, n_due = self._unseen_errors, contamination * len(self._errors)
        own = float(np.quantile(self._errors, 1 - contamination))
        if np.sum(unseen > own) <= n_due + _DOUBT * math.sqrt(n_due):
            return own
        # Weibull's quantile is unbiased for new rows. With few due, it may flag no training row.
        method: Literal["weibull", "linear"] = "weibull" if n_due >= _HANDFUL else "linear"
        return float(np.quantile(unseen, 1 - contamination, method=method))

    def _find_suspects(self, count: int, is_outer: Flags) -> Flags:
        """Which learned rows to set aside, of the `count` with the largest errors as new rows.

        A row from the midst of others would leave a hole, and make those around it look worse, so
        that each fit would widen the hole. Such a row goes only if it mostly explains itself.
        """
        errors, is_learned = self._unseen_errors, self.fit.is_learned
        is_worst = is_learned & (errors > np.sort(errors)[-1 - count] + self._rounding)
        is_suspect = is_worst & (is_outer | (errors > _SELF_EXPLAINED * self._errors))
        return is_suspect & (is_suspect.sum() < is_learned.sum())  # some row must stay

    @property
    def _rounding(self) -> float:
        return _TIE * self.fit.moments.total_variance

    @cached_property
    def _errors(self) -> Floats:
        return self.subspace.project(self.rows).spe

    @cached_property
    @one_blas_thread()
    def _unseen_errors(self) -> Floats:
        """Each row's error under a model that has learned neither it nor its few copies."""
        fit, errors = self.fit, self._errors.copy()
        firsts, groups = _group_copies(fit.is_learned, fit.originals)
        rows = self.rows[firsts]
        leave_out = LeaveOut(fit.span, fit.moments, rows, fit.count, fit.ridge)
        errors[fit.is_learned] = leave_out.errors(_find_landmarks(fit.span, rows))[groups]
        return errors


def _group_copies(is_learned: Flags, originals: Indices) -> tuple[Indices, Indices]:
    """The place of the first learned row of each group of copies, and each learned row's group."""
    groups = np.unique_all(originals[is_learned])
    return np.flatnonzero(is_learned)[groups.indices], groups.inverse_indices


def _find_landmarks(span: Span, rows: Rows) -> Indices:
    """Each landmark's place among the rows, or −1."""
    places = nearest(span.kernel.rescale(span.landmarks), span.kernel.rescale(rows), 1)[:, 0]
    return np.where(squared_lengths(rows[places] - span.landmarks) == 0, places, -1)


def _unweighted(rows: Rows) -> Sample:
    return Sample(rows, np.ones(rows.shape[0]))
