"""The compiled row step: score a row, then let it replace the window's oldest.

All compiled code is in this file, because Numba's cache does not notice a change in another.

Rotating the components costs O(N q²), so the loop keeps any basis of q + 1 stored directions and
a small `mixing` matrix that turns them into the q components. A row then costs one pass over the
window for its kernel values, one over the basis, and a small eigenproblem that is nearly diagonal.

The small problem is posed in a frame of q + 2 vectors: the components, then the leaving and the
arriving row, both less the new mean. Matrices hold one vector in each row.

Whatever is delicate, such as a change of rank, is left to the caller. The loop always leaves a
valid basis, and says with its status what it needs.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from akpca._arrays import Floats

GIVEN, RBF, LAPLACIAN, LINEAR, POLY = range(5)
KINDS = {"rbf": RBF, "laplacian": LAPLACIAN, "linear": LINEAR, "cosine": LINEAR, "poly": POLY}
DONE, NEEDS_RITZ, NEEDS_REBUILD = range(3)
# Entries of `gauges`.
MAGNITUDE, REBUILD_RATIO, STRAIN = range(3)

_WEIGHTS, _MEAN_PRODUCTS, _DIAGONAL, _NEW, _OLD, _TILT, _SPARE = range(7)  # rows of the ledger
_DROPPED, _ON_OLD, _ON_NEW, _COVARIANCE_OLD, _COVARIANCE_NEW = range(5)  # what a pass measures

_STRETCH = 512
_SMALL_ANGLE = 0.015
_LAPACK_SIZE = 64  # from here on, the variances lie too close together for perturbation
_VARIANCE_FLOOR = 1e-12
_FRAGILE = 1e-8  # a component with less variance is orthonormal to only a few digits
_IN_SPAN = 1e-11  # a squared residual below this share of the magnitude is rounding
_SAFE_PIVOT = 1e-8  # and only one above this share can be normalised here
_EXPM1_TERMS = tuple(1 / math.factorial(k) for k in range(13, 0, -1))


def _stage(fastmath: set[str]) -> Callable[[Any], Any]:
    """Compile a function as part of its caller. Plain `fastmath=True` would break tests for NaN."""
    # Left as calls, reordered sums round differently when just compiled and when loaded from the
    # cache, and a model saved by the first run on a machine would not resume exactly.
    return register_jitable(
        fastmath=fastmath, error_model="numpy", forceinline="reassoc" in fastmath
    )


def _entry_point(function: Any) -> Any:
    options: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**options)(function)


_vectorised = _stage({"reassoc", "contract", "nsz", "nnan", "ninf"})  # sums of finite values
_strict = _stage({"contract"})
# For a stage that only calls others, since each level of calls compiles all below it once more.
_inlined: Any = numba.njit(inline="always")


# Kernel rows


@_stage({"contract", "nnan"})
def _expm1_of_multiple(values: Floats, count: int, factor: float) -> None:
    """expm1(factor * value) for products of at most 0. The library's does not vectorise."""
    for n in range(count):
        exponent = max(factor * values[n], -40.0)
        twos = np.floor(exponent * 1.4426950408889634 + 0.5)
        rest = exponent - twos * 0.6931471805599453
        series = 0.0
        for term in _EXPM1_TERMS:
            series = (series + term) * rest
        power = np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64)
        values[n] = power * series + (power - 1.0)


@_strict
def _term(kind: int, value: float, probe: float, anchor: float) -> float:
    if kind == RBF:
        return (value - probe) * (value - probe)
    if kind == LAPLACIAN:
        return abs(value - probe)
    return (value - anchor) * probe


