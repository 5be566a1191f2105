"""Linear algebra on small matrices, where a call to LAPACK would cost more than the sums."""

import math
from typing import Any

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.jit import helper, inlined, strict, vectorised

_SMALL_ANGLE = 0.015  # perturbation converges quickly below it
_LAPACK_SIZE = 64  # from here on, the variances lie too close together for perturbation
_MOST_SWEEPS, _MOST_PERTURBATIONS = 8, 24  # past these, LAPACK is quicker


@vectorised
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for n in range(len(left)):
        total += left[n] * right[n]
    return total


@vectorised
def copy(source: Floats, target: Floats) -> None:
    """A slice assignment would take seconds to compile."""
    for n in range(len(source)):
        target[n] = source[n]


@vectorised
def combine(amounts: Floats, vectors: Floats, target: Floats) -> None:
    """`amounts @ vectors`, for as many leading entries as `target` has."""
    for n in range(len(target)):
        target[n] = 0.0
    for i in range(len(amounts)):
        amount, vector = amounts[i], vectors[i]
        for n in range(len(target)):
            target[n] += amount * vector[n]


@vectorised
def free_a_direction(mixing: Floats, work: Floats, multipliers: Floats, order: Any) -> int:
    """Find the direction that the components can spare, by Gaussian elimination.

    `multipliers` says how to fold it into the others, and `mixing` is changed to match.
    """
    rank, width = mixing.shape
    for k in range(rank):
        for i in range(width):
            work[k, i] = mixing[k, i]
    for i in range(width):
        multipliers[i] = 1.0
    row = work[rank]
    for k in range(rank):
        best, largest = 0, 0.0
        for i in range(width):
            if abs(work[k, i]) > largest:
                best, largest = i, abs(work[k, i])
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
        multipliers[order[k]] = -dot(work[k], multipliers) / work[k, order[k]]
    pivot = 0
    for i in range(width):
        if abs(multipliers[i]) > abs(multipliers[pivot]):
            pivot = i
    scale = -1.0 / multipliers[pivot]
    for i in range(width):
        multipliers[i] *= scale
    if pivot != rank:  # `downdate` turns the two so that the pivot comes last
        multipliers[pivot] = -multipliers[rank]
    for k in range(rank):
        mixing[k, pivot] = -mixing[k, rank]
        mixing[k, rank] = 0.0
    return pivot


@vectorised
def _rotate_close_pairs(matrix: Floats, axes: Floats) -> None:
    """Jacobi rotations, for the pairs whose coupling is not small beside their gap."""
    size = len(matrix)
    for _ in range(_MOST_SWEEPS):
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
                rotate(matrix[i], matrix[j], cosine, sine)
                rotate(axes[i], axes[j], cosine, sine)
                matrix[i, i], matrix[j, j], matrix[i, j], matrix[j, i] = low, high, 0.0, 0.0
                for k in range(size):
                    matrix[k, i], matrix[k, j] = matrix[i, k], matrix[j, k]
        if not rotated:
            return


@vectorised
def rotate(first: Floats, second: Floats, cosine: float, sine: float) -> None:
    for k in range(len(first)):
        a, b = first[k], second[k]
        first[k], second[k] = cosine * a - sine * b, sine * a + cosine * b


@helper("reassoc", "contract", "nsz")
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
    for _ in range(_MOST_PERTURBATIONS):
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
                scale = 1.0 / math.sqrt(dot(vectors[k], vectors[k]))
                for j in range(size):
                    vectors[k, j] *= scale
            return True
    for k in range(size):
        matrix[k, k] = values[k]
    return False


@inlined
def diagonalise(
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


@strict
def keep_leading(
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
