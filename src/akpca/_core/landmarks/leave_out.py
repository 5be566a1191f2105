"""The error that each learned row would have had if it had not been learned, with no refit.

A component of variance v is shrunk: it explains the share v / (v + ridge) of a squared score.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._core.landmarks.moments import Moments
from akpca._core.landmarks.span import Span
from akpca._core.rows import Rows, squared_lengths

_LOG_STEP = 0.5  # of the integral, which is then good to 8 digits
_DIGITS = 1e10  # how far the integral reaches beyond the variances
_UNSEEN = 1e-3  # times the ridge: a component of less variance explains nothing
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class LeaveOut:
    """For the `moments` of these `rows`, each of weight 1, and `count` shrunk components."""

    span: Span
    moments: Moments
    rows: Rows
    count: int
    ridge: float

    def errors(self, landmarks: Indices) -> Floats:
        """`landmarks` has each landmark's place among the rows, or −1."""
        residuals = self._located[1]
        if len(self.span) < 2:  # all rows are alike
            return residuals
        errors = residuals + squared_lengths(self._scores) - self._explained()
        which = np.flatnonzero(landmarks >= 0)
        errors[landmarks[which]] += self._lost_with_landmarks(which, landmarks[which])
        return np.maximum(errors, 0.0)

    @cached_property
    def _located(self) -> tuple[Floats, Floats]:
        return self.span.locate(self.rows)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """All variances, largest first, and their directions as columns."""
        variances, directions = np.linalg.eigh(self.moments.covariance)
        return np.maximum(variances[::-1], 0.0), np.ascontiguousarray(directions[:, ::-1])

    @cached_property
    def _scores(self) -> Floats:
        """Each row along all the directions, from the mean of the other rows."""
        n_rows = self.moments.weight
        return (self._located[0] - self.moments.mean) @ self._spectrum[1] * (n_rows / (n_rows - 1))

    @property
    def _share(self) -> float:
        """Without the row of scores z, the covariance loses this times z zᵀ."""
        return (self.moments.weight - 1) / self.moments.weight**2

    def _explained(self) -> Floats:
        """How much of each row's squared length the other rows' components explain.

        Let C be the others' covariance. Sherman and Morrison's formula gives zᵀ (C − t)⁻¹ z for any
        t. It has a pole at each variance of C, whose residue is the squared score. Those variances
        interlace with ours, so our first unused one always parts the used poles from the rest.
        Cauchy's integral along the upright line through it then sums the used ones.
        """
        variances = self._spectrum[0]
        cut = max(variances[self.count :].max(initial=0.0), _UNSEEN * self.ridge)
        reach = np.log([cut / _DIGITS, max(variances[0], self.ridge) * _DIGITS])
        heights = np.exp(np.arange(reach[0], reach[1], _LOG_STEP))
        points, squares = cut + 1j * heights, self._scores**2
        poles = 1 / (variances[:, None] - points)
        forms = squares @ poles.real + 1j * (squares @ poles.imag)
        forms /= 1 - self._share * forms
        steps = _LOG_STEP * heights * points / (points + self.ridge)
        return squares.sum(axis=1) / 2 + (forms @ steps).real / np.pi

    def _lost_with_landmarks(self, which: Indices, places: Indices) -> Floats:
        """A landmark also takes out of the span the one direction that it alone provides.

        This part is exact only if all components are used.
        """
        variances, directions = self._spectrum
        heights = 1 / squared_lengths(self.span.axes[which])  # squared, above the other landmarks
        units = self.span.axes[which] * np.sqrt(heights)[:, None]
        turned, scores = units @ directions, self._scores[places]
        missed = self.ridge / (variances + self.ridge)
        pull = self._share / self.ridge
        slack = np.maximum(1 - pull * (scores**2 @ missed), _ROUNDING)
        cross = (turned * scores) @ missed / slack
        # So much of the height is in the error already. The others' variance explained the rest.
        counted = cross**2 / (turned**2 @ missed + pull * slack * cross**2)
        helps = turned**2 * (1 - missed)
        used = helps[:, : self.count].sum(axis=1) / np.maximum(helps.sum(axis=1), _ROUNDING)
        unreplaced = self._unreplaced(units, heights, which, places)
        return np.maximum(heights - counted, 0.0) * used * unreplaced

    def _unreplaced(
        self, units: Floats, heights: Floats, which: Indices, places: Indices
    ) -> Floats:
        """The share of each direction that stays lost when the farthest row becomes a landmark."""
        coordinates, residuals = self._located
        along = units @ coordinates.T
        along[which == 0] += np.sqrt(heights[which == 0, None])  # the origin's height is not 0
        distances, each = along**2 + residuals, np.arange(len(which))
        distances[each, places] = 0
        heirs = distances.argmax(axis=1)
        farthest = distances[each, heirs]
        has_heir = farthest > _ROUNDING * heights
        return np.divide(residuals[heirs], farthest, out=np.ones(len(which)), where=has_heir)
