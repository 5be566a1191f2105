"""Stable coordinates: scores that stay put while the components turn. See docs/method.md.

A tracker carries an `Alignment` from each model to the next. That alone would creep, since many
small turns of the components do not add up to none when they return to where they began. So it is
*reviewed* now and then: aligned anew to a `Reference`, an earlier model that is kept for as long
as it describes the rows.
"""

import math
from dataclasses import dataclass, replace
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
_STANDARD_ERRORS = 2.0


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
    reference: Reference

    @classmethod
    def begin(cls, model: Subspace, alignment: Alignment, n_seen: int, interval: int) -> Self:
        """Take this model as the reference. A young one's origin is its mean."""
        if n_seen <= _YOUNG_ROWS:
            alignment = replace(alignment, shift=np.zeros_like(alignment.shift))
        reference = Reference(model, alignment, n_seen)
        return cls(alignment, np.zeros_like(alignment.shift), n_seen + interval, reference)

    @property
    def is_young(self) -> bool:
        return self.reference.n_seen < _YOUNG_ROWS

    def glide_over(self, start: int, stop: int) -> Floats:
        return self.glide * max(min(stop, self.review_at) - start, 0)

    def review(self, probes: Probes, variances: Floats, n_rows: float) -> "Review":
        """Compare with the reference a model of these variances, which stands for `n_rows`."""
        theirs = self.reference.subspace.project(probes.rows)
        shares = without_wild_rows(probes.shares, probes.scores, theirs.scores)
        carried = self.alignment.apply(probes.scores)
        pinned = self.reference.alignment.apply(theirs.scores)
        position, goal = shares @ carried, shares @ pinned
        is_stale = _is_stale(probes.spe, theirs.spe, shares, variances, n_rows)
        if is_stale:
            goal = position * _familiar_share(probes, theirs, shares)

        targets = (pinned + _INERTIA * carried) / (1 + _INERTIA)
        targets += position - shares @ targets
        alignment = self.alignment.refit(probes.scores, targets, shares)
        return Review(alignment, targets, shares, goal - position, is_stale)

    def after(self, review: "Review", model: Subspace | None, n_seen: int, interval: int) -> Self:
        """Take over a review's result. The model is needed if the reference is stale."""
        reference = self.reference
        if review.is_stale and model is not None:
            reference = Reference(model, review.alignment.move(review.move), n_seen)
        return type(self)(review.alignment, review.move / interval, n_seen + interval, reference)


class Review(NamedTuple):
    alignment: Alignment
    targets: Floats  # the stable scores that the probes should have
    shares: Floats  # theirs, without the wild ones
    move: Floats  # that the shift has yet to make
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


def _is_stale(
    own_spe: Floats, reference_spe: Floats, shares: Floats, variances: Floats, n_rows: float
) -> bool:
    """Whether the reference misses more of the rows' variance than chance explains.

    A model fits its own rows better than any other does. By the edge of the Marchenko-Pastur law,
    each component gains at most about 2 sqrt(last variance × SPE / rows) that way.
    """
    losses, held, last = reference_spe - own_spe, float(variances.sum()), float(variances[-1])
    lost = float(shares @ losses)
    standard_error = float(np.linalg.norm(shares * (losses - lost)))
    by_chance = 2 * len(variances) * math.sqrt(last * float(shares @ own_spe) / n_rows)
    allowed = by_chance + _STANDARD_ERRORS * standard_error + _MATERIAL * last + _ROUNDING * held
    return lost > allowed


def _familiar_share(own: Probes, theirs: Projection, shares: Floats) -> float:
    """How much of the mean's move since the reference lies along the reference's components.

    A new mix of the same rows moves it along them, and the origin should then stay. Drift moves it
    across them. The origin must follow that, or the scores would run away with the rows.
    """
    spread = shares @ (own.spe + np.square(own.scores).sum(axis=1))
    around_reference = shares @ (theirs.spe + np.square(theirs.scores).sum(axis=1))
    whole = around_reference - spread * (1 - shares @ shares)
    along = np.square(shares @ theirs.scores).sum()
    return float(along / whole) if along < whole else 1.0
