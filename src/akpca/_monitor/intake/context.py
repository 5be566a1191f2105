"""Judging sensors given the inputs that drive them, such as set points, load and weather.

Each sensor is regressed on the inputs, their running means, and random features of an RBF kernel
on those (Rahimi and Recht, 2007). That is a Gaussian process, so it knows how sure it is. The
detectors then see the sensor's mean plus its residual. At an operating point that is new, the
residual is shrunk by the regression's own uncertainty, and the point is learned.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import NOT_NEGATIVE, POSITIVE, Count, Mark, Within, require
from akpca._core.row_products import RightFactor
from akpca._monitor import tuning
from akpca._monitor.copies import shallow_copy

_FARTHEST = 1e3  # deviations of an input. One wild value must not swamp the regression.
_FORMS = 3  # of each input, from `Features.bend`


@dataclass(frozen=True, eq=False)
class Features:
    """From the inputs to what the sensors are regressed on."""

    columns: Annotated[Indices, "inputs", Within(0)]
    centre: Annotated[Floats, "inputs"]
    scale: Annotated[Floats, "inputs", POSITIVE]
    rates: Annotated[Floats, "rates", Within(0, 1)]  # of the running means; the first is 1
    frequencies: Annotated[Floats, "drivers", "waves"]
    phases: Annotated[Floats, "waves"]

    def follow(self, means: Floats, values: Floats) -> tuple[Floats, Floats]:
        """The running means after these rows, and the features of each. A gap holds its input."""
        inputs = np.clip(
            (values[:, self.columns] - self.centre) / self.scale, -_FARTHEST, _FARTHEST
        )
        if np.isnan(inputs).any():
            for i, row in enumerate(inputs):
                np.copyto(row, inputs[i - 1] if i else means[0, : len(row)], where=np.isnan(row))
        # A sensor may lag behind a curved function of an input, as heat does behind speed.
        drivers, rates = np.empty((len(inputs), *means.shape)), self.rates[:, None]
        for i, row in enumerate(self.bend(inputs)):
            drivers[i] = means = means + rates * (row - means)
        straight = drivers[:, :, : len(self.columns)].reshape(len(inputs), len(self.frequencies))
        waves = np.cos(self._to_angles(straight) + self.phases) * (
            tuning.CURVATURE / len(self.phases) ** 0.5
        )
        flat = drivers.reshape(len(inputs), means.size) / len(rates) ** 0.5
        return means, np.hstack([np.ones((len(flat), 1)), flat, waves])

    def means_in(self, features: Floats) -> Floats:
        """The running means after each row, from its features."""
        flat = features[:, 1 : self.width - len(self.phases)] * len(self.rates) ** 0.5
        return flat.reshape(len(features), len(self.rates), -1)

    def are_steady(self, features: Floats) -> Flags:
        """Whether, in each row, all inputs lie near their quickest running mean."""
        latest = self.means_in(features)[:, :2, : len(self.columns)]
        return np.ptp(latest, axis=1).max(axis=1) < tuning.STEADY_INPUT

    @staticmethod
    def bend(inputs: Floats) -> Floats:
        return np.hstack([inputs, np.cos(inputs), np.sin(inputs)])

    @property
    def width(self) -> int:
        return 1 + _FORMS * len(self.frequencies) + len(self.phases)

    def check(self) -> None:
        require(
            len(self.frequencies) == len(self.rates) * len(self.columns),
            "each driver needs frequencies",
        )

    @cached_property
    def _to_angles(self) -> RightFactor:
        return RightFactor(self.frequencies)


class Prediction(NamedTuple):
    """Of shape (rows, variables)."""

    means: Floats
    leverages: Floats  # the variance of each mean, over that of the noise

    @property
    def widening(self) -> Floats:
        """A residual's deviation, over that of the noise."""
        doubt = tuning.DOUBT * np.maximum(self.leverages - tuning.SURE_LEVERAGE, 0.0)
        return np.sqrt(1 + self.leverages + doubt)


@dataclass(frozen=True, eq=False)
class Regression:
    """Ridge regressions that share their features, each with a ridge of its own."""

    gram: Annotated[Floats, "context features", "context features"]
    cross: Annotated[Floats, "context features", "variables"]
    ridges: Annotated[Floats, "variables", POSITIVE]

    def predict(self, features: Floats) -> Prediction:
        to_axes, to_means, to_leverages = self._factors
        along = to_axes(features)
        return Prediction(to_means(along), to_leverages(along * along))

    def learn(self, features: Floats, targets: Floats) -> Self:
        return replace(
            self, gram=self.gram + features.T @ features, cross=self.cross + features.T @ targets
        )

    @cached_property
    def _factors(self) -> tuple[RightFactor, RightFactor, RightFactor]:
        values, axes = np.linalg.eigh(self.gram)
        variances = 1 / (np.maximum(values, 0.0)[:, None] + self.ridges)
        return (
            RightFactor(axes),
            RightFactor(variances * (axes.T @ self.cross)),
            RightFactor(variances),
        )


