"""The five stages of `update` for one row, compiled. Read that file first.

Turning the directions into components costs O(N q²), so the loop turns only the small `mixing`
matrix. Its eigenproblem is posed in a frame of q + 2 vectors: the components, then the leaver and
the arrival, both less the new mean. Matrices hold one vector in each row.

Whatever is delicate, such as a change of rank, the loop leaves `unfinished` for `update.solve`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.jit import inlined, strict, vectorised
from akpca._core.ritz import RANK_FLOOR
from akpca._core.window.buffers import NOTHING, REBUILD, SOLVE, Batch, Buffers
from akpca._core.window.compiled_algebra import (
    combine,
    copy,
    diagonalise,
    dot,
    free_a_direction,
    keep_leading,
    rotate,
)
from akpca._core.window.compiled_kernels import kernel_rows
from akpca._core.window.state import lost_precision

_NEW, _OLD, _ARRIVAL = range(3)  # rows of `work`: two of kernel values, and the first one centred
# Of each direction: its coefficient on the leaver; its products and covariances with the two rows.
_SHARE, _ON_OLD, _ON_NEW, _COVARIANCE_OLD, _COVARIANCE_NEW = range(5)

_STRETCH = 512  # values that stay in the nearest cache while all directions pass over them
_IN_SPAN = 1e-11  # of κ: a squared residual below it is rounding
_SAFE_PIVOT = 1e-8  # of κ: only a squared residual above it can be normalised here
_CANCELLING = 1e-7  # of κ²: below it, that residual times the last variance has few digits
_NEGLIGIBLE = 1e-3  # of a squared length, or of the last wanted variance
# How far from orthonormal a wanted or a spare component may be, and more for each κ / eigenvalue.
_SKEW, _SKEW_OF_SPARE, _SKEW_OF_FAINT = 1e-8, 1e-4, 1e-13
_VARIANCE_ERROR = 1e-2  # of a component's own, or of the last wanted one's if that is larger
_CHECK_EVERY = 16  # rows; but every row while a component is faint enough for rounding to race
_FAINT = 1e-5  # of κ

_lost_precision = strict(lost_precision)


class Exchange(NamedTuple):
    """One row's place and weight, and products about the origin of feature space."""

    slot: int
    n_rows: int
    entering: float  # the arrival's weight
    leaving: float  # the weight that the leaver would have had
    kept: float  # the share of their weight that the other rows keep
    old_with_old: float
    old_with_new: float
    old_with_mean: float
    mean_norm: float
    mean_diagonal: float


class Centred(NamedTuple):
    """The leaver and the arrival, less the new mean."""

    old_with_mean: float
    new_with_mean: float
    old_with_old: float
    old_with_new: float
    new_with_new: float


class Frame(NamedTuple):
    """The small problem, and working space for it."""

    of_directions: Floats  # what `downdate` measures
    of_components: Floats
    covariance: Floats  # among the frame's vectors
    axes: Floats  # an orthonormal basis to solve within
    rotated: Floats
    leading: Floats  # the new components
    directions: Floats  # the frame's vectors, as weights on the directions
    matrix: Floats
    vectors: Floats
    short: Floats  # three vectors of q + 1
    long: Floats  # three of (q + 1)²
    order: Any
    probes: Floats


def run(state: Buffers, batch: Batch) -> None:
    """Score and learn rows until the batch ends, a step is unfinished or a polish is due."""
    progress, size = state.progress[0], len(state.variances) + 1
    n_wanted = batch.results.shape[1] - 2
    frame = Frame(
        np.zeros((5, size)),
        np.zeros((5, size - 1)),
        np.empty((size + 1, size + 1)),
        np.empty((size, size + 1)),
        np.empty((size, size + 1)),
        np.empty((size - 1, size + 1)),
        np.zeros((size + 1, size)),
        np.empty((size, size)),
        np.empty((size, size)),
        np.empty((3, size)),
        np.empty((3, size * size)),
        np.empty(size, np.intp),
        np.empty((2, batch.rows.shape[1])),
    )
    for row in range(len(batch.rows)):
        exchange = replace(state, batch, row, frame.probes)
        centred = centre(state, exchange, frame.covariance)
        downdate(state, exchange, centred, frame)
        _score(state.variances, exchange, centred, frame, batch.results[row])
        magnitude, ratio = progress["magnitude"], state.rebuild_ratio
        if _lost_precision(magnitude, ratio, exchange.mean_diagonal, exchange.mean_norm):
            progress["unfinished"] = REBUILD
            return
        progress["unfinished"] = SOLVE
        outside = extend(state, exchange, centred, frame, n_wanted)
        if outside < 0:
            return
        if size > 1:
            if not solve(state, exchange, frame, outside):
                return
            if not _is_sound(state, exchange, frame.short, n_wanted):
                return
            progress["accumulated_error"] += _error(state, centred, frame, outside, n_wanted)
        progress["unfinished"] = NOTHING
        is_astray = progress["accumulated_error"] > batch.tol
        if is_astray and progress["n_seen"] >= batch.earliest_polish_at:
            return


