"""A summary's reconstruction error as a score for outliers, and the threshold on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._base.threads import one_blas_thread
from akpca._core.landmarks.components import components, count_for_share
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.selection import loneliest
from akpca._core.landmarks.summary import Summary
from akpca._core.neighbours import nearest
from akpca._core.rows import squared_lengths
from akpca._core.subspace import Subspace

_SHRINKAGE = 0.25  # with this, a row that has a component to itself keeps a fifth of its error
_FOLDS, _FEW_OUTLIERS = 4, 20


@dataclass(frozen=True, eq=False)
class Novelty:
    summary: Summary
    count: int

    @classmethod
    def of(cls, summary: Summary, wanted: float, most: int) -> "Novelty":
        """`wanted` is a count, or a share of the variance that gives at most `most`."""
        return cls(summary, int(wanted) or min(count_for_share(summary, wanted), most))

    @cached_property
    def subspace(self) -> Subspace:
        """Weak components are shrunk. Otherwise an outlier could get its own, and no error."""
        whole = components(self.summary, self.count, None)
        faint = _SHRINKAGE * whole.total_variance / self.summary.n_rows
        lengths = np.sqrt(whole.variances / (whole.variances + (faint or 1.0)))
        coefficients, mean_scores = whole.coefficients * lengths, whole.mean_scores * lengths
        return replace(whole, coefficients=coefficients, mean_scores=mean_scores)

    def threshold(self, contamination: float) -> float:
        """Set the threshold from held-out rows, since learned rows fit better than new ones.

        If too few are held out, all rows are used, unless that threshold is clearly too low.
        """
        of_all = _quantile(self._errors, self.summary.sample.weights, 1 - contamination)
        unlearned, weights = self._held_out_errors
        n_due = contamination * len(unlearned)
        if n_due < _FEW_OUTLIERS and np.sum(unlearned > of_all) <= n_due + 2 * np.sqrt(n_due):
            return of_all
        return _quantile(unlearned, weights, 1 - contamination)

    @cached_property
    def _errors(self) -> Floats:
        return self.subspace.project(self.summary.sample.rows).spe

    @cached_property
    @one_blas_thread()
    def _held_out_errors(self) -> tuple[Floats, Floats]:
        """The errors of rows that are no landmarks, each under components found without it.

        The second result is those rows' weights.
        """
        summary, others = self.summary, self._others()
        if not len(others):
            return self._errors, summary.sample.weights
        errors = np.empty(len(others))
        for first in range(min(_FOLDS, len(others))):
            places = others[first::_FOLDS]
            fold = replace(summary.sample[places], weights=np.ones(len(places)))
            moments = summary.moments.pool(Moments.of(fold, summary.span).fade(-1))
            without = Novelty(replace(summary, moments=moments, sample=fold), self.count)
            errors[first::_FOLDS] = without.subspace.project(fold.rows).spe
        return errors, summary.sample.weights[others]

    def _others(self) -> Indices:
        span, sample = self.summary.span, self.summary.sample
        twins = nearest(span.kernel.rescale(span.landmarks), span.kernel.rescale(sample.rows), 1)[
            :, 0
        ]
        landmarks = twins[squared_lengths(sample.rows[twins] - span.landmarks) == 0]
        # The most isolated rows could not become landmarks. Drop the same share of them as
        # of the other rows, so that they are not over-represented.
        lonely = loneliest(span.kernel, sample)
        is_dropped = np.diff(np.arange(len(lonely) + 1) * len(landmarks) // len(sample)) > 0
        return np.delete(np.arange(len(sample)), np.append(landmarks, lonely[is_dropped]))


def _quantile(values: Floats, weights: Floats, level: float) -> float:
    """A weighted quantile that interpolates, which NumPy's weighted quantile does not."""
    order = np.argsort(values, kind="stable")
    middles = np.cumsum(weights[order]) - weights[order] / 2
    return float(np.interp(middles[0] + level * np.ptp(middles), middles, values[order]))
