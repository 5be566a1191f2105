"""Stable coordinates: scores that stay put while the components turn. See docs/method.md.

A tracker carries an `Alignment` from each model to the next. That alone would creep, since many
small turns of the components do not add up to none when they return to where they began. So it is
*reviewed* now and then: aligned anew to a `Reference`, an earlier model that is kept for as long
as it describes the rows. A few are kept, so that the scores return to their places after an outage.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, Indices, pad, quantile_rows
from akpca._base.constraints import Count, require
from akpca._core.rows import HostRows, beside
from akpca._core.subspace import Projection, Subspace

_FEWEST_PROBES, _PROBES_PER_COMPONENT = 96, 3  # more align no better
_YOUNG_ROWS = 32  # the mean of fewer rows is too rough to be kept as the origin
# The carried scores' weight beside the reference's. It decides where the reference says nothing.
_INERTIA = 0.1
_TIE_BREAK = 1e-14  # of the largest covariance: just enough for components with no variance
_WILD = 100.0**2  # times the median squared distance. One such row would decide the alignment.
_MATERIAL = 0.1  # of the last component's variance: losing less is a turn of under 20 degrees
_ROUNDING = 1e-9  # of the variance
_STANDARD_ERRORS = 2.0  # of what the probes show a reference to lose
_MOST_BY_CHANCE = 0.5  # of the variance: a reference that loses more is no guide in any case
# An outage brings three new ones: on the way in, during it and on the way out. Many more would
# bring back old coordinates after a drift that has slowly come full circle, which would be a jump.
_MOST_REFERENCES = 4


@dataclass(frozen=True, eq=False)
class Alignment:
    """Stable scores are `principal scores @ rotation + shift`."""

    rotation: Annotated[Floats, "aligned", "aligned"]
    shift: Annotated[Floats, "aligned"]

    @classmethod
    def identity(cls, n_components: int) -> Self:
        return cls(np.eye(n_components), np.zeros(n_components))

    def apply(self, scores: Floats) -> Floats:
        return scores @ beside(self.rotation, scores) + beside(self.shift, scores)

    def undo(self, scores: Floats) -> Floats:
        return (scores - self.shift) @ self.rotation.T

    def refit(self, scores: Floats, targets: Floats, shares: Floats) -> Self:
        """The alignment that takes the scores closest to the targets (orthogonal Procrustes).

        The rows count by their `shares`, which sum to 1. What they leave open stays as it is.
        """
        centre, goal = shares @ scores, shares @ targets
        covariance = ((scores - centre).T * shares) @ (targets - goal)
        size = np.abs(covariance).max() or 1.0
        left, _, right = np.linalg.svd(covariance / size + _TIE_BREAK * self.rotation)
        rotation = left @ right
        return type(self)(rotation, goal - centre @ rotation)

    def move(self, amount: Floats) -> Self:
        return type(self)(self.rotation, self.shift + amount)


class Probes(NamedTuple):
    """A few of a model's rows, on which it is compared with another."""

    rows: HostRows
    shares: Floats
    scores: Floats  # principal ones
    spe: Floats
    variances: Floats  # the model's
    n_rows: float  # that it stands for
    correlation: float  # of one row's scores with the next one's


@dataclass(frozen=True, eq=False)
class Reference:
    subspace: Subspace
    alignment: Alignment
    n_seen: Count

    def check(self) -> None:
        is_shaped = len(self.subspace.variances) == len(self.alignment.shift)
        require(is_shaped, "the alignment should have a column for each component")


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A model's alignment, and what it is reviewed against. Times are counts of the rows seen."""

    alignment: Alignment
    glide: Annotated[Floats, "aligned"]  # of the shift, with each row until the next review
    review_at: Count
    references: tuple[Reference, ...]  # oldest first. The last is the one in use.

    @classmethod
    def begin(cls, model: Subspace, rotation: Floats, n_seen: int, interval: int) -> Self:
        """Take this model as the reference, and its mean as the origin."""
        origin = np.zeros(len(rotation))
        alignment = Alignment(rotation, origin)
        return cls(alignment, origin, n_seen + interval, (Reference(model, alignment, n_seen),))

    @property
    def is_young(self) -> bool:
        return self.references[-1].n_seen < _YOUNG_ROWS

    def glide_over(self, start: int, stop: int) -> Floats:
        return self.glide * max(min(stop, self.review_at) - start, 0)

    def review(
        self, probes: Probes, find_model: Callable[[], Subspace], n_seen: int, interval: int
    ) -> "Review":
        """Align to the oldest reference that describes the probes, or else add their model."""
        place, found = self._choose_reference(probes)
        references, shares = self.references[: place + 1], found.shares
        carried = self.alignment.apply(probes.scores)
        pinned = references[-1].alignment.apply(found.projection.scores)
        position = shares @ carried
        targets = (pinned + _INERTIA * carried) / (1 + _INERTIA)
        targets += position - shares @ targets
        alignment = self.alignment.refit(probes.scores, targets, shares)

        move = shares @ pinned - position
        if found.is_stale:
            move = position * (_familiar_share(probes, found) - 1)
            new = Reference(find_model(), alignment.move(move), n_seen)
            references = (*_thin(references, probes.n_rows), new)
        coordinates = type(self)(alignment, move / interval, n_seen + interval, references)
        return Review(coordinates, targets, shares)

    def check(self) -> None:
        require(self.references, "there should be a reference")

    def _choose_reference(self, probes: Probes) -> tuple[int, "_Comparison"]:
        """The oldest that is not stale, or else the latest."""
        for place, reference in enumerate(self.references):
            found = _compare(reference, probes)
            if not found.is_stale:
                return place, found
        return len(self.references) - 1, found