class Corrected(NamedTuple):
    values: Floats  # as the detectors read them
    shifts: Floats  # what to add to those, and to what is expected of them, for the user's units


@dataclass(eq=False)
class Context:
    """It never changes: `advance` and `learn` return new ones."""

    features: Features
    centre: Annotated[Floats, "variables"]
    noise: Annotated[Floats, "variables", POSITIVE]  # the unit of the regression
    swings: Annotated[
        Floats, "variables", NOT_NEGATIVE
    ]  # how far the inputs move each, in that unit
    is_driven: Annotated[Flags, "variables"]  # by the inputs. The other sensors pass unchanged.
    regression: Regression
    # From the features to the logarithm of the noise, which can depend on the operating point.
    noisiness: Annotated[Floats, "context features", "variables"]
    familiar: Annotated[float, NOT_NEGATIVE]  # the largest leverage of a row that teaches nothing
    means: Annotated[Floats, "rates", "bent inputs"]
    # A fault's residual, which is carried through new operating points and not learned with them.
    standing: Annotated[Floats, "variables"]
    jump_limits: Annotated[Floats, "variables", POSITIVE]  # of a miss, from one row to the next
    last_misses: Annotated[Floats, "variables", Mark.GAPS]
    # The miss of a sensor that has jumped, or NaN. It is neither shrunk nor learned.
    jumped_to: Annotated[Floats, "variables", Mark.GAPS]
    # How far off the regression can be in each row after a pause, and then a row of 0.
    pause_errors: Annotated[Floats, "rows after a pause", "variables", NOT_NEGATIVE]
    n_since_start: Count  # the last row's place among those
    # Of this tile's rows.
    residuals: Annotated[Floats, "tile rows", "variables", Mark.GAPS]
    new_features: Annotated[Floats, "new rows", "context features"]
    new_targets: Annotated[Floats, "new rows", "variables"]

    def advance(self, values: Floats, is_start: list[bool]) -> tuple[Self, Corrected]:
        context, places = shallow_copy(self), self._count_since_start(is_start)
        context.means, features = self.features.follow(self.means, values)
        prediction, pause_errors = self.regression.predict(features), self.pause_errors[places]
        is_unknown, misses = self._lacks_input(values), self._miss(values, prediction)

        known = np.vstack([self.last_misses, np.where(is_unknown[:, None], np.nan, misses)])
        known[:-1][is_start] = np.nan
        jumped_to = self._follow_jumps(known, features)
        context.last_misses, context.jumped_to = known[-1].copy(), jumped_to[-1].copy()
        context.n_since_start = places[-1]

        residuals, corrected = self.correct(
            values, features, prediction, self.standing, pause_errors
        )
        context.residuals = np.concatenate([self.residuals, residuals])
        has_jumped = ~np.isnan(jumped_to + misses)
        if np.count_nonzero(has_jumped):
            standing = np.where(has_jumped, jumped_to, self.standing)
            _, corrected = self.correct(values, features, prediction, standing, pause_errors)

        is_new = prediction.leverages[:, self.is_driven].max(axis=1, initial=0.0) > self.familiar
        is_odd = np.abs(residuals - self.standing) > tuning.ODD_RESIDUAL
        is_doubted = (is_odd | has_jumped | (pause_errors > 1))[:, self.is_driven].any(axis=1)
        is_lesson = is_new & ~is_unknown & ~is_doubted
        if np.count_nonzero(is_lesson):
            targets = (values - self.centre) / self.noise - self.standing
            targets = np.where(np.isnan(targets), prediction.means, targets) * self.is_driven
            context.new_features = np.concatenate([self.new_features, features[is_lesson]])
            context.new_targets = np.concatenate([self.new_targets, targets[is_lesson]])
        return context, corrected

    def correct_apart(self, values: Floats) -> Corrected:
        """Rows that are no part of the stream. They are taken to follow its last row."""
        _, features = self.features.follow(self.means, values)
        return self.correct(values, features, self.regression.predict(features), self.standing)[1]

    def correct(
        self,
        values: Floats,
        features: Floats,
        prediction: Prediction,
        standing: Floats,
        pause_errors: Floats | float = 0.0,
    ) -> tuple[Floats, Corrected]:
        """Also returns the residuals, in units of the noise."""
        inputs, is_gap = self.features.columns, np.isnan(values)
        spreads = spreads_from(self._to_noise(features)) * prediction.widening
        # Without an input, a sensor is only known to lie within its usual range.
        doubts = np.where(self._lacks_input(values)[:, None], self.swings, pause_errors)
        spreads = np.hypot(spreads, doubts)

        misses = self._miss(values, prediction)
        # A fault that has plainly ended must not leave a share of its size behind.
        changes = np.abs(misses - standing)
        has_ended = changes > np.maximum(np.abs(misses), tuning.ODD_RESIDUAL * spreads)
        standing = np.where(has_ended, 0.0, standing)
        residuals = standing + (misses - standing) / spreads
        corrected = np.where(self.is_driven, self.centre + self.noise * residuals, values)
        corrected[:, inputs] = np.where(is_gap[:, inputs], np.nan, self.centre[inputs])
        explained = self.noise * prediction.means * self.is_driven
        shifts = np.where(is_gap, explained, values - corrected)
        return residuals, Corrected(corrected, shifts)

    def learn(self, can_learn: bool) -> Self:
        """At the end of a tile."""
        regression, ordered = self.regression, np.sort(self.residuals, axis=0)
        if can_learn and len(self.new_features):
            regression = regression.learn(self.new_features, self.new_targets)
        n_present = (~np.isnan(ordered)).sum(axis=0)
        medians = ordered[np.minimum(n_present // 2, len(ordered) - 1), np.arange(len(n_present))]
        medians = np.where(n_present > 0, medians, self.standing)
        return replace(
            self,
            regression=regression,
            standing=np.where(
                self.is_driven & (np.abs(medians) > tuning.STANDING_RESIDUAL), medians, 0.0
            ),
            residuals=self.residuals[:0].copy(),
            new_features=self.new_features[:0].copy(),
            new_targets=self.new_targets[:0].copy(),
        )

    def check(self) -> None:
        features = self.features
        require(
            len(self.noisiness) == len(self.regression.gram) == features.width,
            "the features should agree",
        )
        require(
            self.means.shape == (len(features.rates), _FORMS * len(features.columns)),
            "the inputs should agree",
        )
        require(
            len(features.columns) > 0 and features.columns.max() < len(self.centre),
            "inputs should be columns",
        )
        require(self.n_since_start < len(self.pause_errors), "n_since_start should have an error")

    def _lacks_input(self, values: Floats) -> Flags:
        return np.logical_or.reduce(np.isnan(values[:, self.features.columns]), axis=1)

    def _miss(self, values: Floats, prediction: Prediction) -> Floats:
        return (values - self.centre) / self.noise - prediction.means

    def _count_since_start(self, is_start: list[bool]) -> list[int]:
        counts, count = [], self.n_since_start
        for starts in is_start:
            count = 0 if starts else min(count + 1, len(self.pause_errors) - 1)
            counts.append(count)
        return counts

    def _follow_jumps(self, misses: Floats, features: Floats) -> Floats:
        """`jumped_to` after each row. The misses begin with those of the row before.

        However unsure the regression is, steady inputs cause no jump. So that is a fault, for as
        long as it explains the misses better than `standing` does.
        """
        jumps, level = np.diff(misses, axis=0), self.jumped_to
        is_jump = self.is_driven & (np.abs(jumps) > self.jump_limits)
        levels = np.full(jumps.shape, np.nan)
        if not np.count_nonzero(is_jump) and np.isnan(level).all():
            return levels
        is_jump &= np.abs(jumps) > self.jump_limits * spreads_from(self._to_noise(features))
        is_jump &= self.features.are_steady(features)[:, None]
        for row, miss in enumerate(misses[1:]):
            before = np.where(np.isnan(level), self.standing, level)
            level = np.where(is_jump[row], before + jumps[row], level)
            has_left = np.abs(miss - level) >= np.abs(miss - self.standing)
            levels[row] = level = np.where(has_left, np.nan, level)
        return levels

    @cached_property
    def _to_noise(self) -> RightFactor:
        return RightFactor(self.noisiness)


def spreads_from(logarithms: Floats) -> Floats:
    return np.exp(np.clip(logarithms, *np.log(tuning.NOISE_RANGE)))
