"""Stable coordinates for a summary, whose components are found anew at each read."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Count, require
from akpca._core.coordinates import (
    Alignment,
    Coordinates,
    Probes,
    choose_probes,
    realign,
    serial_correlation,
    without_wild_rows,
)
from akpca._core.landmarks.sample import Sample
from akpca._core.rows import HostRows
from akpca._core.subspace import Subspace


@dataclass(frozen=True, eq=False)
class Bearings:
    """A few rows with their stable scores, to which each read is aligned. No read changes them."""

    rows: Annotated[HostRows, "probes", "features"]
    shares: Annotated[Floats, "probes", NOT_NEGATIVE]
    targets: Annotated[Floats, "probes", "aligned"]
    n_seen: Count
    coordinates: Coordinates

    @classmethod
    def begin(cls, model: Subspace, sample: Sample, n_seen: int, old: Self | None = None) -> Self:
        """With this model as the reference, and close to the `old` ones if there are any."""
        alignment = Alignment.identity(len(model.variances))
        if old is not None:
            scores = model.project(old.rows).scores
            alignment = realign(scores, old.targets_at(n_seen), old.shares)
        coordinates = Coordinates.begin(model, alignment.rotation, n_seen, interval=1)
        probes = _probe(model, sample, n_seen, n_seen)
        shares = without_wild_rows(probes.shares, probes.scores)
        targets = coordinates.alignment.apply(probes.scores)
        return cls(probes.rows, shares, targets, n_seen, coordinates)

    def targets_at(self, n_seen: int) -> Floats:
        return self.targets + self.coordinates.glide_over(self.n_seen, n_seen)

    def align(self, model: Subspace, n_seen: int) -> Alignment:
        scores = model.project(self.rows).scores
        return self.coordinates.alignment.refit(scores, self.targets_at(n_seen), self.shares)

    def review(
        self, model: Subspace, sample: Sample, n_seen: int, n_rows: int, interval: int
    ) -> Self:
        """Move on to a model that stands for `n_rows`, with the next review `interval` rows off."""
        if self.coordinates.is_young or len(model.variances) != self.targets.shape[1]:
            return self.begin(model, sample, n_seen, self)
        carried = replace(self.coordinates, alignment=self.align(model, n_seen))
        probes = _probe(model, sample, n_seen, n_rows)
        coordinates, targets, shares = carried.review(probes, lambda: model, n_seen, interval)
        return type(self)(probes.rows, shares, targets, n_seen, coordinates)

    def check(self) -> None:
        require(abs(self.shares.sum() - 1) < 1e-6, "shares should sum to 1")


def _probe(model: Subspace, sample: Sample, n_seen: int, n_rows: int) -> Probes:
    places, shares = choose_probes(sample.weights, len(model.variances), n_seen)
    rows = sample[places].rows
    scores, _, spe = model.project(rows)
    latest = model.project(sample.rows[-len(places) :, :]).scores  # the sample is in order of time
    correlation = serial_correlation(latest, model.variances)
    return Probes(rows, shares, scores, spe, model.variances, n_rows, correlation)
