"""What the forecast chart never forgets: the training rows, and every state accepted since."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import POSITIVE, Count, Within, require
from akpca._monitor import tuning
from akpca._monitor.forecast import Forecast, Moments, Units
from akpca._monitor.limits import Tail
from akpca._monitor.rows import even_sample

_STATE_ROWS = 250  # that a state keeps for the place chart
_STATE_EVENTS = 1000

Origin = Literal["person", "rule", "merged"]


class Settled(NamedTuple):
    """Grouped rows, moved from the nearest accepted level to that of the training rows."""

    rows: Floats
    shifts: Floats  # what was taken off


@dataclass(frozen=True, eq=False)
class State:
    """An accepted state: a level of its own, and variance along the few directions that need it."""

    events: tuple[Count, ...]
    origin: Origin
    shift: Annotated[Floats, "groups", "values"]  # from the training mean
    widening: Annotated[Floats, "groups", "values", "values"]
    rows: Annotated[Floats, "state rows", "width"]
    profile: Annotated[Floats, "variables"]

    def merged(self, later: "State") -> "State":
        """The later one's level becomes variance, so that memory and time stay bounded."""
        rows, gap = np.vstack([self.rows, later.rows]), later.shift - self.shift
        return replace(
            self,
            events=(*self.events, *later.events)[-_STATE_EVENTS:],
            origin="merged",
            widening=self.widening + later.widening + gap[:, :, None] * gap[:, None],
            rows=rows[even_sample(np.arange(len(rows)), tuning.MAX_SUPPORT // 2)],
        )


@dataclass(frozen=True, eq=False)
class Anchors:
    units: Units
    training: Moments
    n_training: Annotated[int, Within(1)]
    usual_distance: Annotated[float, POSITIVE]  # of training rows, out of sample
    tail: Tail  # in multiples of that
    states: tuple[State, ...] = ()

    @cached_property
    def forecast(self) -> Forecast:
        return self.forecast_from(self.training)

    def forecast_from(self, moments: Moments, extra: Floats | float = 0.0) -> Forecast:
        covariance = sum((state.widening for state in self.states), moments.covariance + extra)
        n_members = self.units.groups.shape[1]
        return Forecast.of(
            Moments(moments.mean, covariance), n_members, tuning.OFFSET, self.n_training
        )

    @cached_property
    def own_distance(self) -> float:
        """Of the training rows, in sample."""
        return replace(self, states=()).forecast.mean_distance(self.training)

    def settled(self, rows: Floats) -> Settled:
        """Of rows with their lags, in the user's units. Gaps stay gaps."""
        grouped, forecast = self.units.grouped(rows), self.forecast
        if not self.states:
            return Settled(grouped, np.zeros_like(grouped))
        shifts = np.array([0 * self.training.mean, *(state.shift for state in self.states)])
        trials = (forecast.filled(grouped - shift[:, None]) for shift in shifts)
        nearest = np.argmin([forecast.joint_distances(trial) for trial in trials], axis=0)
        chosen = shifts[nearest].transpose(1, 0, 2)
        return Settled(grouped - chosen, chosen)

    def profile(self, rows: Floats) -> Floats:
        innovations = self.forecast.innovations(self.forecast.filled(self.settled(rows).rows))
        return profile_of(self.units.by_sensor(innovations)).mean(axis=0)

    def accepting(
        self, rows: Floats, events: tuple[int, ...], origin: Origin, limit: float
    ) -> Self:
        """With a state of these rows, which have their lags and may be few or gappy."""
        grouped, usual = self.units.grouped(rows), self.forecast.mean
        n_present = np.maximum((~np.isnan(grouped)).sum(axis=1, keepdims=True), 1)
        shift = np.nansum(grouped - usual, axis=1, keepdims=True) / n_present
        settled = self.forecast.filled(grouped - shift, np.random.default_rng(0))
        widening = self._least_widening(Moments.of(settled), limit)
        picks = even_sample(np.arange(len(rows)), _STATE_ROWS)
        kept = self.units.ungrouped(settled[:, picks] + shift)
        state = State(events, origin, shift[:, 0], widening, kept, self.profile(rows))
        states = (*self.states, state)
        if len(states) > tuning.SEPARATE_STATES + 1:
            states = (states[0].merged(states[1]), *states[2:])
        return replace(self, states=states)

    def _least_widening(self, moments: Moments, limit: float) -> Floats:
        """Add a state's variance, most excessive direction first, until its rows look normal."""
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
        shapes = {state.widening.shape for state in self.states} | {(n_groups, width, width)}
        shapes |= {(*state.shift.shape, width) for state in self.states}
        require(is_shaped and len(shapes) == 1, "the groups should agree")


def profile_of(innovations: Floats) -> Floats:
    """Which sensors stand out: each one's innovation beyond the usual, with spikes tamed."""
    return np.log1p(np.maximum(innovations**2 - 4, 0.0) / tuning.SPIKE)


def are_alike(profile: Floats, other: Floats) -> bool:
    lengths = np.linalg.norm(profile) * np.linalg.norm(other)
    return bool(profile @ other > tuning.SAME_FAULT * lengths)
