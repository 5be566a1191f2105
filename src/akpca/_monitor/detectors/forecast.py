"""The forecast chart: how far a row is from what the rows before it, its lags, predict.

A row and its lags are one Gaussian vector. The first rows of its precision matrix give the row's
innovation: its whitened prediction error. So a sensor that wanders slowly is judged by its steps.
Related sensors are forecast in groups, which keeps the cost linear. Most tables are one group.

A `grouped` array has the shape (groups, rows, values), with the values lag by lag, newest first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from akpca._base.arrays import Flags, Floats, Indices, as_floats, spans
from akpca._base.constraints import POSITIVE, Within, require
from akpca._core.row_products import RightFactor
from akpca._monitor import tuning

_STACK_CELLS = 2**20
# Of the full scatter, for drawn values. At 1, a dead sensor's variance would grow for ever.
_SCATTER = 0.95
_MOST_CULPRITS, _QUICK_REPAIRS = 8, 4
_CULPRIT_DROP = 25.0  # in the distance. Chance does not give it: it is five standard deviations.
_CHANCE_DROP = 7.0  # in the distance; freeing one more value gives it by chance once in 100 times


@dataclass(frozen=True, eq=False)
class Units:
    """From rows with their lags, in the user's units, to grouped deviations, and back."""

    centre: Annotated[Floats, "variables"]
    scale: Annotated[Floats, "variables", POSITIVE]
    knee: Annotated[Floats, "variables", POSITIVE]
    # Each group's sensors. One past the last pads the groups to one size, and is always 0.
    groups: Annotated[Indices, "groups", "members", Within(0)]

    @classmethod
    def train(cls, rows: Floats, centre: Floats, scale: Floats, lags: int) -> Self:
        n_sensors = len(centre)
        n_groups = -(-n_sensors // max(tuning.GROUP_WIDTH // (lags + 1), 1))
        groups = np.full((n_groups, -(-n_sensors // n_groups)), n_sensors)
        deviations = np.nan_to_num((rows - centre) / scale)
        points = np.tanh(deviations / 3)  # so that no spike decides a group
        left = np.arange(n_sensors)
        for group in groups:
            likeness = np.abs(points[:, left[:1]].T @ points[:, left]).sum(axis=0)
            chosen = np.sort(left[np.argsort(-likeness, kind="stable")[: len(group)]])
            group[: len(chosen)], left = chosen, np.setdiff1d(left, chosen)
        return cls(centre, scale, tuning.KNEE + np.abs(deviations).max(axis=0), groups)

    @cached_property
    def n_members(self) -> int:
        return self.groups.shape[1]

    def soften(self, values: Floats) -> Floats:
        """From the user's units to deviations. One wild value must not swamp a covariance."""
        deviations = (values - self.centre) / self.scale
        if not np.count_nonzero(np.abs(deviations) > self.knee):
            return deviations
        growth = 1 + np.log(np.maximum(np.abs(deviations) / self.knee, 1.0))
        return np.clip(deviations, -self.knee, self.knee) * growth

    def group(self, rows: Floats) -> Floats:
        n_sensors = len(self.centre)
        steps = rows.reshape(len(rows), rows.shape[1] // n_sensors, n_sensors)
        deviations = self.soften(steps)
        if self._is_one_group:
            return deviations.reshape(1, *rows.shape)
        padded = np.concatenate([deviations, np.zeros((*steps.shape[:2], 1))], axis=2)
        by_group = padded[:, :, self.groups].transpose(2, 0, 1, 3)
        width = steps.shape[1] * self.n_members
        return np.ascontiguousarray(by_group).reshape(len(self.groups), len(rows), width)

    def by_sensor(self, values: Floats) -> Floats:
        """From (groups, rows, members) to (rows, sensors)."""
        if self._is_one_group:
            return values[0]
        by_row = values.transpose(1, 0, 2).reshape(values.shape[1], self.groups.size)
        return by_row.take(self._places, axis=1)

    def ungroup(self, grouped: Floats) -> Floats:
        by_lag = np.split(grouped, grouped.shape[2] // self.n_members, axis=2)
        return np.hstack([self.restore(self.by_sensor(values)) for values in by_lag])

    def restore(self, deviations: Floats) -> Floats:
        """From (rows, sensors) of deviations to the user's units."""
        excess = np.clip(np.abs(deviations) / self.knee - 1, 0.0, 460.0)  # e⁴⁶⁰ is past any value
        bounded = np.clip(deviations, -self.knee, self.knee)
        return self.centre + self.scale * bounded * np.exp(excess)

    @cached_property
    def _is_one_group(self) -> bool:
        return np.array_equal(self.groups, [np.arange(len(self.centre))])

    @cached_property
    def _places(self) -> Indices:
        return np.argsort(self.groups.ravel(), kind="stable")[: len(self.centre)]

    def check(self) -> None:
        n_sensors = len(self.centre)
        is_whole = np.array_equal(self.groups.ravel()[self._places], np.arange(n_sensors))
        require(is_whole and self.groups.max() <= n_sensors, "groups should hold each sensor")


class Moments(NamedTuple):
    mean: Annotated[Floats, "groups", "values"]
    covariance: Annotated[Floats, "groups", "values", "values"]

    @classmethod
    def of(cls, grouped: Floats) -> Self:
        mean = grouped.mean(axis=1)
        centred = grouped - mean[:, None]
        return cls(mean, np.array([rows.T @ rows for rows in centred]) / grouped.shape[1])

    def about(self, origin: Floats) -> Floats:
        """The second moments about another point than the mean."""
        gap = self.mean - origin
        return self.covariance + gap[:, :, None] * gap[:, None, :]

    def pool(self, other: "Moments", share: float) -> "Moments":
        """With `other` as this share of the rows. A negative share takes its rows out."""
        gap = other.mean - self.mean
        covariance = share * (1 - share) * gap[:, :, None] * gap[:, None, :]
        covariance += (1 - share) * self.covariance
        covariance += share * other.covariance
        return Moments(self.mean + share * gap, covariance)


class Repairs(NamedTuple):
    """What giving each sensor its expected values would do. Of shape (groups, rows, members)."""

    errors: Floats  # the value less what the other sensors expect of it, in deviations
    drops: Floats  # in the distance of the row with its lags


class Forecast:
    def __init__(self, moments: Moments, n_members: int) -> None:
        width = moments.mean.shape[1]
        self.mean, self.covariance = moments.mean[:, None], moments.covariance
        self._regularized: dict[float, Forecast] = {}
        self._precision = np.array([_inverse(covariance) for covariance in self.covariance])
        self._columns = np.arange(width).reshape(-1, n_members).T  # of each sensor
        # Symmetric whitening, so that each entry of an innovation belongs to one sensor.
        values, axes = np.linalg.eigh(self._precision[:, :n_members, :n_members])
        root = axes / np.sqrt(np.maximum(values, 1e-14))[:, None] @ axes.mT
        self._whitening = np.ascontiguousarray(self._precision[:, :, :n_members] @ root)

    @classmethod
    def of(cls, moments: Moments, n_members: int, bias: float, n_rows: int) -> "Forecast":
        width = moments.mean.shape[1]
        # With few rows, most directions have shown no variance only by chance.
        ridge = tuning.RIDGE + 0.1 * max(width / n_rows - 0.5, 0.0)
        covariance, places = moments.covariance.copy(), np.arange(width)
        covariance[:, places, places] += ridge
        own = places.reshape(-1, n_members)  # each sensor's places, one for each lag
        covariance[:, own[:, None], own] += bias
        return cls(Moments(moments.mean, covariance), n_members)

    def regularize_for(self, row: Floats) -> "Forecast":
        """With a larger ridge, or a large fault would seem to come from tightly related sensors."""
        wanted = np.clip(
            tuning.CONTRIBUTION_RIDGE * np.mean((row - self.mean) ** 2), tuning.RIDGE, 1.0
        )
        ridge = float(4.0 ** np.ceil(np.log(wanted) / np.log(4)))  # few values, for the cache
        if ridge not in self._regularized:
            covariance = self.covariance + ridge * np.eye(self.mean.shape[2])
            self._regularized[ridge] = Forecast(
                Moments(self.mean[:, 0], covariance), len(self._columns)
            )
        return self._regularized[ridge]

    def innovations(self, grouped: Floats) -> Floats:
        """Of complete rows. Their squares add up to the Mahalanobis distance from the forecast."""
        return self._times_whitening(grouped - self.mean)

    def examine(self, grouped: Floats) -> tuple[Floats, Floats]:
        """The innovations, and each sensor less what the others expect of it, as in `repairs`."""
        both, n_members = self._to_innovations_and_errors(grouped - self.mean), len(self._columns)
        return both[:, :, :n_members], both[:, :, n_members:]

    def predict(self, grouped: Floats, errors: Floats) -> Floats:
        """What the others expect of each sensor, once those that are plainly wrong are repaired.

        It runs on every row, so it repairs one sensor at a time, which is quicker and rougher than
        `repair`. With too many wrong, it gives the mean.
        """
        n_members = len(self._columns)
        predicted = grouped[:, :, :n_members] - errors
        is_wrong = np.abs(errors) > self._wrong_errors
        if not np.count_nonzero(is_wrong):
            return predicted
        suspects = np.flatnonzero(is_wrong.any(axis=(0, 2)))
        rows, is_bad = grouped[:, suspects], is_wrong[:, suspects].max(axis=2, keepdims=True)
        for _ in range(_QUICK_REPAIRS):
            moves, _, drops = self._moves(rows)
            rows = rows - _of_worst(moves, drops, is_bad).reshape(rows.shape)
            _, errors = self.examine(rows)
            is_bad = (np.abs(errors) > self._wrong_errors).max(axis=2, keepdims=True)
            if not is_bad.any():
                break
        mean = self.mean[:, :, :n_members]
        predicted[:, suspects] = np.where(is_bad, mean, rows[:, :, :n_members] - errors)
        return predicted

    def mean_distance(self, moments: Moments) -> float:
        return float(np.vdot(self._whitening, moments.about(self.mean[:, 0]) @ self._whitening))

    def joint_distances(self, grouped: Floats) -> Floats:
        """Of the rows with their lags."""
        centred = grouped - self.mean
        return reduce(np.add, (self._times_precision(centred) * centred).sum(axis=2))

    def repairs(self, grouped: Floats) -> Repairs:
        moves, _, drops = self._moves(grouped)
        return Repairs(moves[:, :, 0], drops)

    @property
    def error_spreads(self) -> Floats:
        """The standard deviation of each sensor's error, of shape (groups, 1, members)."""
        return np.sqrt(self._own_covariances[:, None, :, 0, 0])

    def likely_errors(self, grouped: Floats) -> Floats:
        """As in `repairs`, but a bias that is the same in all lags is measured on them all."""
        return self._likely_moves(grouped)[0][:, :, 0]

    def repair_worst(self, grouped: Floats, least_drop: float) -> tuple[Floats, Floats]:
        """Repair each group's worst sensor, if it is that bad. Returns the rows and the errors."""
        moves, drops = self._likely_moves(grouped)
        moves = _of_worst(moves, drops, drops > least_drop)
        return grouped - moves.reshape(grouped.shape), moves[:, :, 0]

    def repair(self, grouped: Floats) -> Floats:
        """Fill the plainly wrong sensors from the others or, if too many are, with the mean.

        Two wild sensors can make a third look bad, so the furthest out are tried as well.
        """
        repaired, _ = self.repair_worst(grouped, _CULPRIT_DROP)
        has_more = self._has_culprit(repaired)
        if not has_more.any():
            return repaired
        best = np.broadcast_to(self.mean, grouped.shape)
        for suspicion in (self._squared_deviations, self._drops):
            filled = self._repair_suspects(grouped, suspicion)
            best = np.where(self._has_culprit(filled), best, filled)
        return np.where(has_more, best, repaired)

    def _has_culprit(self, grouped: Floats) -> Flags:
        return self._drops(grouped).max(axis=2, keepdims=True) > _CULPRIT_DROP

    def _repair_suspects(self, grouped: Floats, suspicion: Callable[[Floats], Floats]) -> Floats:
        n_members = len(self._columns)
        owners, gappy, filled = np.arange(grouped.shape[2]) % n_members, grouped.copy(), grouped
        n_suspects, most = 0, min(n_members // 2, _MOST_CULPRITS)
        while n_suspects < most:
            is_bad = self._has_culprit(filled)
            if not is_bad.any():
                break
            # Twice as many each time, since a fault of the whole process goes through every round.
            n_more = min(max(n_suspects, 1), most - n_suspects)
            is_taken = np.isnan(gappy[:, :, :n_members])
            ranks = np.argsort(np.argsort(np.where(is_taken, np.inf, -suspicion(filled))))
            gappy[is_bad & (ranks < n_more)[:, :, owners]] = np.nan
            filled, n_suspects = self.fill_gaps(gappy), n_suspects + n_more
        return filled

    def _drops(self, grouped: Floats) -> Floats:
        return self.repairs(grouped).drops

    def _squared_deviations(self, grouped: Floats) -> Floats:
        return ((grouped - self.mean)[:, :, self._columns] ** 2).sum(axis=3)

    def _likely_moves(self, grouped: Floats) -> tuple[Floats, Floats]:
        moves, pulls, drops = self._moves(grouped)
        joint_pulls = pulls.sum(axis=2)
        biases = joint_pulls / self._own_precisions.sum(axis=(2, 3))[:, None]
        is_steady = drops - biases * joint_pulls < _CHANCE_DROP * (self._columns.shape[1] - 1)
        return np.where(is_steady[:, :, None], biases[:, :, None], moves), drops

    def _moves(self, grouped: Floats) -> tuple[Floats, Floats, Floats]:
        """What to take off each sensor and its pulls, as (groups, rows, lags, members); drops."""
        centred, shape = grouped - self.mean, (*grouped.shape[:2], *self._columns.T.shape)
        moves = self._to_moves(centred).reshape(shape)
        pulls = self._times_precision(centred).reshape(shape)
        return moves, pulls, (moves * pulls).sum(axis=2)

    def fill_gaps(
        self, grouped: Floats, random: np.random.Generator | None = None, scatter: float = _SCATTER
    ) -> Floats:
        """With the most likely values or, for learning, with values drawn at random.

        A model that learned likely values would alarm when the sensor came back.
        """
        gaps = np.isnan(grouped)
        if not np.count_nonzero(gaps):
            return grouped
        filled = np.where(gaps, self.mean, grouped)
        pulls, counts = self._times_precision(filled - self.mean), gaps.sum(axis=2)
        for count in np.unique(counts[counts > 0]):
            found = np.argwhere(counts == count)
            for span in spans(len(found), max(_STACK_CELLS // count**2, 1)):
                group, row = found[span].T[:, :, None]
                columns = np.nonzero(gaps[group[:, 0], row[:, 0]])[1].reshape(-1, count)
                blocks = self._precision[group[..., None], columns[..., None], columns[:, None]]
                pull = pulls[group, row, columns][..., None]
                if random is not None:
                    pull += scatter * np.linalg.cholesky(blocks) @ random.normal(size=pull.shape)
                filled[group, row, columns] -= np.linalg.solve(blocks, pull)[..., 0]
        return filled

    @cached_property
    def _times_whitening(self) -> RightFactor:
        return RightFactor(self._whitening)

    @cached_property
    def _times_precision(self) -> RightFactor:
        return RightFactor(self._precision)

    @cached_property
    def _to_innovations_and_errors(self) -> RightFactor:
        return RightFactor(np.concatenate([self._whitening, self._repairing[:, :, 0].mT], axis=2))

    @cached_property
    def _to_moves(self) -> RightFactor:
        return RightFactor(self._repairing.transpose(0, 3, 2, 1).reshape(self._precision.shape))

    @property
    def _repairing(self) -> Floats:
        """From a centred row to what to take off a sensor: (groups, members, lags, values)."""
        return self._own_covariances @ self._precision[:, self._columns]

    @cached_property
    def _wrong_errors(self) -> Floats:
        return np.sqrt(_CULPRIT_DROP * self._own_covariances[:, None, :, 0, 0])

    @cached_property
    def _own_covariances(self) -> Floats:
        """Of each sensor with its lags, given all the others."""
        return as_floats(np.linalg.inv(self._own_precisions))

    @cached_property
    def _own_precisions(self) -> Floats:
        return self._precision[:, self._columns[..., None], self._columns[:, None]]


def _of_worst(moves: Floats, drops: Floats, is_bad: Flags) -> Floats:
    """Only the moves of each group's sensor with the largest drop, if that is bad."""
    is_worst = np.arange(drops.shape[2]) == drops.argmax(axis=2, keepdims=True)
    return moves * (is_worst & is_bad)[:, :, None]


def _inverse(covariance: Floats) -> Floats:
    """By Cholesky it takes a third of the time, but rounding can leave a matrix indefinite."""
    factor, has_failed = lapack.dpotrf(covariance)
    if has_failed:
        inverse = np.linalg.inv(covariance)
        return (inverse + inverse.T) / 2
    triangle = lapack.dpotri(factor, overwrite_c=True)[0]
    inverse = triangle + triangle.T
    np.fill_diagonal(inverse, triangle.diagonal())
    return inverse
