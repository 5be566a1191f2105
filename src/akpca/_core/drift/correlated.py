"""How far a batch's mean lies from the reference's by chance, when neighbouring rows are alike.

Windows of the reference show that directly, up to a sixth of its length. Beyond that, the variance
of a mean is taken to go on falling as it fell on the way there.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._core.drift.features import CAP, COLUMNS, SCORES, Emphasis
from akpca._core.drift.order import LONGEST_PART, window_means
from akpca._core.drift.reference import Reference
from akpca._core.drift.steady import LongRun

_MOST_WINDOWS, _MOST_LONG_WINDOWS = 512, 64
# A reference that wanders more than this says is taken to wander only so much, and to have been
# seen so many times. Otherwise no change could be large enough.
_SLOWEST_DECAY, _FEWEST_SEEN = 0.4, 3
_ROWS_FOR_USUAL_CAP = 50  # independent ones. With fewer, the cap rises in proportion.
_UNSEEN_ROWS = 2  # a reference that shows no rare value may have missed so many by chance
_TAIL = 1e-4  # about the worst column's share of the false alarms
_TINY = 1e-100
# Steady columns are raised only halfway to the others, since the variances are rough.
_EMPHASIS_POWER = 0.25


class _LongWindows(NamedTuple):
    means: Floats
    length: int  # in blocks
    decay: float  # a mean's variance falls as its length to the power of −decay

    @classmethod
    def of(cls, reference: Reference, blocks: Floats) -> Self:
        length = len(blocks) // LONGEST_PART
        shorter = max(length // 4, 1)
        means, others = (window_means(blocks, n, _MOST_LONG_WINDOWS) for n in (length, shorter))
        fall = _variance(reference, others) / _variance(reference, means)
        decay = math.log(fall) / math.log(length / shorter)
        return cls(means, length, min(max(decay, _SLOWEST_DECAY), 1.0))

    @property
    def share_of_whole(self) -> float:
        """The variance of the whole reference's mean, as a share of what the windows show."""
        return 1 / (LONGEST_PART**self.decay - 1)


class MeanError(NamedTuple):
    """The chance difference between a batch's mean features and the reference's."""

    terms: Floats  # their products sum to its covariance, in the units of `standard_errors`
    windows: Floats  # what stretches of the reference showed of it, in the same units
    inflations: Floats  # each column's variance, as a multiple of that for independent rows
    emphasis: Emphasis  # more on steady columns, or those that wander would hide their changes
    memory: float  # how many consecutive rows are worth one independent row
    n_seen: float  # how many independent windows the covariance comes from

    @classmethod
    def of(cls, reference: Reference, blocks: Floats, size: int) -> Self:
        long, length = _LongWindows.of(reference, blocks), size / reference.block_length
        # Windows are centred on the reference's mean, so they lack that mean's variance.
        if length >= long.length:
            share = (1 + long.share_of_whole) * (long.length / length) ** long.decay
            of_batch, of_reference = long.means * math.sqrt(share), long.share_of_whole
        else:
            of_batch, of_reference = (
                _short_windows(reference, blocks, length),
                2 * long.share_of_whole,
            )
        parts = (
            of_batch / len(of_batch) ** 0.5,
            long.means * (of_reference / len(long.means)) ** 0.5,
        )
        errors = reference.standard_errors(size)
        terms, windows = np.vstack(parts) / errors, of_batch / errors

        emphasis, columns = np.ones(terms.shape[1]), reference.feature_map.column_places
        inflations = np.maximum(np.square(terms[:, columns]).sum(axis=0), 1)
        emphasis[columns] = (inflations.max() / inflations) ** _EMPHASIS_POWER
        variance, slow = _variance(reference, of_batch), _variance(reference, long.means)
        memory = max(size * variance / _row_variance(reference), 1)
        n_seen = max(variance, slow) / (long.share_of_whole * slow)
        n_seen = max(n_seen, _FEWEST_SEEN)
        if_slow = np.maximum(inflations, unseen_variance(memory, independent_rows(reference)))
        in_worst = 1 / _column_errors(reference, blocks, size, if_slow, n_seen)
        return cls(terms, windows, inflations, Emphasis(emphasis, in_worst), memory, n_seen)


def unseen_variance(memory: Floats | float, n_independent: Floats | float) -> Floats | float:
    """A feature that never moved in the reference still has this variance, in standard errors."""
    return memory * _UNSEEN_ROWS * CAP**2 / n_independent


def independent_rows(reference: Reference) -> float:
    """How many independent rows the held-out rows are worth."""
    if reference.blocks is None:
        return reference.n_held_out
    long = _LongWindows.of(reference, reference.blocks)
    of_whole = long.share_of_whole * _variance(reference, long.means)
    return min(max(_row_variance(reference) / of_whole, 1), reference.n_held_out)


def column_cap_for(reference: Reference) -> float:
    """A higher one for a reference that is worth few rows.

    Chance alone may then move a batch as far as the usual cap, so no change could stand out.
    """
    if reference.blocks is None:
        return CAP
    return CAP * max(_ROWS_FOR_USUAL_CAP / independent_rows(reference), 1.0)


def _column_errors(
    reference: Reference, blocks: Floats, size: int, if_slow: Floats, n_seen: float
) -> Floats:
    """Each column's own standard error, widened as Student's t is for being an estimate.

    Those that are not steady have the variances `if_slow`, from `n_seen` windows.
    """
    from scipy.special import ndtri, stdtrit

    columns = reference.feature_map.column_places
    long_run = LongRun.of(blocks[:, columns], reference.block_length)
    of_row = reference.sample[:, columns].var(axis=0) + _TINY
    memory = np.maximum(long_run.variances / of_row, 1)
    in_batch = np.minimum(memory, size)
    of_difference = of_row * (in_batch / size + memory / reference.counts[columns])
    if_steady = np.maximum(
        of_difference / reference.standard_errors(size)[columns] ** 2,
        unseen_variance(in_batch, reference.n_held_out / memory),
    )
    variances = np.where(long_run.is_steady, if_steady, if_slow)
    degrees = np.where(long_run.is_steady, long_run.degrees, n_seen)
    return np.sqrt(variances) * stdtrit(degrees, _TAIL) / ndtri(_TAIL)


def _short_windows(reference: Reference, blocks: Floats, length: float) -> Floats:
    means = window_means(blocks, max(int(length), 1), _MOST_WINDOWS)
    if length >= 1:
        return means
    # A part of a block varies at most as one row does, or as it would if all parts were unrelated.
    most = reference.sample.var(axis=0) / (means.var(axis=0) + _TINY)
    return means * np.sqrt(np.minimum(1 / length, most))


def _row_variance(reference: Reference) -> float:
    return _variance(reference, reference.sample - reference.sample.mean(axis=0))


def _variance(reference: Reference, centred: Floats) -> float:
    """The mean over the features, in which the scores together count as much as the columns."""
    weights = reference.feature_map.weights[:, [SCORES, COLUMNS]]
    weights = (weights / np.maximum(weights.sum(axis=0), 1)).mean(axis=1)
    return float(np.square(centred).mean(axis=0) @ weights) + _TINY