@_strict
def _sum_over_features(
    kind: int,
    columns: Floats,
    count: int,
    anchor: Floats,
    first: Floats,
    second: Floats,
    first_sums: Floats,
    second_sums: Floats,
) -> None:
    """Distances or products of two probes with every row, in one read of the window."""
    for n in range(count):
        first_sums[n] = 0.0
        second_sums[n] = 0.0
    whole = len(first) // 4 * 4
    for f in range(0, whole, 4):
        x0, x1, x2, x3 = columns[f], columns[f + 1], columns[f + 2], columns[f + 3]
        a0, a1, a2, a3 = first[f], first[f + 1], first[f + 2], first[f + 3]
        b0, b1, b2, b3 = second[f], second[f + 1], second[f + 2], second[f + 3]
        c0, c1, c2, c3 = anchor[f], anchor[f + 1], anchor[f + 2], anchor[f + 3]
        for n in range(count):
            v0, v1, v2, v3 = x0[n], x1[n], x2[n], x3[n]
            one = first_sums[n] + _term(kind, v0, a0, c0) + _term(kind, v1, a1, c1)
            two = second_sums[n] + _term(kind, v0, b0, c0) + _term(kind, v1, b1, c1)
            first_sums[n] = one + _term(kind, v2, a2, c2) + _term(kind, v3, a3, c3)
            second_sums[n] = two + _term(kind, v2, b2, c2) + _term(kind, v3, b3, c3)
    for f in range(whole, len(first)):
        x0, a0, b0, c0 = columns[f], first[f], second[f], anchor[f]
        for n in range(count):
            v0 = x0[n]
            first_sums[n] += _term(kind, v0, a0, c0)
            second_sums[n] += _term(kind, v0, b0, c0)


@_strict
def _polynomial(
    values: Floats, count: int, tilts: Floats, b: float, s: float, gamma: float, degree: int
) -> None:
    """The recurrence of `Kernel._polynomial`."""
    for n in range(count):
        a, e = gamma * tilts[n], gamma * values[n]
        value, alpha, beta, sigma = e, a, b, s
        for _ in range(degree - 1):
            value = (s + a + b + e) * value + (b + e) * alpha + (a + e) * beta + e * sigma
            alpha, beta = (s + a) * alpha + a * sigma, (s + b) * beta + b * sigma
            sigma *= s
        values[n] = value


@_inlined
def kernel_rows(
    kind: int,
    settings: Floats,
    columns: Floats,
    count: int,
    slot: int,
    point: Floats,
    probes: Floats,
    ledger: Floats,
) -> None:
    """Put `point` in its slot; then find its kernel values, and those of the row that left."""
    gamma, degree, coef0, anchor = settings[0], int(settings[1]), settings[2], settings[3:]
    new, old = ledger[_NEW], ledger[_OLD]
    for f in range(len(point)):
        shift = anchor[f] if kind >= LINEAR else 0.0
        probes[0, f] = point[f] - shift
        probes[1, f] = columns[f, slot] - shift
        columns[f, slot] = point[f]
    _sum_over_features(kind, columns, count, anchor, probes[0], probes[1], new, old)
    if kind < LINEAR:
        _expm1_of_multiple(new, count, -gamma)
        _expm1_of_multiple(old, count, -gamma)
    elif kind == POLY:
        tilts = ledger[_TILT]
        _sum_over_features(kind, columns, count, anchor, anchor, anchor, tilts, ledger[_SPARE])
        base = gamma * _dot(anchor, anchor) + coef0
        _polynomial(new, count, tilts, gamma * _dot(anchor, probes[0]), base, gamma, degree)
        _polynomial(old, count, tilts, gamma * _dot(anchor, probes[1]), base, gamma, degree)


@_vectorised
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for n in range(len(left)):
        total += left[n] * right[n]
    return total


@_vectorised
def _copy(source: Floats, target: Floats) -> None:
    """A slice assignment would take seconds to compile."""
    for n in range(len(source)):
        target[n] = source[n]


# Passes over the window


@_vectorised
def _move_mean(
    ledger: Floats, count: int, slot: int, kept: float, entering: float
) -> tuple[float, float, float, float]:
    """Reweigh, and update each row's product with the mean.

    Returns the mean's product with the leaving row and with itself, the total variance, and the
    size of the arriving row's kernel values.
    """
    weights, products, diagonal = ledger[_WEIGHTS], ledger[_MEAN_PRODUCTS], ledger[_DIAGONAL]
    new, old = ledger[_NEW], ledger[_OLD]
    leaving = weights[slot]
    weights[slot] = entering / kept
    diagonal[slot] = new[slot]
    with_new = with_old = 0.0
    for n in range(count):
        weight = kept * weights[n]
        weights[n] = weight
        products[n] = kept * (products[n] - leaving * old[n]) + entering * new[n]
        with_new += weight * new[n]
        with_old += weight * old[n]
    products[slot] = with_new
    with_itself = mean_diagonal = 0.0
    for n in range(count):
        with_itself += weights[n] * products[n]
        mean_diagonal += weights[n] * diagonal[n]
    return with_old, with_itself, mean_diagonal - with_itself, max(abs(new[slot]), abs(with_new))


