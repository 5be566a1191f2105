"""What the forecast chart never forgets: the training rows, and every mode accepted since.

A mode is a way of operating, such as another set point, that has been accepted as normal.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import POSITIVE, Count, Within, require
from akpca._monitor import tuning
from akpca._monitor.detectors.forecast import Forecast, Moments, Units
from akpca._monitor.detectors.limits import Tail
from akpca._monitor.rows import even_sample

_MODE_ROWS = 250  # that a mode keeps for the T²/SPE chart
_MODE_EVENTS = 1000

Origin = Literal["person", "rule", "merged"]


class Aligned(NamedTuple):
    """Grouped rows, moved from the level of the nearest mode to that of the training rows."""

    rows: Floats
    shifts: Floats  # what was taken off

    def row(self, number: int) -> "Aligned":
        return Aligned(self.rows[:, number : number + 1], self.shifts[:, number : number + 1])


@dataclass(frozen=True, eq=False)
class Mode:
    """A level of its own, and more variance along the few directions that need it."""

    events: tuple[Count, ...]
    origin: Origin
    shift: Annotated[Floats, "groups", "values"]  # from the training mean
    widening: Annotated[Floats, "groups", "values", "values"]
    rows: Annotated[Floats, "mode rows", "width"]
    profile: Annotated[Floats, "variables"]

    def merge(self, later: "Mode") -> "Mode":
        """The gap between their levels becomes variance. This keeps the number of modes bounded."""
        rows, gap = np.vstack([self.rows, later.rows]), later.shift - self.shift
        return replace(
            self,
            events=(*self.events, *later.events)[-_MODE_EVENTS:],
            origin="merged",
            widening=self.widening + later.widening + gap[:, :, None] * gap[:, None],
            rows=rows[even_sample(np.arange(len(rows)), tuning.MAX_SUPPORT // 2)],
        )


@dataclass(frozen=True, eq=False)
class ReferenceModes:
    units: Units
    training: Moments
    n_training: Annotated[int, Within(1)]
    usual_distance: Annotated[float, POSITIVE]  # the mean one of training rows, out of sample
    tail: Tail  # of that distance, in multiples of the mean
    accepted: tuple[Mode, ...] = ()

    @cached_property
    def forecast(self) -> Forecast:
        return self.forecast_from(self.training)

    def forecast_from(self, moments: Moments, extra: Floats | float = 0.0) -> Forecast:
        covariance = sum((mode.widening for mode in self.accepted), moments.covariance + extra)
        return Forecast.of(
            Moments(moments.mean, covariance), self.units.n_members, tuning.BIAS, self.n_training
        )

    @cached_property
    def own_distance(self) -> float:
        """The mean distance of the training rows, in sample."""
        return replace(self, accepted=()).forecast.mean_distance(self.training)

    def align(self, rows: Floats) -> Aligned:
        """It takes rows with their lags, in the user's units. Gaps stay gaps."""
        grouped, forecast = self.units.group(rows), self.forecast
        if not self.accepted:
            return Aligned(grouped, np.zeros(grouped.shape))
        shifts = np.array([0 * self.training.mean, *(mode.shift for mode in self.accepted)])
        trials = (forecast.fill_gaps(grouped - shift[:, None]) for shift in shifts)
        nearest = np.argmin([forecast.joint_distances(trial) for trial in trials], axis=0)
        chosen = shifts[nearest].transpose(1, 0, 2)
        return Aligned(grouped - chosen, chosen)

    def profile(self, rows: Floats) -> Floats:
        innovations = self.forecast.innovations(self.forecast.fill_gaps(self.align(rows).rows))
        return profile_of(self.units.by_sensor(innovations)).mean(axis=0)

    def accept(self, rows: Floats, events: tuple[int, ...], origin: Origin, limit: float) -> Self:
        """Add a mode of these rows, which have their lags and may be few or gappy."""
        grouped, usual = self.units.group(rows), self.forecast.mean
        n_present = np.maximum((~np.isnan(grouped)).sum(axis=1, keepdims=True), 1)
        shift = np.nansum(grouped - usual, axis=1, keepdims=True) / n_present
        aligned = self.forecast.fill_gaps(grouped - shift, np.random.default_rng(0))
        widening = self._least_widening(Moments.of(aligned), limit)
        picks = even_sample(np.arange(len(rows)), _MODE_ROWS)
        kept = self.units.ungroup(aligned[:, picks] + shift)
        mode = Mode(events, origin, shift[:, 0], widening, kept, self.profile(rows))
        modes = (*self.accepted, mode)
        if len(modes) > tuning.SEPARATE_MODES + 1:
            modes = (modes[0].merge(modes[1]), *modes[2:])
        return replace(self, accepted=modes)

    def _least_widening(self, moments: Moments, limit: float) -> Floats:
        """Add a mode's variance, the largest excess first, until its rows look normal."""
        root = np.linalg.cholesky(self.forecast.covariance)
        whitened = np.linalg.solve(root, moments.about(self.training.mean))
        ratios, axes = np.linalg.eigh(np.linalg.solve(root, whitened.mT))
        axes, widening, cut = root @ axes, np.zeros_like(root), np.inf
        allowed = self.usual_distance * (1 + tuning.ACCEPTED_EXCESS * max(limit - 1, 0.0))
        while self.forecast_from(self.training, widening).mean_distance(moments) > allowed:
            cut = ratios[ratios < cut].max(initial=0.0) / 2
            if cut <= 0.5:
                break
            excess = np.where(ratios >= cut, np.maximum(ratios - 1, 0.0), 0.0)
            widening = axes * excess[:, None] @ axes.mT
        return widening

    def check(self) -> None:
        groups, (n_groups, width) = self.units.groups, self.training.mean.shape
        is_shaped = n_groups == len(groups) and width % groups.shape[1] == 0
        shapes = {mode.widening.shape for mode in self.accepted} | {(n_groups, width, width)}
        shapes |= {(*mode.shift.shape, width) for mode in self.accepted}
        require(is_shaped and len(shapes) == 1, "the groups should agree")


def profile_of(innovations: Floats) -> Floats:
    """How far each sensor's innovation is past two deviations, on a logarithmic scale."""
    return np.log1p(np.maximum(innovations**2 - 4, 0.0) / tuning.SPIKE)


def are_alike(profile: Floats, other: Floats) -> bool:
    lengths = np.linalg.norm(profile) * np.linalg.norm(other)
    return bool(profile @ other > tuning.SAME_FAULT * lengths)
