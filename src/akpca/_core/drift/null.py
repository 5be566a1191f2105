"""The statistics of batches that have not drifted, simulated from the reference's held-out rows.

All statistics are put on one scale, and the largest is the evidence of drift. Its p-value comes
from the same simulated batches, so using several statistics adds no false alarms.
"""

import math
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from akpca._base.arrays import Floats, Numbers, spans
from akpca._core.drift.correlated import MeanError, independent_rows, unseen_variance
from akpca._core.drift.features import (
    CAP,
    COLUMNS,
    EVEN,
    N_DISTANCES,
    SHARES,
    WORST_COLUMN,
    Emphasis,
)
from akpca._core.drift.reference import Reference
from akpca._core.rows import Rows

N_DRAWS = 8000
_MOST_DRAWN = 64  # rows in a simulated batch. The mean of more has much the same shape.
_SCALE_RATE = 0.01  # the statistics are aligned at their shares of this rate
_LEAST_CAPTURED = 0.1  # so that no share is too small to simulate
_TAIL_DRAWS = 80  # the largest, from which rarer values are extrapolated
_TIE = 1e-4  # evidence that differs by less is equal: the simulation is in single precision
_HEAVY_TAILS = 3  # features show their variance no better than a third as many normal values
_KNOWN = 1e9  # degrees of freedom
_TILE_DRAWS = 250
_MOST_REMEMBERED = 64
_TINY = 1e-100

_remembered: WeakKeyDictionary[Reference, dict[int, "Null"]] = WeakKeyDictionary()


class Null(NamedTuple):
    """The null distribution, for batches of one size."""

    emphasis: Emphasis
    medians: Floats  # of each statistic
    spreads: Floats
    draws: Floats  # of the evidence, in rising order
    tail_decay: float  # the mean excess of the largest draws
    memory: float  # how many consecutive rows are worth one independent row
    least_p: float = 0.0  # the chance that each row of a batch lies beyond all held-out rows

    @classmethod
    def simulate(cls, reference: Reference, size: int) -> Self:
        random = np.random.default_rng(reference.seed)
        if reference.blocks is None:
            emphasis, memory = EVEN, 1.0
            statistics = _shuffled_statistics(reference, size, emphasis, random)
        else:
            error = MeanError.of(reference, reference.blocks, size)
            emphasis, memory = error.emphasis, error.memory
            statistics = _correlated_statistics(reference, size, error, random)
        unseen = np.full(len(SHARES), unseen_variance(memory, independent_rows(reference)))
        if reference.blocks is not None:
            unseen[WORST_COLUMN] = 0  # its emphasis has allowed for that, column by column
        statistics = np.maximum(statistics, unseen * random.chisquare(1, (N_DRAWS, 1)))
        medians = np.median(statistics, axis=0)
        levels = 1 - _SCALE_RATE * _shares(reference, size)
        spreads = np.quantile(statistics, levels, axis=0).diagonal() - medians
        draws = np.sort(((statistics - medians) / spreads).max(axis=1))
        tail_decay = float(draws[-_TAIL_DRAWS:].mean() - draws[-1 - _TAIL_DRAWS]) + _TIE
        return cls(emphasis, medians, spreads, draws, tail_decay, memory)

    def p_value(self, evidence: float) -> float:
        counted = 1 - int(self.draws.searchsorted(evidence - _TIE)) / N_DRAWS
        start, decay = float(self.draws[-1 - _TAIL_DRAWS]), self.tail_decay
        if evidence > start:
            counted = max(counted, _TAIL_DRAWS / N_DRAWS * math.exp((start - evidence) / decay))
        return min(counted + self.least_p, 1.0)

    def limit(self, rate: float) -> float:
        """The evidence above which the p-value is at most `rate`."""
        rate -= self.least_p
        if rate <= 0:
            return math.inf
        counted = float(self.draws[-1 - int(rate * N_DRAWS)]) + _TIE
        start, decay = float(self.draws[-1 - _TAIL_DRAWS]), self.tail_decay
        if rate * N_DRAWS >= _TAIL_DRAWS:
            return counted
        return max(counted, start + decay * math.log(_TAIL_DRAWS / N_DRAWS / rate))


def null_for(reference: Reference, size: int, n_rows: int) -> Null:
    """For a batch of `n_rows` that is worth `size`. Only with very few is no change enough."""
    least_p = (len(reference.sample) / reference.repetition + 1) ** -n_rows
    return _simulated(reference, size)._replace(least_p=least_p)


def _simulated(reference: Reference, size: int) -> Null:
    """It depends on its arguments alone, and is remembered while the reference lives."""
    if reference.blocks is None:
        size = min(size, _MOST_DRAWN)
    known = _remembered.setdefault(reference, {})
    if (null := known.get(size)) is None:
        if len(known) >= _MOST_REMEMBERED:
            known.clear()
        null = known[size] = Null.simulate(reference, size)
    return null


def evidence_of(reference: Reference, means: Floats, size: int) -> Floats:
    """The statistics of batches with these mean features, on their common scale."""
    null = _simulated(reference, size)
    differences = (means - reference.centre) / reference.standard_errors(size)
    statistics = reference.feature_map.statistics(differences, null.emphasis)
    return (statistics - null.medians) / null.spreads