@_vectorised
def _centre_rows(
    ledger: Floats, count: int, old_mean: float, new_mean: float
) -> tuple[float, float, float]:
    """The centred scores of the leaving and the arriving row, and their covariances.

    The arriving row's go to the spare vector, since its kernel values are still needed.
    """
    weights, products = ledger[_WEIGHTS], ledger[_MEAN_PRODUCTS]
    new, old, arriving = ledger[_NEW], ledger[_OLD], ledger[_SPARE]
    old_old = old_new = new_new = 0.0
    for n in range(count):
        leaves = old[n] - products[n] - old_mean
        arrives = new[n] - products[n] - new_mean
        old[n] = leaves
        arriving[n] = arrives
        old_old += weights[n] * leaves * leaves
        old_new += weights[n] * leaves * arrives
        new_new += weights[n] * arrives * arrives
    return old_old, old_new, new_new


@_vectorised
def _update_basis(
    coefficients: Floats,
    scores: Floats,
    ledger: Floats,
    count: int,
    slot: int,
    pivot: int,
    multipliers: Floats,
    means: tuple[float, float, float],
    measured: Floats,
) -> None:
    """Fold the pivot into the other directions, downdate them, and store the arrival last.

    For each direction, `measured` gets its coefficient on the leaving row, and before the
    downdate its products and covariances with the leaving and the arriving row.
    """
    old_mean, new_mean, old_with_new = means
    weights, new = ledger[_WEIGHTS], ledger[_NEW]
    leaving, arriving = ledger[_OLD], ledger[_SPARE]
    last = len(multipliers) - 1
    pivot_coefficients, pivot_scores = coefficients[last], scores[last]
    if pivot != last:  # among the others, it would fail the compiler's test for overlap
        _rotate(coefficients[pivot][:count], pivot_coefficients, 0.0, 1.0)
        _rotate(scores[pivot][:count], pivot_scores, 0.0, 1.0)
    dropped, on_old, on_new = measured[_DROPPED], measured[_ON_OLD], measured[_ON_NEW]
    for i in range(last):
        dropped[i] = coefficients[i, slot] + multipliers[i] * pivot_coefficients[slot]
        coefficients[i, slot] = -multipliers[i] * pivot_coefficients[slot]
        on_old[i] = scores[i, slot] + multipliers[i] * pivot_scores[slot]
        on_new[i] = dropped[i] * old_with_new
        measured[_COVARIANCE_OLD, i] = measured[_COVARIANCE_NEW, i] = 0.0

    # In stretches, so that the vectors which all directions share stay in the nearest cache.
    for start in range(0, count, _STRETCH):
        first, stop = np.uint64(start), np.uint64(min(start + _STRETCH, count))
        for i in range(last):
            own, multiplier, amount = coefficients[i], multipliers[i], dropped[i]
            product = 0.0
            for n in range(first, stop):
                value = own[n] + multiplier * pivot_coefficients[n]
                product += value * new[n]
                own[n] = value + amount * weights[n]
            on_new[i] += product

    for i in range(last):
        scores[i, slot] = on_new[i] - multipliers[i] * pivot_scores[slot]
    for start in range(0, count, _STRETCH):
        first, stop = np.uint64(start), np.uint64(min(start + _STRETCH, count))
        for i in range(last):
            own, multiplier, amount = scores[i], multipliers[i], dropped[i]
            shift = amount * old_mean
            mean = with_old = with_new = 0.0
            for n in range(first, stop):
                value = own[n] + multiplier * pivot_scores[n]
                weighted = value * weights[n]
                mean += weighted
                with_old += weighted * leaving[n]
                with_new += weighted * arriving[n]
                own[n] = value - amount * leaving[n] - shift
            on_old[i] -= mean
            on_new[i] -= mean
            measured[_COVARIANCE_OLD, i] += with_old
            measured[_COVARIANCE_NEW, i] += with_new

    for n in range(count):
        pivot_coefficients[n] = -weights[n]
        pivot_scores[n] = arriving[n] + new_mean
    pivot_coefficients[slot] += 1.0