@inlined
def replace(state: Buffers, batch: Batch, row: int, probes: Floats) -> Exchange:
    """Let the row take the oldest slot, and move the mean with it."""
    progress, work = state.progress[0], state.work
    slot = progress["next_slot"]
    n_rows = progress["n_rows"] = max(progress["n_rows"], slot + 1)
    progress["next_slot"] = (slot + 1) % len(state.rows)
    progress["n_seen"] += 1
    progress["n_steps"] += 1
    copy(batch.rows[row], state.rows[slot])
    for f in range(len(state.columns)):
        probes[_OLD, f] = state.columns[f, slot]
        probes[_NEW, f] = state.columns[f, slot] = batch.points[row, f]
    if len(batch.given):
        copy(batch.given[2 * row], work[_NEW])
        copy(batch.given[2 * row + 1], work[_OLD])
    else:
        kernel_rows(state.kernel, state.columns, n_rows, probes, work)

    decay = state.log_decay
    entering = math.expm1(decay) / math.expm1(n_rows * decay) if decay else 1 / n_rows
    exchange = _move_mean(
        state.weights, state.with_mean, state.diagonal, work, n_rows, slot, entering
    )
    largest = max(abs(state.diagonal[slot]), abs(state.with_mean[slot]))
    progress["magnitude"] = max(progress["magnitude"], largest)
    return exchange


@vectorised
def centre(state: Buffers, exchange: Exchange, covariance: Floats) -> Centred:
    """Take the new mean off the leaver and the arrival, and find their covariances."""
    weights, with_mean, slot = state.weights, state.with_mean, exchange.slot
    new, old, arrival = state.work[_NEW], state.work[_OLD], state.work[_ARRIVAL]
    old_with_mean = exchange.old_with_mean - exchange.mean_norm
    new_with_mean = with_mean[slot] - exchange.mean_norm
    old_old = old_new = new_new = 0.0
    for n in range(exchange.n_rows):
        old[n] = leaves = old[n] - with_mean[n] - old_with_mean
        arrival[n] = arrives = new[n] - with_mean[n] - new_with_mean
        old_old += weights[n] * leaves * leaves
        old_new += weights[n] * leaves * arrives
        new_new += weights[n] * arrives * arrives
    covariance[-2, -2], covariance[-1, -1] = old_old, new_new
    covariance[-2, -1] = covariance[-1, -2] = old_new
    old_with_old = exchange.old_with_old - exchange.old_with_mean - old_with_mean
    return Centred(old_with_mean, new_with_mean, old_with_old, old[slot], arrival[slot])


@inlined
def downdate(state: Buffers, exchange: Exchange, centred: Centred, frame: Frame) -> None:
    """Take the leaver out of the directions, and put the arrival in the one that can be spared."""
    multipliers = frame.short[0]
    pivot = free_a_direction(state.mixing, frame.matrix, multipliers, frame.order)
    _pass_over_directions(state, exchange, centred, pivot, multipliers, frame.of_directions)
    if len(state.mixing):
        np.dot(frame.of_directions, state.mixing.T, frame.of_components)