class Review(NamedTuple):
    coordinates: Coordinates
    targets: Floats  # the stable scores that the probes should have
    shares: Floats  # theirs, without the wild ones


class _Comparison(NamedTuple):
    """The probes under a reference."""

    projection: Projection
    shares: Floats  # without the wild ones
    is_stale: bool


def align(projection: Projection, alignment: Alignment | None) -> Projection:
    """The same with stable scores, if there is an alignment. T² and SPE do not depend on it."""
    if alignment is None:
        return projection
    return projection._replace(scores=alignment.apply(projection.scores))


def choose_probes(weights: Floats, n_components: int, n_seen: int) -> tuple[Indices, Floats]:
    """The places and shares of rows from across the weight. A stride could alias with a season."""
    count = max(_FEWEST_PROBES, _PROBES_PER_COMPONENT * n_components)
    if len(weights) <= count:
        return np.arange(len(weights)), weights / weights.sum()
    offsets = np.random.default_rng(n_seen).random(count)
    return quantile_rows(weights, offsets), np.full(count, 1 / count)


def serial_correlation(scores: Floats, variances: Floats) -> float:
    """Of the scores of rows in order of time, under a model of these variances."""
    if len(scores) < 2 or not variances.any():
        return 0.0
    steps = np.diff(scores, axis=0)
    return max(1 - float(np.vdot(steps, steps)) / (2 * len(steps) * variances.sum()), 0.0)


def without_wild_rows(shares: Floats, *tables: Floats) -> Floats:
    """The shares, with 0 for each row whose scores lie far from the others' in any table."""
    scores = np.hstack(tables)
    distances = np.square(scores - _middle(scores)).sum(axis=1)
    usual = _middle(distances)
    if not usual:
        return shares
    kept = np.where(distances > _WILD * usual, 0.0, shares)
    return kept / kept.sum()


def realign(scores: Floats, old_scores: Floats, shares: Floats) -> Alignment:
    """Align a new model to rows' stable scores under an old one, which may have another width."""
    width = scores.shape[1]
    targets = pad(old_scores[:, :width], width)
    return Alignment.identity(width).refit(
        scores, targets, without_wild_rows(shares, scores, targets)
    )


def _middle(values: Floats) -> Floats:
    """The upper median along the rows, which takes a fraction of `np.median`'s time."""
    return np.sort(values, axis=0)[len(values) // 2]


def _thin(references: tuple[Reference, ...], n_rows: float) -> tuple[Reference, ...]:
    """Make room for one more. Of those that came in quick succession, the first is enough."""
    if len(references) > 1 and references[-1].n_seen - references[-2].n_seen < n_rows:
        return references[:-1]
    return references[1 - _MOST_REFERENCES :]


def _compare(reference: Reference, probes: Probes) -> _Comparison:
    """It is stale if it misses more of the probes' variance than chance explains."""
    theirs = reference.subspace.project(probes.rows)
    shares = without_wild_rows(probes.shares, probes.scores, theirs.scores)
    losses = theirs.spe - probes.spe
    lost = float(shares @ losses)
    standard_error = float(np.linalg.norm(shares * (losses - lost)))
    negligible = _MATERIAL * probes.variances[-1] + _ROUNDING * probes.variances.sum()
    allowed = _gain_by_chance(probes, shares) + _STANDARD_ERRORS * standard_error + negligible
    return _Comparison(theirs, shares, is_stale=bool(lost > allowed))


def _gain_by_chance(probes: Probes, shares: Floats) -> float:
    """A model fits its own rows better than any other does, even if nothing has changed.

    By the edge of the Marchenko-Pastur law, each component gains at most about
    2 sqrt(last variance × SPE / rows) that way. Correlated rows count as fewer.
    """
    variances, squared = probes.variances, probes.correlation**2
    n_independent = max(probes.n_rows * (1 - squared) / (1 + squared), 1.0)
    each = 2 * math.sqrt(variances[-1] * (shares @ probes.spe) / n_independent)
    return float(min(len(variances) * each, _MOST_BY_CHANCE * variances.sum()))


def _familiar_share(own: Probes, found: _Comparison) -> float:
    """How much of the mean's move since the reference lies along the reference's components.

    A new mix of the same rows moves it along them, and the origin should then stay. Drift moves it
    across them. The origin must follow that, or the scores would run away with the rows.
    """
    theirs, shares, _ = found
    spread = shares @ (own.spe + np.square(own.scores).sum(axis=1))
    around_reference = shares @ (theirs.spe + np.square(theirs.scores).sum(axis=1))
    whole = around_reference - spread * (1 - shares @ shares)
    along = np.square(shares @ theirs.scores).sum()
    return float(along / whole) if along < whole else 1.0