# The small problem


@_vectorised
def _free_a_direction(
    mixing: Floats, work: Floats, multipliers: Floats, order: Any
) -> tuple[int, float]:
    """Find the stored direction that the components can spare, by Gaussian elimination.

    Returns it, with the least share of a component that the others did not cancel: a measure of
    how far the basis has degenerated. `multipliers` says how to fold it into the others.
    """
    rank, width = mixing.shape
    for k in range(rank):
        for i in range(width):
            work[k, i] = mixing[k, i]
    for i in range(width):
        multipliers[i] = 1.0
    health, row = 1.0, work[rank]
    for k in range(rank):
        best, largest, original = 0, 0.0, 0.0
        for i in range(width):
            original = max(original, abs(mixing[k, i]))
            if abs(work[k, i]) > largest:
                best, largest = i, abs(work[k, i])
        health = min(health, largest / original)
        order[k] = best
        multipliers[best] = 0.0
        inverse = 1.0 / work[k, best]
        for i in range(width):
            row[i] = work[k, i] * inverse
        for below in range(k + 1, rank):
            other = work[below]
            factor = other[best]
            for i in range(width):
                other[i] -= factor * row[i]
            other[best] = 0.0
    for k in range(rank - 1, -1, -1):
        multipliers[order[k]] = -_dot(work[k], multipliers) / work[k, order[k]]
    pivot = 0
    for i in range(width):
        if abs(multipliers[i]) > abs(multipliers[pivot]):
            pivot = i
    scale = -1.0 / multipliers[pivot]
    for i in range(width):
        multipliers[i] *= scale
    if pivot != rank:  # `_update_basis` turns the two so that the pivot comes last
        multipliers[pivot] = -multipliers[rank]
    for k in range(rank):
        mixing[k, pivot] = -mixing[k, rank]
        mixing[k, rank] = 0.0
    return pivot, health


@_vectorised
def _tilt(axes: Floats, amounts: Floats, overlaps: Floats, row: int, norm: float) -> bool:
    """Add amounts[k] times frame vector `row` to each of the orthonormal axes, and keep them so.

    Only their combination along `amounts` changes. False if that one all but vanishes.
    """
    rank, size = len(amounts), axes.shape[1]
    squared, along = _dot(amounts, amounts), _dot(amounts, overlaps)
    if squared == 0.0:
        return True
    length = (1.0 + along) ** 2 + squared * max(norm - _dot(overlaps, overlaps), 0.0)
    if length < 1e-3:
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


@_vectorised
def _frame_covariance(
    covariance: Floats,
    variances: Floats,
    known: Floats,
    moves: Floats,
    kept: float,
    leaving: float,
    entering: float,
) -> None:
    """The new window's covariance among the components, and between them and the two rows."""
    rank = len(variances)
    shift, old_scores, new_scores = moves[0], moves[1], moves[2]
    for k in range(rank):
        gain, loss, own = entering * new_scores[k], leaving * old_scores[k], shift[k]
        for j in range(rank):
            covariance[k, j] = gain * new_scores[j] - loss * old_scores[j] - own * shift[j]
        covariance[k, k] += kept * variances[k]
        covariance[k, rank] = covariance[rank, k] = known[_COVARIANCE_OLD, k]
        covariance[k, rank + 1] = covariance[rank + 1, k] = known[_COVARIANCE_NEW, k]


@_inlined
def _downdate_axes(axes: Floats, known: Floats, amounts: Floats, old_norm: float) -> bool:
    """Orthonormal axes for the components less their coefficients on the leaving row."""
    rank = len(amounts)
    for k in range(rank):
        amounts[k] = -known[_DROPPED, k]
        for f in range(rank + 2):
            axes[k, f] = 0.0
        axes[k, k] = 1.0
    return _tilt(axes, amounts, known[_ON_OLD], rank, old_norm)