@inlined
def extend(
    state: Buffers, exchange: Exchange, centred: Centred, frame: Frame, n_wanted: int
) -> float:
    """Orthonormal axes: the downdated components, and the arrival's part outside them.

    Returns that part's squared length, or −1 if this is too delicate to do here.
    """
    known, axes, rank = frame.of_components, frame.axes, len(state.variances)
    leaver, arrival, magnitude = rank, rank + 1, state.progress[0]["magnitude"]
    amounts, parallel = frame.short[0, :rank], frame.short[1, :rank]
    for k in range(rank):
        amounts[k] = -known[_SHARE, k]
        for f in range(rank + 2):
            axes[k, f] = 1.0 if f == k else 0.0
    if not _lean(axes, amounts, known[_ON_OLD], leaver, centred.old_with_old):
        return -1.0
    for k in range(rank):
        parallel[k] = dot(known[_ON_NEW], axes[k]) + axes[k, leaver] * centred.old_with_new
    outside = centred.new_with_new - dot(parallel, parallel)
    if outside > _SAFE_PIVOT * magnitude and rank >= state.n_tracked:
        _last_axis(axes, parallel, 1.0 / math.sqrt(outside))
        return outside

    negligible = _NEGLIGIBLE * state.variances[n_wanted - 1] if rank >= n_wanted else 0.0
    if outside > max(_IN_SPAN * magnitude, min(negligible, _SAFE_PIVOT * magnitude)):
        return -1.0
    # An arrival within the span adds no axis, but takes its share of the coefficients.
    for k in range(rank):
        amounts[k] = exchange.entering * parallel[k] / frame.covariance[k, k]
    if not _lean(axes, amounts, parallel, arrival, centred.new_with_new):
        return -1.0
    _last_axis(axes, parallel, 0.0)
    return 0.0


@inlined
def solve(state: Buffers, exchange: Exchange, frame: Frame, outside: float) -> bool:
    """Find the components within the axes, and keep the first as weights on the directions.

    Returns False, with nothing changed, if the axes prove not to be orthonormal.
    """
    values, rank = frame.short[2], len(state.variances)
    for k in range(rank):
        copy(state.mixing[k], frame.directions[k])
    frame.directions[rank + 1, rank] = 1.0
    np.dot(frame.axes, frame.covariance, frame.rotated)
    np.dot(frame.rotated, frame.axes.T, frame.matrix)
    if 0 < outside * state.variances[-1] < _CANCELLING * state.progress[0]["magnitude"] ** 2:
        np.dot(frame.axes, frame.directions, frame.vectors)
        if not _measure_last_axis(state, exchange.n_rows, frame.vectors, values, frame.matrix):
            return False
    diagonalise(frame.matrix, frame.axes, frame.vectors, values, frame.long, frame.rotated)
    keep_leading(values, frame.rotated, state.variances, frame.leading, frame.order)
    np.dot(frame.leading, frame.directions, state.mixing)
    return True


@vectorised
def _move_mean(
    weights: Floats,
    with_mean: Floats,
    diagonal: Floats,
    work: Floats,
    n_rows: int,
    slot: int,
    entering: float,
) -> Exchange:
    new, old, leaving, old_with_old = work[_NEW], work[_OLD], weights[slot], diagonal[slot]
    kept = (1.0 - entering) / (1.0 - leaving)
    weights[slot], diagonal[slot] = entering / kept, new[slot]
    new_with_mean = old_with_mean = mean_norm = mean_diagonal = 0.0
    for n in range(n_rows):
        weights[n] = weight = kept * weights[n]
        with_mean[n] = kept * (with_mean[n] - leaving * old[n]) + entering * new[n]
        new_with_mean += weight * new[n]
        old_with_mean += weight * old[n]
    with_mean[slot] = new_with_mean
    for n in range(n_rows):
        mean_norm += weights[n] * with_mean[n]
        mean_diagonal += weights[n] * diagonal[n]
    return Exchange(
        slot, n_rows, entering, kept * leaving, kept,
        old_with_old, old[slot], old_with_mean, mean_norm, mean_diagonal,
    )  # fmt: skip