def can_reach(
    reference: Reference, size: int, n_rows: int, rate: float, move: float = math.inf
) -> bool:
    """Whether a batch with every column moved by so many deviations has so low a p-value."""
    far = reference.centre.copy()
    far[:N_DISTANCES] = CAP
    far[reference.feature_map.column_places] = min(move, reference.feature_map.column_cap)
    limit = null_for(reference, size, n_rows).limit(rate)
    return bool(evidence_of(reference, far[None], size).max() > limit)


def reachable_size(reference: Reference, size: int, n_rows: int, rate: float) -> int:
    """Smooth rows count as fewer, but never as so few that a gross change would pass."""
    while size < n_rows and not can_reach(reference, size, n_rows, rate):
        size = min(2 * size, n_rows)
    return size


def _shares(reference: Reference, size: int) -> Floats:
    """Each statistic's share of the false alarms."""
    shares = np.array(list(SHARES.values()))
    # Components that hold little of the variance can show little of a change.
    captured = max(reference.feature_map.captured_share(reference.sample), _LEAST_CAPTURED)
    shares[:COLUMNS] *= captured, captured**2  # and the minor ones least
    # Very few rows cannot show a change of mix, so the other statistics then get as much.
    return np.maximum(shares / shares.sum(), 1 / size)


def _shuffled_statistics(
    reference: Reference, size: int, emphasis: Emphasis, random: np.random.Generator
) -> Floats:
    """Of random subsets of the held-out rows, as in a permutation test."""
    from scipy.sparse import csr_array

    n_kept = len(reference.sample)
    size = min(size, _MOST_DRAWN, n_kept // 2)
    n_subsets = n_kept // size  # that one permutation is cut into
    orders = np.tile(np.arange(n_kept, dtype=np.int32), (-(-N_DRAWS // n_subsets), 1))
    places = random.permuted(orders, axis=1)[:, : n_subsets * size].ravel()[: N_DRAWS * size]
    weight = math.sqrt(n_kept / (size * (n_kept - size)))  # gives a sum the variance of one row
    cells = np.full(len(places), weight, np.float32), places, np.arange(N_DRAWS + 1) * size
    rows = (reference.sample - reference.sample.mean(axis=0)).astype(np.float32)
    statistics = _of_sums(reference, csr_array(cells, (N_DRAWS, n_kept)), rows, emphasis)
    # A variance that rests on a few rare rows is known less well. That matters only to a batch
    # that is long enough to hold several of them.
    single = reference.feature_map.statistics(rows, emphasis)
    n_distinct = n_kept / reference.repetition
    of_rare_rows = n_distinct * _degrees_like(single) * _MOST_DRAWN / size
    degrees = np.minimum(_feature_degrees(statistics) * n_distinct / _HEAVY_TAILS, of_rare_rows)
    return _allow_for_estimation(statistics, degrees, random)


def _correlated_statistics(
    reference: Reference, size: int, error: MeanError, random: np.random.Generator
) -> Floats:
    """The largest of three draws, since each misses something.

    Normal draws have the right covariance. Real windows have the right shape, but are few. Subsets
    of as many rows as the batch is worth have the heavy tails of a mean of few values.
    """
    terms = error.terms.astype(np.float32)
    draws = random.standard_normal((N_DRAWS, len(terms)), np.float32)
    normal = _of_sums(reference, draws, terms, error.emphasis)
    normal[:, WORST_COLUMN] = _largest_squares(len(error.inflations), random)
    few = _shuffled_statistics(reference, max(int(size / error.memory), 1), error.emphasis, random)
    few *= normal.mean(axis=0) / (few.mean(axis=0) + _TINY)
    few[:, WORST_COLUMN] = 0  # a steady column is worth more rows than those
    degrees = _feature_degrees(normal) * error.n_seen
    degrees[WORST_COLUMN] = _KNOWN  # its emphasis has allowed for each column's own degrees
    real = random.choice(reference.feature_map.statistics(error.windows, error.emphasis), N_DRAWS)
    return np.maximum(_allow_for_estimation(np.maximum(normal, real), degrees, random), few)


def _of_sums(reference: Reference, weights: Rows, terms: Numbers, emphasis: Emphasis) -> Floats:
    """The statistics of `weights @ terms`, which is never all in memory."""
    sums = (weights[tile] @ terms for tile in spans(N_DRAWS, _TILE_DRAWS))
    return np.vstack([reference.feature_map.statistics(each, emphasis) for each in sums])


def _largest_squares(n_values: int, random: np.random.Generator) -> Floats:
    """Draws of the largest square among so many standard normal values."""
    from scipy.special import ndtri

    return ndtri((1 - random.random(N_DRAWS) ** (1 / n_values)) / 2) ** 2


def _degrees_like(statistics: Floats) -> Floats:
    """The degrees of freedom of a χ² that scatters as much, for its mean (Satterthwaite)."""
    return 2 * (statistics.mean(axis=0) ** 2 + _TINY) / (statistics.var(axis=0) + _TINY)


def _feature_degrees(statistics: Floats) -> Floats:
    """How many independent features each statistic rests on. The worst column rests on one."""
    return np.r_[np.maximum(_degrees_like(statistics)[:-1], 1), 1]


def _allow_for_estimation(
    statistics: Floats, degrees: Floats, random: np.random.Generator
) -> Floats:
    """The variances were estimated, with these degrees of freedom. That turns χ² into F."""
    return statistics * degrees / random.chisquare(degrees, statistics.shape)