@_vectorised
def _extend_axes(axes: Floats, overlaps: Floats, scale: float) -> None:
    """Make the last axis the arrival's part outside the others, times `scale`."""
    rank = len(overlaps)
    extra = axes[rank]
    for f in range(rank + 1):
        extra[f] = 0.0
    extra[rank + 1] = scale
    for k in range(rank):
        axis, weight = axes[k], scale * overlaps[k]
        for f in range(rank + 2):
            extra[f] -= weight * axis[f]


@_vectorised
def _rotate_close_pairs(matrix: Floats, axes: Floats) -> None:
    """Jacobi rotations, for the pairs whose coupling is not small beside their gap."""
    size = len(matrix)
    for _ in range(8):
        rotated = False
        for i in range(size - 1):
            for j in range(i + 1, size):
                coupling, gap = matrix[i, j], matrix[j, j] - matrix[i, i]
                if abs(coupling) <= _SMALL_ANGLE * abs(gap):
                    continue
                rotated = True
                root = math.copysign(math.hypot(gap, 2.0 * coupling), gap)
                tangent = 2.0 * coupling / (gap + root)
                cosine = 1.0 / math.sqrt(1.0 + tangent * tangent)
                sine = tangent * cosine
                low, high = matrix[i, i] - tangent * coupling, matrix[j, j] + tangent * coupling
                _rotate(matrix[i], matrix[j], cosine, sine)
                _rotate(axes[i], axes[j], cosine, sine)
                matrix[i, i], matrix[j, j], matrix[i, j], matrix[j, i] = low, high, 0.0, 0.0
                for k in range(size):
                    matrix[k, i], matrix[k, j] = matrix[i, k], matrix[j, k]
        if not rotated:
            return


@_vectorised
def _rotate(first: Floats, second: Floats, cosine: float, sine: float) -> None:
    for k in range(len(first)):
        a, b = first[k], second[k]
        first[k], second[k] = cosine * a - sine * b, sine * a + cosine * b


@_stage({"reassoc", "contract", "nsz"})
def _perturb(matrix: Floats, vectors: Floats, values: Floats, work: Floats) -> bool:
    """Eigenpairs of a nearly diagonal matrix, by iterated perturbation. False if it diverges.

    Each vector keeps a 1 on the diagonal while its other entries solve the eigenvalue equation.
    A step is one small matrix product, and gains about two digits.
    """
    size = len(matrix)
    for k in range(size):
        values[k], matrix[k, k] = matrix[k, k], 0.0
    # Flat views, because loops as short as one row gain little from vector instructions.
    couplings, entries = matrix.reshape(size * size), vectors.reshape(size * size)
    inverse_gaps, images, shifts = work[0], work[1], work[2]
    product = images.reshape(size, size)
    for k in range(size):
        own, gaps = values[k], inverse_gaps[k * size :]
        for j in range(size):
            gaps[j] = own - values[j]
        gaps[k] = 1e300
    for n in range(size * size):
        inverse_gaps[n] = 1.0 / (inverse_gaps[n] + 1e-300)
        entries[n] = couplings[n] * inverse_gaps[n]
    for k in range(size):
        inverse_gaps[k * size + k] = 0.0

    change = 1.0
    for _ in range(24):
        np.dot(vectors, matrix, product)
        for k in range(size):
            shift, row = product[k, k], shifts[k * size :]
            for j in range(size):
                row[j] = shift
        before, change = change, 0.0
        for n in range(size * size):
            entry = (couplings[n] + images[n] - shifts[n] * entries[n]) * inverse_gaps[n]
            change += (entry - entries[n]) ** 2
            entries[n] = entry
        if not change < 1.0:
            break
        if change < 1e-18 and change * change <= 1e-23 * before:
            for k in range(size):
                values[k] += product[k, k]
                vectors[k, k] = 1.0
                scale = 1.0 / math.sqrt(_dot(vectors[k], vectors[k]))
                for j in range(size):
                    vectors[k, j] *= scale
            return True
    for k in range(size):
        matrix[k, k] = values[k]
    return False


@_inlined
def _diagonalise(
    matrix: Floats, axes: Floats, vectors: Floats, values: Floats, work: Floats, rotated: Floats
) -> None:
    """The eigenvalues of the covariance along `axes`, and its eigenvectors in the frame."""
    if len(matrix) < _LAPACK_SIZE:
        _rotate_close_pairs(matrix, axes)
        if _perturb(matrix, vectors, values, work):
            np.dot(vectors, axes, rotated)
            return
    spectrum, columns = np.linalg.eigh(matrix)
    for k in range(len(values)):
        values[k] = spectrum[k]
    np.dot(columns.T, axes, rotated)