@vectorised
def _pass_over_directions(
    state: Buffers,
    exchange: Exchange,
    centred: Centred,
    pivot: int,
    multipliers: Floats,
    measured: Floats,
) -> None:
    """Fold the pivot into the others, measure and downdate them, and store the arrival last."""
    coefficients, scores, weights = state.coefficients, state.scores, state.weights
    new, leaver, arrival = state.work[_NEW], state.work[_OLD], state.work[_ARRIVAL]
    slot, n_rows, last = exchange.slot, exchange.n_rows, len(multipliers) - 1
    pivot_coefficients, pivot_scores = coefficients[last], scores[last]
    if pivot != last:  # among the others, it would fail the compiler's test for overlap
        rotate(coefficients[pivot][:n_rows], pivot_coefficients, 0.0, 1.0)
        rotate(scores[pivot][:n_rows], pivot_scores, 0.0, 1.0)
    shares, on_old, on_new = measured[_SHARE], measured[_ON_OLD], measured[_ON_NEW]
    for i in range(last):
        shares[i] = coefficients[i, slot] + multipliers[i] * pivot_coefficients[slot]
        coefficients[i, slot] = -multipliers[i] * pivot_coefficients[slot]
        on_old[i] = scores[i, slot] + multipliers[i] * pivot_scores[slot]
        on_new[i] = shares[i] * exchange.old_with_new
        measured[_COVARIANCE_OLD, i] = measured[_COVARIANCE_NEW, i] = 0.0

    for start in range(0, n_rows, _STRETCH):
        first, stop = np.uint64(start), np.uint64(min(start + _STRETCH, n_rows))
        for i in range(last):
            own, multiplier, share = coefficients[i], multipliers[i], shares[i]
            product = 0.0
            for n in range(first, stop):
                value = own[n] + multiplier * pivot_coefficients[n]
                product += value * new[n]
                own[n] = value + share * weights[n]
            on_new[i] += product

    for i in range(last):
        scores[i, slot] = on_new[i] - multipliers[i] * pivot_scores[slot]
    for start in range(0, n_rows, _STRETCH):
        first, stop = np.uint64(start), np.uint64(min(start + _STRETCH, n_rows))
        for i in range(last):
            own, multiplier, share = scores[i], multipliers[i], shares[i]
            shift = share * centred.old_with_mean
            mean = with_old = with_new = 0.0
            for n in range(first, stop):
                value = own[n] + multiplier * pivot_scores[n]
                weighted = value * weights[n]
                mean += weighted
                with_old += weighted * leaver[n]
                with_new += weighted * arrival[n]
                own[n] = value - share * leaver[n] - shift
            on_old[i] -= mean
            on_new[i] -= mean
            measured[_COVARIANCE_OLD, i] += with_old
            measured[_COVARIANCE_NEW, i] += with_new

    for n in range(n_rows):
        pivot_coefficients[n] = -weights[n]
        pivot_scores[n] = arrival[n] + centred.new_with_mean
    pivot_coefficients[slot] += 1.0


@vectorised
def _score(
    variances: Floats, exchange: Exchange, centred: Centred, frame: Frame, result: Floats
) -> None:
    """Score the arrival as the old model would, and add both rows to the frame's covariance."""
    known, covariance, rank = frame.of_components, frame.covariance, len(variances)
    shift, old_scores, new_scores = frame.short[0], frame.short[1], frame.short[2]
    # The new mean lies ahead × arrival − behind × leaver on from the old.
    ahead, behind = exchange.entering / exchange.kept, exchange.leaving / exchange.kept
    for k in range(rank):
        shift[k] = ahead * known[_ON_NEW, k] - behind * known[_ON_OLD, k]
        old_scores[k], new_scores[k] = known[_ON_OLD, k] + shift[k], known[_ON_NEW, k] + shift[k]
    spe = (1 + ahead) ** 2 * centred.new_with_new + behind**2 * centred.old_with_old
    spe -= 2 * (1 + ahead) * behind * centred.old_with_new
    t2 = 0.0
    for k in range(min(rank, len(result) - 2)):
        result[k] = score = new_scores[k]
        t2 += score * score / variances[k]
        spe -= score * score
    result[-2], result[-1] = t2, max(spe, 0.0)

    for k in range(rank):
        gain, loss = exchange.entering * new_scores[k], exchange.leaving * old_scores[k]
        for j in range(rank):
            covariance[k, j] = gain * new_scores[j] - loss * old_scores[j] - shift[k] * shift[j]
        covariance[k, k] += exchange.kept * variances[k]
        covariance[k, rank] = covariance[rank, k] = known[_COVARIANCE_OLD, k]
        covariance[k, rank + 1] = covariance[rank + 1, k] = known[_COVARIANCE_NEW, k]


@vectorised
def _lean(axes: Floats, amounts: Floats, overlaps: Floats, row: int, norm: float) -> bool:
    """Add amounts[k] times frame vector `row` to each of the orthonormal axes, and keep them so.

    Only their combination along `amounts` changes. False if that one all but vanishes.
    """
    rank, size = len(amounts), axes.shape[1]
    squared, along = dot(amounts, amounts), dot(amounts, overlaps)
    if squared == 0.0:
        return True
    length = (1.0 + along) ** 2 + squared * max(norm - dot(overlaps, overlaps), 0.0)
    if length < _NEGLIGIBLE:
        return False
    inverse = 1.0 / math.sqrt(length)
    change = axes[rank]  # not yet in use
    for f in range(size):
        change[f] = 0.0
    change[row] = inverse
    for k in range(rank):
        axis = axes[k]
        weight = amounts[k] * ((1.0 + along) * inverse - 1.0) / squared - overlaps[k] * inverse
        for f in range(size):
            change[f] += weight * axis[f]
    for k in range(rank):
        axis, amount = axes[k], amounts[k]
        for f in range(size):
            axis[f] += amount * change[f]
    return True