@_strict
def _keep_leading(
    values: Floats, axes: Floats, variances: Floats, leading: Floats, order: Any
) -> None:
    """Sort by falling variance, and give each component the sign of the one it succeeds."""
    for k in range(len(values)):
        place = k
        while place and values[order[place - 1]] < values[k]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = k
    for k in range(len(variances)):
        axis = axes[order[k]]
        sign = -1.0 if axis[k] < 0 else 1.0
        variances[k] = values[order[k]]
        for f in range(len(axis)):
            leading[k, f] = sign * axis[f]


# The loop


@_entry_point
def run(
    kind: int,
    settings: Floats,
    rows: Floats,
    points: Floats,
    given: Floats,
    slots: Floats,
    columns: Floats,
    ledger: Floats,
    count: int,
    slot: int,
    log_decay: float,
    coefficients: Floats,
    scores: Floats,
    mixing: Floats,
    variances: Floats,
    n_tracked: int,
    gauges: Floats,
    tol: float,
    grace: int,
    results: Floats,
) -> tuple[int, int]:
    """Score and learn `rows` until one needs the caller. Returns how many, and a status.

    `points` are the rows scaled. For the kind GIVEN, `given` holds two kernel rows for each: the
    arriving row's and the leaving row's, both with the window after the exchange. A row of
    `results` gets the scores, T² and SPE. Past the first `grace` rows, it stops early if the
    strain, a running guess at the deficit that these steps have added, exceeds `tol`.
    """
    rank, n_wanted = len(variances), results.shape[1] - 2
    n_scored, size = min(rank, n_wanted), rank + 1
    leaver, arrival = rank, rank + 1
    probes, moves = np.empty((2, points.shape[1])), np.empty((3, rank))
    order = np.empty(size, np.intp)
    multipliers, values = np.empty(size), np.empty(size)
    amounts, overlaps = np.empty(rank), np.empty(rank)
    measured, known = np.zeros((5, size)), np.zeros((5, rank))
    covariance, stored = np.empty((size + 1, size + 1)), np.zeros((size + 1, size))
    axes, rotated = np.empty((size, size + 1)), np.empty((size, size + 1))
    matrix, vectors = np.empty((size, size)), np.empty((size, size))
    leading, work = np.empty((rank, size + 1)), np.empty((3, size * size))
    dropped, on_old, on_new = known[_DROPPED], known[_ON_OLD], known[_ON_NEW]
    shift, old_scores, new_scores = moves[0], moves[1], moves[2]
    stored[arrival, rank] = 1.0

    for step in range(len(rows)):
        # Exchange the rows and move the mean.
        count = max(count, slot + 1)
        _copy(rows[step], slots[slot])
        if kind == GIVEN:
            for f in range(points.shape[1]):
                columns[f, slot] = points[step, f]
            _copy(given[2 * step], ledger[_NEW])
            _copy(given[2 * step + 1], ledger[_OLD])
        else:
            kernel_rows(kind, settings, columns, count, slot, points[step], probes, ledger)
        entering = math.expm1(log_decay) / math.expm1(count * log_decay) if log_decay else 1 / count
        kept = (1.0 - entering) / (1.0 - ledger[_WEIGHTS, slot])
        leaving = kept * ledger[_WEIGHTS, slot]
        old_norm, old_with_new = ledger[_DIAGONAL, slot], ledger[_OLD, slot]
        with_old, mean_norm, variance, largest = _move_mean(ledger, count, slot, kept, entering)
        magnitude = gauges[MAGNITUDE] = max(gauges[MAGNITUDE], largest)
        old_mean, new_mean = with_old - mean_norm, ledger[_MEAN_PRODUCTS, slot] - mean_norm
        old_old, old_new, new_new = _centre_rows(ledger, count, old_mean, new_mean)
        old_norm += mean_norm - 2.0 * with_old
        cross, new_norm = ledger[_OLD, slot], ledger[_SPARE, slot]

        # Downdate the basis, and learn how the components stand to the two rows.
        pivot, health = _free_a_direction(mixing, matrix, multipliers, order)
        means = old_mean, new_mean, old_with_new
        _update_basis(
            coefficients, scores, ledger, count, slot, pivot, multipliers, means, measured
        )
        if rank:
            np.dot(measured, mixing.T, known)
        slot = (slot + 1) % len(slots)

        # Score the arrival about the old mean. The new one is ahead × arrival − behind × leaver on.
        ahead, behind = entering / kept, leaving / kept
        for k in range(rank):
            shift[k] = ahead * on_new[k] - behind * on_old[k]
            old_scores[k], new_scores[k] = on_old[k] + shift[k], on_new[k] + shift[k]
        spe = (1 + ahead) * ((1 + ahead) * new_norm - 2 * behind * cross) + behind**2 * old_norm
        t2 = 0.0
        for k in range(n_scored):
            results[step, k] = score = new_scores[k]
            t2 += score * score / variances[k]
            spe -= score * score
        results[step, n_wanted], results[step, n_wanted + 1] = t2, max(spe, 0.0)
        if magnitude > max(gauges[REBUILD_RATIO] * variance, 0.0):
            return step + 1, NEEDS_REBUILD

        # Pose the small problem.
        _frame_covariance(covariance, variances, known, moves, kept, leaving, entering)
        covariance[leaver, leaver], covariance[arrival, arrival] = old_old, new_new
        covariance[leaver, arrival] = covariance[arrival, leaver] = old_new
        if not _downdate_axes(axes, known, amounts, old_norm):
            return step + 1, NEEDS_RITZ
        for k in range(rank):
            overlaps[k] = _dot(on_new, axes[k]) + axes[k, leaver] * cross
        outside = new_norm - _dot(overlaps, overlaps)
        if outside > _SAFE_PIVOT * magnitude and rank == n_tracked:
            _extend_axes(axes, overlaps, 1.0 / math.sqrt(outside))
        else:
            # An arrival within the span adds no axis, but takes its share of the coefficients.
            minor = 1e-3 * variances[n_wanted - 1] if rank >= n_wanted else 0.0
            if outside > max(_IN_SPAN * magnitude, min(minor, _SAFE_PIVOT * magnitude)):
                return step + 1, NEEDS_RITZ
            if not rank:
                continue
            for k in range(rank):
                amounts[k] = entering * overlaps[k] / covariance[k, k]
            if not _tilt(axes, amounts, overlaps, arrival, new_norm):
                return step + 1, NEEDS_RITZ
            _extend_axes(axes, overlaps, 0.0)

        # Solve it, and express the leading components in the stored directions.
        np.dot(axes, covariance, rotated)
        np.dot(rotated, axes.T, matrix)
        _diagonalise(matrix, axes, vectors, values, work, rotated)
        n_sound = rank
        while n_sound > n_scored and variances[n_sound - 1] < _FRAGILE * magnitude:
            n_sound -= 1
        _keep_leading(values, rotated, variances, leading, order)
        for k in range(rank):
            _copy(mixing[k], stored[k])
        np.dot(leading, stored, mixing)

        # Turning towards the arrival, or away from the leaver, is right only to first order.
        # What that costs grows with the variance that lies outside the components.
        left_out = max(old_norm - _dot(on_old, on_old), 0.0) * variances[rank - 1] / 2
        discarded = max(outside * values[order[rank]], 0.0)
        cost = held = borrowed = 0.0
        for k in range(n_scored):
            cost += leading[k, arrival] ** 2 * discarded + dropped[k] ** 2 * left_out
            held += variances[k]
            for j in range(n_sound, rank):
                borrowed += leading[k, j] ** 2
        gauges[STRAIN] += cost / (2 * held) if held > 0.0 else 0.0
        if health < 1e-2 or not variances[rank - 1] > _VARIANCE_FLOOR * magnitude * entering:
            return step + 1, NEEDS_RITZ
        if borrowed > 1e-3:  # a fragile spare has risen into the results, with its rounding
            return step + 1, NEEDS_RITZ
        if gauges[STRAIN] > tol and step + 1 >= grace:
            return step + 1, DONE
    return len(rows), DONE