@vectorised
def _last_axis(axes: Floats, parallel: Floats, scale: float) -> None:
    """Make it the arrival's part outside the others, times `scale`."""
    rank = len(parallel)
    extra = axes[rank]
    for f in range(rank + 1):
        extra[f] = 0.0
    extra[rank + 1] = scale
    for k in range(rank):
        axis, weight = axes[k], scale * parallel[k]
        for f in range(rank + 2):
            extra[f] -= weight * axis[f]


@vectorised
def _measure_last_axis(
    state: Buffers, n_rows: int, axes: Floats, products: Floats, matrix: Floats
) -> bool:
    """Take its covariances from the window, unless it is skewed. `axes` weigh the directions.

    Where the arrival lies almost within the components, the frame gives them as small differences
    of large numbers. Their rounding would enter as a spare component, and grow with each row.
    """
    scores, last = state.work[_NEW, :n_rows], len(axes) - 1
    combine(axes[last], state.scores, scores)
    for i in range(len(products)):
        products[i] = dot(scores, state.coefficients[i])
    for k in range(len(axes)):
        if abs(dot(axes[k], products) - (k == last)) > _NEGLIGIBLE:
            return False
    mean = dot(scores, state.weights)
    for n in range(n_rows):
        scores[n] = (scores[n] - mean) * state.weights[n]
    for i in range(len(products)):
        products[i] = dot(scores, state.scores[i])
    for k in range(len(axes)):
        matrix[k, last] = matrix[last, k] = dot(axes[k], products)
    return True


@inlined
def _error(state: Buffers, centred: Centred, frame: Frame, outside: float, n_wanted: int) -> float:
    """The deficit that this step probably added.

    Turning towards the arrival, or away from the leaver, is right only to first order. What that
    costs grows with the variance that lies outside the components.
    """
    known, rank = frame.of_components, len(state.variances)
    left_out = max(centred.old_with_old - dot(known[_ON_OLD], known[_ON_OLD]), 0.0)
    left_out *= state.variances[rank - 1] / 2
    discarded = max(outside * frame.short[2, frame.order[rank]], 0.0)
    cost = held = 0.0
    for k in range(min(rank, n_wanted)):
        cost += frame.leading[k, rank + 1] ** 2 * discarded + known[_SHARE, k] ** 2 * left_out
        held += state.variances[k]
    return cost / (2 * held) if held > 0.0 else 0.0


@inlined
def _is_sound(state: Buffers, exchange: Exchange, short: Floats, n_wanted: int) -> bool:
    """Whether the components are above rounding, orthonormal, and of the variance that they state.

    Each step takes them to be, and can magnify the error if they are not. So mixtures of them all
    are measured on the window, and held against what they should be.
    """
    progress, variances = state.progress[0], state.variances
    rounding = progress["magnitude"] * exchange.entering
    if not variances[-1] > RANK_FLOOR * rounding:
        return False
    if progress["n_seen"] % _CHECK_EVERY and variances[-1] > _FAINT * progress["magnitude"]:
        return True
    shares, amounts = short[0, : len(variances)], short[1]
    for k in range(len(variances)):
        allowed = _SKEW if k < n_wanted else _SKEW_OF_SPARE
        shares[k] = 1.0 / math.sqrt(allowed + _SKEW_OF_FAINT * rounding / variances[k])
    coefficients, scores = state.work[_NEW, : exchange.n_rows], state.work[_OLD, : exchange.n_rows]
    combine(shares, state.mixing, amounts)
    combine(amounts, state.coefficients, coefficients)
    combine(amounts, state.scores, scores)
    if not abs(dot(coefficients, scores) - dot(shares, shares)) <= len(variances):
        return False

    least = variances[min(n_wanted, len(variances)) - 1] + _IN_SPAN * progress["magnitude"]
    stated = 0.0
    for k in range(len(variances)):
        shares[k] = 1.0 / math.sqrt(max(variances[k], least))
        stated += shares[k] ** 2 * variances[k]
    combine(shares, state.mixing, amounts)
    combine(amounts, state.scores, scores)
    return abs(_variance(scores, state.weights) - stated) <= _VARIANCE_ERROR


@vectorised
def _variance(scores: Floats, weights: Floats) -> float:
    mean, total = dot(scores, weights), 0.0
    for n in range(len(scores)):
        total += weights[n] * (scores[n] - mean) ** 2
    return total
